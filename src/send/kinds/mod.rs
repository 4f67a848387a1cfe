//! What each kind of destination is sent, and how its replies are read. Nothing here touches the network.
mod discord;
mod msteams;
mod slack;
mod sqs;
mod webhook;

use super::{Item, Unusable};
use crate::clock::Clock;
use crate::egress::{Reply, Request};
use crate::model::attempt::Signal;
use crate::model::destination::{Destination, Kind, Shape};
use crate::model::event::Event;
use crate::model::id::DeliveryId;
use crate::model::retry::retry_after;
use crate::model::time::Time;
use crate::model::transformation::Transformed;
use discord::Discord;
use msteams::Msteams;
use serde::de::IgnoredAny;
use slack::Slack;
use sqs::Sqs;
use url::Url;
use webhook::Webhook;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const NOT_JSON: Unusable = Unusable("the event's data is not JSON in UTF-8");

/// What differs between kinds. Each has a file here that implements it.
trait Protocol {
    /// The same for every attempt. `data` is the event's, as JSON text.
    fn body(&self, shape: Shape, event: &Event, data: &str) -> Vec<u8>;

    /// Does to a request with its final body whatever else the service wants, such as signing it.
    fn finish<'a>(&'a self, _: &mut Request<'a>, _: &Sending<'a, '_>) -> Result<(), Unusable> {
        Ok(())
    }

    /// `hold` is what the reply's `Retry-After` asks for.
    fn classify_reply(&self, _: &Reply, hold: Option<Signal>) -> Option<Signal> {
        hold
    }

    /// What a refusal means, where its status does not say.
    fn explain(&self, _: &Reply) -> Option<&'static str> {
        None
    }

    /// A bound that the service sets, besides the dispatcher's own.
    fn most_in_flight(&self) -> Option<usize> {
        None
    }
}

/// The attempt that a request is for.
struct Sending<'a, 'event> {
    delivery: DeliveryId,
    event: &'event Event,
    destination: &'a Destination,
    now: Time,
}

/// Renders requests in the operator's name.
pub struct Renderer {
    user_agent: String,
    webhook: Webhook,
    discord: Discord,
    sqs: Sqs,
}

impl Renderer {
    pub fn new(brand: &str, header_prefix: &str, public_url: &Url) -> Self {
        let ascii: String = brand.chars().filter(|c| c.is_ascii_graphic() || *c == ' ').collect();
        let product = Some(ascii.trim()).filter(|name| !name.is_empty()).unwrap_or("Outhook");
        let user_agent = format!("{product}/{VERSION}");
        Self {
            webhook: Webhook::new(header_prefix),
            discord: Discord::new(brand, public_url, &user_agent),
            sqs: Sqs(Webhook::new(header_prefix)),
            user_agent,
        }
    }

    fn protocol(&self, kind: Kind) -> &dyn Protocol {
        match kind {
            Kind::Webhook | Kind::Pull => &self.webhook,
            Kind::Slack => &Slack,
            Kind::Discord => &self.discord,
            Kind::Msteams => &Msteams,
            Kind::Sqs => &self.sqs,
        }
    }

    /// The same for every attempt.
    pub(super) fn body(&self, shape: Shape, event: &Event) -> Result<Vec<u8>, Unusable> {
        if event.data.is_empty() {
            return Err(Unusable("the event's data was erased"));
        }
        if raw_content_type(shape, event).is_some() {
            return serde_json::from_slice(&event.data).map(String::into_bytes).map_err(|_| NOT_JSON);
        }
        let is_json = |data: &&str| !event.from_sql || serde_json::from_str::<IgnoredAny>(data).is_ok();
        let data = str::from_utf8(&event.data).ok().filter(is_json);
        Ok(self.protocol(shape.kind()).body(shape, event, data.ok_or(NOT_JSON)?))
    }

    pub(super) fn request<'a>(
        &'a self,
        delivery: DeliveryId,
        event: &Event,
        destination: &'a Destination,
        transformed: Option<&'a Transformed>,
        now: Time,
    ) -> Result<Request<'a>, Unusable> {
        let url = destination.target.expose().ok_or(Unusable("the destination has no URL"))?;
        let url = transformed.and_then(|changes| changes.url.as_ref()).unwrap_or(url);
        let body = match transformed.and_then(|changes| changes.body.as_ref()) {
            Some(body) => body.clone().into_bytes(),
            None => self.body(destination.shape(), event)?,
        };
        let mut request = Request::new(url, body);
        self.common_headers().into_iter().for_each(|(name, value)| request.set_header(name, value));
        if let Some(content_type) = raw_content_type(destination.shape(), event) {
            request.set_header("Content-Type", content_type.to_owned());
        }
        self.protocol(destination.kind())
            .finish(&mut request, &Sending { delivery, event, destination, now })?;
        // No script may name a header that signs, so these can come last.
        if let Some(Transformed { method, headers, .. }) = transformed {
            request.method = *method;
            headers.iter().for_each(|(name, value)| request.set_header(name, value));
        }
        if !request.is_well_formed() {
            return Err(Unusable("the event's type or one of the destination's headers is malformed"));
        }
        Ok(request)
    }

    pub(super) fn item(
        &self,
        id: DeliveryId,
        event: &Event,
        destination: &Destination,
        now: Time,
    ) -> Result<Item, Unusable> {
        let body = self.body(destination.shape(), event)?;
        let signing = self.webhook.sign(&body, &Sending { delivery: id, event, destination, now })?;
        let headers =
            self.common_headers().map(|(name, value)| (name, value.to_owned())).into_iter().chain(signing);
        Ok(Item {
            id,
            headers: headers.map(|(name, value)| (name.into(), value)).collect(),
            body: String::from_utf8(body).map_err(|_| NOT_JSON)?,
        })
    }

    pub(super) fn classify_reply(&self, kind: Kind, reply: &Reply, clock: &Clock) -> Signal {
        let asked = reply.header("retry-after").filter(|_| reply.status == 429);
        let hold = asked.and_then(|asked| retry_after(asked, clock.now())).map(Signal::Hold);
        self.protocol(kind).classify_reply(reply, hold).unwrap_or(Signal::None)
    }

    pub(super) fn explain(&self, kind: Kind, reply: &Reply) -> Option<&'static str> {
        self.protocol(kind).explain(reply)
    }

    pub(super) fn most_in_flight(&self, kind: Kind) -> Option<usize> {
        self.protocol(kind).most_in_flight()
    }

    fn common_headers(&self) -> [(&str, &str); 3] {
        [("User-Agent", &self.user_agent), ("Accept", "*/*"), ("Content-Type", "application/json")]
    }
}

/// Every other shape wraps `data`, and so sends such a body as a JSON string.
fn raw_content_type(shape: Shape, event: &Event) -> Option<&str> {
    event.content_type.as_deref().filter(|_| shape == Shape::Svix)
}

/// Discord counts every request that it rejects, also those sent under kind `webhook`.
pub fn risks_a_ban(destination: &Destination) -> bool {
    destination.target.chat_kind() == Some(Kind::Discord)
}

pub fn counts_toward_a_ban(destination: &Destination, reply: &Reply) -> bool {
    discord::is_rejection(reply) && risks_a_ban(destination)
}
