//! Holding an event's data to a JSON Schema, in bounded time, memory and stack.
mod metered;
mod patterns;

use super::filter::{Meter, Stopped};
use super::invalid::Invalid;
use super::json::well_formed;
use jsonschema::error::ValidationErrorKind;
use jsonschema::json::JsonText;
use jsonschema::{PatternOptions, ValidationError, Validator};
use metered::{Gauge, Halt, Metered};
use patterns::PatternCost;
use serde_json::Value;
use std::collections::HashMap;

/// Of the threads that compile a schema, or check what is too deep for any other. Only what is used takes memory.
const LARGE_STACK: usize = 256 << 20;
/// What a check may take of a usual thread's stack.
const USUAL_STACK: usize = 256 << 10;
/// A schema that may lead deeper than this is never used on a usual thread.
const USUAL_REACH: usize = 400;
const MAX_REACH: usize = 30_000;
/// For all of a schema's patterns together.
const PATTERN_BYTES: usize = 64 << 20;
const BYTES_OF_ONE_PATTERN: usize = 4 << 20;
const LONGEST_PATH: usize = 200;
const LONGEST_RULE: usize = 300;
/// How the failure of a delivery begins.
pub const MISMATCH: &str = "not sent: the event's data does not match the schema of";

pub struct Schema {
    /// None only while it is dropped.
    validator: Option<Validator<Metered>>,
    is_deep: bool,
    pattern_cost: PatternCost,
    /// Roughly what it takes in memory.
    pub weight: usize,
}

/// Why data does not match. It has names from the data, and none of its values.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("at {path}, {rule}")]
pub struct Mismatch {
    /// As `data.items[0].price`.
    pub path: String,
    pub rule: String,
    /// The rule in the schema's words alone, which may be kept when the data is encrypted or erased.
    pub unquoted: String,
}

impl Mismatch {
    pub fn of_the_whole(rule: impl Into<String>) -> Self {
        let rule = rule.into();
        Self { path: "data".into(), unquoted: rule.clone(), rule }
    }

    pub fn refusal(&self, event_type: &str) -> Invalid {
        Invalid::new("data", "schema", format!("data does not match the schema of {event_type}: {self}"))
    }

    /// What its event's deliveries say.
    pub fn failure(&self, event_type: &str) -> String {
        format!("{MISMATCH} {event_type}: {}", self.unquoted)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stack {
    Usual,
    /// The thread is one of [`on_a_large_stack`].
    Large,
}

impl Schema {
    /// It blocks, and fetches nothing. The error says what is wrong with it.
    pub fn compile(text: &str) -> Result<Self, String> {
        on_a_large_stack(|| Self::build(text)).unwrap_or_else(|| Err("it could not be compiled".into()))
    }

    fn build(text: &str) -> Result<Self, String> {
        let schema: Value = serde_json::from_str(&well_formed(text)).map_err(|error| error.to_string())?;
        let mut survey = Survey::default();
        survey.add(&schema, 0);
        let reach = survey.depth + survey.references.values().sum::<usize>();
        if reach > MAX_REACH {
            return Err("it has too many $refs".into());
        }
        // This engine takes linear time.
        let each = (PATTERN_BYTES / survey.patterns.max(1)).min(BYTES_OF_ONE_PATTERN);
        let patterns = PatternOptions::regex().size_limit(each).dfa_size_limit(each);
        let options = jsonschema::options_for::<Metered>().offline().with_pattern_options(patterns);
        // Older drafts would have `format` checked, and newer ones not.
        let validator = options
            .should_validate_formats(false)
            .build(&schema)
            .map_err(|error| fault(root_cause(&error)))?;
        let weight = 4096 + text.len() * 8 + survey.patterns * (16 << 10);
        Ok(Self {
            validator: Some(validator),
            is_deep: reach > USUAL_REACH,
            pattern_cost: survey.pattern_cost,
            weight,
        })
    }

    /// It stops if the meter does, or if it needs a larger stack. Otherwise it always comes out the same.
    pub fn check(&self, data: &[u8], meter: &mut Meter, stack: Stack) -> Result<Option<Mismatch>, Stopped> {
        let room = match stack {
            Stack::Usual if self.is_deep => return Err(Stopped),
            Stack::Usual => USUAL_STACK,
            Stack::Large => LARGE_STACK / 2,
        };
        meter.spend(data.len() / 4)?;
        // A SQLite publisher can store any bytes.
        let data = str::from_utf8(data).map_or_else(|_| String::from_utf8_lossy(data), Into::into);
        let data = well_formed(&data);
        let document = match JsonText::parse(data.as_bytes()) {
            Ok(document) => document,
            Err(error) => return Ok(Some(Mismatch::of_the_whole(format!("it cannot be read: {error}")))),
        };
        let validator = self.validator.as_ref().expect("it is not being dropped");
        let gauge = Gauge::new(meter, room, self.pattern_cost);
        let (root, mut is_valid) = (document.root(), None);
        let checked = gauge.watch(root, |root| {
            // Saying why costs much more.
            if *is_valid.insert(validator.is_valid(root)) {
                return None;
            }
            Some(validator.validate(root).err().map_or_else(unexplained, |error| explain(root_cause(&error))))
        });
        match checked {
            Ok(verdict) => Ok(verdict),
            Err(Halt::Stopped) => Err(Stopped),
            Err(Halt::TooDeep) if stack == Stack::Usual => Err(Stopped),
            Err(_) if is_valid == Some(false) => Ok(Some(unexplained())),
            Err(Halt::TextLongerThan(most)) => Ok(Some(Mismatch::of_the_whole(format!(
                "a text is longer than the {most} bytes that the schema's costliest pattern allows; simplify that"
            )))),
            Err(_) => Ok(Some(Mismatch::of_the_whole("checking it takes too long; simplify the schema"))),
        }
    }

    /// It blocks.
    pub fn check_at_leisure(&self, data: &str) -> Option<Mismatch> {
        let check = || {
            self.check(
                data.as_bytes(),
                &mut Meter { steps_left: 0, refill: &mut || Ok(usize::MAX) },
                Stack::Large,
            )
        };
        let verdict = on_a_large_stack(check).and_then(Result::ok);
        verdict.unwrap_or_else(|| Some(Mismatch::of_the_whole("it could not be checked")))
    }
}

impl Drop for Schema {
    fn drop(&mut self) {
        if self.is_deep {
            let validator = std::mem::ManuallyDrop::new(self.validator.take());
            let free = move || drop(std::mem::ManuallyDrop::into_inner(validator));
            drop(std::thread::Builder::new().stack_size(LARGE_STACK).spawn(free));
        }
    }
}

pub fn on_a_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    let thread = std::thread::Builder::new().stack_size(LARGE_STACK);
    std::thread::scope(|scope| thread.spawn_scoped(scope, work).ok()?.join().ok())
}

/// No way down a schema is longer than its depth and that of each reference together, unless it goes round.
#[derive(Default)]
struct Survey<'a> {
    depth: usize,
    /// The greatest depth of each, by its target and the `$id` that this is relative to.
    references: HashMap<(usize, &'a str), usize>,
    base: usize,
    bases: usize,
    patterns: usize,
    pattern_cost: PatternCost,
}

impl<'a> Survey<'a> {
    fn add(&mut self, value: &'a Value, depth: usize) {
        self.depth = self.depth.max(depth);
        let outer = self.base;
        if ["$id", "id"].iter().any(|name| value[name].is_string()) {
            self.bases += 1;
            self.base = self.bases;
        }
        for (name, member) in value.as_object().into_iter().flatten() {
            match (name.as_str(), member) {
                ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(target)) => {
                    let deepest = self.references.entry((self.base, target)).or_default();
                    *deepest = (depth + 1).max(*deepest);
                }
                ("pattern", Value::String(pattern)) => self.add_pattern(pattern),
                ("patternProperties", Value::Object(patterns)) => {
                    patterns.keys().for_each(|it| self.add_pattern(it))
                }
                _ => {}
            }
            self.add(member, depth + 1);
        }
        value.as_array().into_iter().flatten().for_each(|element| self.add(element, depth + 1));
        self.base = outer;
    }

