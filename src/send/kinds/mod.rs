//! What each kind of destination is sent, and how its replies are read. Nothing here touches the network.
mod discord;
mod slack;
mod webhook;

use super::{Item, Unusable, chat};
use crate::clock::Clock;
use crate::egress::{Reply, Request};
use crate::model::attempt::Signal;
use crate::model::destination::{Destination, Kind, Shape};
use crate::model::event::Event;
use crate::model::id::DeliveryId;
use crate::model::retry::retry_after;
use crate::model::time::Time;
use discord::Discord;
use secrecy::ExposeSecret;
use serde::de::IgnoredAny;
use url::Url;
use webhook::Webhook;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const NOT_JSON: Unusable = Unusable("the event's data is not JSON in UTF-8");

/// Renders requests in the operator's name.
pub struct Renderer {
    user_agent: String,
    webhook: Webhook,
    discord: Discord,
}

impl Renderer {
    pub fn new(brand: &str, header_prefix: &str, public_url: &Url) -> Self {
        let ascii: String = brand.chars().filter(|c| c.is_ascii_graphic() || *c == ' ').collect();
        let product = Some(ascii.trim()).filter(|name| !name.is_empty()).unwrap_or("Outhook");
        let user_agent = format!("{product}/{VERSION}");
        Self {
            webhook: Webhook::new(header_prefix),
            discord: Discord::new(brand, public_url, &user_agent),
            user_agent,
        }
    }

    /// The same for every attempt.
    pub(super) fn body(&self, shape: Shape, event: &Event) -> Result<Vec<u8>, Unusable> {
        let is_json = |data: &&str| !event.from_sql || serde_json::from_str::<IgnoredAny>(data).is_ok();
        let data = str::from_utf8(&event.data).ok().filter(is_json);
        let data = data.ok_or(NOT_JSON)?;
        Ok(match shape {
            Shape::Standard => webhook::standard_body(event, data),
            Shape::Nn => webhook::nn_body(event, data),
            Shape::Svix => data.into(),
            Shape::Slack => slack::body(&chat::message(event, data)),
            Shape::Discord => {
                self.discord.body(&chat::message(event, data), event.occurred_at.unwrap_or(event.created_at))
            }
        })
    }

    pub(super) fn request<'a>(
        &'a self,
        delivery: DeliveryId,
        event: &Event,
        destination: &'a Destination,
        now: Time,
    ) -> Result<Request<'a>, Unusable> {
        let url = destination.target.expose().ok_or(Unusable("the destination has no URL"))?;
        let mut request = Request::new(url, self.body(destination.shape(), event)?);
        self.common_headers().into_iter().for_each(|(name, value)| request.set_header(name, value));
        match destination.kind() {
            Kind::Webhook | Kind::Pull => {
                for (name, value) in &destination.headers {
                    request.set_header(name, value.expose_secret());
                }
                for (name, value) in self.webhook.sign(&request.body, delivery, event, destination, now)? {
                    request.set_header(name, value);
                }
            }
            Kind::Slack => {}
            Kind::Discord => self.discord.address(&mut request),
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
        let signing = self.webhook.sign(&body, id, event, destination, now)?;
        let headers =
            self.common_headers().map(|(name, value)| (name, value.to_owned())).into_iter().chain(signing);
        Ok(Item {
            id,
            headers: headers.map(|(name, value)| (name.into(), value)).collect(),
            body: String::from_utf8(body).map_err(|_| NOT_JSON)?,
        })
    }

    fn common_headers(&self) -> [(&str, &str); 3] {
        [("User-Agent", &self.user_agent), ("Accept", "*/*"), ("Content-Type", "application/json")]
    }
}

pub fn classify_reply(destination: &Destination, reply: &Reply, clock: &Clock) -> Signal {
    let asked = reply.header("retry-after").filter(|_| reply.status == 429);
    let hold = asked.and_then(|asked| retry_after(asked, clock.now())).map(Signal::Hold);
    match destination.kind() {
        Kind::Webhook | Kind::Slack | Kind::Pull => hold,
        Kind::Discord => discord::classify_reply(reply, hold),
    }
    .unwrap_or(Signal::None)
}

pub fn most_in_flight(destination: &Destination) -> Option<usize> {
    (destination.kind() == Kind::Discord).then_some(discord::MOST_IN_FLIGHT)
}

/// Discord counts every request that it rejects, also those sent under kind `webhook`.
pub fn risks_a_ban(destination: &Destination) -> bool {
    destination.target.chat_kind() == Some(Kind::Discord)
}

pub fn counts_toward_a_ban(destination: &Destination, reply: &Reply) -> bool {
    discord::is_rejection(reply) && risks_a_ban(destination)
}
