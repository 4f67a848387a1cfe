//! Sending a destination the stored events that it never had.
use super::destination::{load, path};
use super::recovery;
use crate::console::i18n::t;
use crate::console::problem::Problem;
use crate::console::view::bulk::{self, Scope};
use crate::console::view::form::{Form, Values};
use crate::console::view::layout::{self, Tab};
use crate::console::view::parts::card;
use crate::console::view::trouble;
use crate::console::visit::TeamVisit;
use crate::model::delivery::DeliveryStatus::{Cancelled, Delivered, Failed, Pending};
use crate::model::destination::Destination;
use crate::service::queue::replay::{Recovery, Replay};
use crate::service::{self, Need};
use axum::response::Response;
use futures_util::TryFutureExt;
use maud::{Markup, html};

pub async fn ask(visit: TeamVisit) -> Result<Markup, Problem> {
    visit.require(Need::Send)?;
    let (destination, mut form) = (load(&visit).await?, Form::new(visit.language, visit.query()));
    let counted = match Scope::is_asked(&visit.values) {
        true => form.take_refusal(replay(&visit, &destination, true).await)?,
        false => None,
    };
    let mut question = None;
    if let Some((scope, count)) = counted {
        let to = recovery::facts(&visit, &destination);
        let question = question.insert(scope.question(visit.language, "confirm-replay", count, to));
        if count == 0 {
            question.advice = why_none(&visit, &destination, &scope).await?;
        }
    }
    let content = html! {
        @if let Some(question) = question { (question.show(&visit, &path(&visit, &destination, "/replay"), "primary")) }
        (card(visit.language, "card-replay", bulk::selection(&visit, &form, "field-period", html! {})))
    };
    Ok(layout::detail_page(&visit, Tab::WEBHOOKS, &destination.name, html! {}, content))
}

pub async fn run(visit: TeamVisit) -> Result<Response, Problem> {
    let destination = load(&visit).await?;
    let count = replay(&visit, &destination, true).map_ok(|(_, count)| count);
    let act = replay(&visit, &destination, false).map_ok(|(_, count)| {
        trouble::queued(&visit, &destination, count, t!(visit.language, "done-replayed", count = count))
    });
    let deliveries = visit.path(format!("deliveries?webhook_id={}", destination.id));
    bulk::confirm(&visit, (&path(&visit, &destination, "/replay"), count), (&deliveries, act)).await
}

async fn replay(
    visit: &TeamVisit,
    destination: &Destination,
    dry_run: bool,
) -> service::Result<(Scope, u64)> {
    let scope = Scope::read(visit, &visit.values)?;
    let replay =
        Replay { since: scope.start(), until: Some(scope.until), types: scope.types.clone(), dry_run };
    Ok((scope, visit.service.replay(&visit.caller, &visit.at, &destination.id.into(), replay).await?))
}

/// An event that has a delivery already is for Recover to send, so this counts what that would.
async fn why_none(visit: &TeamVisit, destination: &Destination, scope: &Scope) -> Result<Markup, Problem> {
    let untaken =
        Vec::from_iter(scope.types.iter().flatten().filter(|name| !destination.takes_any(name)).cloned());
    let untaken = html! {
        @if !untaken.is_empty() { p { (t!(visit.language, "note-replay-untaken", types = untaken.join(", "))) } }
    };
    let (since, until) = (scope.start(), scope.until);
    let groups: [(_, &[_]); 3] = [
        ("note-replay-undelivered", &[Pending, Failed]),
        ("note-replay-cancelled", &[Cancelled]),
        ("note-replay-delivered", &[Delivered]),
    ];
    for (id, statuses) in groups {
        let (types, statuses) = (scope.types.clone(), Vec::from(statuses));
        let same = Values::default()
            .with("since", since.to_string())
            .with("until", until.to_string())
            .with("types", visit.values.text("types"));
        let link = trouble::recover_link(visit, destination, &statuses, same);
        let recovery = Recovery {
            since,
            until: Some(until),
            types,
            statuses: Some(statuses),
            dry_run: true,
            ..Recovery::default()
        };
        let count = visit.service.recover(&visit.caller, &visit.at, &destination.id.into(), recovery).await?;
        if count > 0 {
            return Ok(html! { (untaken) p { (t!(visit.language, id, count = count)) } (link) });
        }
    }
    Ok(if untaken.0.is_empty() {
        html! { p { (visit.text("note-replay-none")) } }
    } else {
        untaken
    })
}
