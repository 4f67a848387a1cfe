//! One delivery: where it stands, its payload, and its attempts.
use crate::console::i18n::{Language, t};
use crate::console::notice::Notice;
use crate::console::problem::Problem;
use crate::console::view::controls::{pager, paging};
use crate::console::view::delivery_table::retry_button;
use crate::console::view::icon::Icon;
use crate::console::view::layout::{self, Tab};
use crate::console::view::outcome;
use crate::console::view::parts::{Tone, card, code, empty, fact, indented, time};
use crate::console::visit::TeamVisit;
use crate::model::delivery::{Delivery, WaitingFor};
use crate::model::destination::Destination;
use crate::model::event::{KeyedEvent, Labels};
use crate::service::history::SentAttempt;
use axum::response::Response;
use maud::{Markup, html};

pub async fn show(visit: TeamVisit) -> Result<Markup, Problem> {
    let TeamVisit { caller, at, .. } = &visit;
    let (service, language) = (&visit.service, visit.language);
    let delivery = service.delivery(caller, at, visit.id()?).await?;
    let KeyedEvent { event, labels, .. } = service.event(caller, at, delivery.event_id).await?;
    let attempts = service.list_attempts(caller, at, delivery.id, &paging(&visit)).await?;
    let destinations = visit.destinations().await?;
    let destination = destinations.iter().find(|destination| destination.id == delivery.webhook_id);

    let timeline = html! {
        @if attempts.items.is_empty() {
            (empty(language, Icon::Send, "empty-attempts"))
        } @else {
            ol.timeline { @for attempt in &attempts.items { (timeline_entry(language, attempt)) } }
        }
        (pager(&visit, attempts.next_cursor.as_deref()))
    };
    let data = indented(&String::from_utf8_lossy(&event.data));
    let content = html! {
        (card(language, "card-summary", facts(&visit, &delivery, destination, labels)))
        (card(language, "card-attempts", timeline))
        (card(language, "card-payload", html! { div { (code(language, "payload", "data", &data)) } }))
    };
    let retry = html! {
        @if visit.may_write && destination.is_some() { (retry_button(&visit, &delivery, "primary")) }
    };
    Ok(layout::detail_page(&visit, Tab::DELIVERIES, &delivery.event_type, retry, content))
}

pub async fn retry(visit: TeamVisit) -> Result<Response, Problem> {
    let delivery = visit.service.retry(&visit.caller, &visit.at, visit.id()?).await?;
    let path = visit.path(format!("deliveries/{}", delivery.id));
    visit.finish(Notice::Done(visit.text("done-retried")), &path).await
}

fn facts(
    visit: &TeamVisit,
    delivery: &Delivery,
    destination: Option<&Destination>,
    labels: Labels,
) -> Markup {
    let language = visit.language;
    let destination = html! {
        @match destination {
            Some(Destination { id, name, .. }) => a href=(visit.path(format!("webhooks/{id}"))) { (name) },
            None => (visit.text("label-deleted-destination")),
        }
    };
    let labels = [
        ("field-channels", labels.channels.map(|channels| channels.join(", "))),
        ("label-tags", labels.tags.map(|tags| tags.join(", "))),
        ("label-ordering-key", labels.ordering_key),
    ];
    let same_event = visit.path(format!("deliveries?event_id={}", delivery.event_id));
    html! {
        dl.facts {
            (fact(language, "label-status", outcome::status(language, delivery.status)))
            (fact(language, "label-destination", destination))
            (fact(language, "label-created", time(delivery.created_at)))
            (fact(language, "label-latest", outcome::latest(language, delivery)))
            @if let Some(waiting) = delivery.waiting_for {
                (fact(language, "label-waiting", language.name("waiting", waiting)))
                @if let Some(next) = delivery.next_attempt_at.filter(|_| waiting != WaitingFor::Disabled) {
                    (fact(language, "label-next-attempt", time(next)))
                }
            }
            (fact(language, "label-event-id", html! { a href=(same_event) { code { (delivery.event_id) } } }))
            (fact(language, "label-delivery-id", html! { code { (delivery.id) } }))
            @for (label, text) in labels {
                @if let Some(text) = text { (fact(language, label, html! { code { (text) } })) }
            }
        }
    }
}

fn timeline_entry(language: Language, SentAttempt { attempt, method, url, body }: &SentAttempt) -> Markup {
    let block = |part, caption, text| {
        code(language, &format!("{part}-{}", attempt.id), &language.text(caption), text)
    };
    html! {
        li.(if attempt.succeeded() { Tone::Good } else { Tone::Bad }) {
            h3 { (outcome::describe(language, attempt.status, attempt.error_code, attempt.error.as_deref())) }
            p.muted {
                (time(attempt.started_at)) " · " (t!(language, "time-milliseconds", count = attempt.duration_ms))
            }
            details.fold {
                summary { (language.text("action-show-exchange")) }
                div.fields {
                    dl.facts {
                        @if let Some(url) = url { div.wide { dt { (language.text("field-url")) } dd { code { (<&str>::from(method)) " " (url) } } } }
                        @if let Some(error) = &attempt.error {
                            (fact(language, "label-cause", html! { span lang="en" { (error) } }))
                        }
                        @if !attempt.signed_with.is_empty() {
                            (fact(language, "label-signed-timestamp", attempt.started_at.seconds()))
                            (fact(language, "label-fingerprint", html! { code { (attempt.signed_with) } }))
                        }
                    }
                    @if let Some(body) = body { (block("request", "label-request-body", body)) }
                    @if let Some(response) = attempt.response.as_ref().filter(|text| !text.is_empty()) {
                        (block("response", "label-response-body", response))
                    }
                }
            }
        }
    }
}
