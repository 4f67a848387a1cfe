//! Sending a destination's deliveries again.
use crate::console::i18n::t;
use crate::console::problem::Problem;
use crate::console::view::bulk::{self, ALL_TIME, HOURS, Question, Scope};
use crate::console::view::form::{Form, Values};
use crate::console::view::layout::{self, Tab};
use crate::console::view::parts::{card, fact};
use crate::console::view::{delivery_table, trouble};
use crate::console::visit::TeamVisit;
use crate::model::delivery::DeliveryStatus::{self, Cancelled, Delivered, Failed, Pending};
use crate::model::destination::Destination;
use crate::model::id::DestinationId;
use crate::service::queue::replay::Recovery;
use crate::service::{self, Need};
use axum::response::Response;
use futures_util::TryFutureExt;
use maud::{Markup, html};

/// Each has a checkbox of its own name.
const STATUSES: [DeliveryStatus; 4] = [Pending, Failed, Delivered, Cancelled];

pub async fn ask(visit: TeamVisit) -> Result<Markup, Problem> {
    let (destination, language) = (load(&visit).await?, visit.language);
    let mut form = Form::new(language, with_defaults(&visit));
    let question = form.take_refusal(recover(&visit, &destination, true).await)?;
    let own = html! {
        input type="hidden" name="destination" value=(destination.id);
        fieldset {
            legend { (visit.text("label-status")) }
            div.choices {
                @for status in STATUSES.map(<&str>::from) {
                    label {
                        input type="checkbox" name=(status) checked[form.values.is_checked(status)] autocomplete="off";
                        (language.name("status", status))
                    }
                }
            }
        }
    };
    let content = html! {
        @if let Some(question) = question { (question.show(&visit, &visit.path("failed"), "primary")) }
        (card(language, "card-recover", bulk::selection(&visit, &form, "field-recovery-period", own)))
    };
    Ok(layout::detail_page(&visit, Tab::DELIVERIES, &destination.name, html! {}, content))
}

pub async fn run(visit: TeamVisit) -> Result<Response, Problem> {
    let destination = load(&visit).await?;
    let count = recover(&visit, &destination, true).map_ok(|question| question.count);
    let act = recover(&visit, &destination, false).map_ok(|Question { count, .. }| {
        trouble::queued(&visit, &destination, count, t!(visit.language, "done-recovered", count = count))
    });
    let deliveries = visit.path(format!("deliveries?webhook_id={}", destination.id));
    bulk::confirm(&visit, (&visit.path("recover"), count), (&deliveries, act)).await
}

async fn load(visit: &TeamVisit) -> Result<Destination, Problem> {
    visit.require(Need::Send)?;
    let id = visit.values.required::<DestinationId>("destination")?.into();
    Ok(visit.service.destination(&visit.caller, &visit.at, &id).await?)
}

/// Unless told otherwise, it takes what is pending and what the panel of failures lists.
fn with_defaults(visit: &TeamVisit) -> Values {
    let mut values = visit.values.clone();
    if values.filled(HOURS).or(values.filled("since")).is_none() {
        values = values.with(HOURS, listed_hours(visit));
    }
    if checked(&values).is_empty() {
        values = trouble::with_statuses(values, &Recovery::USUAL_STATUSES);
    }
    values
}

fn listed_hours(visit: &TeamVisit) -> String {
    let hours = visit.service.settings().show_failed_for.as_secs().div_ceil(3600);
    u16::try_from(hours).map_or(ALL_TIME.into(), |hours| hours.to_string())
}

fn checked(values: &Values) -> Vec<DeliveryStatus> {
    STATUSES.into_iter().filter(|status| values.is_checked(status.into())).collect()
}

async fn recover(visit: &TeamVisit, destination: &Destination, dry_run: bool) -> service::Result<Question> {
    let (language, values) = (visit.language, with_defaults(visit));
    let (scope, statuses) = (Scope::read(visit, &values)?, checked(&values));
    let names = Vec::from_iter(statuses.iter().map(|status| language.name("status", status)));
    let own = html! { (facts(visit, destination)) (fact(language, "label-status", names.join(", "))) };
    let advice = html! {
        @if statuses.contains(&Delivered) { p { (visit.text("note-recover-delivered")) } }
        @if statuses.contains(&Cancelled) && !visit.may(Need::CancelMany) { p { (visit.text("note-recover-cancelled")) } }
        @if let Some(why) = trouble::why_waiting(visit, destination) { p { (visit.text(why)) } }
    };
    let recovery = Recovery {
        since: scope.since,
        until: Some(scope.until),
        statuses: Some(statuses),
        types: scope.types.clone(),
        dry_run,
        ended_since: scope.recent,
    };
    let count = visit.service.recover(&visit.caller, &visit.at, &destination.id.into(), recovery).await?;
    Ok(Question { advice, ..scope.question(language, "confirm-recover", count, own) })
}

/// Whose deliveries a question is about.
pub fn facts(visit: &TeamVisit, destination: &Destination) -> Markup {
    html! {
        (fact(visit.language, "field-team", &visit.team.name))
        (fact(visit.language, "label-destination", &destination.name))
    }
}

/// It offers all time unless what there is to recover `is_recent`.
pub fn form(
    visit: &TeamVisit,
    destinations: &[Destination],
    chosen: DestinationId,
    is_recent: bool,
) -> Markup {
    let hours = if is_recent { listed_hours(visit) } else { ALL_TIME.into() };
    let periods = bulk::periods(visit.language, &hours);
    let values = Values::default().with("destination", chosen.to_string()).with(HOURS, hours);
    let form = Form::new(visit.language, values);
    html! {
        form.filters action=(visit.path("recover")) {
            (form.select("destination", "field-recover", delivery_table::choices(destinations)))
            (form.select(HOURS, "field-period", periods))
            button.button { (visit.text("action-recover")) }
        }
    }
}
