//! The operator's overrides for one team.
use crate::console::i18n::t;
use crate::console::notice::Notice;
use crate::console::problem::{Problem, refuse};
use crate::console::view::controls::submit;
use crate::console::view::form::{Form, Values};
use crate::console::view::layout::{self, Tab};
use crate::console::view::parts::{card_with, duration};
use crate::console::visit::TeamVisit;
use crate::service::tenancy::teams::TeamChange;
use crate::service::{self, Need};
use axum::response::Response;
use maud::{Markup, html};

pub async fn show(visit: TeamVisit) -> Result<Markup, Problem> {
    let values = Values::default()
        .with("retain_for", visit.team.retain_for.clone().map(String::from).unwrap_or_default())
        .with("max_destinations", visit.team.max_destinations.map(|it| it.to_string()).unwrap_or_default());
    page(&visit, Form::new(visit.language, values)).await
}

pub async fn save(visit: TeamVisit) -> Result<Response, Problem> {
    match change(&visit).await {
        Ok(()) => visit.finish(Notice::Done(visit.text("done-limits")), &visit.path("limits")).await,
        Err(error) => refuse(&visit, error, |form| page(&visit, form)).await,
    }
}

async fn change(visit: &TeamVisit) -> service::Result<()> {
    visit.require(Need::Operate)?;
    let change = TeamChange {
        retain_for: Some(visit.values.optional("retain_for")?),
        max_destinations: Some(visit.values.number("max_destinations")?),
        ..TeamChange::default()
    };
    visit.service.change_team(&visit.caller, &visit.at, change).await.map(drop)
}

async fn page(visit: &TeamVisit, form: Form) -> Result<Markup, Problem> {
    visit.require(Need::Operate)?;
    let (language, settings) = (visit.language, visit.service.settings());
    let kept_for = duration(language, settings.retain_for);
    let fields = html! {
        p.muted { (t!(language, "note-usual-limits", duration = kept_for, count = settings.max_destinations)) }
        div.columns {
            (form.input("retain_for", "field-retain-for"))
            (form.input("max_destinations", "field-max-destinations"))
        }
        (submit(visit, "action-save-limits"))
    };
    let (name, form) =
        (html! { strong { (visit.team.name) } }, visit.form(&visit.path("limits"), "fields", fields));
    Ok(layout::operator_page(visit, Tab::TEAMS, card_with(language, "card-limits", name, form)))
}
