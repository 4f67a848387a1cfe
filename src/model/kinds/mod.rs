//! The kinds of destination. Each has a file with its rule for URLs, what it is sent and what its replies mean.
mod chat;
pub mod discord;
mod markdown;
mod msteams;
mod pull;
mod slack;
mod sqs;
pub mod webhook;

use super::attempt::Signal;
use super::destination::{Destination, Format};
use super::event::Event;
use super::exchange::{Reply, Request};
use super::id::DeliveryId;
use super::invalid::Invalid;
use super::time::Time;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr, VariantArray, VariantNames};
use url::Url;
use utoipa::ToSchema;

const VERSION: &str = env!("CARGO_PKG_VERSION");
pub const NOT_JSON: Unusable = Unusable("the event's data is not JSON in UTF-8");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[derive(EnumString, IntoStaticStr, VariantArray, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Webhook,
    Slack,
    Discord,
    Msteams,
    Sqs,
    Pull,
}

impl Kind {
    pub fn protocol(self) -> &'static dyn Protocol {
        match self {
            Self::Webhook => &webhook::Webhook,
            Self::Slack => &slack::Slack,
            Self::Discord => &discord::Discord,
            Self::Msteams => &msteams::Msteams,
            Self::Sqs => &sqs::Sqs,
            Self::Pull => &pull::Pull,
        }
    }

    pub fn signs(self) -> bool {
        self.protocol().signs()
    }

    /// The error for a field that this kind does not take.
    pub fn refuse(self, field: &str) -> Invalid {
        let (reason, why) = self.protocol().refusal();
        Invalid::new(field, reason, format!("leave out {field}: {why}"))
    }
}

/// What differs between kinds. The defaults suit a chat service.
pub trait Protocol: Sync {
    /// The kind's own rule, for a URL that keeps those of all kinds.
    fn check_url(&self, url: &Url) -> Result<(), Invalid>;

    /// The same for every attempt. `data` is the event's, as JSON text.
    fn body(&self, event: &Event, data: &str, format: Format, identity: &Identity) -> Vec<u8>;

    /// Whether it has a format and a signing secret. If not, it is a chat service, and its URL is masked.
    fn signs(&self) -> bool {
        false
    }

    /// The part of a chat service's URL that lets anyone post there. None if the URL is not that service's.
    /// Such a URL is masked under every kind.
    fn credential<'a>(&self, _: &'a Url) -> Option<&'a str> {
        None
    }

    /// Whether the service's rules hold for this URL under other kinds too.
    fn owns(&self, url: &Url) -> bool {
        self.credential(url).is_some()
    }

    /// The reason code and the words for refusing a field that it does not take.
    fn refusal(&self) -> (&'static str, &'static str) {
        ("webhook-only", "a chat destination does not take it")
    }

    /// Does to a request with its final body whatever else the service wants, such as signing it.
    fn finish<'a>(&self, _: &mut Request<'a>, _: &Sending<'a, '_>) -> Result<(), Unusable> {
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

    /// Whether the service keeps messages in the order of their arrival, which is of use only if they arrive in order.
    fn keeps_order(&self, _: &Url) -> bool {
        false
    }

    /// A bound that the service sets, besides the dispatcher's own.
    fn most_in_flight(&self) -> Option<usize> {
        None
    }
}

/// No retry can mend this, so it fails its own delivery at once.
#[derive(Debug, thiserror::Error)]
#[error("not sent: {0}")]
pub struct Unusable(pub &'static str);

/// The attempt that a request is for.
pub struct Sending<'a, 'event> {
    pub delivery: DeliveryId,
    pub event: &'event Event,
    pub destination: &'a Destination,
    pub identity: &'a Identity,
    pub now: Time,
    /// Outhook wrote the body around the event's data, and so could mark a test in it.
    pub has_envelope: bool,
}

/// How the operator appears to receivers.
pub struct Identity {
    pub user_agent: String,
    brand: String,
    public_url: Url,
    nn_headers: [String; 4],
}

impl Identity {
    pub fn new(brand: &str, header_prefix: &str, public_url: &Url) -> Self {
        let ascii: String = brand.chars().filter(|c| c.is_ascii_graphic() || *c == ' ').collect();
        let product = Some(ascii.trim()).filter(|name| !name.is_empty()).unwrap_or("Outhook");
        Self {
            user_agent: format!("{product}/{VERSION}"),
            brand: brand.into(),
            public_url: public_url.clone(),
            nn_headers: webhook::NN_HEADERS.map(|name| format!("{header_prefix}-{name}")),
        }
    }
}
