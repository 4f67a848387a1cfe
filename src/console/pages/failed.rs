//! Recently failed deliveries, and sending them again.
use crate::console::i18n::t;
use crate::console::notice::Notice;
use crate::console::problem::Problem;
use crate::console::view::controls::{pager, paging};
use crate::console::view::delivery_table::{self, Extra};
use crate::console::view::form::{Form, Values};
use crate::console::view::icon::Icon;
use crate::console::view::layout::{self, Tab};
use crate::console::view::parts::{card_with, duration, empty};
use crate::console::view::period;
use crate::console::visit::TeamVisit;
use crate::model::delivery::{Delivery, DeliveryFilter, DeliveryStatus};
use crate::model::destination::Destination;
use crate::model::id::DestinationId;
use crate::model::page::{Page, Paging};
use crate::service::replay::Recovery;
use axum::response::Response;
use maud::{Markup, html};

const SUMMARY_ROWS: u32 = 5;

pub async fn show(visit: TeamVisit) -> Result<Markup, Problem> {
    let page = recent(&visit, &paging(&visit)).await?;
    let footer = pager(&visit, page.next_cursor.as_deref());
    let content = panel(&visit, &page.items, &visit.destinations().await?, footer);
    Ok(layout::team_page(&visit, Tab::DELIVERIES, content))
}

/// The panel with its newest rows, for the top of the Deliveries page.
pub async fn summary(visit: &TeamVisit, destinations: &[Destination]) -> Result<Markup, Problem> {
    let page = recent(visit, &Paging { limit: Some(SUMMARY_ROWS), cursor: None }).await?;
    let footer = html! {
        @if page.next_cursor.is_some() {
            footer { a href=(visit.path("failed")) { (visit.text("action-see-all")) } }
        }
    };
    Ok(panel(visit, &page.items, destinations, footer))
}

pub async fn recover(visit: TeamVisit) -> Result<Response, Problem> {
    let destination: DestinationId = visit.values.required("destination")?;
    let recovery =
        Recovery { since: period::start(visit.values.required("hours")?, visit.service.now()), until: None };
    let recovered = visit.service.recover(&visit.caller, &visit.at, &destination.into(), recovery).await?;
    let notice = Notice::Done(t!(visit.language, "done-recovered", count = recovered));
    visit.finish(notice, &visit.path(format!("deliveries?webhook_id={destination}"))).await
}

async fn recent(visit: &TeamVisit, paging: &Paging) -> Result<Page<Delivery>, Problem> {
    let filter = DeliveryFilter {
        status: Some(DeliveryStatus::Failed),
        failed_since: Some(visit.service.now() - visit.service.settings().show_failed_for),
        ..DeliveryFilter::default()
    };
    Ok(visit.service.list_deliveries(&visit.caller, &visit.at, &filter, paging).await?)
}

fn panel(visit: &TeamVisit, failed: &[Delivery], destinations: &[Destination], footer: Markup) -> Markup {
    let language = visit.language;
    let is_live = |id: &DestinationId| destinations.iter().any(|destination| destination.id == *id);
    let recoverable = failed.iter().map(|delivery| delivery.webhook_id).find(is_live);
    let body = html! {
        @if failed.is_empty() {
            (empty(language, Icon::Check, "empty-failed"))
        } @else {
            (delivery_table::table(visit, failed, destinations, Extra::Retry))
        }
        (footer)
        @if let Some(first) = recoverable.filter(|_| visit.may_write) {
            (recovery_form(visit, destinations, first))
        }
    };
    let shown_for = duration(language, visit.service.settings().show_failed_for);
    card_with(
        language,
        "card-failed",
        html! { span.muted { (t!(language, "time-last", duration = shown_for)) } },
        body,
    )
}

pub fn recovery_form(visit: &TeamVisit, destinations: &[Destination], chosen: DestinationId) -> Markup {
    let values =
        Values::default().with("destination", chosen.to_string()).with("hours", (14 * 24).to_string());
    let form = Form::new(visit.language, values);
    let fields = html! {
        div.filters {
            (form.select("destination", "field-recover", delivery_table::choices(destinations)))
            (form.select("hours", "field-period", period::choices(visit.language)))
            button.button { (visit.text("action-recover")) }
        }
        p.hint { (visit.text("note-recover")) }
    };
    visit.form(&visit.path("failed"), "fields", fields)
}
