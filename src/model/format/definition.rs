//! A format as the operator writes it, and the rules by which it works for every event.
use super::template::{Piece, Place, Placeholder, Template};
use super::{Format, FormatName, Quirks, STANDARD_HEADERS};
use crate::model::audit::{Audited, Snapshot, Subject};
use crate::model::headers::check_format_header_names;
use crate::model::id::FormatId;
use crate::model::invalid::{Invalid, check_text, ensure, is_printable, is_word};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeMap;
use utoipa::ToSchema;

const MAX_TITLE: usize = 64;
const MAX_CONTENT_TYPE: usize = 255;
const MAX_SEPARATOR: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
#[schema(as = FormatAlgorithm)]
pub enum Algorithm {
    HmacSha256,
    HmacSha1,
    HmacSha512,
}

/// How a secret becomes the key: its own bytes, `base64` after an optional `whsec_`, or `hex`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = FormatKey)]
pub enum KeySpelling {
    Text,
    Base64,
    Hex,
}

/// How `${digest}` is spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = FormatEncoding)]
pub enum Encoding {
    Hex,
    Base64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = FormatDefinition)]
pub struct Definition {
    /// What the console calls it. It may always change
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(min_length = 1, max_length = 64)]
    pub title: Option<String>,
    /// JSON in which each placeholder becomes a value, so texts come quoted
    pub body: String,
    pub content_type: String,
    /// The bytes that are signed. It has to hold `${body}`
    pub signed: String,
    pub algorithm: Algorithm,
    pub key: KeySpelling,
    pub encoding: Encoding,
    /// One signature. It has to hold `${digest}`
    pub signature: String,
    /// Joins `${signatures}` during a rotation. Without it there is room for one
    #[serde(skip_serializing_if = "Option::is_none")]
    pub separator: Option<String>,
    /// 1 to 20, spelled as given. One has to hold `${signatures}`
    #[schema(required, example = json!({"Shop-Signature": "${signatures}"}))]
    pub headers: BTreeMap<String, String>,
    /// Adds the three Standard Webhooks headers, over the same body and key
    pub also_standard: bool,
}

impl Default for Definition {
    fn default() -> Self {
        Self {
            title: None,
            body: "${data}".into(),
            content_type: "application/json".into(),
            signed: "${body}".into(),
            algorithm: Algorithm::HmacSha256,
            key: KeySpelling::Text,
            encoding: Encoding::Hex,
            signature: "${digest}".into(),
            separator: None,
            headers: BTreeMap::new(),
            also_standard: false,
        }
    }
}

impl Definition {
    /// Whether they differ in their titles at most.
    pub fn sends_as(&self, other: &Self) -> bool {
        *self == Self { title: self.title.clone(), ..other.clone() }
    }

    pub fn compile(&self) -> Result<Format, Invalid> {
        self.title.as_ref().map_or(Ok(()), |title| check_text("title", title, MAX_TITLE))?;
        let body = Template::parse("body", &self.body, Place::Body)?;
        check_gives_json(&body)?;
        check_printable("content_type", &self.content_type, MAX_CONTENT_TYPE)?;
        let fix = "write content_type like application/json";
        ensure(is_media_type(&self.content_type), "content_type", "malformed", fix)?;
        let signed = Template::parse("signed", &self.signed, Place::Signed)?;
        check_once("signed", &signed, Placeholder::Body)?;
        let signature = header_template("signature", &self.signature, Place::Signature)?;
        check_once("signature", &signature, Placeholder::Digest)?;
        self.separator.as_ref().map_or(Ok(()), |text| check_printable("separator", text, MAX_SEPARATOR))?;
        Ok(Format {
            id: None,
            definition: Self { title: None, ..self.clone() },
            quirks: Quirks { body_marks_tests: body.has(Placeholder::Test), ..Quirks::default() },
            headers: self.header_templates()?,
            body,
            signed,
            signature,
        })
    }

