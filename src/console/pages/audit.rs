//! The audit log: a team's for its owners, and all of it for the operator.
use super::teams;
use crate::console::problem::Problem;
use crate::console::view::form::{Form, Values};
use crate::console::view::icon::Icon;
use crate::console::view::layout::{self, Tab};
use crate::console::view::list::Listing;
use crate::console::view::parts::{card, table_or_empty, time};
use crate::console::view::period;
use crate::console::visit::{TeamVisit, Visit};
use crate::model::audit::{AuditEntry, AuditFilter, Change};
use crate::model::id::{TeamId, TeamRef};
use crate::model::money::Currency;
use crate::model::page::{Page, Paging};
use crate::service::{self, Caller, Error, Need};
use maud::{Markup, html};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

const CHANGED: &[&str] = &["created", "updated", "deleted"];
/// The actions to choose from, each as a noun and its verbs.
const ACTIONS_IN_TEAM: [(&str, &[&str]); 9] = [
    ("budget", &["updated"]),
    ("deliveries", &["cancelled"]),
    ("delivery", &["cancelled"]),
    ("event", &["deleted", "payload_erased", "response_erased", "viewed"]),
    ("events", &["erased"]),
    ("member", CHANGED),
    ("plan", &["created", "updated"]),
    ("suspension", CHANGED),
    ("webhook", &["created", "updated", "deleted", "recovered", "replayed"]),
];
const ACTIONS_FOR_OPERATOR: [(&str, &[&str]); 9] = [
    ("account", CHANGED),
    ("database", &["detached"]),
    ("event_type", CHANGED),
    ("format", CHANGED),
    ("key", &["created", "deleted"]),
    ("staff_link", &["created"]),
    ("staff_sessions", &["ended"]),
    ("team", CHANGED),
    ("token", &["created", "deleted"]),
];

type TeamNames = BTreeMap<TeamId, String>;

pub async fn show(visit: Visit) -> Result<Markup, Problem> {
    let (visit, caller) = (&visit, visit.caller()?);
    caller.require(Need::Oversee)?;
    let mut form = Form::new(visit.language, visit.query());
    let entries = Listing::read(visit, |paging| async move {
        let team = teams::chosen(visit, caller).await?.map(|team| team.id.into());
        search(visit, caller, team.as_ref(), paging).await
    });
    let entries = form.take_refusal(entries.await)?.unwrap_or_default();
    let mut names = TeamNames::new();
    for id in BTreeSet::from_iter(entries.items.iter().filter_map(|entry| entry.team_id)) {
        match visit.service.team(caller, &id.into()).await {
            Err(Error::NotFound(_)) => names.insert(id, id.to_string()),
            team => names.insert(id, team?.name),
        };
    }
    Ok(layout::operator_page(visit, Tab::AUDIT, log(visit, &form, &entries, Some(&names))))
}

pub async fn show_in_team(visit: TeamVisit) -> Result<Markup, Problem> {
    visit.require(Need::ReadAudit)?;
    let mut form = Form::new(visit.language, visit.query());
    let entries = Listing::read(&visit, |paging| search(&visit, &visit.caller, Some(&visit.at), paging));
    let entries = form.take_refusal(entries.await)?.unwrap_or_default();
    Ok(layout::team_page(&visit, Tab::AUDIT, log(&visit, &form, &entries, None)))
}

async fn search(
    visit: &Visit,
    caller: &Caller,
    team: Option<&TeamRef>,
    paging: Paging,
) -> service::Result<Page<AuditEntry>> {
    let [actor, action, target] =
        ["actor", "action", "target"].map(|name| visit.values.filled(name).map(Into::into));
    let (since, until) = period::read_ends(&visit.values)?;
    let filter = AuditFilter { actor, action, target, since, until, is_search: true };
    match team {
        Some(team) => visit.service.list_team_audit(caller, team, &filter, &paging).await,
        None => visit.service.list_audit(caller, &filter, &paging).await,
    }
}

