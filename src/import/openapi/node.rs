//! A JSON or YAML document as one tree, with keys in their order and numbers as they were written.
use crate::model::json::{in_plain_words, well_formed};
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess};
use serde_json::value::RawValue;
use serde_saphyr::Spanned;
use std::collections::HashSet;
use std::fmt;

pub const MAX_DEPTH: usize = 128;
/// What bounds the memory that a document takes.
const MAX_NODES: usize = 4_000_000;
/// How many values YAML's aliases may make, beyond one for each byte of the document.
const MAX_ALIASED: usize = 100_000;

#[derive(Clone, Debug)]
pub enum Node {
    /// A number, a boolean or null, as JSON spells it.
    Literal(String),
    Text(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    pub fn parse(text: &str) -> Result<Self, String> {
        // YAML would take broken JSON too, and read a comment or a missing comma as part of a key.
        if text.trim_start().starts_with('{') {
            return Self::from_json(text, MAX_DEPTH);
        }
        // The YAML parser takes tens of kilobytes of stack for each level.
        let parser = std::thread::Builder::new().stack_size(64 << 20);
        std::thread::scope(|scope| {
            let parsing = parser.spawn_scoped(scope, || Self::parse_yaml(text));
            parsing
                .map_err(|error| error.to_string())?
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    pub fn from_json(text: &str, max_depth: usize) -> Result<Self, String> {
        let text = well_formed(text);
        serde_json::from_str::<de::IgnoredAny>(&text)
            .map_err(|error| format!("it is not valid JSON: {}", in_plain_words(&text, &error)))?;
        ValidJson { text: &text, at: 0, nodes: 0, max_depth }.value(0)
    }

    fn parse_yaml(text: &str) -> Result<Self, String> {
        let max_nodes = MAX_NODES.min(text.len() + MAX_ALIASED);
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
                max_nodes: max_nodes,
                max_events: 2 * max_nodes,
                enforce_alias_anchor_ratio: false,
            },
        };
        let root = serde_saphyr::from_str_with_options(text, options);
        Ok(Self::from_yaml(root.map_err(|error| format!("it cannot be read as YAML: {error}"))?, text))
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
            (Level::Literal(json), _) => Self::Literal(json),
            (Level::Text(text), _) => Self::Text(text),
            (Level::List(items), _) => {
                Self::List(items.into_iter().map(|item| Self::from_yaml(item, whole)).collect())
            }
            (Level::Map(fields), _) => Self::Map(
                fields.into_iter().map(|(key, child)| (key, Self::from_yaml(child, whole))).collect(),
            ),
        }
    }

    pub fn map<const N: usize>(fields: [(&str, Self); N]) -> Self {
        Self::Map(fields.map(|(key, value)| (key.into(), value)).into())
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
}

impl From<&str> for Node {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

/// As JSON, with no white space.
impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quote = |f: &mut fmt::Formatter<'_>, text: &str| {
            f.write_str(&serde_json::to_string(text).or(Err(fmt::Error))?)
        };
        let comma = |index| if index == 0 { "" } else { "," };
        match self {
            Self::Literal(json) => f.write_str(json),
            Self::Text(text) => quote(f, text),
            Self::List(items) => {
                f.write_str("[")?;
                items.iter().enumerate().try_for_each(|(index, item)| write!(f, "{}{item}", comma(index)))?;
                f.write_str("]")
            }
            Self::Map(fields) => {
                f.write_str("{")?;
                for (index, (key, value)) in fields.iter().enumerate() {
                    f.write_str(comma(index))?;
                    quote(f, key)?;
                    f.write_str(":")?;
                    value.fmt(f)?;
                }
                f.write_str("}")
            }
        }
    }
}

/// Takes apart what serde has checked, since serde would respell its numbers.
struct ValidJson<'a> {
    text: &'a str,
    at: usize,
    nodes: usize,
    max_depth: usize,
}

impl ValidJson<'_> {
    fn value(&mut self, depth: usize) -> Result<Node, String> {
        let (first, start, text) = (self.next_byte(), self.at, self.text);
        let refuse = |cause: String| {
            format!(
                "the value that starts on line {} cannot be read: {cause}",
                text[..start].split('\n').count()
            )
        };
        self.nodes += 1;
        if self.nodes > MAX_NODES {
            return Err(format!("it has more than {MAX_NODES} keys and values"));
        }
        match first {
            b'[' | b'{' if depth >= self.max_depth => {
                Err(refuse(format!("it is more than {} levels deep", self.max_depth)))
            }
            b'[' => self.children(|json| json.value(depth + 1)).map(Node::List),
            b'{' => {
                let fields = self.children(|json| Ok((json.string()?, json.value(depth + 1)?)))?;
                self.nodes += fields.len();
                let mut seen = HashSet::with_capacity(fields.len());
                if let Some((key, _)) = fields.iter().find(|(key, _)| !seen.insert(key)) {
                    return Err(refuse(format!("it has the key \"{key:.64}\" twice")));
                }
                Ok(Node::Map(fields))
            }
            b'"' => self.string().map(Node::Text),
            _ => {
                let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
                self.at += text[start..].bytes().take_while(is_part).count();
                Ok(Node::Literal(text[start..self.at].into()))
            }
        }
    }

    fn children<T>(&mut self, child: impl Fn(&mut Self) -> Result<T, String>) -> Result<Vec<T>, String> {
        self.at += 1;
        let mut children = Vec::new();
        while !matches!(self.next_byte(), b']' | b'}') {
            children.push(child(self)?);
        }
        self.at += 1;
        children.shrink_to_fit();
        Ok(children)
    }

    fn string(&mut self) -> Result<String, String> {
        let mut strings = serde_json::Deserializer::from_str(&self.text[self.at..]).into_iter();
        let string = strings.next().ok_or("it ends early")?.map_err(|error| error.to_string())?;
        self.at += strings.byte_offset();
        Ok(string)
    }

    /// Goes on to the next value or closing bracket.
    fn next_byte(&mut self) -> u8 {
        let bytes = self.text.as_bytes();
        while matches!(bytes[self.at], b' ' | b'\n' | b'\r' | b'\t' | b',' | b':') {
            self.at += 1;
        }
        bytes[self.at]
    }
}

#[derive(serde::Deserialize)]
#[serde(transparent)]
struct Yaml(Spanned<Level>);

/// One level of a YAML document, whose children still know where they were written.
enum Level {
    Literal(String),
    Text(String),
    List(Vec<Yaml>),
    Map(Vec<(String, Yaml)>),
}

impl<'de> Deserialize<'de> for Level {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LevelVisitor)
    }
}

struct LevelVisitor;

macro_rules! literals {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E: de::Error>(self, value: $type) -> Result<Self::Value, E> {
            serde_json::to_string(&value).map(Level::Literal).map_err(E::custom)
        }
    )*};
}

impl<'de> de::Visitor<'de> for LevelVisitor {
    type Value = Level;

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
