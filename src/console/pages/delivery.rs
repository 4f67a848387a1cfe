//! One delivery: where it stands, its payload, and its attempts.
use super::event;
use crate::console::i18n::t;
use crate::console::notice::Notice;
use crate::console::problem::Problem;
use crate::console::view::form::Values;
use crate::console::view::icon::Icon;
use crate::console::view::layout::{self, Tab};
use crate::console::view::list::{self, LIST, Listing};
use crate::console::view::parts::{card, empty, fact, time};
use crate::console::view::{attempt, outcome, trouble};
use crate::console::visit::TeamVisit;
use crate::model::delivery::{Delivery, DeliveryStatus, WaitingFor};
use crate::model::destination::Destination;
use crate::model::event::KeyedEvent;
use crate::model::id::DeliveryId;
use crate::service::Need;
use axum::response::Response;
use maud::{Markup, html};

pub async fn show(visit: TeamVisit) -> Result<Markup, Problem> {
    let TeamVisit { caller, at, .. } = &visit;
    let (service, language) = (&visit.service, visit.language);
    let delivery = service.delivery(caller, at, visit.id()?).await?;
    let event = service.event(caller, at, delivery.event_id).await?;
    let list = |paging| async move { service.list_attempts(caller, at, delivery.id, &paging).await };
    let attempts = Listing::read(&visit, list).await?;
    let destinations = visit.destinations().await?;
    let destination = destinations.iter().find(|destination| destination.id == delivery.webhook_id);

    let timeline = html! {
        @if attempts.items.is_empty() {
            (empty(language, Icon::Send, attempts.why_empty("empty-attempts")))
        } @else {
            ol.timeline { @for sent in &attempts.items { (attempt::entry(language, sent, destination)) } }
        }
        (attempts.pager(&visit))
    };
    let content = html! {
        (card(language, "card-summary", facts(&visit, &delivery, destination, &event)))
        (card(language, "card-attempts", timeline))
        (event::payload_card(&visit, &event.event))
    };
    // A withheld payload is empty too, so only someone who may open it can tell that it was erased.
    let is_erased = visit.may(Need::OpenPayloads) && event.event.is_erased();
    let actions = html! {
        @if visit.may(Need::Send) && destination.is_some() {
            @if is_erased {
                p.muted { (visit.text("invalid-payload-erased")) }
            } @else if delivery.is_withdrawn && !visit.may(Need::CancelMany) {
                p.muted { (visit.text("invalid-withdrawn")) }
            } @else {
                (buttons(&visit, &delivery))
            }
        }
    };
    Ok(layout::detail_page(&visit, Tab::DELIVERIES, &delivery.event_type, actions, content))
}

/// Only a page that showed it as delivered sends a second copy.
pub async fn retry(visit: TeamVisit) -> Result<Response, Problem> {
    let (TeamVisit { caller, at, .. }, id) = (&visit, visit.id()?);
    let retry = async {
        let delivery = visit.service.retry(caller, at, id, visit.values.is_checked("delivered")).await?;
        Ok(trouble::retried(&visit, &delivery))
    };
    let list = list::way_back(&visit).filter(|_| visit.values.is_checked("in_row"));
    visit.report(retry.await, &list.unwrap_or_else(|| path(&visit, id))).await
}

pub async fn cancel(visit: TeamVisit) -> Result<Response, Problem> {
    let id = visit.id()?;
    let cancelled = visit.service.cancel_delivery(&visit.caller, &visit.at, id).await;
    let notice = cancelled.map(|_| Notice::Done(t!(visit.language, "done-cancelled", count = 1)));
    visit.report(notice, &path(&visit, id)).await
}

fn path(visit: &TeamVisit, id: DeliveryId) -> String {
    Values::default().with(LIST, visit.values.text(LIST)).onto(&visit.path(format!("deliveries/{id}")))
}

fn buttons(visit: &TeamVisit, delivery: &Delivery) -> Markup {
    let is_delivered = delivery.status == DeliveryStatus::Delivered;
    let button = |action, class: &str, label| {
        let content = html! {
            input type="hidden" name=(LIST) value=(visit.values.text(LIST));
            @if is_delivered { input type="hidden" name="delivered" value="on"; }
            button.button.(class) { (visit.text(label)) }
        };
        visit.form(&visit.path(format!("deliveries/{}/{action}", delivery.id)), "", content)
    };
    html! {
        @if visit.may(Need::Cancel) && delivery.status == DeliveryStatus::Pending { (button("cancel", "", "action-cancel-delivery")) }
        (button("retry", "primary", if is_delivered { "action-send-again" } else { "action-retry" }))
    }
}

/// Entries of a `dl`, for a pending delivery. A next attempt is named only if it will come.
fn wait_facts(visit: &TeamVisit, delivery: &Delivery) -> Markup {
    let language = visit.language;
    let Some((waiting, started_at)) = delivery.waiting_for.zip(delivery.started_at) else { return html! {} };
    let ends_at = started_at + visit.service.settings().schedule.expire_after;
    let next = delivery.next_attempt_at.filter(|next| *next < ends_at && waiting != WaitingFor::Disabled);
    html! {
        @if next.is_some() || waiting != WaitingFor::Backoff {
            (fact(language, "label-waiting", language.name("waiting", waiting)))
        }
        @match next {
            Some(next) => (fact(language, "label-next-attempt", time(next))),
            None => (fact(language, "label-gives-up", time(ends_at))),
        }
    }
}

fn facts(
    visit: &TeamVisit,
    delivery: &Delivery,
    destination: Option<&Destination>,
    event: &KeyedEvent,
) -> Markup {
    let language = visit.language;
    let destination = html! {
        @match destination {
            Some(Destination { id, name, .. }) => a href=(visit.path(format!("webhooks/{id}"))) { (name) },
            None => (visit.text("label-deleted-destination")),
        }
    };
    let same_event = visit.path(format!("events/{}", delivery.event_id));
    html! {
        dl.facts {
            (fact(language, "label-status", outcome::status(language, delivery.status)))
            (fact(language, "label-destination", destination))
            (fact(language, "label-created", time(delivery.created_at)))
            (fact(language, "label-latest", outcome::latest(language, delivery)))
            (wait_facts(visit, delivery))
            (fact(language, "label-event-id", html! { a href=(same_event) { code { (delivery.event_id) } } }))
            (fact(language, "label-delivery-id", html! { code { (delivery.id) } }))
            (event::label_facts(language, event))
        }
    }
}
