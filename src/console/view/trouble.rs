//! What keeps a destination's deliveries from arriving, as things stand now.
use super::outcome;
use super::parts::{Tone, fact, notice, time};
use crate::console::i18n::{Language, t};
use crate::console::notice::Notice;
use crate::console::problem::Problem;
use crate::console::visit::TeamVisit;
use crate::model::destination::Destination;
use crate::model::suspension::Suspension;
use crate::service::Need;
use maud::{Markup, html};

pub fn suspended(language: Language, suspension: Suspension) -> Markup {
    let content = html! {
        strong { (language.text("note-suspended")) }
        p { (language.text("note-suspended.about")) }
        @if let Some(until) = suspension.until { dl { (fact(language, "label-resumes", time(until))) } }
    };
    notice(Tone::Warn, content)
}

/// The string that says why nothing is sent to it for now.
pub fn why_waiting(visit: &TeamVisit, destination: &Destination) -> Option<&'static str> {
    let is_held = destination.held_until.is_some_and(|until| until > visit.service.now());
    let reasons = [
        (destination.disabled, "note-waits.disabled"),
        (visit.suspension.is_some(), "note-waits.suspended"),
        (is_held, "note-waits.held"),
    ];
    reasons.into_iter().find(|(holds, _)| *holds).map(|(_, id)| id)
}

/// `sending` if the `count` deliveries that were just made due will go now, and else why they wait.
pub fn queued(visit: &TeamVisit, destination: &Destination, count: u64, sending: String) -> Notice {
    match why_waiting(visit, destination).filter(|_| count > 0) {
        Some(why) => {
            Notice::Caution { title: t!(visit.language, "note-waits", count = count), why: visit.text(why) }
        }
        None => Notice::Done(sending),
    }
}

/// None unless it is disabled as in Svix.
pub fn missing_events(language: Language, destination: &Destination) -> Option<Markup> {
    let content = html! {
        strong { (language.text("note-misses")) }
        p { (language.text("note-misses.about")) }
    };
    destination.disabled_through.map(|_| notice(Tone::Warn, content))
}

/// None unless it is failing, or is disabled or on hold with deliveries waiting.
pub async fn warning(visit: &TeamVisit, destination: &Destination) -> Result<Option<Markup>, Problem> {
    let (language, Destination { id, name, failing_since, .. }) = (visit.language, destination);
    let waits = why_waiting(visit, destination).filter(|why| *why != "note-waits.suspended");
    if waits.is_none() && failing_since.is_none() {
        return Ok(None);
    }
    let stats =
        visit.service.destination_stats(&visit.caller, &visit.at, &(*id).into(), Default::default()).await?;
    if stats.pending == 0 && failing_since.is_none() {
        return Ok(None);
    }
    let error = stats.last_error.as_deref().filter(|_| failing_since.is_some());
    let content = html! {
        strong { (t!(language, if waits.is_some() { "note-stopped" } else { "note-failing" }, name = name)) }
        @if let Some(why) = waits { p { (visit.text(why)) } }
        dl.facts {
            @if error.is_some() {
                @let cause = outcome::describe(language, stats.last_error_status, stats.last_error_code, error);
                (fact(language, "label-last-error", cause))
            }
            @if let Some(since) = failing_since { (fact(language, "label-failing-since", time(*since))) }
            (fact(language, "label-pending", super::parts::count(stats.pending.into())))
        }
        @if visit.may(Need::Send) && waits.is_none() && stats.pending > 0 {
            div.actions {
                a.button href=(visit.path(format!("recover?destination={id}"))) { (visit.text("action-recover")) }
            }
        }
    };
    Ok(Some(notice(if waits.is_some() { Tone::Warn } else { Tone::Bad }, content)))
}
