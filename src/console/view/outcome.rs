//! How attempts, deliveries and destinations stand, in the reader's words.
use super::parts::{Tone, alarm, badge};
use crate::console::i18n::{Language, t};
use crate::console::visit::Visit;
use crate::model::attempt::{COMPRESSED_RESPONSE, FAILED_TOO_LONG, GONE, POINTS_TO, Signal, TOKEN_ANSWER};
use crate::model::delivery::{Delivery, DeliveryStatus};
use crate::model::destination::Destination;
use crate::model::error_code::ErrorCode;
use crate::model::health::Condition;
use maud::{Markup, html};

/// One attempt, in a sentence.
pub fn describe(
    language: Language,
    status: Option<u16>,
    code: Option<ErrorCode>,
    error: Option<&str>,
) -> String {
    let Some(error) = error else {
        return match status {
            Some(status) => t!(language, "cause-none", status = status),
            None => language.text("cause-acknowledged"),
        };
    };
    if let Some((_, url)) = error.split_once(POINTS_TO).filter(|_| code == Some(ErrorCode::Redirect)) {
        return t!(language, "cause-redirect-to", status = status.unwrap_or_default(), url = url);
    }
    if code == Some(ErrorCode::NoToken) {
        return no_token(language, error);
    }
    let name = code.map_or("other", <&str>::from);
    t!(language, &format!("cause-{name}"), status = status.unwrap_or_default(), cause = error)
}

/// One code stands for every way in which a token endpoint can fail, so the error's words tell them apart.
fn no_token(language: Language, error: &str) -> String {
    let cause = error.split_once(": ").map_or(error, |(_, cause)| cause);
    match cause.strip_prefix(TOKEN_ANSWER) {
        Some(answer) if answer.ends_with("(invalid_client)") => {
            t!(language, "cause-token-client", answer = answer)
        }
        Some(answer) => t!(language, "cause-token-refused", answer = answer),
        None if cause.starts_with("timed out") => language.text("cause-token-late"),
        None => t!(language, "cause-no_token", cause = cause),
    }
}

/// What is kept of a reply.
pub fn reply(language: Language, text: &str) -> String {
    let method = text.strip_prefix(COMPRESSED_RESPONSE).and_then(|rest| rest.strip_suffix(']'));
    method.map_or_else(|| text.into(), |method| t!(language, "note-compressed", method = method))
}

/// What last happened to a delivery, which may have ended it after its last attempt.
pub fn latest(language: Language, delivery: &Delivery) -> String {
    let error = delivery.last_error.as_deref();
    let latest = describe(language, delivery.last_status, delivery.last_error_code, error);
    match &delivery.error_before {
        _ if delivery.attempts == 0 && error.is_none() => language.text("empty-attempts"),
        Some((code, error)) => {
            let before = describe(language, delivery.last_status, *code, Some(error));
            t!(language, "cause-after", latest = latest, before = before)
        }
        None => latest,
    }
}

pub fn why_disabled(language: Language, reason: &str) -> String {
    match reason {
        Signal::DEAD => language.text("cause-discord"),
        Destination::DETACHED => language.text("cause-detached"),
        GONE => language.text("cause-gone"),
        FAILED_TOO_LONG => language.text("cause-failed-long"),
        _ => t!(language, "cause-other", cause = reason),
    }
}

pub fn status(language: Language, status: DeliveryStatus) -> Markup {
    let tone = match status {
        DeliveryStatus::Delivered => Tone::Good,
        DeliveryStatus::Pending => Tone::Warn,
        DeliveryStatus::Failed => Tone::Bad,
        DeliveryStatus::Cancelled => Tone::Plain,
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

pub fn health(visit: &Visit, condition: Condition, is_suspended: bool) -> Markup {
    let is_held = condition.held_until.is_some_and(|until| until > visit.service.now());
    let states = [
        (condition.disabled, (Tone::Plain, "health-disabled")),
        (is_held, (Tone::Warn, "health-held")),
        (condition.failing_since.is_some(), (Tone::Bad, "health-failing")),
        (condition.is_untried, (Tone::Plain, "health-untried")),
    ];
    or_active(visit, is_suspended, states.into_iter().find(|(holds, _)| *holds).map(|(_, state)| state))
}

/// The badges of a team or a destination, which is active only if nothing else is to be said.
pub fn or_active(visit: &Visit, is_suspended: bool, state: Option<(Tone, &str)>) -> Markup {
    let state = state.or((!is_suspended).then_some((Tone::Good, "health-active")));
    html! {
        @if is_suspended { (badge(Tone::Warn, visit.text("health-suspended"))) " " }
        @if let Some((tone, id)) = state { (badge(tone, visit.text(id))) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;
    use strum::IntoEnumIterator;

    #[test]
    fn each_code_has_its_own_sentence_and_is_in_the_docs() {
        let mut said = BTreeSet::new();
        for code in ErrorCode::iter() {
            for language in Language::ALL {
                assert!(said.insert(describe(language, Some(500), Some(code), Some("words"))), "{code:?}");
            }
            let name = format!("`{}`", <&str>::from(code));
            assert!(include_str!("../../../docs/delivery.md").contains(&name), "{name}");
        }
    }
}
