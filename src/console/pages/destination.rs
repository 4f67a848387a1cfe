//! One destination: its health, its settings, a test send and secret rotation.
use super::{failed, transformation, webhooks};
use crate::console::i18n::{Language, t};
use crate::console::notice::Notice;
use crate::console::problem::{Problem, refuse};
use crate::console::view::controls::{Confirmation, post_button, read_only, submit};
use crate::console::view::form::{Form, Values};
use crate::console::view::icon::Icon;
use crate::console::view::layout::{self, Tab};
use crate::console::view::parts::{alarm, card, card_with, count, duration, empty, fact, time};
use crate::console::view::{chart, destination_form, outcome};
use crate::console::visit::TeamVisit;
use crate::model::destination::{Destination, Shape};
use crate::model::health::{DayTally, MAX_COUNTED};
use crate::service::destinations::Rotation;
use axum::response::Response;
use maud::{Markup, html};
use std::time::Duration;

const OVERLAP_HOURS: [u64; 3] = [24, 1, 0];

pub async fn show(visit: TeamVisit) -> Result<Markup, Problem> {
    let destination = load(&visit).await?;
    page(&visit, &destination, destination_form::filled(visit.language, &destination)).await
}

pub async fn change(visit: TeamVisit) -> Result<Response, Problem> {
    let destination = load(&visit).await?;
    let save = async {
        let change = destination_form::read_change(&visit.values)?;
        visit.service.change_destination(&visit.caller, &visit.at, &destination.id.into(), change).await
    };
    match save.await {
        Ok(_) => visit.finish(Notice::Done(visit.text("done-saved")), &path(&visit, &destination, "")).await,
        Err(error) => refuse(&visit, error, |form| page(&visit, &destination, form)).await,
    }
}

pub async fn test(visit: TeamVisit) -> Result<Response, Problem> {
    let destination = load(&visit).await?;
    let attempt = visit
        .service
        .test_destination(&visit.caller, &visit.at, &destination.id.into(), Default::default())
        .await?
        .attempt;
    let notice = Notice::Tested {
        status: attempt.status,
        error: attempt.error,
        error_code: attempt.error_code,
        response: attempt.response,
        duration_ms: attempt.duration_ms,
    };
    visit.finish(notice, &path(&visit, &destination, "")).await
}

pub async fn rotate(visit: TeamVisit) -> Result<Response, Problem> {
    let overlap = visit.values.optional::<u16>("overlap")?.map(|hours| format!("{hours}h"));
    let rotation = Rotation { overlap, ..Rotation::default() };
    let destination = visit.service.rotate_secret(&visit.caller, &visit.at, &visit.id()?, rotation).await?;
    let notice = webhooks::announce(&visit, visit.text("done-rotated"), &destination);
    visit.finish(notice, &path(&visit, &destination, "")).await
}

pub async fn rotate_token(visit: TeamVisit) -> Result<Response, Problem> {
    let issued = visit.service.rotate_token(&visit.caller, &visit.at, &visit.id()?).await?;
    let notice = Notice::Reveal {
        title: visit.text("done-token-replaced"),
        about: visit.text("done-copy-pull-token"),
        secret: issued.token.ok_or(Problem::NotFound)?.expose().into(),
    };
    visit.finish(notice, &path(&visit, &issued.destination, "")).await
}

pub async fn load(visit: &TeamVisit) -> Result<Destination, Problem> {
    Ok(visit.service.destination(&visit.caller, &visit.at, &visit.id()?).await?)
}

pub fn path(visit: &TeamVisit, destination: &Destination, action: &str) -> String {
    visit.path(format!("webhooks/{}{action}", destination.id))
}

async fn page(visit: &TeamVisit, destination: &Destination, form: Form) -> Result<Markup, Problem> {
    page_with(visit, destination, form, transformation::card_of(visit, destination, None).await?).await
}

pub async fn page_with(
    visit: &TeamVisit,
    destination: &Destination,
    form: Form,
    script: Markup,
) -> Result<Markup, Problem> {
    let language = visit.language;
    let days = visit.service.daily_outcomes(&visit.caller, &visit.at, destination.id).await?;
    let history = html! {
        (outcomes(language, &days))
        @if visit.may_write && days.iter().any(|day| day.delivered < day.total()) {
            (failed::recovery_form(visit, std::slice::from_ref(destination), destination.id))
        }
    };
    let all = visit.path(format!("deliveries?webhook_id={}", destination.id));
    let see_all = html! { a href=(all) { (visit.text("action-see-deliveries")) } };
    let fields = html! {
        fieldset.fields disabled[!visit.may_write] {
            (destination_form::fields_to_edit(language, &form, destination))
        }
        @if visit.may_write { (submit(visit, "action-save")) } @else { (read_only(visit)) }
    };
    let content = html! {
        @if let Some(reason) = &destination.disabled_reason {
            (alarm(visit.text("note-disabled"), outcome::why_disabled(language, reason)))
        }
        @if let Some(warning) = outcome::wrong_kind(language, destination) { (warning) }
        (card(language, "card-summary", facts(visit, destination)))
        (card_with(language, "card-history", see_all, history))
        (card(language, "card-settings", visit.form(&path(visit, destination, ""), "fields", fields)))
        (script)
        (signing(visit, destination))
    };
    let actions = html! {
        @if visit.may_write {
            (webhooks::delete_button(visit, Tab::WEBHOOKS, destination, ""))
            @if destination.is_pulled() {
                (replace_token(visit, destination))
            } @else {
                (post_button(visit, &path(visit, destination, "/test"), "primary", "action-test"))
            }
        }
    };
    Ok(layout::detail_page(visit, Tab::WEBHOOKS, &destination.name, actions, content))
}

