//! The operator's view of the whole installation.
use super::incidents;
use crate::console::i18n::{Language, t};
use crate::console::problem::Problem;
use crate::console::view::icon::Icon;
use crate::console::view::layout::{self, Tab};
use crate::console::view::parts::{Tone, age, badge, card, count, fact, labelled_cell, table_or_empty, time};
use crate::console::view::{outcome, trouble};
use crate::console::visit::Visit;
use crate::model::health::TroubledDestination;
use crate::model::suspension::Suspension;
use crate::service::status::Status;
use maud::{Markup, html};
use std::time::Duration;

pub async fn show(visit: Visit) -> Result<Markup, Problem> {
    let (language, caller) = (visit.language, visit.caller()?);
    let worst = visit.service.worst_destinations(caller).await?;
    let status = visit.service.status(caller).await?;
    let suspensions = visit.service.suspensions(caller).await?;
    let oldest_due = match status.oldest_due_seconds as u64 {
        0 => visit.text("label-none"),
        seconds => age(language, Duration::from_secs(seconds)),
    };
    let last_check = match visit.service.now().since(status.last_spend_check) {
        ago if ago.as_secs() == 0 => visit.text("time-just-now"),
        ago => t!(language, "time-ago", duration = age(language, ago)),
    };
    let backlog = html! {
        dl.stats {
            (fact(language, "label-pending", count(status.pending)))
            (fact(language, "label-oldest-due", oldest_due))
            (fact(language, "label-last-spend-check", last_check))
        }
    };
    let content = html! {
        @if let Some(all) = suspensions.iter().copied().find(|one| one.team_id.is_none()) {
            @match all.restored {
                Some(restored) => (incidents::held(&visit, restored)),
                None => (trouble::suspended(language, all)),
            }
        }
        (card(language, "card-backlog", backlog))
        (card(language, "card-worst", worst_table(&visit, &worst, &suspensions)))
        (card(language, "card-leaders", leaders_table(language, &status)))
    };
    Ok(layout::operator_page(&visit, Tab::OVERVIEW, content))
}

fn worst_table(visit: &Visit, worst: &[TroubledDestination], suspensions: &[Suspension]) -> Markup {
    let language = visit.language;
    let rows = html! {
        @for TroubledDestination { id, name, team_id, team_name, condition, pending } in worst {
            tr {
                td { a href=(visit.team_url(*team_id, format!("webhooks/{id}"))) { (name) } small { (team_name) } }
                td { (outcome::health(visit, *condition, suspensions.iter().any(|one| one.stops(*team_id)))) }
                @match condition.failing_since {
                    Some(since) => (labelled_cell(language, "label-failing-since", time(since))),
                    None => td {},
                }
                (labelled_cell(language, "label-pending", count((*pending).into())))
            }
        }
    };
    let headings = ["label-destination", "label-status", "label-failing-since", "label-pending"];
    table_or_empty(language, &headings, rows, (Icon::Check, "empty-worst"))
}

fn leaders_table(language: Language, status: &Status) -> Markup {
    let rows = html! {
        @for leader in &status.leaders {
            tr {
                td {
                    code { (leader.node) }
                    @if leader.node == status.node {
                        " " (badge(Tone::Plain, language.text("label-this-node")))
                    }
                }
                (labelled_cell(language, "label-partition", leader.partition))
                (labelled_cell(language, "label-term", leader.term))
            }
        }
    };
    let headings = ["label-node", "label-partition", "label-term"];
    table_or_empty(language, &headings, rows, (Icon::Pulse, "empty-leaders"))
}
