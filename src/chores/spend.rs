//! Checks spend against budgets, and words the alerts and the pause notices that follow.
use crate::model::billing::Billing;
use crate::model::console;
use crate::model::event::{Field, Message, NewEvent};
use crate::model::id::TeamId;
use crate::model::money::Currency;
use crate::model::period::Period;
use crate::model::time::Time;
use crate::store::billing::{Finding, News};
use crate::store::{Result, Store};
use serde::Serialize;
use url::Url;

/// Small enough that publishers wait only briefly for SQLite's one writer.
const BATCH: usize = 1000;

/// Checks one batch of teams, and returns whether more may be due. With none due it writes nothing.
pub async fn run_once(store: &Store, public_url: &Url, now: Time) -> Result<bool> {
    Ok(store.check_spend(BATCH, now, |finding| tell(&finding, public_url)).await? == BATCH)
}

/// A team hears of its thresholds, and the operator of its pauses.
fn tell(team: &Finding, public_url: &Url) -> (TeamId, NewEvent) {
    let page = console::url(public_url, format_args!("teams/{}/billing", team.team_id));
    match team.news {
        News::Threshold { threshold, period, billing, spend_minor } => {
            (team.team_id, alert(team.name, threshold, period, billing, spend_minor, page))
        }
        News::Pause { paused, sequence } => (TeamId::OPERATOR, pause_notice(team, paused, sequence, page)),
    }
}

#[derive(Serialize)]
struct ThresholdReached {
    period_start: Time,
    threshold: i64,
    budget_minor: i64,
    spend_minor: i64,
    currency: Currency,
    currency_minor_digits: u32,
}

fn alert(
    name: &str,
    threshold: i64,
    period: Period,
    billing: Billing,
    spend_minor: i64,
    page: String,
) -> NewEvent {
    let (currency, budget_minor) = (billing.plan.currency, billing.budget.budget_minor.unwrap_or_default());
    let (spend, budget) = (currency.format(spend_minor), currency.format(budget_minor));
    let mut text = format!("{name} has spent {spend} of its {budget} budget in this billing period.");
    if threshold == 100 && billing.budget.pause_on_budget {
        text += " It is paused until the budget is raised or the next period begins.";
    }
    let since = period.start.timestamp().strftime("%-d %B %Y").to_string();
    let fields = [("Spend", spend), ("Budget", budget), ("Since", since)];
    let message = Message {
        title: format!("Spend has reached {threshold}% of the budget"),
        text,
        url: Some(page),
        fields: fields.map(|(name, value)| Field { name: name.into(), value }).into(),
    };
    let data = ThresholdReached {
        period_start: period.start,
        threshold,
        budget_minor,
        spend_minor,
        currency,
        currency_minor_digits: currency.digits(),
    };
    NewEvent::built_in("billing.spend.threshold_reached", &data, message)
}

#[derive(Serialize)]
struct PauseTurned<'a> {
    team_id: TeamId,
    external_id: Option<&'a str>,
    /// Counts this team's pauses and resumes, since they may arrive out of order.
    sequence: i64,
}

fn pause_notice(team: &Finding, paused: bool, sequence: i64, page: String) -> NewEvent {
    let (event_type, state, text) = match paused {
        true => (
            "outhook.team.paused",
            "is paused",
            "Its spend has reached its budget, and it asked to pause then.",
        ),
        false => ("outhook.team.resumed", "has resumed", "Its budget no longer calls for a pause."),
    };
    let message = Message {
        title: format!("{} {state}", team.name),
        text: text.into(),
        url: Some(page),
        fields: Vec::new(),
    };
    let data = PauseTurned { team_id: team.team_id, external_id: team.external_id, sequence };
    NewEvent::built_in(event_type, &data, message)
}
