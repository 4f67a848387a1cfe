//! The operator's way to cancel pending deliveries in bulk.
use super::teams;
use crate::console::i18n::t;
use crate::console::notice::Notice;
use crate::console::problem::Problem;
use crate::console::view::bulk;
use crate::console::view::form::Form;
use crate::console::view::layout::{self, Tab};
use crate::console::view::parts::card;
use crate::console::visit::Visit;
use crate::model::time::MILLISECOND;
use crate::service::{self, Caller, Need, queue::cancel::Cancellation};
use axum::response::Response;
use maud::{Markup, html};

pub async fn ask(visit: Visit) -> Result<Markup, Problem> {
    let (caller, mut form) = (visit.caller()?, Form::new(visit.language, visit.query()));
    caller.require(Need::CancelMany)?;
    let counted_at = visit.service.now() + MILLISECOND;
    let count = match visit.values.has("since") {
        true => form.take_refusal(cancel(&visit, caller, true).await)?,
        false => None,
    };
    let team_label = if caller.may(Need::Operate) { "field-team" } else { "field-one-team" };
    let content = html! {
        @if let Some(count) = count {
            (bulk::question(&visit, "confirm-cancel", count, counted_at, &visit.url("incidents/cancel")))
        }
        (card(visit.language, "card-cancel", bulk::selection(&visit, &form, form.input("team", team_label))))
    };
    Ok(layout::operator_page(&visit, Tab::INCIDENTS, content))
}

pub async fn run(visit: Visit) -> Result<Response, Problem> {
    let count = cancel(&visit, visit.caller()?, false).await;
    let notice = count.map(|count| Notice::Done(t!(visit.language, "done-cancelled", count = count)));
    visit.report(notice, &visit.url(Tab::INCIDENTS.0)).await
}

async fn cancel(visit: &Visit, caller: &Caller, dry_run: bool) -> service::Result<u64> {
    caller.require(Need::CancelMany)?;
    let team_id = teams::chosen(visit, caller).await?;
    if dry_run && team_id.is_none() && !caller.may(Need::Operate) {
        return Err(service::Error::invalid("team", "one-team", "give team"));
    }
    let (since, until) = bulk::read_period(&visit.values)?;
    let cancellation = Cancellation { since, until, types: visit.values.names("types"), team_id, dry_run };
    visit.service.cancel_deliveries(caller, cancellation).await
}
