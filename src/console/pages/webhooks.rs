//! A team's destinations. The Billing page shows the same panel.
use crate::console::i18n::t;
use crate::console::notice::Notice;
use crate::console::problem::{Problem, refuse};
use crate::console::view::controls::{Confirmation, read_only, submit};
use crate::console::view::form::Form;
use crate::console::view::icon::Icon;
use crate::console::view::layout::{self, Tab};
use crate::console::view::parts::{card_with, table_or_empty};
use crate::console::view::signing_fields::Formats;
use crate::console::view::{destination_form, event_type_picker, outcome};
use crate::console::visit::TeamVisit;
use crate::model::destination::Destination;
use crate::model::version::Precondition;
use crate::service::{self, Need, destinations::Issued};
use axum::response::Response;
use maud::{Markup, html};

pub async fn show(visit: TeamVisit) -> Result<Markup, Problem> {
    page(&visit, None).await
}

pub async fn add(visit: TeamVisit) -> Result<Response, Problem> {
    match create(&visit).await {
        Ok(notice) => visit.finish(notice, &visit.path(Tab::WEBHOOKS.0)).await,
        Err(error) => refuse(&visit, error, |form| page(&visit, Some(form))).await,
    }
}

pub async fn create(visit: &TeamVisit) -> service::Result<Notice> {
    visit.require(Need::EditDestinations)?;
    let new = destination_form::read_new(&visit.values, visit.service.offered_format(&visit.caller))?;
    let Issued { destination, token } =
        visit.service.create_destination(&visit.caller, &visit.at, new).await?;
    let title = t!(visit.language, "done-added", name = &destination.name);
    Ok(match token.zip(destination.receivers_key()) {
        Some((token, secret)) => Notice::RevealBoth {
            title,
            token: token.expose().into(),
            secret,
            is_public: destination.public_key().is_some(),
        },
        None => announce(visit, title, &destination),
    })
}

/// Shows a new secret or public key, if its kind has one.
pub fn announce(visit: &TeamVisit, title: String, destination: &Destination) -> Notice {
    match destination.receivers_key() {
        Some(secret) => {
            let about =
                if destination.public_key().is_some() { "done-copy-public-key" } else { "done-copy-secret" };
            Notice::Reveal { title, about: visit.text(about), secret }
        }
        None => Notice::Done(title),
    }
}

pub async fn delete(visit: TeamVisit) -> Result<Response, Problem> {
    visit.service.delete_destination(&visit.caller, &visit.at, &visit.id()?, &Precondition::None).await?;
    let tab = if visit.values.text("tab") == Tab::BILLING.0 { Tab::BILLING } else { Tab::WEBHOOKS };
    visit.finish(Notice::Done(visit.text("done-deleted")), &visit.path(tab.0)).await
}

async fn page(visit: &TeamVisit, form: Option<Form>) -> Result<Markup, Problem> {
    let content = panel(visit, Tab::WEBHOOKS, "webhooks", form).await?;
    Ok(layout::team_page(visit, Tab::WEBHOOKS, content))
}

/// The list, and the form that adds to it by posting to `action`.
pub async fn panel(visit: &TeamVisit, tab: Tab, action: &str, form: Option<Form>) -> Result<Markup, Problem> {
    let (language, settings) = (visit.language, visit.service.settings());
    let (destinations, offered) = (visit.destinations().await?, visit.offered_types().await?);
    let formats = Formats::offered(visit, &destinations).await?;
    let limit = visit.team.destination_limit(settings.max_destinations);
    let used = t!(language, "label-used", count = destinations.len(), limit = limit);
    let rows = html! { @for destination in &destinations { (row(visit, tab, destination)) } };
    let headings = ["label-destination", "field-kind", "label-status", "label-actions"];
    let list = html! {
        (table_or_empty(language, &headings, rows, (Icon::Plug, "empty-destinations")))
        @if !visit.may(Need::EditDestinations) { (read_only(visit)) }
    };
    let is_full = form.is_none() && destinations.len() >= limit;
    let form = form
        .unwrap_or_else(|| destination_form::blank(language, visit.service.offered_format(&visit.caller)));
    let fields = html! {
        (destination_form::fields_to_add(visit, &form, &offered, &formats))
        (submit(visit, "action-add-destination"))
    };
    let form = match is_full {
        true => html! { p.muted { (visit.text("invalid-limit-reached")) } },
        false => visit.form(&visit.path(action), "fields", fields),
    };
    let guide = html! { a href=(visit.path(Tab::GUIDE.0)) { (visit.text("action-read-guide")) } };
    Ok(html! {
        @for warning in destinations.iter().filter_map(|it| outcome::wrong_kind(language, it)) { (warning) }
        @for warning in destinations.iter().filter_map(|it| event_type_picker::warning(language, it, &offered)).take(3) {
            (warning)
        }
        (card_with(language, "card-destinations", html! { span.muted { (used) } }, list))
        @if visit.may(Need::EditDestinations) {
            (card_with(language, "card-add-destination", guide, form))
        }
    })
}

fn row(visit: &TeamVisit, tab: Tab, destination: &Destination) -> Markup {
    html! {
        tr {
            td {
                a href=(visit.path(format!("webhooks/{}", destination.id))) { (destination.name) }
                @if !destination.is_pulled() { small { code { (destination.target) } } }
            }
            td.short { (visit.language.name("kind", destination.kind())) }
            td { (outcome::health(visit, destination.condition(), visit.suspension.is_some())) }
            td { @if visit.may(Need::EditDestinations) { div.actions { (delete_button(visit, tab, destination, "small")) } } }
        }
    }
}

pub fn delete_button(visit: &TeamVisit, return_to: Tab, destination: &Destination, class: &str) -> Markup {
    let confirmation = Confirmation {
        action: visit.path(format!("webhooks/{}/delete", destination.id)),
        label: "action-delete",
        question: t!(visit.language, "confirm-delete", name = &destination.name),
        detail: html! {
            p.muted { (visit.text("confirm-delete.about")) }
            input type="hidden" name="tab" value=(return_to.0);
        },
    };
    confirmation.button(visit, class)
}
