//! A file for each kind of destination: what it is sent, and what its replies mean.
mod aws_refusal;
mod chat;
pub mod discord;
mod eventbridge;
mod kinesis;
mod markdown;
mod msteams;
mod s3;
mod slack;
mod sqs;
mod webhook;

pub use aws_refusal::Refusal;

use super::auth::aws::Service;
use super::format;
use crate::model::attempt::Signal;
use crate::model::destination::{Destination, Kind};
use crate::model::error_code::ErrorCode;
use crate::model::event::Event;
use crate::model::exchange::{Reply, Request};
use crate::model::format::{Format, FormatName};
use crate::model::id::{DeliveryId, Id};
use crate::model::time::Time;
use crate::model::transformation::Method;
use percent_encoding::{CONTROLS, utf8_percent_encode};
use url::Url;

const VERSION: &str = env!("CARGO_PKG_VERSION");
pub const NOT_JSON: Unusable = Unusable("the event's data is not JSON in UTF-8");

pub fn protocol(kind: Kind) -> &'static dyn Protocol {
    match kind {
        // A consumer fetches what a webhook would be sent.
        Kind::Webhook | Kind::Pull => &webhook::Webhook,
        Kind::Slack => &slack::Slack,
        Kind::Discord => &discord::Discord,
        Kind::Msteams => &msteams::Msteams,
        Kind::Sqs => &sqs::Sqs,
        Kind::S3 => &s3::S3,
        Kind::Eventbridge => &eventbridge::EventBridge,
        Kind::Kinesis => &kinesis::Kinesis,
    }
}

/// What differs between kinds.
pub trait Protocol: Sync {
    /// Its finished requests are signed for that, and the refusals that all of AWS shares are understood.
    fn aws_service(&self) -> Option<Service> {
        None
    }

    fn method(&self) -> Method {
        Method::Post
    }

    /// For a kind that takes no format. The same for every attempt. `data` is the event's, as JSON text.
    fn body(&self, event: &Event, data: &str, _: &Identity) -> Vec<u8> {
        format::body(
            Format::standard(),
            &format::Values::of(event, &DeliveryId::first_at(Time::EPOCH), None),
            data,
        )
    }

    /// Does to a request with its final body whatever else the service wants, such as signing it.
    fn finish<'a>(&self, _: &mut Request<'a>, _: &Sending<'a, '_>) -> Result<(), Unusable> {
        Ok(())
    }

    /// `hold` is what the reply's `Retry-After` asks for.
    fn classify_reply(&self, _: &Reply, hold: Option<Signal>) -> Option<Signal> {
        hold
    }

    /// What a refusal means, where its status does not say. It makes even a 2xx a failure.
    fn explain(&self, _: &Reply) -> Option<(ErrorCode, String)> {
        None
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
    /// A script wrote the body, which so may have lost a test's mark.
    pub has_scripted_body: bool,
}

/// How the operator appears to receivers.
pub struct Identity {
    pub user_agent: String,
    brand: String,
    public_url: Url,
    nn: Format,
}

impl Identity {
    pub fn new(brand: &str, header_prefix: &str, public_url: &Url) -> Self {
        // Not every server takes a header that is not ASCII.
        let ascii = utf8_percent_encode(brand, CONTROLS).to_string();
        let product = Some(ascii.trim()).filter(|name| !name.is_empty()).unwrap_or("Outhook");
        Self {
            user_agent: format!("{product}/{VERSION}"),
            brand: brand.into(),
            public_url: public_url.clone(),
            nn: Format::nn(header_prefix),
        }
    }

    /// With the operator's prefix, if it is format `nn`.
    pub(super) fn format_of<'a>(&'a self, destination: &'a Destination) -> &'a Format {
        if destination.format == Some(FormatName::NN) { &self.nn } else { destination.format() }
    }
}
