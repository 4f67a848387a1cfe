//! The operator's way to cancel pending deliveries in bulk.
use super::teams;
use crate::console::i18n::t;
use crate::console::notice::Notice;
use crate::console::problem::Problem;
use crate::console::view::bulk::{self, Question, Scope};
use crate::console::view::form::Form;
use crate::console::view::layout::{self, Tab};
use crate::console::view::parts::{card, fact};
use crate::console::visit::Visit;
use crate::service::{self, Caller, Need, queue::cancel::Cancellation};
use axum::response::Response;
use futures_util::TryFutureExt;
use maud::{Markup, html};

pub async fn ask(visit: Visit) -> Result<Markup, Problem> {
    let (caller, mut form) = (visit.caller()?, Form::new(visit.language, visit.query()));
    caller.require(Need::CancelMany)?;
    let question = match Scope::is_asked(&visit.values) {
        true => form.take_refusal(cancel(&visit, caller, true).await)?,
        false => None,
    };
    let team = form.input("team", if caller.may(Need::Operate) { "field-team" } else { "field-one-team" });
    let content = html! {
        @if let Some(question) = question { (question.show(&visit, &visit.url("incidents/cancel"), "destructive")) }
        (card(visit.language, "card-cancel", bulk::selection(&visit, &form, "field-period", team)))
    };
    Ok(layout::operator_page(&visit, Tab::INCIDENTS, content))
}

pub async fn run(visit: Visit) -> Result<Response, Problem> {
    let caller = visit.caller()?;
    let count = cancel(&visit, caller, true).map_ok(|question| question.count);
    let act = cancel(&visit, caller, false)
        .map_ok(|done| Notice::Done(t!(visit.language, "done-cancelled", count = done.count)));
    bulk::confirm(&visit, (&visit.url("incidents/cancel"), count), (&visit.url(Tab::INCIDENTS.0), act)).await
}

async fn cancel(visit: &Visit, caller: &Caller, dry_run: bool) -> service::Result<Question> {
    caller.require(Need::CancelMany)?;
    let team = teams::chosen(visit, caller).await?;
    if visit.method.is_safe() && team.is_none() && !caller.may(Need::Operate) {
        return Err(service::Error::invalid("team", "one-team", "give team"));
    }
    // The post names the team by its ID, which cannot pass to another.
    let id = team.as_ref().map(|team| team.id);
    let values = visit.values.clone().with("team", id.map(|id| id.to_string()).unwrap_or_default());
    let scope = Scope::read(visit, &values)?;
    let (since, until, types) = (scope.start(), Some(scope.until), scope.types.clone());
    let cancellation = Cancellation { since, until, types, team_id: id.map(Into::into), dry_run };
    let count = visit.service.cancel_deliveries(caller, cancellation).await?;
    let team = fact(visit.language, "field-team", team.map_or(visit.text("nav-all-teams"), |team| team.name));
    Ok(scope.question(visit.language, "confirm-cancel", count, team))
}
