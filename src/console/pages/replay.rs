//! Sending a destination the stored events that it never had.
use super::destination::{load, path};
use crate::console::i18n::t;
use crate::console::problem::Problem;
use crate::console::view::form::Form;
use crate::console::view::layout::{self, Tab};
use crate::console::view::parts::card;
use crate::console::view::{bulk, trouble};
use crate::console::visit::TeamVisit;
use crate::model::destination::Destination;
use crate::model::time::MILLISECOND;
use crate::service::{self, Need, queue::replay::Replay};
use axum::response::Response;
use maud::{Markup, html};

pub async fn ask(visit: TeamVisit) -> Result<Markup, Problem> {
    visit.require(Need::Send)?;
    let (destination, mut form) = (load(&visit).await?, Form::new(visit.language, visit.query()));
    let counted_at = visit.service.now() + MILLISECOND;
    let count = match visit.values.has("since") {
        true => form.take_refusal(replay(&visit, &destination, true).await)?,
        false => None,
    };
    let content = html! {
        @if let Some(count) = count {
            (bulk::question(&visit, "confirm-replay", count, counted_at, &path(&visit, &destination, "/replay")))
        }
        (card(visit.language, "card-replay", bulk::selection(&visit, &form, html! {})))
    };
    Ok(layout::detail_page(&visit, Tab::WEBHOOKS, &destination.name, html! {}, content))
}

pub async fn run(visit: TeamVisit) -> Result<Response, Problem> {
    let destination = load(&visit).await?;
    let notice = replay(&visit, &destination, false).await.map(|count| {
        trouble::queued(&visit, &destination, count, t!(visit.language, "done-replayed", count = count))
    });
    visit.report(notice, &visit.path(format!("deliveries?webhook_id={}", destination.id))).await
}

async fn replay(visit: &TeamVisit, destination: &Destination, dry_run: bool) -> service::Result<u64> {
    let (since, until) = bulk::read_period(&visit.values)?;
    let replay = Replay { since, until, types: visit.values.names("types"), dry_run };
    visit.service.replay(&visit.caller, &visit.at, &destination.id.into(), replay).await
}
