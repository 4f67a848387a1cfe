//! What keeps a destination's deliveries from arriving, as things stand now.
use super::form::Values;
use super::outcome;
use super::parts::{Tone, fact, notice, time};
use crate::console::i18n::{Language, t};
use crate::console::notice::Notice;
use crate::console::problem::Problem;
use crate::console::visit::TeamVisit;
use crate::model::delivery::{Delivery, DeliveryStatus, WaitingFor};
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
    let why = why_waiting(visit, destination).or(destination.is_pulled().then_some("note-waits.consumer"));
    match why {
        _ if count == 0 => Notice::Done(sending),
        Some(why) => will_wait(visit, count, why),
        None if destination.ordered => Notice::Done(format!("{sending} {}", visit.text("note-in-order"))),
        None => Notice::Done(sending),
    }
}

/// For a delivery as a retry has left it.
pub fn retried(visit: &TeamVisit, delivery: &Delivery) -> Notice {
    let why = match delivery.waiting_for {
        Some(WaitingFor::Disabled) => "note-waits.disabled",
        Some(WaitingFor::Suspended) => "note-waits.suspended",
        Some(WaitingFor::RetryAfter) => "note-waits.held",
        Some(WaitingFor::Order) => "note-waits.order",
        Some(WaitingFor::Proxy) => "note-waits.proxy",
        Some(WaitingFor::Consumer | WaitingFor::Acknowledgement) => "note-waits.consumer",
        Some(WaitingFor::Capacity | WaitingFor::RateLimit | WaitingFor::Backoff) | None => {
            return Notice::Done(visit.text("done-retried"));
        }
    };
    will_wait(visit, 1, why)
}

fn will_wait(visit: &TeamVisit, count: u64, why: &str) -> Notice {
    Notice::Caution { title: t!(visit.language, "note-waits", count = count), why: visit.text(why) }
}

/// The recovery page has a checkbox for each status.
pub fn with_statuses(values: Values, statuses: &[DeliveryStatus]) -> Values {
    statuses.iter().fold(values, |values, status| values.with_checkbox(status.into(), true))
}

/// `more` is that page's other fields.
pub fn recover_link(
    visit: &TeamVisit,
    to: &Destination,
    statuses: &[DeliveryStatus],
    more: Values,
) -> Markup {
    let url =
        with_statuses(more, statuses).with("destination", to.id.to_string()).onto(&visit.path("recover"));
    html! { @if visit.may(Need::Send) { div.actions { a.button href=(url) { (visit.text("action-recover")) } } } }
}

/// None unless it is disabled as in Svix.
pub fn missing_events(language: Language, destination: &Destination) -> Option<Markup> {
    let content = html! {
        strong { (language.text("note-misses")) }
        p { (language.text("note-misses.about")) }
    };
    destination.disabled_through.map(|_| notice(Tone::Warn, content))
}

/// None unless it is failing, or has deliveries that wait for a retry or for a stop to end.
pub async fn warning(visit: &TeamVisit, destination: &Destination) -> Result<Option<Markup>, Problem> {
    let (language, Destination { id, name, failing_since, .. }) = (visit.language, destination);
    let waits = why_waiting(visit, destination).filter(|why| *why != "note-waits.suspended");
    if waits.is_none() && failing_since.is_none() {
        return left_waiting(visit, destination).await;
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
        @if waits.is_none() && stats.pending > 0 { (recover_link(visit, destination, &[], Values::default())) }
    };
    Ok(Some(notice(if waits.is_some() { Tone::Warn } else { Tone::Bad }, content)))
}

/// The end of an outage does not bring forward the retries of what failed during it.
async fn left_waiting(visit: &TeamVisit, destination: &Destination) -> Result<Option<Markup>, Problem> {
    // What is not due there is in a consumer's hands.
    if destination.is_pulled() {
        return Ok(None);
    }
    let waiting = visit.service.awaiting_retry(&visit.caller, &visit.at, destination.id).await?;
    Ok(waiting.map(|(count, next)| {
        let content = html! {
            strong { (t!(visit.language, "note-still-waiting", count = count, name = &destination.name)) }
            @if visit.suspension.is_none() {
                dl { (fact(visit.language, "label-next-attempt", time(next))) }
                (recover_link(visit, destination, &[DeliveryStatus::Pending], Values::default()))
            }
        };
        notice(Tone::Warn, content)
    }))
}
