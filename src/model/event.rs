//! What a publisher sends. The SQL publish of each engine repeats these rules.

use super::id::{EventId, TeamId};
use super::invalid::{Invalid, check_no_nul, check_text, ensure, is_printable, is_word};
use super::labels::{check_channels, check_tags};
use super::time::Time;
use super::trace::TraceParent;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

pub const MAX_DATA_BYTES: usize = 1 << 20;
pub const MAX_MESSAGE_BYTES: usize = 256 << 10;
/// Of a dedupe key that was made of a request's idempotency key.
pub const REQUEST_KEY_PREFIX: &str = "req:";
/// Of the hash that follows it, in base64.
pub const REQUEST_KEY_BYTES: usize = 15;
pub(super) const MAX_DEPTH: usize = 128;
pub(super) const MAX_NAME: usize = 255;

/// What people read of an event in chat.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Message {
    pub title: String,
    pub text: String,
    /// An http or https link
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub name: String,
    pub value: String,
}

impl Message {
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a message holds only strings")
    }

    fn check(&self) -> Result<(), Invalid> {
        check_no_nul("message.title", &self.title)?;
        check_no_nul("message.text", &self.text)?;
        for field in &self.fields {
            check_no_nul("message.fields", &field.name)?;
            check_no_nul("message.fields", &field.value)?;
        }
        if let Some(url) = &self.url {
            check_no_nul("message.url", url)?;
            let after_scheme = url.strip_prefix("https://").or(url.strip_prefix("http://"));
            let fix = "start message.url with http:// or https://";
            ensure(after_scheme.is_some_and(|rest| !rest.is_empty()), "message.url", "url-malformed", fix)?;
        }
        let fix = "keep message within 256 KiB";
        ensure(self.to_json().len() <= MAX_MESSAGE_BYTES, "message", "too-large", fix)
    }
}

/// An event on its way into the store.
#[derive(Clone, Debug, Default)]
pub struct NewEvent {
    pub event_type: String,
    /// Receivers get exactly these bytes.
    pub data: Box<RawValue>,
    pub dedupe_key: Option<String>,
    pub occurred_at: Option<Time>,
    pub message: Option<Message>,
    pub labels: Labels,
    pub traceparent: Option<TraceParent>,
    /// See [`Event::content_type`].
    pub content_type: Option<String>,
    /// The idempotency key of a publish that also has a dedupe key.
    pub request_key: Option<String>,
}

/// What routes an event, orders it and helps to find it. Receivers see none of it.
#[derive(Clone, Debug, Default)]
pub struct Labels {
    pub channels: Option<Vec<String>>,
    pub tags: Option<Vec<String>>,
    pub ordering_key: Option<String>,
}

impl Labels {
    fn check(&self) -> Result<(), Invalid> {
        self.channels.as_deref().map_or(Ok(()), check_channels)?;
        self.tags.as_deref().map_or(Ok(()), check_tags)?;
        self.ordering_key.as_ref().map_or(Ok(()), |key| check_text("ordering_key", key, MAX_NAME))
    }
}

impl NewEvent {
    /// With no optional field.
    pub fn new(event_type: String, data: Box<RawValue>) -> Self {
        Self { event_type, data, ..Self::default() }
    }

    /// One of Outhook's own events, which take no dedupe key.
    pub fn built_in(event_type: &str, data: &impl Serialize, message: Message) -> Self {
        let data = serde_json::value::to_raw_value(data).expect("built-in event data is plain JSON");
        Self { message: Some(message), ..Self::new(event_type.into(), data) }
    }

