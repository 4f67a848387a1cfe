//! Deliveries as rows.
use super::form::Choice;
use super::list::{self, LIST, from_list};
use super::outcome;
use super::parts::{self, labelled_cell, time};
use crate::console::visit::TeamVisit;
use crate::model::delivery::Delivery;
use crate::model::destination::Destination;
use crate::service::Need;
use maud::{Markup, html};

/// What the last column holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Extra {
    Status,
    Retry,
}

pub fn table(
    visit: &TeamVisit,
    deliveries: &[Delivery],
    destinations: &[Destination],
    extra: Extra,
) -> Markup {
    let language = visit.language;
    let link = |delivery: &Delivery| {
        let url = visit.path(format!("deliveries/{}", delivery.id));
        if visit.page.contains("/events/") { url } else { from_list(visit, &url) }
    };
    let rows = html! {
        @for delivery in deliveries {
            @let destination = destinations.iter().find(|destination| destination.id == delivery.webhook_id);
            tr {
                td {
                    a href=(link(delivery)) { (delivery.event_type) }
                    @if let Some(key) = &delivery.dedupe_key { small { code { (key) } } }
                    small { (time(delivery.created_at)) }
                }
                td.wide {
                    @match destination {
                        Some(destination) => (destination.name),
                        None => span.muted { (visit.text("label-deleted-destination")) },
                    }
                    small { (outcome::latest(language, delivery)) }
                }
                (labelled_cell(language, "label-attempts", delivery.attempts))
                td {
                    @if extra == Extra::Status {
                        (outcome::status(language, delivery.status))
                    } @else if visit.may(Need::Send) && destination.is_some() {
                        div.actions { (retry_button(visit, delivery)) }
                    }
                }
            }
        }
    };
    let last = if extra == Extra::Status { "label-status" } else { "label-actions" };
    parts::table(language, &["label-event", "label-destination", "label-attempts", last], rows)
}

fn retry_button(visit: &TeamVisit, delivery: &Delivery) -> Markup {
    let content = html! {
        input type="hidden" name=(LIST) value=(list::here(visit));
        input type="hidden" name="in_row" value="on";
        button.button.small { (visit.text("action-retry")) }
    };
    visit.form(&visit.path(format!("deliveries/{}/retry", delivery.id)), "", content)
}

pub fn choices(destinations: &[Destination]) -> impl Iterator<Item = Choice> {
    destinations.iter().map(|destination| (destination.id.to_string(), destination.name.clone()))
}
