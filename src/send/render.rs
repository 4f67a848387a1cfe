//! Making a request of an event, in the way of its destination's kind.
use super::kinds::{NOT_JSON, Sending, Unusable, protocol};
use super::{Sender, format};
use crate::model::delivery::PulledItem;
use crate::model::destination::{Destination, Format, Shape};
use crate::model::event::Event;
use crate::model::exchange::Request;
use crate::model::id::DeliveryId;
use crate::model::time::Time;
use crate::model::transformation::Transformed;
use serde::de::IgnoredAny;
use std::borrow::Cow;

pub(super) const NO_URL: Unusable = Unusable("the destination has no URL");

impl Sender {
    /// The same for every attempt.
    pub fn body(&self, shape: Shape, event: &Event) -> Result<Vec<u8>, Unusable> {
        if event.data.is_empty() {
            return Err(Unusable("the event's data was erased"));
        }
        if raw_content_type(shape, event).is_some() {
            return serde_json::from_slice(&event.data).map(String::into_bytes).map_err(|_| NOT_JSON);
        }
        let is_json = |data: &&str| !event.from_sql || serde_json::from_str::<IgnoredAny>(data).is_ok();
        let data = str::from_utf8(&event.data).ok().filter(is_json).ok_or(NOT_JSON)?;
        Ok(match shape {
            Shape::Signed(format) => format::body(event, data, format),
            Shape::Chat(kind) => protocol(kind).body(event, data, &self.0.identity),
        })
    }

    pub(super) fn request<'a>(
        &'a self,
        delivery: DeliveryId,
        event: &Event,
        destination: &'a Destination,
        transformed: Option<&'a Transformed>,
        now: Time,
    ) -> Result<Request<'a>, Unusable> {
        let url = destination.target.expose().ok_or(NO_URL)?;
        let url = transformed.and_then(|changes| changes.url.as_ref()).unwrap_or(url);
        let body = match transformed.and_then(|changes| changes.body.as_ref()) {
            Some(body) => body.clone().into_bytes(),
            None => self.body(destination.shape(), event)?,
        };
        let mut request = Request::new(url, body);
        self.common_headers(event, destination)
            .into_iter()
            .for_each(|(name, value)| request.set_header(name, value));
        let has_envelope =
            has_envelope(destination) && transformed.is_none_or(|changes| changes.body.is_none());
        let sending = Sending { delivery, event, destination, identity: &self.0.identity, now, has_envelope };
        protocol(destination.kind()).finish(&mut request, &sending)?;
        // No script may name a header that signs, so these can come last.
        if let Some(Transformed { method, headers, .. }) = transformed {
            request.method = *method;
            headers.iter().for_each(|(name, value)| request.set_header(name, value.expose()));
        }
        if !request.is_well_formed() {
            return Err(Unusable("the event's type or one of the destination's headers is malformed"));
        }
        Ok(request)
    }

    pub fn item(
        &self,
        delivery: DeliveryId,
        event: &Event,
        destination: &Destination,
        now: Time,
    ) -> Result<PulledItem, Unusable> {
        let body = self.body(destination.shape(), event)?;
        let (identity, has_envelope) = (&self.0.identity, has_envelope(destination));
        let signing =
            format::sign(&body, &Sending { delivery, event, destination, identity, now, has_envelope })?;
        let headers = self
            .common_headers(event, destination)
            .map(|(name, value)| (name, value.into_owned()))
            .into_iter()
            .chain(signing);
        Ok(PulledItem {
            id: delivery,
            headers: headers.map(|(name, value)| (name.into(), value)).collect(),
            body: String::from_utf8(body).map_err(|_| NOT_JSON)?,
        })
    }

    fn common_headers(&self, event: &Event, destination: &Destination) -> [(&str, Cow<'_, str>); 3] {
        let raw = raw_content_type(destination.shape(), event);
        let content_type = raw.map_or("application/json".into(), |raw| raw.to_owned().into());
        [
            ("User-Agent", (&self.0.identity.user_agent).into()),
            ("Accept", "*/*".into()),
            ("Content-Type", content_type),
        ]
    }
}

fn has_envelope(destination: &Destination) -> bool {
    destination.format != Some(Format::Svix)
}

/// Every other shape wraps `data`, and so sends such a body as a JSON string.
fn raw_content_type(shape: Shape, event: &Event) -> Option<&str> {
    event.content_type.as_deref().filter(|_| shape == Shape::Signed(Format::Svix))
}
