//! Replacing a destination's signing secret or its token. Both are controls on the destination's page.
use super::destination::path;
use super::webhooks;
use crate::console::i18n::t;
use crate::console::notice::Notice;
use crate::console::problem::Problem;
use crate::console::view::controls::Confirmation;
use crate::console::view::form::{Form, Values};
use crate::console::view::parts::{Tone, card_with, duration, fact, notice, time};
use crate::console::visit::TeamVisit;
use crate::model::destination::{Destination, Format};
use crate::service::destinations::Rotation;
use axum::response::Response;
use maud::{Markup, html};
use std::time::Duration;

const OVERLAP_HOURS: [u64; 3] = [24, 1, 0];

pub async fn secret(visit: TeamVisit) -> Result<Response, Problem> {
    let overlap = visit.values.optional::<u16>("overlap")?.map(|hours| format!("{hours}h"));
    let rotation = Rotation { overlap, ..Rotation::default() };
    let destination = visit.service.rotate_secret(&visit.caller, &visit.at, &visit.id()?, rotation).await?;
    let notice = webhooks::announce(&visit, visit.text("done-rotated"), &destination);
    visit.finish(notice, &path(&visit, &destination, "")).await
}

pub async fn token(visit: TeamVisit) -> Result<Response, Problem> {
    let issued = visit.service.rotate_token(&visit.caller, &visit.at, &visit.id()?).await?;
    let notice = Notice::Reveal {
        title: visit.text("done-token-replaced"),
        about: visit.text("done-copy-pull-token"),
        secret: issued.token.ok_or(Problem::NotFound)?.expose().into(),
    };
    visit.finish(notice, &path(&visit, &issued.destination, "")).await
}

pub fn token_button(visit: &TeamVisit, destination: &Destination) -> Markup {
    let confirmation = Confirmation {
        action: path(visit, destination, "/rotate-token"),
        label: "action-replace-token",
        question: visit.text("confirm-replace-token"),
        detail: html! { p.muted { (visit.text("confirm-replace-token.about")) } },
    };
    confirmation.button(visit, "")
}

pub fn secret_card(visit: &TeamVisit, destination: &Destination) -> Markup {
    let language = visit.language;
    let Some(secret) = &destination.secret else { return html! {} };
    let old = destination.overlapping_secret(visit.service.now());
    let facts = html! {
        dl.facts {
            (fact(language, "label-fingerprint", html! { code { (secret.fingerprint()) } }))
            @if let Some((old, until)) = old {
                (fact(language, "label-old-fingerprint", html! { code { (old.fingerprint()) } }))
                (fact(language, "label-old-until", time(*until)))
            }
        }
    };
    let overlaps = OVERLAP_HOURS.map(|hours| match hours {
        0 => (hours.to_string(), visit.text("label-no-overlap")),
        _ => (hours.to_string(), duration(language, Duration::from_hours(hours))),
    });
    let detail = html! {
        @if let Some((old, _)) = old {
            (notice(Tone::Warn, t!(language, "confirm-rotate.again", fingerprint = old.fingerprint())))
        }
        @match destination.format {
            Some(Format::Nn) => p.muted { (visit.text("confirm-rotate.nn")) },
            _ => (Form::new(language, Values::default()).select("overlap", "field-overlap", overlaps)),
        }
    };
    let (action, question) = (path(visit, destination, "/rotate-secret"), visit.text("confirm-rotate"));
    let button = Confirmation { action, label: "action-rotate", question, detail }.button(visit, "");
    card_with(language, "card-signing", html! { @if visit.may_write { (button) } }, facts)
}
