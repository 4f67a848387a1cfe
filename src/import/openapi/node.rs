//! A JSON or YAML document as one tree, with keys in their order and numbers as they were written.
use crate::model::json::{in_plain_words, well_formed};
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess};
use serde_json::value::RawValue;
use serde_saphyr::Spanned;
use std::collections::HashSet;
use std::fmt;
use std::marker::PhantomData;

const MAX_DEPTH: usize = 64;
/// With YAML's aliases expanded.
const MAX_NODES: usize = 4_000_000;

#[derive(Clone, Debug)]
pub enum Node {
    /// A number, a boolean or null, as JSON spells it.
    Literal(String),
    Text(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        if is_malformed || text.contains('\0') {
            return Err("it is not UTF-8 text; save it as UTF-8".into());
        }
        // YAML would take broken JSON too, and read a comment or a missing comma as part of a key.
        if text.trim_start().starts_with('{') {
            let text = well_formed(&text);
            let root = serde_json::from_str(&text)
                .map_err(|error| format!("it is not valid JSON: {}", in_plain_words(&text, &error)))?;
            return Self::from_json(root, &text, 0);
        }
        // OpenAPI prescribes YAML 1.2, in which `NO`, `1_000` and `0123` are no boolean and no number of JSON's.
        let options = serde_saphyr::options! {
            strict_booleans: true,
            leading_zero_numbers_as_strings: true,
            allow_numeric_underscores: false,
            null_as_string: true,
            reject_unsupported_tags: true,
            with_snippet: false,
            budget: serde_saphyr::budget! {
                max_depth: MAX_DEPTH,
                max_nodes: MAX_NODES,
                max_events: 2 * MAX_NODES,
                enforce_alias_anchor_ratio: false,
            },
        };
        let root = serde_saphyr::from_str_with_options(&text, options);
        Ok(Self::from_yaml(root.map_err(|error| format!("it cannot be read as YAML: {error}"))?, &text))
    }

    /// `json` is a part of `whole`.
    fn from_json(json: &RawValue, whole: &str, depth: usize) -> Result<Self, String> {
        let json = json.get();
        if !json.starts_with(['{', '[', '"']) {
            return Ok(Self::Literal(json.into()));
        }
        let refuse = |cause: &dyn fmt::Display| {
            let line = whole[..json.as_ptr().addr() - whole.as_ptr().addr()].split('\n').count();
            format!("the value that starts on line {line} cannot be read: {cause}")
        };
        if depth > MAX_DEPTH {
            return Err(refuse(&format!("it is more than {MAX_DEPTH} levels deep")));
        }
        let level: Level<&RawValue> = serde_json::from_str(json).map_err(|error| refuse(&error))?;
        if let Level::Map(fields) = &level {
            let mut seen = HashSet::new();
            if let Some((key, _)) = fields.iter().find(|(key, _)| !seen.insert(key)) {
                return Err(refuse(&format!("it has the key \"{key:.64}\" twice")));
            }
        }
        level.into_node(|child| Self::from_json(child, whole, depth + 1))
    }

    fn from_yaml(Yaml(yaml): Yaml, whole: &str) -> Self {
        let span = yaml.defined.span();
        let written = || whole.get(span.byte_offset()? as usize..)?.get(..span.byte_len()? as usize);
        let is_same_number = |written: &str, read: &str| {
            serde_json::from_str::<&RawValue>(written).is_ok()
                && written.parse::<f64>().is_ok_and(|number| read.parse() == Ok(number))
        };
        match (yaml.value, written()) {
            // As a float it may have lost digits.
            (Level::Literal(read), Some(written)) if is_same_number(written, &read) => {
                Self::Literal(written.into())
            }
            (level, _) => {
                let Ok(node) =
                    level.into_node::<std::convert::Infallible>(|child| Ok(Self::from_yaml(child, whole)));
                node
            }
        }
    }

    pub fn fields(&self) -> &[(String, Self)] {
        if let Self::Map(fields) = self { fields } else { &[] }
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.fields().iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn is(&self, literal: &str) -> bool {
        matches!(self, Self::Literal(own) if own == literal)
    }

    pub fn reference(&self) -> Option<&str> {
        self.get("$ref")?.text()
    }

    /// What a `$ref` in this document points at.
    pub fn at(&self, reference: &str) -> Result<&Self, String> {
        let Some(pointer) = reference.strip_prefix("#/") else {
            return Err(format!(
                "$ref {reference:.200} is no path within this file; bundle the document into one first"
            ));
        };
        let pointer = percent_encoding::percent_decode_str(pointer).decode_utf8_lossy();
        let target = pointer.split('/').try_fold(self, |node, step| match node {
            Self::List(items) => items.get(step.parse::<usize>().ok()?),
            _ => node.get(&step.replace("~1", "/").replace("~0", "~")),
        });
        target.ok_or_else(|| format!("$ref {reference:.200} points at nothing"))
    }

    /// `node`, or the end of its chain of `$ref`s in this document.
    pub fn resolve<'a>(&'a self, mut node: &'a Self) -> Result<&'a Self, String> {
        for _ in 0..MAX_DEPTH {
            let Some(reference) = node.reference() else { return Ok(node) };
            node = self.at(reference)?;
        }
        Err(format!("$ref {:.200} leads only to other $refs", node.reference().unwrap_or_default()))
    }
}

/// As JSON, with no white space.
impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &str| serde_json::Value::from(text);
        let comma = |index| if index == 0 { "" } else { "," };
        match self {
            Self::Literal(json) => f.write_str(json),
            Self::Text(text) => write!(f, "{}", quoted(text)),
            Self::List(items) => {
                f.write_str("[")?;
                items.iter().enumerate().try_for_each(|(index, item)| write!(f, "{}{item}", comma(index)))?;
                f.write_str("]")
            }
            Self::Map(fields) => {
                f.write_str("{")?;
                for (index, (key, value)) in fields.iter().enumerate() {
                    write!(f, "{}{}:{value}", comma(index), quoted(key))?;
                }
                f.write_str("}")
            }
        }
    }
}

#[derive(serde::Deserialize)]
#[serde(transparent)]
struct Yaml(Spanned<Level<Yaml>>);

/// One level of a document, whose children are still as their parser gives them.
enum Level<Child> {
    Literal(String),
    Text(String),
    List(Vec<Child>),
    Map(Vec<(String, Child)>),
}

impl<Child> Level<Child> {
    fn into_node<E>(self, convert: impl Fn(Child) -> Result<Node, E>) -> Result<Node, E> {
        Ok(match self {
            Self::Literal(json) => Node::Literal(json),
            Self::Text(text) => Node::Text(text),
            Self::List(items) => Node::List(items.into_iter().map(convert).collect::<Result<_, _>>()?),
            Self::Map(fields) => {
                let fields = fields.into_iter().map(|(key, child)| Ok((key, convert(child)?)));
                Node::Map(fields.collect::<Result<_, _>>()?)
            }
        })
    }
}

impl<'de, Child: Deserialize<'de>> Deserialize<'de> for Level<Child> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LevelVisitor(PhantomData))
    }
}

struct LevelVisitor<Child>(PhantomData<Child>);

macro_rules! literals {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E: de::Error>(self, value: $type) -> Result<Self::Value, E> {
            serde_json::to_string(&value).map(Level::Literal).map_err(E::custom)
        }
    )*};
}

impl<'de, Child: Deserialize<'de>> de::Visitor<'de> for LevelVisitor<Child> {
    type Value = Level<Child>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    literals!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Level::Literal("null".into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Level::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Level::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| fields.next_entry().transpose()).collect::<Result<_, _>>().map(Level::Map)
    }
}