    fn header_templates(&self) -> Result<Vec<(String, Template)>, Invalid> {
        let added: &[&str] = if self.also_standard { &STANDARD_HEADERS } else { &[] };
        check_format_header_names(self.headers.keys(), added)?;
        let compile = |(name, value): (&String, &String)| {
            Ok((name.clone(), header_template(&format!("headers.{name}"), value, Place::Header)?))
        };
        let headers: Vec<_> = self.headers.iter().map(compile).collect::<Result<_, Invalid>>()?;
        let has_signatures = headers.iter().any(|(_, value)| value.has(Placeholder::Signatures));
        ensure(has_signatures, "headers", "placeholder-missing", "put ${signatures} in one of headers")?;
        Ok(headers)
    }
}

fn header_template(field: &str, text: &str, place: Place) -> Result<Template, Invalid> {
    let fix = format_args!("write {field} on one line, with no control character");
    ensure(!text.contains(char::is_control), field, "malformed", fix)?;
    Template::parse(field, text, place)
}

fn check_printable(field: &str, text: &str, max: usize) -> Result<(), Invalid> {
    let fits = !text.is_empty() && is_printable(text, max);
    ensure(fits, field, "malformed", format_args!("give {field} 1 to {max} printable ASCII characters"))
}

fn is_media_type(text: &str) -> bool {
    let is_name = |name| is_word(name, b"!#$&^_.+-");
    let essence = text.split(';').next().unwrap_or_default().trim_end();
    essence.split_once('/').is_some_and(|(group, name)| is_name(group) && is_name(name))
}

fn check_once(field: &str, template: &Template, placeholder: Placeholder) -> Result<(), Invalid> {
    let fix = format!("put ${{{}}} in {field}, once", <&str>::from(placeholder));
    ensure(template.count(placeholder) == 1, field, "placeholder-missing", fix)
}

/// Outside a string, `null` is JSON exactly where any value is: not as a key, nor as part of a number.
fn check_gives_json(body: &Template) -> Result<(), Invalid> {
    let refuse = |reason, fix: String| Err(Invalid::new("body", reason, fix));
    ensure(body.count(Placeholder::Data) <= 1, "body", "too-many", "put ${data} in body at most once")?;
    let (mut sample, mut in_string) = (String::new(), false);
    for piece in &body.pieces {
        match piece {
            Piece::Text(text) => {
                let mut bytes = text.bytes();
                while let Some(byte) = bytes.next() {
                    match byte {
                        b'\\' => drop(bytes.next()),
                        b'"' => in_string = !in_string,
                        _ => {}
                    }
                }
                sample += text;
            }
            Piece::Value(placeholder) if in_string => {
                let name: &str = placeholder.into();
                let fix =
                    format!("take ${{{name}}} out of its quotes in body: it becomes a whole JSON value");
                return refuse("placeholder-misplaced", fix);
            }
            _ => sample += "null",
        }
    }
    serde_json::from_str::<IgnoredAny>(&sample).map(drop).or_else(|error| {
        let cause = crate::model::json::in_plain_words(&sample, &error);
        // Its line and column are those of the sample.
        let cause = cause.split(" (line ").next().unwrap_or_default();
        refuse("not-json", format!("write body as JSON, with placeholders only in place of values: {cause}"))
    })
}

/// A format as it is listed.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Format)]
pub struct NamedFormat {
    pub name: FormatName,
    pub built_in: bool,
    /// A destination has used it, or it is built in, so that only a `title` can change
    pub fixed: bool,
    #[serde(flatten)]
    pub definition: Definition,
    /// None if it is built in.
    #[serde(skip)]
    pub id: Option<FormatId>,
}

impl Audited for NamedFormat {
    fn snapshot(&self) -> Snapshot {
        Snapshot::new("format", Subject::new(None, self.name, self.name.as_str()), json!(self.definition))
    }
}