/// Only the log of all teams has `teams`.
fn log(visit: &Visit, form: &Form, entries: &Listing<AuditEntry>, teams: Option<&TeamNames>) -> Markup {
    let language = visit.language;
    let rows = html! { @for entry in &entries.items { (row(visit, entry, teams)) } };
    let headings = ["field-action", "field-actor", "label-changes", "field-team"];
    let headings = if teams.is_some() { &headings } else { &headings[..3] };
    let actions = actions(visit).into_iter().map(|action| (action.clone(), action));
    let body = html! {
        form.filters {
            (form.input("actor", "field-actor"))
            (form.select("action", "field-action", form.or_unset("label-all", actions)))
            (form.input("target", "field-target"))
            @if teams.is_some() { (form.input("team", "field-team-id")) }
            (period::ends(form))
            button.button { (visit.text("action-filter")) }
        }
        (table_or_empty(language, headings, rows, (Icon::Clock, entries.why_empty("empty-matches"))))
        (entries.pager(visit))
    };
    card(language, "card-audit", body)
}

/// With the one that an address asks for, so that the list shows what it is filtered by.
fn actions(visit: &Visit) -> BTreeSet<String> {
    let for_operator = ACTIONS_FOR_OPERATOR.iter().filter(|_| visit.may(Need::Oversee));
    (ACTIONS_IN_TEAM.iter().chain(for_operator))
        .flat_map(|(noun, verbs)| verbs.iter().map(move |verb| format!("{noun}.{verb}")))
        .chain(visit.values.filled("action").map(Into::into))
        .collect()
}

fn row(visit: &Visit, entry: &AuditEntry, teams: Option<&TeamNames>) -> Markup {
    let only = |field, value: &str, words: &str| {
        html! { a href={ "?" (Values::default().with(field, value).query_string()) } { (words) } }
    };
    let currency = entry.details.get("currency");
    let (before, after) = match entry.changes.get("currency") {
        Some(Change { from, to }) => (Some(from), Some(to)),
        None => (currency, currency),
    };
    // A plan or a budget goes by its team's ID, which tells a reader nothing.
    let is_only_the_team =
        entry.target_name.is_none() && entry.target == entry.team_id.map(|id| id.to_string());
    html! {
        tr {
            td.short { code { (entry.action) } small { (time(entry.created_at)) } }
            td.name { (entry.actor) small { (visit.language.name("actor", entry.actor_kind)) } }
            td.wide {
                @if let Some(target) = entry.target.as_ref().filter(|_| !is_only_the_team) {
                    (only("target", target, entry.target_name.as_ref().unwrap_or(target)))
                }
                @for (field, Change { from, to }) in &entry.changes {
                    small {
                        code {
                            (name(field, before.or(after))) ": "
                            @if !from.is_null() { (spell(visit, field, from, before)) " → " }
                            (spell(visit, field, to, after))
                        }
                    }
                }
                @for (field, value) in entry.details.iter().filter(|(field, _)| *field != "currency") {
                    small { code { (field) ": " (value) } }
                }
            }
            @if let Some(teams) = teams {
                td.name { @if let Some(id) = entry.team_id { (only("team", &id.to_string(), &teams[&id])) } }
            }
        }
    }
}

/// An amount keeps its unit in its name if the entry is too old to have a currency.
fn name<'a>(field: &'a str, currency: Option<&Value>) -> &'a str {
    currency.and(field.strip_suffix("_minor")).unwrap_or(field)
}

fn spell(visit: &Visit, field: &str, value: &Value, currency: Option<&Value>) -> String {
    let money = || {
        let currency: Currency = currency?.as_str()?.parse().ok()?;
        value.as_i64().filter(|_| field.ends_with("_minor")).map(|minor| currency.format(minor))
    };
    match value {
        Value::Null => visit.text("label-not-set"),
        // The plan that waits has a currency of its own.
        Value::Object(plan) if field == "next" => {
            let currency = plan.get("currency");
            let terms = plan.iter().map(|(field, value)| {
                format!("{}: {}", name(field, currency), spell(visit, field, value, currency))
            });
            Vec::from_iter(terms).join(", ")
        }
        _ => money().unwrap_or_else(|| value.to_string()),
    }
}
