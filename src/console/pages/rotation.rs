//! Replacing a destination's signing secret or its token. Both are controls on the destination's page.
use super::destination::{load, path};
use super::webhooks;
use crate::console::notice::Notice;
use crate::console::problem::Problem;
use crate::console::view::controls::Confirmation;
use crate::console::view::edit::{self, Edit};
use crate::console::view::form::{Form, Values};
use crate::console::view::parts::{card_with, copy_button, duration, fact, time};
use crate::console::view::signing_fields::{self, Formats};
use crate::console::visit::TeamVisit;
use crate::model::destination::Destination;
use crate::model::format::KeyPairScheme;
use crate::service::Need;
use crate::service::destinations::Rotation;
use axum::response::Response;
use maud::{Markup, html};
use std::time::Duration;

const OVERLAP_HOURS: [u64; 3] = [24, 1, 0];

pub async fn secret(visit: TeamVisit) -> Result<Response, Problem> {
    let overlap = visit.values.optional::<u16>("overlap")?.map(|hours| format!("{hours}h"));
    // The overlap is chosen for the secret that was shown, and the format decides on the overlap.
    let precondition = Edit::of(&visit.values).resting_on(["secret", "format"]);
    let (destination, key_type) = (load(&visit).await?, signing_fields::read_key_type(&visit.values));
    let format = visit.values.optional("new_format")?.filter(|name| *name != destination.format_name());
    let overlap = overlap.filter(|_| format.is_none());
    let rotation = Rotation { overlap, key_type, format, precondition, ..Rotation::default() };
    let rotated =
        visit.service.rotate_secret(&visit.caller, &visit.at, &destination.id.into(), rotation).await;
    let notice = rotated.map(|rotated| webhooks::announce(&visit, visit.text("done-rotated"), &rotated));
    visit.report(notice, &path(&visit, &destination, "")).await
}

pub async fn token(visit: TeamVisit) -> Result<Response, Problem> {
    let (destination, precondition) = (load(&visit).await?, Edit::of(&visit.values).resting_on(["token"]));
    let (name, back) = (destination.id.into(), path(&visit, &destination, ""));
    let issued = match visit.service.rotate_token(&visit.caller, &visit.at, &name, &precondition).await {
        Ok(issued) => issued,
        Err(error) => return visit.report(Err(error), &back).await,
    };
    let notice = Notice::Reveal {
        title: visit.text("done-token-replaced"),
        about: visit.text("done-copy-pull-token"),
        secret: issued.token.ok_or(Problem::NotFound)?.expose().into(),
    };
    visit.finish(notice, &back).await
}

pub fn token_button(visit: &TeamVisit, destination: &Destination) -> Markup {
    let confirmation = Confirmation {
        action: path(visit, destination, "/rotate-token"),
        label: "action-replace-token",
        question: visit.text("confirm-replace-token"),
        detail: html! {
            p.muted { (visit.text("confirm-replace-token.about")) }
            (edit::version_field(&visit.service.version(destination)))
        },
    };
    confirmation.button(visit, "")
}

pub fn secret_card(visit: &TeamVisit, destination: &Destination, formats: &Formats) -> Markup {
    let language = visit.language;
    let Some(secret) = &destination.secret else { return html! {} };
    let old_secrets = Vec::from_iter(destination.overlapping_secrets(visit.service.now()));
    let (public_key, key_pairs) = (destination.public_key(), destination.format().quirks.key_pairs);
    let facts = html! {
        dl.facts {
            @if let Some(key) = &public_key {
                div.wide {
                    dt { (visit.text("label-public-key")) }
                    dd.actions { code #public-key { (key) } (copy_button(language, "small", "public-key")) }
                }
                @if let Some(KeyPairScheme::V2a) = key_pairs {
                    (fact(language, "label-endpoint-id", html! { code { (destination.id) } }))
                }
            } @else {
                (fact(language, "label-fingerprint", html! { code { (secret.fingerprint()) } }))
            }
            @for old in &old_secrets {
                @if let Some(key) = key_pairs.and_then(|_| old.secret.public_key()) {
                    div.wide { dt { (visit.text("label-old-public-key")) } dd { code { (key) } } }
                } @else {
                    (fact(language, "label-old-fingerprint", html! { code { (old.secret.fingerprint()) } }))
                }
                (fact(language, "label-old-until", time(old.until)))
            }
        }
    };
    let overlaps = OVERLAP_HOURS.map(|hours| match hours {
        0 => (hours.to_string(), visit.text("label-no-overlap")),
        _ => (hours.to_string(), duration(language, Duration::from_hours(hours))),
    });
    let values = Values::default().with("key_type", if public_key.is_some() { "ed25519" } else { "hmac" });
    let form = Form::new(language, values.with("new_format", destination.format_name()));
    let detail = html! {
        @if !old_secrets.is_empty() { p.muted { (visit.text("confirm-rotate.again")) } }
        (edit::version_field(&visit.service.version(destination)))
        @if destination.can_overlap() {
            (form.select("overlap", "field-overlap", overlaps))
        } @else {
            p.muted { (visit.text("confirm-rotate.nn")) }
        }
        @if key_pairs.is_some() { (signing_fields::key_type(&form)) }
        @if formats.has_choice() && visit.may(Need::EditDestinations) {
            (formats.select(language, &form, "new_format", "field-new-format"))
        }
    };
    let (action, question) = (path(visit, destination, "/rotate-secret"), visit.text("confirm-rotate"));
    let button = Confirmation { action, label: "action-rotate", question, detail }.button(visit, "");
    let title = if public_key.is_some() { "card-key-pair" } else { "card-signing" };
    card_with(language, title, html! { @if visit.may(Need::RotateSecrets) { (button) } }, facts)
}
