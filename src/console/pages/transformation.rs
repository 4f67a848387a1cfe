//! A destination's script, with a preview. It is a card on the destination's page.
use super::destination::{load, page_with, path};
use crate::console::notice::Notice;
use crate::console::problem::{Problem, refuse};
use crate::console::view::controls::post_button;
use crate::console::view::form::{Form, Values};
use crate::console::view::outcome;
use crate::console::view::parts::{Tone, alarm, card, code, notice};
use crate::console::visit::TeamVisit;
use crate::model::credential::Credential;
use crate::model::delivery::EventFilter;
use crate::model::destination::{Destination, Kind};
use crate::model::page::Paging;
use crate::service::destinations::DestinationChange;
use crate::service::transformations::{Preview, PreviewRequest, PreviewedRequest};
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};

const FIELD: &str = "transformation";
const STARTER: &str = "function handler(webhook) {\n  return webhook;\n}";
const EVENTS_OFFERED: u32 = 10;

pub async fn save(visit: TeamVisit) -> Result<Response, Problem> {
    let destination = load(&visit).await?;
    let script = typed_script(&visit);
    let done = visit.text(if script.is_some() { "done-saved" } else { "done-transformation-removed" });
    let change =
        DestinationChange { transformation: Some(script.map(Into::into)), ..DestinationChange::default() };
    match visit.service.change_destination(&visit.caller, &visit.at, &destination.id.into(), change).await {
        Ok(_) => visit.finish(Notice::Done(done), &path(&visit, &destination, "")).await,
        Err(error) => refuse(&visit, error, |form| page(&visit, &destination, form, None)).await,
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
            Ok(page(&visit, &destination, form, Some(preview)).await?.into_response())
        }
        Err(error) => refuse(&visit, error, |form| page(&visit, &destination, form, None)).await,
    }
}

/// Browsers send a line break as two characters. Blank lines at the start stay, since an error counts them.
fn typed_script(visit: &TeamVisit) -> Option<String> {
    visit.values.filled(FIELD).map(|_| visit.values.untrimmed(FIELD).trim_end().replace("\r\n", "\n"))
}

async fn page(
    visit: &TeamVisit,
    destination: &Destination,
    form: Form,
    preview: Option<Preview>,
) -> Result<Markup, Problem> {
    let card = card_of(visit, destination, Some((form, preview))).await?;
    page_with(visit, destination, None, card).await
}

/// It is folded unless its own form was `posted`.
pub async fn card_of(
    visit: &TeamVisit,
    destination: &Destination,
    posted: Option<(Form, Option<Preview>)>,
) -> Result<Markup, Problem> {
    let (language, stored) = (visit.language, destination.transformation.as_ref().map(Credential::expose));
    let is_on = visit.service.settings().transformations;
    let may_edit = is_on && visit.may_write && destination.kind() == Kind::Webhook;
    let (is_open, action) = (posted.is_some(), path(visit, destination, "/transformation"));
    let content = match stored {
        _ if may_edit => {
            let unposted =
                || (Form::new(language, Values::default().with(FIELD, stored.unwrap_or(STARTER))), None);
            let (form, preview) = posted.unwrap_or_else(unposted);
            editor(visit, &action, &form, preview).await?
        }
        Some(_) if !visit.may_write => html! { p { (visit.text("note-transformation-hidden")) } },
        Some(script) => code(language, "script", &visit.text("field-transformation"), script),
        None => return Ok(html! {}),
    };
    let summary = if stored.is_some() { "action-show-transformation" } else { "action-add-transformation" };
    let bands = html! {
        @if !is_on { div { (alarm(visit.text("note-transformations-off"), visit.text("note-transformations-off.about"))) } }
        details.fold open[is_open] {
            summary { (visit.text(summary)) }
            div.fields {
                (content)
                @if visit.may_write && stored.is_some() { (post_button(visit, &action, "", "action-remove-transformation")) }
            }
        }
    };
    Ok(card(language, "card-transformation", bands))
}

async fn editor(
    visit: &TeamVisit,
    action: &str,
    form: &Form,
    preview: Option<Preview>,
) -> Result<Markup, Problem> {
    let latest = Paging { limit: Some(EVENTS_OFFERED), cursor: None };
    let events =
        visit.service.list_events(&visit.caller, &visit.at, &EventFilter::default(), &latest).await?.items;
    let events = events
        .iter()
        .map(|it| (it.event.id.to_string(), format!("{} · {}", it.event.event_type, it.event.id)));
    let fields = html! {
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
