//! A team's deliveries, with filters.
use super::{events, failed};
use crate::console::problem::Problem;
use crate::console::view::controls::{pager, paging};
use crate::console::view::delivery_table::{self, Extra};
use crate::console::view::form::Form;
use crate::console::view::icon::Icon;
use crate::console::view::layout::{self, Tab};
use crate::console::view::parts::{card, empty};
use crate::console::view::period;
use crate::console::visit::TeamVisit;
use crate::model::delivery::{Delivery, DeliveryFilter, DeliveryStatus};
use crate::model::event::check_type;
use crate::model::page::Page;
use crate::service::{self, Error};
use maud::{Markup, html};

const STATUSES: [DeliveryStatus; 4] =
    [DeliveryStatus::Delivered, DeliveryStatus::Pending, DeliveryStatus::Failed, DeliveryStatus::Cancelled];
const FILTERS: [&str; 6] = ["status", "webhook_id", "period", "since", "until", "event_id"];

pub async fn show(visit: TeamVisit) -> Result<Markup, Problem> {
    let (language, destinations) = (visit.language, visit.destinations().await?);
    let mut form = Form::new(language, visit.query());
    let is_filtered = FILTERS.iter().any(|name| form.values.filled(name).is_some());
    let Page { items: deliveries, next_cursor } =
        form.take_refusal(search(&visit).await)?.unwrap_or_default();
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
        @if deliveries.is_empty() {
            (empty(language, Icon::Send, if is_filtered { "empty-matches" } else { "empty-deliveries" }))
        } @else {
            (delivery_table::table(&visit, &deliveries, &destinations, Extra::Status))
        }
        (pager(&visit, next_cursor.as_deref()))
    };
    let content = html! {
        @if !is_filtered && form.values.filled("cursor").is_none() {
            (failed::summary(&visit, &destinations).await?)
        }
        (card(language, "card-deliveries", list))
    };
    Ok(layout::team_page(&visit, Tab::DELIVERIES, content))
}

/// One box takes a delivery's ID, an event's ID or an event type.
async fn search(visit: &TeamVisit) -> service::Result<Page<Delivery>> {
    let (values, text) = (&visit.values, visit.values.filled("event_id"));
    if let Some(id) = text.and_then(|text| text.trim_start_matches("del_").parse().ok()) {
        match visit.service.delivery(&visit.caller, &visit.at, id).await {
            Err(Error::NotFound(_)) => {}
            found => return Ok(Page { items: vec![found?], next_cursor: None }),
        }
    }
    let event_id = text.and_then(events::parse_id);
    let event_type = text.filter(|_| event_id.is_none());
    event_type.map_or(Ok(()), |name| check_type("event_id", name))?;
    let (since, until) = period::read_ends(values)?;
    let recent = values.optional("period")?.map(|hours| period::start(hours, visit.service.now()));
    let filter = DeliveryFilter {
        status: values.optional("status")?,
        webhook: values.optional("webhook_id")?,
        event_id,
        event_type: event_type.map(Into::into),
        since: since.max(recent),
        until,
        ..DeliveryFilter::default()
    };
    visit.service.list_deliveries(&visit.caller, &visit.at, &filter, &paging(visit)).await
}