    fn add_pattern(&mut self, pattern: &str) {
        self.patterns += 1;
        self.pattern_cost.add(pattern);
    }
}

/// Of alternatives that all failed, the one that was surely meant: the others want another type, such as null.
fn root_cause<'e, 'a>(mut error: &'e ValidationError<'a>) -> &'e ValidationError<'a> {
    while let ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } =
        error.kind()
    {
        let is_other_type = |cause: &ValidationError| {
            matches!(cause.kind(), ValidationErrorKind::Type { .. })
                && cause.instance_path().as_str() == error.instance_path().as_str()
        };
        let mut meant = context.iter().filter(|causes| !causes.iter().any(is_other_type));
        match (meant.next().and_then(|causes| causes.first()), meant.next()) {
            (Some(only), None) => error = only,
            _ => break,
        }
    }
    error
}

fn fault(error: &ValidationError) -> String {
    let place = cut(format!("#{}", error.instance_path()), LONGEST_PATH);
    match error.kind() {
        ValidationErrorKind::Referencing(cause) => {
            format!("a $ref or $schema leads to nothing inside it ({})", cut(cause.to_string(), LONGEST_RULE))
        }
        ValidationErrorKind::Format { format } if format == "regex" => {
            format!(
                "at {place}, the pattern is malformed or too large, or has a lookaround or a backreference"
            )
        }
        _ => format!("at {place}, {}", cut(error.masked().to_string(), LONGEST_RULE)),
    }
}

fn explain(error: &ValidationError) -> Mismatch {
    let steps = error.instance_path().as_str().split('/').skip(1).map(|step| match step.parse::<usize>() {
        Ok(index) => format!("[{index}]"),
        Err(_) => format!(".{}", step.replace("~1", "/").replace("~0", "~")),
    });
    let (rule, place) = (
        cut(error.masked().to_string(), LONGEST_RULE),
        cut(format!("#{}", error.schema_path()), LONGEST_PATH),
    );
    let rule = format!("{rule} ({place})");
    Mismatch {
        path: cut(format!("data{}", String::from_iter(steps)), LONGEST_PATH),
        unquoted: match error.kind() {
            ValidationErrorKind::Required { .. } | ValidationErrorKind::Type { .. } => rule.clone(),
            _ => format!("it breaks {place}"),
        },
        rule,
    }
}

fn unexplained() -> Mismatch {
    Mismatch::of_the_whole("it breaks more rules than can be looked through")
}

/// To that many characters, none of which is a control character.
fn cut(text: String, most: usize) -> String {
    let mut chars = text.chars().map(|one| if one.is_control() { '\u{fffd}' } else { one });
    let kept = String::from_iter(chars.by_ref().take(most));
    if chars.next().is_some() { kept + "…" } else { kept }
}
