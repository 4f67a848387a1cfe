//! A team's deliveries, with filters.
use super::{events, failed};
use crate::console::problem::Problem;
use crate::console::view::delivery_table::{self, Extra};
use crate::console::view::form::Form;
use crate::console::view::icon::Icon;
use crate::console::view::layout::{self, Tab};
use crate::console::view::list::Listing;
use crate::console::view::parts::{card, empty};
use crate::console::view::period;
use crate::console::visit::TeamVisit;
use crate::model::delivery::{Delivery, DeliveryFilter, DeliveryStatus};
use crate::model::event::check_type;
use crate::model::page::{Page, Paging};
use crate::service::{self, Error};
use maud::{Markup, html};

const STATUSES: [DeliveryStatus; 4] =
    [DeliveryStatus::Delivered, DeliveryStatus::Pending, DeliveryStatus::Failed, DeliveryStatus::Cancelled];
const FILTERS: [&str; 6] = ["status", "webhook_id", "period", "since", "until", "event_id"];

pub async fn show(visit: TeamVisit) -> Result<Markup, Problem> {
    let (language, destinations) = (visit.language, visit.destinations().await?);
    let mut form = Form::new(language, visit.query());
    let is_filtered = FILTERS.iter().any(|name| form.values.filled(name).is_some());
    let deliveries = Listing::read(&visit, |paging| search(&visit, paging)).await;
    let deliveries = form.take_refusal(deliveries)?.unwrap_or_default();
    let why_empty = deliveries.why_empty(if is_filtered { "empty-matches" } else { "empty-deliveries" });
    let any_destination = form.or_unset("label-all", delivery_table::choices(&destinations));
    let list = html! {
        form.filters {
            (form.select("status", "label-status", form.or_unset("label-all", form.choices("status", &STATUSES))))
            (form.select("webhook_id", "label-destination", any_destination))
            (form.input("event_id", "field-find-delivery"))
            (form.select("period", "field-period", form.or_unset("label-all", period::choices(language))))
            (period::ends(&form))
            button.button { (visit.text("action-filter")) }
        }
        @if deliveries.items.is_empty() {
            (empty(language, Icon::Send, why_empty))
        } @else {
            (delivery_table::table(&visit, &deliveries.items, &destinations, Extra::Status))
        }
        (deliveries.pager(&visit))
    };
    let content = html! {
        @if !is_filtered && form.values.filled("cursor").is_none() {
            (failed::summary(&visit, &destinations).await?)
        } @else {
            @for warning in failed::warnings(&visit, &destinations).await? { (warning) }
        }
        (card(language, "card-deliveries", list))
    };
    Ok(layout::team_page(&visit, Tab::DELIVERIES, content))
}

/// One box takes a delivery's ID, an event's ID, a dedupe key or an event type.
async fn search(visit: &TeamVisit, paging: Paging) -> service::Result<Page<Delivery>> {
    let (values, text) = (&visit.values, visit.values.filled("event_id"));
    let one = named(visit, text).await?;
    let event_id = match &one {
        Some(delivery) => Some(delivery.event_id),
        None => events::named(visit, text).await?,
    };
    let event_type = text.filter(|_| event_id.is_none());
    let (since, until) = period::read_ends(values)?;
    let recent = values.optional("period")?.map(|hours| period::start(hours, visit.service.now()));
    let filter = DeliveryFilter {
        status: values.optional("status")?,
        webhook: values.optional("webhook_id")?.or(one.as_ref().map(|one| one.webhook_id.into())),
        event_id,
        event_type: event_type.map(Into::into),
        since: since.max(recent),
        until,
        ..DeliveryFilter::default()
    };
    if event_type.is_some_and(|name| check_type("event_id", name).is_err()) {
        return Ok(Page::default());
    }
    let mut page = visit.service.list_deliveries(&visit.caller, &visit.at, &filter, &paging).await?;
    page.items.retain(|delivery| one.as_ref().is_none_or(|one| one.id == delivery.id));
    Ok(page)
}

async fn named(visit: &TeamVisit, text: Option<&str>) -> service::Result<Option<Delivery>> {
    let Some(Ok(id)) = text.map(|text| text.trim_start_matches("del_").parse()) else { return Ok(None) };
    match visit.service.delivery(&visit.caller, &visit.at, id).await {
        Err(Error::NotFound(_)) => Ok(None),
        found => found.map(Some),
    }
}
