//! Sending a destination's failed and pending deliveries again.
use super::failed;
use crate::console::i18n::t;
use crate::console::problem::Problem;
use crate::console::view::form::{Form, Values};
use crate::console::view::layout::{self, Tab};
use crate::console::view::parts::{Tone, notice};
use crate::console::view::{bulk, delivery_table, period, trouble};
use crate::console::visit::TeamVisit;
use crate::model::destination::Destination;
use crate::model::id::DestinationId;
use crate::model::time::{MILLISECOND, Time};
use crate::service::queue::replay::Recovery;
use axum::response::Response;
use maud::{Markup, html};

pub async fn ask(visit: TeamVisit) -> Result<Markup, Problem> {
    let counted_at = visit.service.now() + MILLISECOND;
    let (destination, count) = recover(&visit, true).await?;
    let content = html! {
        (bulk::question(&visit, "confirm-recover", count, counted_at, &visit.path("failed")))
        @if let Some(why) = trouble::why_waiting(&visit, &destination) { (notice(Tone::Plain, visit.text(why))) }
    };
    Ok(layout::detail_page(&visit, Tab::DELIVERIES, &destination.name, html! {}, content))
}

pub async fn run(visit: TeamVisit) -> Result<Response, Problem> {
    let (destination, count) = recover(&visit, false).await?;
    let notice =
        trouble::queued(&visit, &destination, count, t!(visit.language, "done-recovered", count = count));
    visit.finish(notice, &visit.path(format!("deliveries?webhook_id={}", destination.id))).await
}

/// With no period it takes all that the panel of failures lists, however long ago that was created.
async fn recover(visit: &TeamVisit, dry_run: bool) -> Result<(Destination, u64), Problem> {
    let TeamVisit { caller, at, .. } = visit;
    let id = visit.values.required::<DestinationId>("destination")?.into();
    let (since, failed_since) = match visit.values.optional("hours")? {
        Some(hours) => (period::start(hours, visit.service.now()), Time::EPOCH),
        None => (Time::EPOCH, failed::listed_since(visit)),
    };
    let recovery = Recovery { since, until: visit.values.time("until")?, dry_run, failed_since };
    let count = visit.service.recover(caller, at, &id, recovery).await?;
    Ok((visit.service.destination(caller, at, &id).await?, count))
}

pub fn form(visit: &TeamVisit, destinations: &[Destination], chosen: DestinationId) -> Markup {
    let form = Form::new(visit.language, Values::default().with("destination", chosen.to_string()));
    html! {
        form.filters action=(visit.path("recover")) {
            (form.select("destination", "field-recover", delivery_table::choices(destinations)))
            (form.select("hours", "field-period", form.or_unset("label-all-listed", period::choices(visit.language))))
            button.button { (visit.text("action-recover")) }
        }
    }
}
