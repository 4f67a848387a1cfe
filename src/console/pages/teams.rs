//! The operator's list of teams.
use crate::console::i18n::t;
use crate::console::notice::Notice;
use crate::console::problem::{Problem, refuse};
use crate::console::view::controls::submit;
use crate::console::view::form::Form;
use crate::console::view::icon::Icon;
use crate::console::view::layout::{self, Tab};
use crate::console::view::list::Listing;
use crate::console::view::outcome;
use crate::console::view::parts::{Tone, card, table_or_empty, time};
use crate::console::visit::Visit;
use crate::model::id::{TeamId, TeamRef};
use crate::model::team::Team;
use crate::service::tenancy::teams::{NewTeam, TeamFilter};
use crate::service::{self, Caller, Error, Need};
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
        ..NewTeam::default()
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

/// The teams whose ID or external ID is `text`.
pub async fn named(visit: &Visit, caller: &Caller, text: &str) -> service::Result<Vec<Team>> {
    caller.require(Need::Oversee)?;
    let mut teams = Vec::new();
    for team in TeamRef::readings(text) {
        match visit.service.team(caller, &team).await {
            Err(Error::NotFound(_)) => {}
            found => teams.push(found?),
        }
    }
    Ok(teams)
}

/// The team that a form's field `team` names. None, for every team, if it is empty.
pub async fn chosen(visit: &Visit, caller: &Caller) -> service::Result<Option<Team>> {
    caller.require(Need::Oversee)?;
    let Some(text) = visit.values.filled("team") else { return Ok(None) };
    let team = named(visit, caller, text).await?.into_iter().next();
    Ok(Some(team.ok_or_else(|| Error::invalid("team", "unknown-team", "no such team"))?))
}

async fn page(visit: &Visit, form: Form) -> Result<Markup, Problem> {
    let (language, caller, wanted) = (visit.language, visit.caller()?, form.values.filled("find"));
    let filter = &TeamFilter { name: wanted.map(Into::into), ..TeamFilter::default() };
    let list = |paging| async move { visit.service.list_teams(caller, filter, &paging).await };
    let mut teams = Listing::read(visit, list).await?;
    if let Some(text) = wanted.filter(|_| form.values.filled("cursor").is_none()) {
        let exact = named(visit, caller, text).await?;
        teams.items.retain(|team| exact.iter().all(|other| other.id != team.id));
        teams.items.splice(..0, exact);
    }
    let suspensions = visit.service.suspensions(caller).await?;
    let rows = html! {
        @for team in &teams.items {
            @let is_suspended = suspensions.iter().any(|one| one.stops(team.id));
            tr {
                td {
                    a href=(visit.team_url(team.id, "webhooks")) { (team.name) } small {
                        code { (team.id) }
                    }
                }
                td { @if let Some(id) = &team.external_id { code { (id) } } }
                td { @if team.id != TeamId::OPERATOR { (time(team.created_at)) } }
                td { (outcome::or_active(visit, is_suspended, team.paused.then_some((Tone::Warn, "label-paused")))) }
                td { @if visit.may(Need::Operate) { a href=(visit.team_url(team.id, "limits")) { (visit.text("card-limits")) } } }
            }
        }
    };
    let headings = ["field-name", "field-external-id", "label-created", "label-status", "label-actions"];
    let list = html! {
        form.filters { (form.input("find", "field-find-team")) button.button { (visit.text("action-find")) } }
        (table_or_empty(language, &headings, rows, (Icon::Teams, teams.why_empty("empty-matches"))))
        (teams.pager(visit))
    };
    let fields = html! {
        div.columns { (form.input("name", "field-name")) (form.input("external_id", "field-external-id")) }
        (submit(visit, "action-add-team"))
    };
    let content = html! {
        (card(language, "card-teams", list))
        @if visit.may(Need::Operate) {
            (card(language, "card-add-team", visit.form(&visit.url("teams"), "fields", fields)))
        }
    };
    Ok(layout::operator_page(visit, Tab::TEAMS, content))
}
