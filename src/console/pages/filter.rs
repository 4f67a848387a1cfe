//! A destination's filter, and which recent events match it. It is a card on the destination's page.
use super::destination::{load, page_with, path};
use super::transformation;
use crate::console::notice::Notice;
use crate::console::problem::{Problem, refuse};
use crate::console::view::edit::{self, Edit};
use crate::console::view::form::{Changed, Form, Values};
use crate::console::view::parts::{Tone, badge, card, code, indented, table, time};
use crate::console::visit::TeamVisit;
use crate::model::destination::Destination;
use crate::model::event::KeyedEvent;
use crate::model::filter::Filter;
use crate::model::invalid::Invalid;
use crate::service::destinations::DestinationChange;
use crate::service::{Error, Need};
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};

const FIELD: &str = "filter";

pub async fn save(visit: TeamVisit) -> Result<Response, Problem> {
    visit.require(Need::EditDestinations)?;
    let destination = load(&visit).await?;
    let run = async {
        let change = DestinationChange {
            filter: Some(typed(&visit)?),
            precondition: Edit::of(&visit.values).resting_on([FIELD]),
            ..DestinationChange::default()
        };
        visit.service.change_destination(&visit.caller, &visit.at, &destination.id.into(), change).await
    };
    match run.await {
        Ok(saved) => {
            let done =
                visit.text(if saved.filter.is_some() { "done-filter-saved" } else { "done-filter-removed" });
            visit.finish(Notice::Done(done), &path(&visit, &destination, "")).await
        }
        Err(error) => refuse_filter(&visit, error).await,
    }
}

pub async fn try_out(visit: TeamVisit) -> Result<Response, Problem> {
    visit.require(Need::EditDestinations)?;
    let destination = load(&visit).await?;
    let run = async {
        let filter = typed(&visit)?;
        visit.service.try_filter(&visit.caller, &visit.at, filter.as_ref()).await
    };
    match run.await {
        Ok(events) => {
            let form = Form::new(visit.language, visit.values.clone());
            Ok(page(&visit, form, verdicts(&visit, &destination, &events)).await?.into_response())
        }
        Err(error) => refuse_filter(&visit, error).await,
    }
}

fn typed(visit: &TeamVisit) -> Result<Option<Filter>, Invalid> {
    visit.values.filled(FIELD).map(|_| visit.values.untrimmed(FIELD).parse()).transpose()
}

/// A fault anywhere within the filter stands beside its one field, and the place follows.
async fn refuse_filter(visit: &TeamVisit, mut error: Error) -> Result<Response, Problem> {
    let mut place = html! {};
    if let Error::Invalid(fault) = &mut error
        && fault.field.starts_with(FIELD)
    {
        place = html! { p lang="en" { code { (fault.message) } } };
        fault.field = FIELD.into();
    }
    refuse(visit, error, |form| page(visit, form, place)).await
}

/// The destination is read again, since a change to it may be why the form was refused.
async fn page(visit: &TeamVisit, form: Form, result: Markup) -> Result<Markup, Problem> {
    let destination = load(visit).await?;
    let cards = html! {
        (card_of(visit, &destination, Some((form, result))))
        (transformation::card_of(visit, &destination, None).await?)
    };
    page_with(visit, &destination, None, cards).await
}

/// It is folded unless there is a filter, or its own form was `posted`.
pub fn card_of(visit: &TeamVisit, destination: &Destination, posted: Option<(Form, Markup)>) -> Markup {
    let (language, version) = (visit.language, visit.service.version(destination));
    let stored = destination.filter.as_ref().map(|filter| indented(filter.as_str()));
    if !visit.may(Need::EditDestinations) {
        let shown =
            |stored: String| html! { div { (code(language, FIELD, &visit.text("field-filter"), &stored)) } };
        return stored.map(|stored| card(language, "card-filter", shown(stored))).unwrap_or_default();
    }
    let (action, is_open) = (path(visit, destination, "/filter"), posted.is_some() || stored.is_some());
    let (form, result) = match posted {
        Some((form, result)) => {
            let now = code(
                language,
                "stored-filter",
                &visit.text("label-stored-now"),
                stored.as_deref().unwrap_or("{}"),
            );
            let changed = Edit::of(&form.values).resting_on([FIELD]).changed(&version);
            let changed = changed.first().map(|_| Changed { label: "field-filter", now: Some(now) });
            (form.redrawn(visit.values.clone(), changed.into_iter().collect()), result)
        }
        None => {
            (Form::new(language, Values::default().with(FIELD, stored.clone().unwrap_or_default())), html! {})
        }
    };
    let fields = html! {
        (form.general_fault())
        (edit::version_field(&version))
        (form.textarea(FIELD, "field-filter", 8))
        div.actions {
            button.button formaction={ (action) "/try#card-filter" } { (visit.text("action-try-filter")) }
            button.button.primary { (visit.text("action-save-filter")) }
        }
        (result)
    };
    let fold = html! {
        details.fold open[is_open] {
            summary { (visit.text(if stored.is_some() { "action-show-filter" } else { "action-add-filter" })) }
            (visit.form(&action, "fields", fields))
        }
    };
    card(language, "card-filter", fold)
}

fn verdicts(visit: &TeamVisit, to: &Destination, events: &[(KeyedEvent, bool)]) -> Markup {
    if events.is_empty() {
        return html! { p { (visit.text("note-filter-no-events")) } };
    }
    let rows = html! {
        @for (KeyedEvent { event, labels }, matches) in events {
            tr {
                td {
                    a href=(visit.path(format!("events/{}", event.id))) { (event.event_type) }
                    small { (time(event.created_at)) }
                }
                td.wide { code { (event.id) } }
                td {
                    @if *matches { (badge(Tone::Good, visit.text("label-filter-matches"))) }
                    @else { span.muted { (visit.text("label-filter-misses")) } }
                    @if *matches && !to.wants(&event.event_type, labels.channels.as_deref().unwrap_or_default()) {
                        small { (visit.text("note-filter-unwanted")) }
                    }
                }
            }
        }
    };
    table(visit.language, &["label-event", "label-id", "card-filter"], rows)
}
