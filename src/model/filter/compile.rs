//! The rules for a filter, and the form in which it is run.
use super::Filter;
use super::node::{Node, Parts};
use super::scalar::Scalar;
use crate::model::event::nests_deeper_than;
use crate::model::invalid::{Invalid, ensure};
use std::cmp::Ordering;

const MAX_BYTES: usize = 8 << 10;
const MAX_DEPTH: usize = 32;
const EVENT_FIELDS: [&str; 7] = ["type", "data", "channels", "tags", "$or", "$and", "$not"];

pub struct Pattern(pub(super) Shape);

pub(super) enum Shape {
    Scalar(Scalar<'static>),
    /// Each has to match some element.
    Array(Vec<Shape>),
    /// The tests are of the value as a whole. Of an array, some one element has to meet all the conditions.
    Object {
        tests: Vec<Test>,
        conditions: Vec<Condition>,
    },
}

pub(super) enum Test {
    /// These three hold if what they find is as the flag says.
    Equals(Exact, bool),
    Among(Vec<Scalar<'static>>, bool),
    Contains(Scalar<'static>, bool),
    Ordered(Scalar<'static>, fn(Ordering) -> bool),
    HasAffix(Vec<String>, fn(&str, &str) -> bool),
    Exists(bool),
}

pub(super) enum Condition {
    IsObject,
    Field { name: String, shape: Shape, may_be_missing: bool },
    Any(Vec<Shape>),
    All(Vec<Shape>),
    Not(Shape),
}

/// A value in which nothing is an operator.
pub(super) enum Exact {
    Scalar(Scalar<'static>),
    Array(Vec<Exact>),
    /// By name.
    Object(Vec<(String, Exact)>),
}

impl Filter {
    pub fn compile(&self) -> Result<Pattern, Invalid> {
        let json = self.as_str();
        ensure(json.len() <= MAX_BYTES, "filter", "filter-too-large", "keep filter within 8 KiB")?;
        let is_shallow = !nests_deeper_than(json, MAX_DEPTH);
        ensure(is_shallow, "filter", "filter-too-deep", "nest filter at most 32 levels deep")?;
        // No program could read such a number back from a reply.
        if serde_json::from_str::<serde_json::Value>(json).is_err() {
            return Err(misfit("filter", "numbers below 1e308"));
        }
        shape(&Node::new(json), "filter", true).map(Pattern)
    }
}

fn misfit(path: &str, expected: &str) -> Invalid {
    Invalid::new(path, "filter-malformed", format!("{path}: expected {expected}"))
}

/// `is_of_event` holds at the top, and within the `$or`, `$and` and `$not` that stand there.
fn shape(node: &Node, path: &str, is_of_event: bool) -> Result<Shape, Invalid> {
    let Parts::Fields(fields) = node.parts() else {
        return match scalar(node) {
            _ if is_of_event => Err(misfit(path, "an object")),
            Some(scalar) => Ok(Shape::Scalar(scalar)),
            None => shapes(node, path, false).map(Shape::Array),
        };
    };
    let (mut tests, mut conditions) = (Vec::new(), Vec::new());
    for (name, value) in fields {
        let path = &format!("{path}.{name}");
        match &**name {
            name if is_of_event && !EVENT_FIELDS.contains(&name) => {
                let fix = format!("remove {path}: expected one of {}", EVENT_FIELDS.join(", "));
                return Err(Invalid::new(path, "filter-unknown-field", fix));
            }
            "$or" => conditions.push(Condition::Any(shapes(value, path, is_of_event)?)),
            "$and" => conditions.push(Condition::All(shapes(value, path, is_of_event)?)),
            "$not" => conditions.push(Condition::Not(shape(value, path, is_of_event)?)),
            operator if operator.starts_with('$') => tests.push(test(operator, value, path)?),
            name => {
                let shape = shape(value, path, false)?;
                let may_be_missing = shape.matches_nothing_there();
                conditions.push(Condition::Field { name: name.into(), shape, may_be_missing });
            }
        }
    }
    conditions.extend(fields.is_empty().then_some(Condition::IsObject));
    Ok(Shape::Object { tests, conditions })
}

fn shapes(list: &Node, path: &str, is_of_event: bool) -> Result<Vec<Shape>, Invalid> {
    let Parts::Elements(elements) = list.parts() else { return Err(misfit(path, "a list")) };
    elements.iter().enumerate().map(|(at, one)| shape(one, &format!("{path}[{at}]"), is_of_event)).collect()
}

fn test(operator: &str, operand: &Node, path: &str) -> Result<Test, Invalid> {
    let each = match operand.parts() {
        Parts::Elements(elements) => elements,
        _ => std::slice::from_ref(operand),
    };
    let ordered = |holds| match scalar(operand) {
        Some(bound @ (Scalar::Number(_) | Scalar::Text(_))) => Ok(Test::Ordered(bound, holds)),
        _ => Err(misfit(path, "a number or a text")),
    };
    let affixes = |has| {
        let text = |one: &Node| if let Scalar::Text(text) = one.scalar()? { Some(text.into()) } else { None };
        let texts = each.iter().map(text).collect::<Option<_>>();
        texts.map(|texts| Test::HasAffix(texts, has)).ok_or_else(|| misfit(path, "a text or a list of texts"))
    };
    match operator {
        "$eq" | "$neq" => Ok(Test::Equals(exact(operand), operator == "$eq")),
        "$gt" => ordered(Ordering::is_gt),
        "$gte" => ordered(Ordering::is_ge),
        "$lt" => ordered(Ordering::is_lt),
        "$lte" => ordered(Ordering::is_le),
        "$in" | "$nin" => match (scalar(operand), each.iter().map(scalar).collect()) {
            (Some(part), _) => Ok(Test::Contains(part, operator == "$in")),
            (None, Some(list)) => Ok(Test::Among(list, operator == "$in")),
            (None, None) => Err(misfit(path, "a single value or a list of those")),
        },
        "$startsWith" => affixes(|text, start| text.starts_with(start)),
        "$endsWith" => affixes(|text, end| text.ends_with(end)),
        "$exist" => match scalar(operand) {
            Some(Scalar::Bool(exists)) => Ok(Test::Exists(exists)),
            _ => Err(misfit(path, "true or false")),
        },
        _ => {
            let known =
                "$eq, $neq, $gt, $gte, $lt, $lte, $in, $nin, $startsWith, $endsWith, $exist, $or, $and, $not";
            Err(Invalid::new(
                path,
                "filter-unknown-operator",
                format!("remove {path}: expected one of {known}"),
            ))
        }
    }
}

fn scalar(node: &Node) -> Option<Scalar<'static>> {
    node.scalar().map(Scalar::into_owned)
}

fn exact(node: &Node) -> Exact {
    match node.parts() {
        Parts::Elements(elements) => Exact::Array(elements.iter().map(exact).collect()),
        Parts::Fields(fields) => {
            Exact::Object(fields.iter().map(|(name, value)| (name.to_string(), exact(value))).collect())
        }
        Parts::None => Exact::Scalar(scalar(node).unwrap_or(Scalar::Null)),
    }
}

impl Shape {
    /// A missing field matches only where that is asked for.
    fn matches_nothing_there(&self) -> bool {
        let Self::Object { tests, conditions } = self else { return false };
        match (&tests[..], &conditions[..]) {
            ([], [Condition::Any(choices)]) => choices.iter().any(Self::matches_nothing_there),
            _ => tests.iter().any(|test| matches!(test, Test::Exists(false))),
        }
    }
}
