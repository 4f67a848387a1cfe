//! The operator's list of teams.
use crate::console::i18n::t;
use crate::console::notice::Notice;
use crate::console::problem::{Problem, refuse};
use crate::console::view::controls::{pager, paging, submit};
use crate::console::view::form::Form;
use crate::console::view::icon::Icon;
use crate::console::view::layout::{self, Tab};
use crate::console::view::parts::{Tone, badge, card, empty, table, time};
use crate::console::visit::Visit;
use crate::model::id::{TeamId, TeamRef};
use crate::model::page::Page;
use crate::model::team::Team;
use crate::model::token::Scope;
use crate::service::Error;
use crate::service::teams::{NewTeam, TeamFilter};
use axum::response::Response;
use maud::{Markup, html};

pub async fn show(visit: Visit) -> Result<Markup, Problem> {
    page(&visit, Form::new(visit.language, visit.query())).await
}

pub async fn add(visit: Visit) -> Result<Response, Problem> {
    let values = &visit.values;
    let new = NewTeam {
        name: values.text("name").into(),
        external_id: values.filled("external_id").map(Into::into),
        metadata: None,
    };
    match visit.service.create_team(visit.caller()?, new).await {
        Ok(team) => {
            visit
                .finish(Notice::Done(t!(visit.language, "done-added", name = team.name)), &visit.url("teams"))
                .await
        }
        Err(error) => refuse(&visit, error, |form| page(&visit, form)).await,
    }
}

async fn find(visit: &Visit, text: &str) -> Result<Page<Team>, Problem> {
    let caller = visit.caller()?;
    caller.require(Scope::Operator)?;
    let mut items = Vec::new();
    for team in TeamRef::readings(text) {
        match visit.service.team(caller, &team).await {
            Err(Error::NotFound(_)) => {}
            found => items.push(found?),
        }
    }
    Ok(Page { items, next_cursor: None })
}

async fn page(visit: &Visit, form: Form) -> Result<Markup, Problem> {
    let language = visit.language;
    let teams = match form.values.filled("find") {
        Some(text) => find(visit, text).await?,
        None => visit.service.list_teams(visit.caller()?, &TeamFilter::default(), &paging(visit)).await?,
    };
    let rows = html! {
        @for team in &teams.items {
            @let (tone, state) =
                if team.paused { (Tone::Warn, "label-paused") } else { (Tone::Good, "health-active") };
            tr {
                td {
                    a href=(visit.team_url(team.id, "webhooks")) { (team.name) } small {
                        code { (team.id) }
                    }
                }
                td { @if let Some(id) = &team.external_id { code { (id) } } }
                td { @if team.id != TeamId::OPERATOR { (time(team.created_at)) } }
                td { (badge(tone, visit.text(state))) }
            }
        }
    };
    let list = html! {
        form.filters { (form.input("find", "field-find-team")) button.button { (visit.text("action-find")) } }
        @if teams.items.is_empty() {
            (empty(language, Icon::Teams, "empty-matches"))
        } @else {
            (table(language, &["field-name", "field-external-id", "label-created", "label-status"], rows))
        }
        (pager(visit, teams.next_cursor.as_deref()))
    };
    let fields = html! {
        div.columns { (form.input("name", "field-name")) (form.input("external_id", "field-external-id")) }
        (submit(visit, "action-add-team"))
    };
    let content = html! {
        (card(language, "card-teams", list))
        (card(language, "card-add-team", visit.form(&visit.url("teams"), "fields", fields)))
    };
    Ok(layout::operator_page(visit, Tab::TEAMS, content))
}
