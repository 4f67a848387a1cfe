//! A message as it is sent and as it is shown.
use super::applications::ApplicationIn;
use super::error::{Result, refuse_if_given};
use super::extract::check_uid;
use crate::model::event::{KeyedEvent, Labels, NewEvent, is_request_key};
use crate::model::id::EventId;
use crate::model::invalid::ensure;
use crate::model::time::Time;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::time::Duration;

const JSON: &str = "application/json";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MessageIn {
    event_type: String,
    payload: Box<RawValue>,
    event_id: Option<String>,
    channels: Option<Vec<String>>,
    tags: Option<Vec<String>>,
    pub application: Option<ApplicationIn>,
    transformations_params: Option<RawPayload>,
    deliver_at: Option<IgnoredAny>,
    payload_retention_period: Option<u32>,
    payload_retention_hours: Option<u32>,
}

/// The one use of `transformationsParams` that needs no transformation.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct RawPayload {
    raw_payload: Option<String>,
    headers: BTreeMap<String, String>,
}

impl MessageIn {
    /// The field that says how long the payload may be kept, and that time.
    pub fn retention(&self) -> Option<(&'static str, Duration)> {
        let hours = self.payload_retention_hours.map(|count| ("payloadRetentionHours", u64::from(count)));
        let days =
            self.payload_retention_period.map(|count| ("payloadRetentionPeriod", u64::from(count) * 24));
        hours.or(days).map(|(field, hours)| (field, Duration::from_hours(hours)))
    }

    pub fn into_event(self) -> Result<NewEvent> {
        refuse_if_given(self.deliver_at.is_some(), "deliverAt", "Outhook sends each message at once")?;
        ensure(self.payload.get().starts_with('{'), "payload", "malformed", "give payload as a JSON object")?;
        check_uid("eventId", self.event_id.as_deref(), "msg_")?;
        let (data, content_type) = self.transformations_params.unwrap_or_default().or(self.payload)?;
        let tags = self.tags.filter(|tags| !tags.is_empty());
        Ok(NewEvent {
            dedupe_key: self.event_id,
            content_type,
            labels: Labels { channels: self.channels, tags, ordering_key: None },
            ..NewEvent::new(self.event_type, data)
        })
    }
}

impl RawPayload {
    /// An event's data, and its content type unless those very bytes are to be sent as JSON.
    fn or(mut self, payload: Box<RawValue>) -> Result<(Box<RawValue>, Option<String>)> {
        let content_type =
            self.headers.extract_if(.., |name, _| name.eq_ignore_ascii_case("content-type")).last();
        let content_type = content_type.map(|(_, value)| value).filter(|value| value != JSON);
        let fix = "give no header but content-type; set others on the endpoint";
        ensure(self.headers.is_empty(), "transformationsParams.headers", "malformed", fix)?;
        if self.raw_payload.is_none() && content_type.is_none() {
            return Ok((payload, None));
        }
        let body = self.raw_payload.unwrap_or_else(|| payload.get().into());
        Ok(match serde_json::from_str::<&RawValue>(&body) {
            Ok(json) if json.get() == body && content_type.is_none() => (json.to_owned(), None),
            _ => (raw(&body), content_type.or(Some(JSON.into()))),
        })
    }
}

fn raw(value: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect("this is plain data")
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MessageOut {
    id: EventId,
    event_id: Option<String>,
    event_type: String,
    channels: Option<Vec<String>>,
    tags: Option<Vec<String>>,
    timestamp: Time,
    payload: Box<RawValue>,
}

impl MessageOut {
    pub fn new(id: EventId, event: NewEvent, with_content: bool) -> Self {
        // The SDKs refuse a whole list for one payload that is not an object.
        let payload = match event.data {
            _ if !with_content => raw(&serde_json::Map::new()),
            object if object.get().starts_with('{') => object,
            other => raw(&BTreeMap::from([("raw", other)])),
        };
        Self {
            id,
            event_id: event.dedupe_key.filter(|key| !is_request_key(key)),
            event_type: event.event_type,
            channels: event.labels.channels,
            tags: event.labels.tags,
            timestamp: id.created_at(),
            payload,
        }
    }

    pub fn stored(KeyedEvent { event, labels }: KeyedEvent, with_content: bool) -> Self {
        let expired = |_| raw(&BTreeMap::from([("expired", true)]));
        let data = serde_json::from_slice(&event.data).unwrap_or_else(expired);
        Self::new(
            event.id,
            NewEvent { dedupe_key: event.dedupe_key, labels, ..NewEvent::new(event.event_type, data) },
            with_content,
        )
    }
}
