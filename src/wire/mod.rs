//! What a receiver sees. Nothing here touches the database, the network or the clock.
mod chat;
pub mod discord;
pub mod nn;
mod slack;
pub mod standard;

use crate::model::destination::{Destination, Shape};
use crate::model::event::{Event, Message};
use crate::model::id::DeliveryId;
use crate::model::time::Time;
use bytes::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, USER_AGENT};
use secrecy::ExposeSecret;
use serde::de::IgnoredAny;
use url::Url;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The URL and headers hold credentials, so there is no `Debug`.
pub struct Request {
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// No retry can mend this, so it fails its own delivery at once.
#[derive(Debug, thiserror::Error)]
#[error("not sent: {0}")]
pub struct Unusable(&'static str);

/// Renders requests in the operator's name.
pub struct Renderer {
    brand: String,
    user_agent: HeaderValue,
    discord_user_agent: HeaderValue,
    nn: nn::Headers,
}

impl Renderer {
    pub fn new(brand: &str, header_prefix: &str, public_url: &Url) -> Self {
        let ascii: String = brand.chars().filter(|c| c.is_ascii_graphic() || *c == ' ').collect();
        let product =
            format!("{}/{VERSION}", Some(ascii.trim()).filter(|name| !name.is_empty()).unwrap_or("Outhook"));
        Self {
            brand: brand.into(),
            discord_user_agent: value(format!("DiscordBot ({public_url}, {VERSION}) {product}")),
            user_agent: value(product),
            nn: nn::Headers::new(header_prefix),
        }
    }

    /// The same for every attempt.
    pub fn body(&self, shape: Shape, event: &Event) -> Result<Vec<u8>, Unusable> {
        let is_json = |data: &&str| !event.from_sql || serde_json::from_str::<IgnoredAny>(data).is_ok();
        let data = str::from_utf8(&event.data).ok().filter(is_json);
        let data = data.ok_or(Unusable("the event's data is not JSON in UTF-8"))?;
        let message = || {
            let supplied =
                event.message.as_deref().and_then(|json| serde_json::from_slice::<Message>(json).ok());
            supplied.unwrap_or_else(|| chat::derive(&event.event_type, data))
        };
        Ok(match shape {
            Shape::Standard => standard::body(event, data),
            Shape::Nn => nn::body(event, data),
            Shape::Svix => data.into(),
            Shape::Slack => slack::body(&message()),
            Shape::Discord => {
                discord::body(&message(), &self.brand, event.occurred_at.unwrap_or(event.created_at))
            }
        })
    }

    pub fn request(
        &self,
        delivery: DeliveryId,
        event: &Event,
        destination: &Destination,
        now: Time,
    ) -> Result<Request, Unusable> {
        let shape = destination.shape();
        let body = self.body(shape, event)?;
        let mut url = destination.target.expose().clone();
        let mut headers = HeaderMap::with_capacity(10);
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(USER_AGENT, self.user_agent.clone());
        for (name, text) in &destination.headers {
            let header = name.parse::<HeaderName>().ok().zip(text.expose_secret().parse().ok());
            let (name, text) = header.ok_or(Unusable("one of the destination's headers is malformed"))?;
            headers.insert(name, text);
        }
        let mut secrets = destination.signing_secrets(now);
        match shape {
            Shape::Standard => {
                standard::sign(&mut headers, &[standard::WEBHOOK], secrets, event.id, now, &body)?
            }
            Shape::Svix => {
                standard::sign(
                    &mut headers,
                    &[standard::WEBHOOK, standard::SVIX],
                    secrets,
                    event.id,
                    now,
                    &body,
                )?;
            }
            Shape::Nn => {
                let secret = secrets.next().ok_or(Unusable("the destination has no secret"))?;
                self.nn.sign(&mut headers, secret, delivery, event, now, &body)?;
            }
            Shape::Slack => {}
            Shape::Discord => {
                headers.insert(USER_AGENT, self.discord_user_agent.clone());
                url = discord::endpoint(&url);
            }
        }
        Ok(Request { url, headers, body: body.into() })
    }
}

/// For text that this module made from IDs, digits and base64.
fn value(ascii: String) -> HeaderValue {
    ascii.try_into().expect("printable ASCII is a header value")
}

fn hmac_sha256(key: &[u8], parts: &[&[u8]]) -> aws_lc_rs::hmac::Tag {
    let mut hmac =
        aws_lc_rs::hmac::Context::with_key(&aws_lc_rs::hmac::Key::new(aws_lc_rs::hmac::HMAC_SHA256, key));
    parts.iter().for_each(|part| hmac.update(part));
    hmac.sign()
}
