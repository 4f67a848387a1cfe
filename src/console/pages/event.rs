//! One event: what was published, and its deliveries.
use super::events;
use crate::console::i18n::Language;
use crate::console::problem::Problem;
use crate::console::view::delivery_table::{self, Extra};
use crate::console::view::icon::Icon;
use crate::console::view::layout::{self, Tab};
use crate::console::view::list::Listing;
use crate::console::view::parts::{card, code, empty, fact, indented, time};
use crate::console::visit::TeamVisit;
use crate::model::event::{Event, KeyedEvent};
use crate::service::Need;
use maud::{Markup, html};

pub async fn show(visit: TeamVisit) -> Result<Markup, Problem> {
    let (language, keyed) =
        (visit.language, visit.service.event(&visit.caller, &visit.at, visit.id()?).await?);
    let event = &keyed.event;
    let deliveries = Listing::read(&visit, |paging| events::deliveries(&visit, event.id, paging)).await?;
    let facts = html! {
        dl.facts {
            (fact(language, "label-event-id", html! { code { (event.id) } }))
            (fact(language, "label-created", time(event.created_at)))
            (label_facts(language, &keyed))
        }
    };
    let sent = html! {
        @if deliveries.items.is_empty() {
            (empty(language, Icon::Send, deliveries.why_empty("empty-recipients")))
        } @else {
            (delivery_table::table(&visit, &deliveries.items, &visit.destinations().await?, Extra::Status))
        }
        (deliveries.pager(&visit))
    };
    let content = html! {
        (card(language, "card-summary", facts))
        (card(language, "card-event-deliveries", sent))
        (payload_card(&visit, event))
    };
    Ok(layout::detail_page(&visit, Tab::EVENTS, &event.event_type, html! {}, content))
}

/// Entries of a `dl`.
pub fn label_facts(language: Language, KeyedEvent { event, labels }: &KeyedEvent) -> Markup {
    let labels = [
        ("label-dedupe-key", event.dedupe_key.clone()),
        ("field-channels", labels.channels.as_ref().map(|channels| channels.join(", "))),
        ("label-tags", labels.tags.as_ref().map(|tags| tags.join(", "))),
        ("label-ordering-key", labels.ordering_key.clone()),
    ];
    html! {
        @for (label, text) in labels {
            @if let Some(text) = text { (fact(language, label, html! { code { (text) } })) }
        }
    }
}

pub fn payload_card(visit: &TeamVisit, event: &Event) -> Markup {
    let language = visit.language;
    if !visit.may(Need::OpenPayloads) {
        return card(language, "card-payload", html! { p.muted { (visit.text("note-payload-hidden")) } });
    }
    let data = indented(&String::from_utf8_lossy(&event.data));
    card(language, "card-payload", html! { div { (code(language, "payload", "data", &data)) } })
}
