//! The audit log: a team's for its owners, and all of it for the operator.
use crate::console::problem::Problem;
use crate::console::view::controls::{pager, paging};
use crate::console::view::form::{Form, Values};
use crate::console::view::icon::Icon;
use crate::console::view::layout::{self, Tab};
use crate::console::view::parts::{card, table_or_empty, time};
use crate::console::view::period;
use crate::console::visit::{TeamVisit, Visit};
use crate::model::audit::{AuditEntry, AuditFilter, Change};
use crate::model::invalid::Invalid;
use crate::model::page::Page;
use crate::service::{self, Need};
use maud::{Markup, html};

pub async fn show(visit: Visit) -> Result<Markup, Problem> {
    let caller = visit.caller()?;
    caller.require(Need::Oversee)?;
    let entries =
        async { visit.service.list_audit(caller, &read_filter(&visit.values)?, &paging(&visit)).await };
    Ok(layout::operator_page(&visit, Tab::AUDIT, log(&visit, entries.await)?))
}

pub async fn show_in_team(visit: TeamVisit) -> Result<Markup, Problem> {
    let entries = async {
        visit
            .service
            .list_team_audit(&visit.caller, &visit.at, &read_filter(&visit.values)?, &paging(&visit))
            .await
    };
    Ok(layout::team_page(&visit, Tab::AUDIT, log(&visit, entries.await)?))
}

fn read_filter(values: &Values) -> Result<AuditFilter, Invalid> {
    let [actor, action, target] =
        ["actor", "action", "target"].map(|name| values.filled(name).map(Into::into));
    let (since, until) = period::read_ends(values)?;
    Ok(AuditFilter { actor, action, target, since, until })
}

fn log(visit: &Visit, entries: service::Result<Page<AuditEntry>>) -> Result<Markup, Problem> {
    let (language, mut form) = (visit.language, Form::new(visit.language, visit.query()));
    let entries = form.take_refusal(entries)?.unwrap_or_default();
    let rows = html! { @for entry in &entries.items { (row(visit, entry)) } };
    let headings = ["field-action", "field-actor", "label-changes"];
    let body = html! {
        form.filters {
            (form.input("actor", "field-actor"))
            (form.input("action", "field-action"))
            (form.input("target", "field-target"))
            (period::ends(&form))
            button.button { (visit.text("action-filter")) }
        }
        (table_or_empty(language, &headings, rows, (Icon::Clock, "empty-matches")))
        (pager(visit, entries.next_cursor.as_deref()))
    };
    Ok(card(language, "card-audit", body))
}

fn row(visit: &Visit, entry: &AuditEntry) -> Markup {
    html! {
        tr {
            td.short { code { (entry.action) } small { (time(entry.created_at)) } }
            td { (entry.actor) small { (visit.language.name("actor", entry.actor_kind)) } }
            td.wide {
                @if let Some(target) = &entry.target {
                    a href={ "?" (Values::default().with("target", target).query_string()) } {
                        (entry.target_name.as_ref().unwrap_or(target))
                    }
                }
                @for (field, Change { from, to }) in &entry.changes {
                    small { code { (field) ": " @if !from.is_null() { (from) " → " } (to) } }
                }
                @for (field, value) in &entry.details { small { code { (field) ": " (value) } } }
            }
        }
    }
}
