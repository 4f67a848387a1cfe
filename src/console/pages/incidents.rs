//! The operator's way to suspend and resume sending.
use super::teams;
use crate::console::notice::Notice;
use crate::console::problem::{Problem, refuse};
use crate::console::view::controls::submit;
use crate::console::view::form::{Form, Values};
use crate::console::view::icon::Icon;
use crate::console::view::layout::{self, Tab};
use crate::console::view::parts::{
    Tone, age, card, card_with, fact, labelled_cell, notice, table_or_empty, time,
};
use crate::console::visit::Visit;
use crate::model::hold::Restored;
use crate::model::suspension::Suspension;
use crate::service::Need;
use crate::service::queue::suspensions::NewSuspension;
use axum::response::Response;
use maud::{Markup, html};

const MOST_LISTED: usize = 100;

pub async fn show(visit: Visit) -> Result<Markup, Problem> {
    page(&visit, Form::new(visit.language, Values::default())).await
}

pub async fn suspend(visit: Visit) -> Result<Response, Problem> {
    let caller = visit.caller()?;
    caller.require(Need::Operate)?;
    let suspend = async {
        let team = teams::chosen(&visit, caller).await?.map(|team| team.id.into());
        visit
            .service
            .suspend(caller, team.as_ref(), NewSuspension { until: visit.values.time("until")? })
            .await
    };
    match suspend.await {
        Ok(_) => visit.finish(Notice::Done(visit.text("done-suspended")), &visit.url(Tab::INCIDENTS.0)).await,
        Err(error) => refuse(&visit, error, |form| page(&visit, form)).await,
    }
}

pub async fn resume(visit: Visit) -> Result<Response, Problem> {
    visit.caller()?.require(Need::Operate)?;
    visit.service.resume(visit.caller()?, visit.values.optional("team")?.as_ref()).await?;
    visit.finish(Notice::Done(visit.text("done-resumed")), &visit.url(Tab::INCIDENTS.0)).await
}

/// Why a restored database sends nothing. It is for the operator: members see only that sending is suspended.
pub fn held(visit: &Visit, Restored { data_as_of }: Restored) -> Markup {
    let language = visit.language;
    let content = html! {
        strong { (visit.text("note-restored")) }
        p { (visit.text("note-restored.about")) }
        @if let Some(as_of) = data_as_of {
            dl {
                (fact(language, "label-data-as-of", time(as_of)))
                (fact(language, "label-data-age", age(language, visit.service.now().since(as_of))))
            }
        }
    };
    notice(Tone::Bad, content)
}

async fn page(visit: &Visit, form: Form) -> Result<Markup, Problem> {
    let (language, mut suspensions) = (visit.language, visit.service.suspensions(visit.caller()?).await?);
    suspensions.sort_by_key(|suspension| suspension.team_id.is_some());
    let rows =
        html! { @for suspension in suspensions.iter().take(MOST_LISTED) { (row(visit, suspension).await?) } };
    let headings = ["field-team", "field-since", "label-resumes", "label-actions"];
    let list = table_or_empty(language, &headings, rows, (Icon::Check, "empty-suspensions"));
    let fields = html! {
        (form.general_fault())
        div.columns { (form.input("team", "field-team")) (form.time("until", "field-resume-at")) }
        (submit(visit, "action-suspend"))
    };
    let choose =
        html! { a.button href=(visit.url("incidents/cancel")) { (visit.text("action-choose-deliveries")) } };
    let content = html! {
        @if let Some(restored) = suspensions.iter().find_map(|one| one.restored) { (held(visit, restored)) }
        (card(language, "card-suspensions", list))
        @if visit.may(Need::Operate) {
            (card(language, "card-suspend", visit.form(&visit.url(Tab::INCIDENTS.0), "fields", fields)))
        }
        @if visit.may(Need::CancelMany) { (card_with(language, "card-cancel", choose, html! {})) }
    };
    Ok(layout::operator_page(visit, Tab::INCIDENTS, content))
}

async fn row(
    visit: &Visit,
    Suspension { team_id, created_at, until, .. }: &Suspension,
) -> Result<Markup, Problem> {
    let language = visit.language;
    let team = match team_id {
        Some(id) => {
            let name =
                teams::named(visit, visit.caller()?, &id.to_string()).await?.pop().map(|team| team.name);
            html! { a href=(visit.team_url(*id, "deliveries")) { (name.unwrap_or(id.to_string())) } }
        }
        None => html! { strong { (visit.text("nav-all-teams")) } },
    };
    let resume = html! {
        @if let Some(id) = team_id { input type="hidden" name="team" value=(id); }
        button.button.small { (visit.text("action-resume")) }
    };
    Ok(html! {
        tr {
            td { (team) }
            (labelled_cell(language, "field-since", time(*created_at)))
            (labelled_cell(language, "label-resumes", until.map_or(html! { (visit.text("label-not-set")) }, time)))
            td { @if visit.may(Need::Operate) { (visit.form(&visit.url("incidents/resume"), "actions", resume)) } }
        }
    })
}
