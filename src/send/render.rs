//! Making a request of an event, in the way of its destination's kind.
use super::Sender;
use super::format::{self, Values};
use super::kinds::{NOT_JSON, Sending, Unusable, protocol};
use crate::clock;
use crate::model::delivery::PulledItem;
use crate::model::destination::{Destination, Shape};
use crate::model::event::Event;
use crate::model::exchange::Request;
use crate::model::format::Format;
use crate::model::id::DeliveryId;
use crate::model::time::Time;
use crate::model::transformation::Transformed;
use serde::de::IgnoredAny;
use std::borrow::Cow;

pub(super) const NO_URL: Unusable = Unusable("the destination has no URL");

impl Sender {
    /// The same for every attempt.
    pub fn body(&self, delivery: DeliveryId, event: &Event, to: &Destination) -> Result<Vec<u8>, Unusable> {
        self.body_in(&to.shape(), to.own_format.as_deref(), delivery, event)
    }

    /// `own` is the format that the shape names by its ID, if it does.
    pub fn body_in(
        &self,
        shape: &Shape,
        own: Option<&Format>,
        delivery: DeliveryId,
        event: &Event,
    ) -> Result<Vec<u8>, Unusable> {
        let (format, team_external_id) = match shape {
            Shape::BuiltIn(name) => (Format::built_in(*name), None),
            Shape::Own(_, team_external_id) => (own, team_external_id.as_deref()),
            Shape::Chat(_) => (None, None),
        };
        if event.data.is_empty() {
            return Err(Unusable("the event's data was erased"));
        }
        if format.is_some_and(|format| raw_content_type(format, event).is_some()) {
            return serde_json::from_slice(&event.data).map(String::into_bytes).map_err(|_| NOT_JSON);
        }
        let is_json = |data: &&str| !event.from_sql || serde_json::from_str::<IgnoredAny>(data).is_ok();
        let data = str::from_utf8(&event.data).ok().filter(is_json).ok_or(NOT_JSON)?;
        if let Shape::Chat(kind) = shape {
            return Ok(protocol(*kind).body(event, data, &self.0.identity));
        }
        let format = format.ok_or(Unusable("its format cannot be read"))?;
        let marked_id = format::marked_id(event, format.quirks.body_marks_tests);
        let values = Values::of(event, &delivery, team_external_id);
        Ok(format::body(format, &Values { id: marked_id.as_deref().unwrap_or(values.id), ..values }, data))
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
            None => self.body(delivery, event, destination)?,
        };
        let mut request = Request::new(url, body);
        request.method = protocol(destination.kind()).method();
        self.common_headers(event, destination)
            .into_iter()
            .for_each(|(name, value)| request.set_header(name, value));
        let has_scripted_body = transformed.is_some_and(|changes| changes.body.is_some());
        let sending =
            Sending { delivery, event, destination, identity: &self.0.identity, now, has_scripted_body };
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

    /// The method and URL that the destination's kind gives a request, or why it could make none of this event.
    pub fn aim(
        &self,
        delivery: DeliveryId,
        event: &Event,
        to: &Destination,
    ) -> Result<Transformed, Unusable> {
        let request = self.request(delivery, event, to, None, clock::now())?;
        Ok(Transformed {
            method: request.method,
            url: request.url.join(&request.path).ok(),
            ..Transformed::default()
        })
    }

    pub fn item(
        &self,
        delivery: DeliveryId,
        event: &Event,
        destination: &Destination,
        now: Time,
    ) -> Result<PulledItem, Unusable> {
        let body = self.body(delivery, event, destination)?;
        let identity = &self.0.identity;
        let sending = Sending { delivery, event, destination, identity, now, has_scripted_body: false };
        let signing = format::sign(&body, "", &sending)?;
        let headers = self
            .common_headers(event, destination)
            .map(|(name, value)| (name, value.into_owned()))
            .into_iter()
            .filter(|(name, _)| !destination.format().owns_header(name))
            .chain(signing);
        Ok(PulledItem {
            id: delivery,
            headers: headers.map(|(name, value)| (name.into(), value)).collect(),
            body: String::from_utf8(body).map_err(|_| NOT_JSON)?,
        })
    }

    fn common_headers<'a>(
        &'a self,
        event: &Event,
        destination: &'a Destination,
    ) -> [(&'a str, Cow<'a, str>); 3] {
        let format = destination.format();
        let raw = raw_content_type(format, event);
        let content_type = raw.map_or((&format.definition.content_type).into(), |raw| raw.to_owned().into());
        [
            ("User-Agent", (&self.0.identity.user_agent).into()),
            ("Accept", "*/*".into()),
            ("Content-Type", content_type),
        ]
    }
}

/// Any other format sends such a body as a JSON string.
fn raw_content_type<'a>(format: &Format, event: &'a Event) -> Option<&'a str> {
    event.content_type.as_deref().filter(|_| format.quirks.sends_raw_bodies)
}
