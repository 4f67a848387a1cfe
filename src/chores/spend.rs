//! Checks spend against budgets, and words the alerts and the pause notices that follow.
use crate::model::console;
use crate::model::event::{Field, Message, NewEvent};
use crate::model::id::TeamId;
use crate::model::money::Currency;
use crate::model::time::{MILLISECOND, Time};
use crate::store::billing::{Alert, Finding, News};
use serde::Serialize;
use url::Url;

/// A team hears of its thresholds, and the operator of its pauses.
pub fn tell(team: &Finding, public_url: &Url) -> (TeamId, NewEvent) {
    let page = console::url(public_url, format_args!("teams/{}/billing", team.team_id));
    match team.news {
        News::Threshold(reached) => (team.team_id, alert(team.name, reached, page)),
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

fn alert(name: &str, alert: Alert, page: String) -> NewEvent {
    let Alert { threshold, period, currency, budget_minor, spend_minor, has_ended, pauses } = alert;
    let (spend, budget) = (currency.format(spend_minor), currency.format(budget_minor));
    let [since, last_day] = [period.start, period.end - MILLISECOND]
        .map(|time| time.timestamp().strftime("%-d %B %Y").to_string());
    let (mut text, mut title) = (
        format!("{name} has spent {spend} of its {budget} budget in this billing period."),
        format!("Spend has reached {threshold}% of the budget"),
    );
    if has_ended {
        title = format!("Spend in the previous period reached {threshold}% of the budget");
        text = format!(
            "{name} spent {spend} of its {budget} budget in the billing period that has ended, {since} to \
             {last_day}. This does not count towards the present period."
        );
    } else if pauses {
        text += " It is paused until the budget is raised or the next period begins.";
    }
    let fields = [("Spend", spend), ("Budget", budget), ("Since", since)];
    let message = Message {
        title,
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
    /// Rises with each of this team's pauses and resumes, since they may arrive out of order.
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