    /// The rules for an event from outside. Reason `too-large` stands for a limit in bytes.
    pub fn check(&self) -> Result<(), Invalid> {
        check_own_type("type", &self.event_type)?;
        ensure(self.data.get().len() <= MAX_DATA_BYTES, "data", "too-large", "keep data within 1 MiB")?;
        let fix = "nest data at most 128 levels deep";
        ensure(!nests_deeper_than(self.data.get(), MAX_DEPTH), "data", "too-deep", fix)?;
        if let Some(key) = &self.dedupe_key {
            check_text("dedupe_key", key, MAX_NAME)?;
        }
        let fits_a_header = |text: &String| !text.is_empty() && is_printable(text, MAX_NAME);
        let fix = "give the content type as 1 to 255 printable ASCII characters";
        ensure(self.content_type.iter().all(fits_a_header), "content_type", "malformed", fix)?;
        self.labels.check()?;
        self.message.as_ref().map_or(Ok(()), Message::check)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
pub struct Receipt {
    /// For a duplicate, the first event's ID
    pub id: EventId,
    pub duplicate: bool,
    /// None for a duplicate.
    #[serde(skip)]
    pub stored_for: Option<TeamId>,
}

/// A stored event. `data` and `message` are bytes because a SQLite publisher can store any.
#[derive(Clone, Debug)]
pub struct Event {
    pub id: EventId,
    pub team_id: TeamId,
    pub event_type: String,
    pub created_at: Time,
    pub occurred_at: Option<Time>,
    /// Empty once it is erased.
    pub data: Vec<u8>,
    /// Set when `data` is a JSON string that holds a body of this type. Format `svix` sends that body.
    pub content_type: Option<String>,
    pub message: Option<Vec<u8>>,
    /// Published inside an application's transaction, and so checked by SQL alone.
    pub from_sql: bool,
    /// Made up to try a destination.
    pub is_test: bool,
    pub dedupe_key: Option<String>,
    pub ordering_key: Option<String>,
    pub traceparent: Option<TraceParent>,
}

/// Whether this stands in for the dedupe key that a publisher left out. A publisher's own may have the same prefix.
pub fn is_request_key(dedupe_key: &str) -> bool {
    let hash = dedupe_key.strip_prefix(REQUEST_KEY_PREFIX).map(|text| BASE64_URL_SAFE_NO_PAD.decode(text));
    hash.is_some_and(|hash| hash.is_ok_and(|hash| hash.len() == REQUEST_KEY_BYTES))
}

impl Event {
    /// The dedupe key, unless it only stands in for one that the publisher left out.
    pub fn own_id(&self) -> Option<&str> {
        self.dedupe_key.as_deref().filter(|key| !is_request_key(key))
    }

    pub fn is_erased(&self) -> bool {
        self.data.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.data.len() + self.message.as_ref().map_or(0, Vec::len)
    }
}

/// An event as its team's history shows it.
#[derive(Clone, Debug)]
pub struct KeyedEvent {
    pub event: Event,
    pub labels: Labels,
}

/// The rule for a type of the platform's own.
pub fn check_own_type(field: &str, name: &str) -> Result<(), Invalid> {
    let fix = "choose a type outside outhook.*, which is reserved";
    ensure(!name.starts_with("outhook."), field, "type-reserved", fix)?;
    check_type(field, name)
}

pub fn check_type(field: &str, name: &str) -> Result<(), Invalid> {
    let fix =
        format_args!("write {field} as dotted words of A-Z, a-z, 0-9, _ and -, in at most 255 characters");
    ensure(
        name.len() <= MAX_NAME && name.split('.').all(|word| is_word(word, b"_-")),
        field,
        "type-malformed",
        fix,
    )
}

pub(super) fn nests_deeper_than(json: &str, limit: usize) -> bool {
    // Most payloads have too few brackets to matter, and counting them vectorises.
    if json.bytes().filter(|b| matches!(b, b'[' | b'{')).count() <= limit {
        return false;
    }
    let (mut depth, mut in_string, mut bytes) = (0, false, json.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string && depth == limit => return true,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth -= 1,
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn depth_counts_brackets_outside_strings() {
        let nested = |depth, inner| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(!nests_deeper_than(&nested(128, r#""\"[[[{\\""#), MAX_DEPTH));
        assert!(nests_deeper_than(&nested(128, "{}"), MAX_DEPTH));
        assert!(!nests_deeper_than(&nested(1, &["[]"; 500].join(",")), MAX_DEPTH));
    }

    #[test]
    fn a_type_is_dotted_words() {
        for name in ["a", "order.paid", "vm-2.disk_full.v1"] {
            assert_eq!(check_type("type", name), Ok(()));
        }
        for name in ["", ".a", "a.", "a..b", "a b", "vm.*", "é", "a\n", &"a".repeat(256)] {
            assert!(check_type("type", name).is_err(), "{name}");
        }
    }
}
