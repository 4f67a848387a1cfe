//! A destination's script, with a preview. It is a card on the destination's page.
use super::destination::{load, page_with, path};
use super::filter;
use crate::console::notice::Notice;
use crate::console::problem::{Problem, refuse};
use crate::console::view::controls::Confirmation;
use crate::console::view::edit::{self, Edit};
use crate::console::view::form::{Changed, Form, Values};
use crate::console::view::parts::{Tone, alarm, card, code, notice};
use crate::console::view::{destination_form, outcome};
use crate::console::visit::TeamVisit;
use crate::model::credential::Credential;
use crate::model::delivery::EventFilter;
use crate::model::destination::{Destination, Field};
use crate::model::invalid::Invalid;
use crate::model::page::Paging;
use crate::model::version::Version;
use crate::service::destinations::DestinationChange;
use crate::service::destinations::transformations::{Preview, PreviewRequest, PreviewedRequest};
use crate::service::{Error, Need};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};

const FIELD: &str = "transformation";
const STARTER: &str = "function handler(webhook) {\n  return webhook;\n}";
const EVENTS_OFFERED: u32 = 10;
/// A key in a script is meant for one URL, and saving drops a script that was switched off.
const RESTS_ON: [&str; 3] = ["url", FIELD, "disabled_transformation"];

pub async fn save(visit: TeamVisit) -> Result<Response, Problem> {
    visit.require(Need::EditScripts)?;
    let destination = load(&visit).await?;
    let script = typed_script(&visit);
    let done = visit.text(if script.is_some() { "done-saved" } else { "done-transformation-removed" });
    let is_edited =
        script.is_none() || script != destination.transformation.as_ref().map(|it| tidy(it.expose()));
    let change = DestinationChange {
        transformation: is_edited.then(|| script.map(Into::into)),
        precondition: Edit::of(&visit.values).resting_on(RESTS_ON),
        ..DestinationChange::default()
    };
    match visit.service.change_destination(&visit.caller, &visit.at, &destination.id.into(), change).await {
        Ok(_) => visit.finish(Notice::Done(done), &path(&visit, &destination, "")).await,
        Err(error) => refuse_script(&visit, error).await,
    }
}

pub async fn preview(visit: TeamVisit) -> Result<Response, Problem> {
    let destination = load(&visit).await?;
    let run = async {
        let request = PreviewRequest {
            event_id: visit.values.optional("event_id")?,
            transformation: Some(typed_script(&visit).unwrap_or(STARTER.into()).into()),
            ..PreviewRequest::default()
        };
        visit.service.preview(&visit.caller, &visit.at, &destination.id.into(), request).await
    };
    match run.await {
        Ok(preview) => {
            let form = Form::new(visit.language, visit.values.clone());
            Ok(page(&visit, form, Some(preview)).await?.into_response())
        }
        Err(error) => refuse_script(&visit, error).await,
    }
}

/// Having to wait must not cost what was typed either.
async fn refuse_script(visit: &TeamVisit, error: Error) -> Result<Response, Problem> {
    let Error::Throttled { .. } = error else {
        return refuse(visit, error, |form| page(visit, form, None)).await;
    };
    let form =
        Form::refused(visit.language, visit.values.clone(), Invalid::new("", "try-later", error.to_string()));
    Ok((StatusCode::TOO_MANY_REQUESTS, page(visit, form, None).await?).into_response())
}

fn typed_script(visit: &TeamVisit) -> Option<String> {
    visit.values.filled(FIELD).map(|_| tidy(visit.values.untrimmed(FIELD)))
}

/// Browsers send a line break as two characters. Blank lines at the start stay, since an error counts them.
fn tidy(script: &str) -> String {
    script.trim_end().replace("\r\n", "\n")
}

/// The destination is read again, since a change to it may be why the form was refused.
async fn page(visit: &TeamVisit, form: Form, preview: Option<Preview>) -> Result<Markup, Problem> {
    let destination = load(visit).await?;
    let card = card_of(visit, &destination, Some((form, preview))).await?;
    page_with(visit, &destination, None, html! { (filter::card_of(visit, &destination, None)) (card) }).await
}

