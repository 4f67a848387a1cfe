//! How attempts, deliveries and destinations stand, in the reader's words.
use super::parts::{Tone, alarm, badge};
use crate::console::i18n::{Language, t};
use crate::console::visit::Visit;
use crate::model::attempt::UNACKNOWLEDGED;
use crate::model::delivery::{Delivery, DeliveryStatus};
use crate::model::destination::Destination;
use maud::Markup;

/// Causes are stored as English sentences. These are their openings, with the string that says the same.
const CAUSES: [(&str, &str); 16] = [
    ("abandoned", "cause-expired"),
    ("blocked by the address guard", "cause-blocked"),
    ("could not connect", "cause-connect"),
    ("Discord says", "cause-discord"),
    ("DNS lookup failed", "cause-dns"),
    ("every attempt failed", "cause-failed-long"),
    (UNACKNOWLEDGED, "cause-unacknowledged"),
    ("the connection was closed", "cause-closed"),
    ("the destination was deleted", "cause-deleted"),
    ("the receiver answered 410", "cause-gone"),
    ("the reply was not valid HTTP", "cause-not-http"),
    ("the URL cannot be written", "cause-bad-url"),
    ("timed out: no connection", "cause-connect-timeout"),
    ("timed out", "cause-timeout"),
    ("TLS handshake failed: the receiver refused it", "cause-no-shared-cipher"),
    ("TLS handshake failed", "cause-tls"),
];

pub fn cause(language: Language, stored: &str) -> String {
    match CAUSES.iter().find(|(opening, _)| stored.starts_with(opening)) {
        Some((_, id)) => language.text(id),
        None => t!(language, "cause-other", cause = stored),
    }
}

/// One attempt, in a sentence.
pub fn describe(language: Language, status: Option<u16>, error: Option<&str>) -> String {
    match (status, error) {
        (Some(status @ 300..400), _) => t!(language, "cause-redirect", status = status),
        (Some(status), Some(_)) => t!(language, "cause-status", status = status),
        (Some(status), None) => t!(language, "cause-none", status = status),
        (None, Some(error)) => cause(language, error),
        (None, None) => language.text("cause-acknowledged"),
    }
}

/// What last happened to a delivery, which may have ended it after its last attempt.
pub fn latest(language: Language, delivery: &Delivery) -> String {
    let error = delivery.last_error.as_deref();
    let status =
        delivery.last_status.filter(|_| error.is_none_or(|error| error.starts_with("the receiver answered")));
    match delivery.attempts > 0 || error.is_some() {
        true => describe(language, status, error),
        false => language.text("empty-attempts"),
    }
}

pub fn status(language: Language, status: DeliveryStatus) -> Markup {
    let tone = match status {
        DeliveryStatus::Delivered => Tone::Good,
        DeliveryStatus::Pending => Tone::Warn,
        DeliveryStatus::Failed => Tone::Bad,
    };
    badge(tone, language.name("status", status))
}

/// A chat service refuses what a plain webhook is sent.
pub fn wrong_kind(language: Language, destination: &Destination) -> Option<Markup> {
    let service = destination.target.chat_kind().filter(|kind| *kind != destination.kind())?;
    let service = language.name("kind", service);
    Some(alarm(
        t!(language, "note-wrong-kind", name = &destination.name, service = &service),
        t!(language, "note-wrong-kind.about", service = &service),
    ))
}

pub fn health(visit: &Visit, destination: &Destination) -> Markup {
    let (tone, id) = if destination.disabled {
        (Tone::Plain, "health-disabled")
    } else if destination.held_until.is_some_and(|until| until > visit.service.now()) {
        (Tone::Warn, "health-held")
    } else if destination.failing_since.is_some() {
        (Tone::Bad, "health-failing")
    } else {
        (Tone::Good, "health-active")
    };
    badge(tone, visit.text(id))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::egress::Failure;
    use crate::model::retry::{DESTINATION_DELETED, Schedule};
    use std::collections::BTreeSet;
    use std::io::ErrorKind::Other;
    use std::time::Duration;

    #[test]
    fn each_stored_cause_has_its_own_korean_sentence() {
        let wait = Duration::from_secs(5);
        let failures = [
            Failure::Blocked,
            Failure::Dns("no such host"),
            Failure::Connect(Other.into()),
            Failure::Tls(Other.into()),
            Failure::ConnectTimeout(wait),
            Failure::ReplyTimeout(wait),
            Failure::Closed,
            Failure::NotHttp,
            Failure::NoSharedCipher,
            Failure::BadUrl,
        ];
        let expired = Schedule { base: wait, cap: wait, steps: Vec::new(), expire_after: wait }.abandoned();
        let mut said = BTreeSet::new();
        for stored in failures.iter().map(Failure::to_string).chain([expired, DESTINATION_DELETED.into()]) {
            let korean = cause(Language::Korean, &stored);
            assert!(!korean.contains(&stored) && said.insert(korean), "{stored}");
        }
    }
}
