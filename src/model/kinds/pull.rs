//! Kind `pull`: a consumer fetches what a webhook would be sent.
use super::{Identity, Kind, Protocol, webhook};
use crate::model::destination::Format;
use crate::model::event::Event;
use crate::model::invalid::Invalid;
use url::Url;

pub struct Pull;

impl Protocol for Pull {
    fn check_url(&self, _: &Url) -> Result<(), Invalid> {
        Err(Kind::Pull.refuse("url"))
    }

    fn body(&self, event: &Event, data: &str, format: Format, _: &Identity) -> Vec<u8> {
        webhook::body(event, data, format)
    }

    fn signs(&self) -> bool {
        true
    }

    fn refusal(&self) -> (&'static str, &'static str) {
        ("not-for-pull", "kind pull is sent no requests")
    }
}
