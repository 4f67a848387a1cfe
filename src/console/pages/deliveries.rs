//! A team's deliveries, with filters.
use super::failed;
use crate::console::problem::Problem;
use crate::console::view::controls::{pager, paging};
use crate::console::view::delivery_table::{self, Extra};
use crate::console::view::form::{Form, Values};
use crate::console::view::icon::Icon;
use crate::console::view::layout::{self, Tab};
use crate::console::view::parts::{card, empty};
use crate::console::view::period;
use crate::console::visit::TeamVisit;
use crate::model::delivery::{DeliveryFilter, DeliveryStatus};
use crate::model::invalid::Invalid;
use crate::model::time::Time;
use maud::{Markup, html};

const STATUSES: [DeliveryStatus; 4] =
    [DeliveryStatus::Delivered, DeliveryStatus::Pending, DeliveryStatus::Failed, DeliveryStatus::Cancelled];
const FILTERS: [&str; 4] = ["status", "webhook_id", "period", "event_id"];

pub async fn show(visit: TeamVisit) -> Result<Markup, Problem> {
    let (language, destinations) = (visit.language, visit.destinations().await?);
    let mut form = Form::new(language, visit.query());
    let is_filtered = FILTERS.iter().any(|name| form.values.filled(name).is_some());
    let (deliveries, next_cursor) = match read_filter(&form.values, visit.service.now()) {
        Ok(filter) => {
            let page =
                visit.service.list_deliveries(&visit.caller, &visit.at, &filter, &paging(&visit)).await?;
            (page.items, page.next_cursor)
        }
        Err(fault) => {
            form.fault = Some(fault);
            Default::default()
        }
    };
    let any_destination = form.or_unset("label-all", delivery_table::choices(&destinations));
    let list = html! {
        form.filters {
            (form.select("status", "label-status", form.or_unset("label-all", form.choices("status", &STATUSES))))
            (form.select("webhook_id", "label-destination", any_destination))
            (form.select("period", "field-period", form.or_unset("label-all", period::choices(language))))
            (form.input("event_id", "label-event-id"))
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

fn read_filter(values: &Values, now: Time) -> Result<DeliveryFilter, Invalid> {
    Ok(DeliveryFilter {
        status: values.optional("status")?,
        webhook: values.optional("webhook_id")?,
        event_id: values.optional("event_id")?,
        since: values.optional("period")?.map(|hours| period::start(hours, now)),
        ..DeliveryFilter::default()
    })
}
