//! One try at a delivery.
use super::destination::Shape;
use super::error_code::ErrorCode;
use super::id::AttemptId;
use super::time::Time;
use super::transformation::Transformed;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

/// Why Outhook disables a destination, if the operator has asked for that.
pub const GONE: &str = "the receiver answered 410 Gone";
pub const FAILED_TOO_LONG: &str = "every attempt failed for too long";

/// In a redirect's error, what comes before its `Location`.
pub const POINTS_TO: &str = ". It points to ";

/// In the error of a token endpoint's refusal, what comes before its status.
pub const TOKEN_ANSWER: &str = "the token endpoint answered ";

/// Stands in for a reply that was compressed, though no request asks for that. The method and `]` follow.
pub const COMPRESSED_RESPONSE: &str = "[compressed with ";

/// Stands in for a reply that the operator has erased.
pub const ERASED_RESPONSE: &str = "[erased]";

pub const MOST_RESPONSE_BYTES: usize = 4096;

/// What is kept of a try. The request's body is not: it can be rendered again from the event, `shape` and
/// what a script changed.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub id: AttemptId,
    /// Also the timestamp that was signed.
    pub started_at: Time,
    pub duration_ms: u32,
    pub status: Option<u16>,
    /// Why it failed, in plain words; none on a 2xx.
    pub error: Option<String>,
    /// None on a 2xx.
    pub error_code: Option<ErrorCode>,
    /// Which of its destination's URLs it went to. None where that is not known.
    pub url_number: Option<u32>,
    /// The start of the reply, as text with the destination's credentials removed.
    pub response: Option<String>,
    pub shape: Shape,
    /// Fingerprints of the secrets that signed it, separated by spaces.
    pub signed_with: String,
    pub transformed: Option<Box<Transformed>>,
    /// Only of one that failed after its request was made.
    pub headers: Option<Box<KeptHeaders>>,
}

/// Either side's may quote the event, so they are encrypted and erased with it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct KeptHeaders {
    /// A value that may be a credential is None.
    pub request: BTreeMap<String, Option<String>>,
    /// The names of those that sign it.
    pub signatures: Vec<String>,
    /// None unless a reply came that was no 2xx.
    pub response: Option<BTreeMap<String, String>>,
}

impl Attempt {
    pub fn ended_at(&self) -> Time {
        self.started_at + Duration::from_millis(self.duration_ms.into())
    }

    pub fn succeeded(&self) -> bool {
        self.error.is_none()
    }

    /// For whatever is not erased with the event: a log, a span, an alert, a destination's last error.
    pub fn unquoted_error(&self) -> Option<&str> {
        self.error.as_deref().map(|error| ErrorCode::unquoted(self.error_code, error))
    }

    /// For a reader who may not change its destination, and could replay a signed request.
    pub fn withhold_signature(&mut self) {
        if let Some(KeptHeaders { request, signatures, .. }) = self.headers.as_deref_mut() {
            request.extend(signatures.drain(..).map(|name| (name, None)));
        }
    }

    /// What is left of it once its event's payload is erased.
    pub fn without_payload(&self) -> Self {
        let erase = |reply: &String| if reply.is_empty() { "" } else { ERASED_RESPONSE }.to_owned();
        let method = self.transformed.as_ref().map(|sent| sent.method).unwrap_or_default();
        Self {
            error: self.unquoted_error().map(str::to_owned),
            response: self.response.as_ref().map(erase),
            transformed: Transformed { method, ..Transformed::default() }.into_kept(),
            headers: None,
            shape: self.shape.clone(),
            signed_with: self.signed_with.clone(),
            ..*self
        }
    }

    /// The words may quote a receiver or a script, so they are made to fit one line.
    pub fn fail(&mut self, code: ErrorCode, words: impl Display) {
        (self.error_code, self.error) = (Some(code), Some(words.to_string().replace(char::is_control, " ")));
    }
}

/// What a try says about its destination, beyond success or failure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signal {
    None,
    TimedOut,
    /// A 429 with a usable `Retry-After`.
    Hold(Duration),
    /// The attempt's own result stands, but the service will take nothing more for this long.
    Pause(Duration),
    /// It succeeded, and the service will take this many more requests at once.
    Room(usize),
    /// The destination's script wants nothing sent for this event.
    Cancelled,
    /// The service says that this URL will never work again, and punishes further tries.
    Dead,
    /// No request could be made of this event, and none ever can.
    Unusable,
    /// Outhook's own way out is broken. The try does not count, and says nothing about its destination.
    Postponed,
}

impl Signal {
    /// Why [`Self::Dead`] disables a destination.
    pub const DEAD: &str = "Discord says that this webhook was deleted or that its token is invalid";
}
