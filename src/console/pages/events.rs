//! A team's events, and where each went.
use crate::console::problem::Problem;
use crate::console::view::form::{Form, Values};
use crate::console::view::icon::Icon;
use crate::console::view::layout::{self, Tab};
use crate::console::view::list::{Listing, from_list};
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
    let events = Listing::read(&visit, |paging| search(&visit, paging)).await;
    let events = form.take_refusal(events)?.unwrap_or_default();
    let rows = html! { @for event in &events.items { (row(&visit, event).await?) } };
    let why_empty = events.why_empty(if form.uses("") { "empty-matches" } else { "empty-events" });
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
        (events.pager(&visit))
    };
    let erase = Values::default().with("tag", form.values.text("tag")).onto(&visit.path("erase"));
    let erase = html! { @if visit.may(Need::Operate) { a href=(erase) { (visit.text("action-erase")) } } };
    Ok(layout::team_page(&visit, Tab::EVENTS, card_with(language, "card-events", erase, body)))
}

async fn search(visit: &TeamVisit, paging: Paging) -> service::Result<Page<KeyedEvent>> {
    let [text, event_type, tag, channel] =
        ["dedupe_key", "type", "tag", "channel"].map(|name| visit.values.filled(name).map(String::from));
    let id = named(visit, text.as_deref()).await?;
    let (since, until) = period::read_ends(&visit.values)?;
    let dedupe_key = text.filter(|_| id.is_none());
    let filter = EventFilter { id, event_type, dedupe_key, tag, channel, since, until };
    visit.service.list_events(&visit.caller, &visit.at, &filter, &paging).await
}

/// The event with this ID or dedupe key, as a customer's ticket may quote either.
pub async fn named(visit: &TeamVisit, text: Option<&str>) -> service::Result<Option<EventId>> {
    let Some(text) = text else { return Ok(None) };
    let by_key = EventFilter { dedupe_key: Some(text.into()), ..EventFilter::default() };
    let keyed = match visit.service.list_events(&visit.caller, &visit.at, &by_key, &Paging::first(1)).await {
        Err(Error::Invalid(_)) => None,
        found => found?.items.pop(),
    };
    // Receivers of format `svix` see an ID with a prefix.
    Ok(keyed.map(|keyed| keyed.event.id).or(text.trim_start_matches("msg_").parse().ok()))
}

pub async fn deliveries(
    visit: &TeamVisit,
    event: EventId,
    paging: Paging,
) -> service::Result<Page<Delivery>> {
    let filter = DeliveryFilter { event_id: Some(event), ..DeliveryFilter::default() };
    visit.service.list_deliveries(&visit.caller, &visit.at, &filter, &paging).await
}

async fn row(visit: &TeamVisit, KeyedEvent { event, .. }: &KeyedEvent) -> Result<Markup, Problem> {
    let deliveries = deliveries(visit, event.id, Paging::default()).await?;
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
