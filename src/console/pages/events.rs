//! A team's events, and where each went.
use crate::console::problem::Problem;
use crate::console::view::controls::{from_list, pager, paging};
use crate::console::view::form::{Form, Values};
use crate::console::view::icon::Icon;
use crate::console::view::layout::{self, Tab};
use crate::console::view::parts::{card_with, table_or_empty, time};
use crate::console::view::{outcome, period};
use crate::console::visit::TeamVisit;
use crate::model::delivery::{Delivery, DeliveryFilter, EventFilter};
use crate::model::event::KeyedEvent;
use crate::model::id::EventId;
use crate::model::page::{Page, Paging};
use crate::service::{self, Error, Need};
use maud::{Markup, html};
use std::collections::BTreeMap;

pub async fn show(visit: TeamVisit) -> Result<Markup, Problem> {
    let (language, mut form) = (visit.language, Form::new(visit.language, visit.query()));
    let events = form.take_refusal(search(&visit).await)?.unwrap_or_default();
    let rows = html! { @for event in &events.items { (row(&visit, event).await?) } };
    let why_empty = if form.uses("") { "empty-matches" } else { "empty-events" };
    let headings = ["label-event", "label-id", "page-deliveries"];
    let body = html! {
        form.filters {
            (form.input("dedupe_key", "field-find-event"))
            (form.input("type", "field-type"))
            (form.input("tag", "field-tag"))
            (form.input("channel", "field-channel"))
            (period::ends(&form))
            button.button { (visit.text("action-find")) }
        }
        (table_or_empty(language, &headings, rows, (Icon::Bolt, why_empty)))
        (pager(&visit, events.next_cursor.as_deref()))
    };
    let erase = Values::default().with("tag", form.values.text("tag")).onto(&visit.path("erase"));
    let erase = html! { @if visit.may(Need::Operate) { a href=(erase) { (visit.text("action-erase")) } } };
    Ok(layout::team_page(&visit, Tab::EVENTS, card_with(language, "card-events", erase, body)))
}

/// One box takes an ID or a dedupe key, as a customer's ticket may quote either.
async fn search(visit: &TeamVisit) -> service::Result<Page<KeyedEvent>> {
    let [dedupe_key, event_type, tag, channel] =
        ["dedupe_key", "type", "tag", "channel"].map(|name| visit.values.filled(name).map(String::from));
    if let Some(id) = dedupe_key.as_deref().and_then(parse_id) {
        match visit.service.listed_event(&visit.caller, &visit.at, id).await {
            Err(Error::NotFound(_)) => {}
            found => return Ok(Page { items: vec![found?], next_cursor: None }),
        }
    }
    let (since, until) = period::read_ends(&visit.values)?;
    let filter = EventFilter { event_type, dedupe_key, tag, channel, since, until };
    visit.service.list_events(&visit.caller, &visit.at, &filter, &paging(visit)).await
}

/// Also as receivers of format `svix` see it.
pub fn parse_id(text: &str) -> Option<EventId> {
    text.trim_start_matches("msg_").parse().ok()
}

pub async fn deliveries(
    visit: &TeamVisit,
    event: EventId,
    paging: &Paging,
) -> Result<Page<Delivery>, Problem> {
    let filter = DeliveryFilter { event_id: Some(event), ..DeliveryFilter::default() };
    Ok(visit.service.list_deliveries(&visit.caller, &visit.at, &filter, paging).await?)
}

async fn row(visit: &TeamVisit, KeyedEvent { event, .. }: &KeyedEvent) -> Result<Markup, Problem> {
    let deliveries = deliveries(visit, event.id, &Paging::default()).await?;
    let statuses =
        BTreeMap::from_iter(deliveries.items.iter().map(|it| (<&str>::from(it.status), it.status)));
    Ok(html! {
        tr {
            td {
                a href=(from_list(visit, &visit.path(format!("events/{}", event.id)))) { (event.event_type) }
                small { (time(event.created_at)) }
            }
            td.wide { code { (event.id) } @if let Some(key) = &event.dedupe_key { small { (key) } } }
            td {
                @if statuses.is_empty() { span.muted { (visit.text("empty-recipients")) } }
                @for status in statuses.into_values() { (outcome::status(visit.language, status)) " " }
            }
        }
    })
}
