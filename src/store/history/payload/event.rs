//! An event's data and message.
use crate::model::event::{Event, Message, NewEvent};
use crate::store::db::from_row;

/// The columns `data` and `message` of an event that is being published.
pub struct NewPayload<'a> {
    pub data: &'a str,
    pub message: Option<String>,
}

impl<'a> NewPayload<'a> {
    pub fn of(event: &'a NewEvent) -> Self {
        Self { data: event.data.get(), message: event.message.as_ref().map(Message::to_json) }
    }

    /// The same as [`Payload::BYTES`] will say.
    pub fn bytes(&self) -> usize {
        self.data.len() + self.message.as_ref().map_or(0, String::len)
    }
}

/// What an [`Event`] is read from. No other statement selects its data or message.
pub const EVENT_COLUMNS: &str = "id, team_id, type, created_at, occurred_at, data, message, from_sql, ordering_key, traceparent, content_type, dedupe_key";

from_row!(Event {
    id, team_id, event_type, created_at, occurred_at, data, message, from_sql, ordering_key, traceparent, content_type,
    dedupe_key;
    is_test: false
});

/// SQL about a row of `events`. Neither engine reads a value in order to measure it.
pub struct Payload;

impl Payload {
    pub const BYTES: &str = "octet_length(data) + coalesce(octet_length(message), 0)";
    pub const IS_ERASED: &str = "(octet_length(data) = 0)";
    pub(super) const ERASE: &str = "data = '', message = NULL";
}