fn replace_token(visit: &TeamVisit, destination: &Destination) -> Markup {
    let confirmation = Confirmation {
        action: path(visit, destination, "/rotate-token"),
        label: "action-replace-token",
        question: visit.text("confirm-replace-token"),
        detail: html! { p.muted { (visit.text("confirm-replace-token.about")) } },
    };
    confirmation.button(visit, "")
}

fn facts(visit: &TeamVisit, destination: &Destination) -> Markup {
    let language = visit.language;
    let headers: Vec<_> = destination.headers.keys().map(String::as_str).collect();
    html! {
        dl.facts {
            @if !destination.is_pulled() {
                div.wide { dt { (visit.text("field-url")) } dd { code { (destination.target) } } }
            }
            (fact(language, "label-status", outcome::health(visit, destination)))
            (fact(language, "field-kind", language.name("kind", destination.kind())))
            (fact(language, "label-created", time(destination.created_at)))
            @if destination.updated_at != destination.created_at {
                (fact(language, "label-updated", time(destination.updated_at)))
            }
            (fact(language, "label-id", html! { code { (destination.id) } }))
            @if let Some(since) = destination.failing_since {
                (fact(language, "label-failing-since", time(since)))
            }
            @if let Some(until) = destination.held_until.filter(|until| *until > visit.service.now()) {
                (fact(language, "label-held-until", time(until)))
            }
            @if !headers.is_empty() {
                (fact(language, "label-headers", html! { code { (headers.join(", ")) } }))
            }
            @if let Some(metadata) = destination.metadata.as_ref().filter(|metadata| !metadata.is_empty()) {
                div.wide {
                    dt { (visit.text("label-metadata")) }
                    @for (name, text) in metadata { dd { code { (name) ": " (text) } } }
                }
            }
        }
    }
}

fn outcomes(language: Language, days: &[DayTally]) -> Markup {
    let sum = |part: fn(&DayTally) -> u32| u64::from(days.iter().map(part).sum::<u32>());
    let (total, delivered) = (sum(DayTally::total), sum(|day| day.delivered));
    let Some(per_mille) = (delivered * 1000).checked_div(total) else {
        return empty(language, Icon::Pulse, "empty-deliveries");
    };
    html! {
        div.fields {
            dl.stats {
                (fact(language, "label-success", html! { (per_mille as f64 / 10.0) "%" }))
                (fact(language, "status-delivered", count(delivered)))
                (fact(language, "status-pending", count(sum(|day| day.pending))))
                (fact(language, "status-failed", count(sum(|day| day.failed))))
            }
            (chart::outcomes(language, days))
            @if days.iter().any(|day| day.total() == MAX_COUNTED) {
                p.hint { (t!(language, "note-sampled", limit = count(MAX_COUNTED.into()))) }
            }
        }
    }
}

fn signing(visit: &TeamVisit, destination: &Destination) -> Markup {
    let (language, now) = (visit.language, visit.service.now());
    let Some(secret) = &destination.secret else { return html! {} };
    let facts = html! {
        dl.facts {
            (fact(language, "label-fingerprint", html! { code { (secret.fingerprint()) } }))
            @if let Some((old, until)) = destination.previous_secret.as_ref().filter(|(_, until)| *until > now) {
                (fact(language, "label-old-fingerprint", html! { code { (old.fingerprint()) } }))
                (fact(language, "label-old-until", time(*until)))
            }
        }
    };
    let overlaps = OVERLAP_HOURS.map(|hours| match hours {
        0 => (hours.to_string(), visit.text("label-no-overlap")),
        _ => (hours.to_string(), duration(language, Duration::from_hours(hours))),
    });
    let confirmation = Confirmation {
        action: path(visit, destination, "/rotate-secret"),
        label: "action-rotate",
        question: visit.text("confirm-rotate"),
        detail: match destination.shape() {
            Shape::Nn => html! { p.muted { (visit.text("confirm-rotate.nn")) } },
            _ => Form::new(language, Values::default()).select("overlap", "field-overlap", overlaps),
        },
    };
    card_with(
        language,
        "card-signing",
        html! { @if visit.may_write { (confirmation.button(visit, "")) } },
        facts,
    )
}