/// What was typed, beside any script that has taken the place of the one that the page showed.
fn refilled(
    visit: &TeamVisit,
    posted: Form,
    fresh: Values,
    destination: &Destination,
    version: &Version,
) -> Form {
    let describe = |setting| match destination.transformation.as_ref().filter(|_| setting == FIELD) {
        Some(script) => {
            let now = code(visit.language, "script", &visit.text("label-stored-now"), script.expose());
            Changed { label: "field-transformation", now: Some(now) }
        }
        None => destination_form::describe(visit.language, setting, destination, &Default::default()),
    };
    let changed = Edit::of(&posted.values).resting_on(RESTS_ON).changed(version);
    // The button that removes a script posts none.
    let values = if posted.values.has(FIELD) { posted.values.clone() } else { fresh };
    posted.redrawn(values, changed.into_iter().map(describe).collect())
}

/// It is folded unless its own form was `posted`.
pub async fn card_of(
    visit: &TeamVisit,
    destination: &Destination,
    posted: Option<(Form, Option<Preview>)>,
) -> Result<Markup, Problem> {
    let (language, stored) = (visit.language, destination.transformation.as_ref().map(Credential::expose));
    let is_on = visit.service.settings().transformations;
    let may_edit = is_on && visit.may(Need::EditScripts) && destination.kind().takes(Field::Transformation);
    let (is_open, action) = (posted.is_some(), path(visit, destination, "/transformation"));
    let (version, fresh) =
        (visit.service.version(destination), Values::default().with(FIELD, stored.unwrap_or(STARTER)));
    let (form, preview) = match posted {
        Some((form, preview)) => (refilled(visit, form, fresh, destination, &version), preview),
        None => (Form::new(language, fresh), None),
    };
    let content = match stored {
        // Scripts may have been switched off since one was typed.
        _ if may_edit || (is_open && visit.values.has(FIELD)) => {
            editor(visit, &action, &form, &version, preview).await?
        }
        Some(_) if !visit.may(Need::ShowScripts) => {
            html! { p { (visit.text("note-transformation-hidden")) } }
        }
        Some(script) => code(language, "script", &visit.text("field-transformation"), script),
        None => return Ok(html! {}),
    };
    let summary = if stored.is_some() { "action-show-transformation" } else { "action-add-transformation" };
    let removal = Confirmation {
        action,
        label: "action-remove-transformation",
        question: visit.text("confirm-remove-transformation"),
        detail: html! {
            (edit::version_field(&version))
            p.muted { (visit.text("confirm-remove-transformation.about")) }
        },
    };
    let bands = html! {
        @if !is_on { div { (alarm(visit.text("note-transformations-off"), visit.text("note-transformations-off.about"))) } }
        details.fold open[is_open] {
            summary { (visit.text(summary)) }
            div.fields {
                (form.general_fault())
                (content)
                @if visit.may(Need::EditScripts) && stored.is_some() { div { (removal.button(visit, "")) } }
            }
        }
    };
    Ok(card(language, "card-transformation", bands))
}

async fn editor(
    visit: &TeamVisit,
    action: &str,
    form: &Form,
    version: &Version,
    preview: Option<Preview>,
) -> Result<Markup, Problem> {
    let latest = Paging::first(EVENTS_OFFERED);
    let events =
        visit.service.list_events(&visit.caller, &visit.at, &EventFilter::default(), &latest).await?.items;
    let events = events
        .iter()
        .map(|it| (it.event.id.to_string(), format!("{} · {}", it.event.event_type, it.event.id)));
    let fields = html! {
        (edit::version_field(version))
        (form.textarea(FIELD, "field-transformation", 12))
        (form.select("event_id", "field-preview-event", form.or_unset("label-test-event", events)))
        div.actions {
            button.button formaction={ (action) "/preview#card-transformation" } { (visit.text("action-preview")) }
            button.button.primary { (visit.text("action-save-transformation")) }
        }
        @if let Some(preview) = preview { (result(visit, preview)) }
    };
    Ok(visit.form(action, "fields", fields))
}

fn result(visit: &TeamVisit, Preview { request, error, error_code, .. }: Preview) -> Markup {
    let language = visit.language;
    match (request, error) {
        (Some(PreviewedRequest { method, url, headers, body }), _) => {
            let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
            let request = format!("{} {}\n{headers}\n{body}", <&str>::from(method), url.unwrap_or_default());
            code(language, "preview", &visit.text("label-preview"), &request)
        }
        (None, Some(error)) => {
            let cause = outcome::describe(language, None, error_code, Some(&error));
            notice(Tone::Bad, html! { strong { (cause) } p lang="en" { (error) } })
        }
        (None, None) => notice(Tone::Warn, html! { strong { (visit.text("note-preview-cancelled")) } }),
    }
}
