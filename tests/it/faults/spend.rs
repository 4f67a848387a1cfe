//! A billing system that reports each team's usage all through the run.
use super::caller::Caller;
use super::{Shared, TEAMS};
use crate::harness::*;
use rand::prelude::*;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

const REPORT_EVERY: Duration = SECOND;
const LARGEST_AMOUNT: u64 = 100;

/// The teams' budgets are spread so that thresholds are reached from the first report to the end of the run.
pub async fn set_budget(team: &Team, number: usize, run: Duration) -> u64 {
    let expected = run.div_duration_f64(REPORT_EVERY) as u64 * LARGEST_AMOUNT / 2;
    let budget = 1 + expected * number as u64 / TEAMS as u64;
    // No period ends during the run.
    let day = (jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).day() + 14) % 28 + 1;
    let plan = json!({"billed": true, "currency": "USD", "monthly_credit_minor": 0, "period_start_day": day});
    team.api.put(&team.path("/billing/plan"), plan).await.expect(200);
    let spend = json!({"budget_minor": budget, "pause_on_budget": false});
    team.api.put(&team.path("/billing/spend"), spend).await.expect(200);
    budget
}

pub async fn report(mut caller: Caller, stop: CancellationToken) {
    for report in 0.. {
        let mut records = Vec::new();
        for team in &mut caller.ledger.lock().unwrap().teams {
            let (id, amount) = (format!("report-{report}"), caller.rng.random_range(1..=LARGEST_AMOUNT));
            team.reported += amount;
            records
                .push(json!({"team_id": team.id, "id": id, "category": "compute", "amount_minor": amount}));
        }
        // Some are sent again though they were answered, as after a crash of the billing system.
        for _ in 0..if report % 5 == 0 { 2 } else { 1 } {
            caller.post("/v1/usage", json!({"records": records})).await;
        }
        if stop.run_until_cancelled(sleep(REPORT_EVERY)).await.is_none() {
            break;
        }
    }
}

/// Once Outhook has checked all that was reported.
pub async fn note_results(ledger: &Shared, api: &Client) {
    let reported_by = jiff::Timestamp::now();
    until("the last spend check", async || {
        let checked = &api.get("/v1/status").await.expect(200)["last_spend_check"];
        !checked.is_null() && time(checked) > reported_by
    })
    .await;
    for team in 0..TEAMS {
        let path = format!("/v1/teams/{}", ledger.lock().unwrap().teams[team].id);
        let status = api.get(&format!("{path}/billing/status")).await.expect(200);
        let mut alerts = Vec::new();
        for alert in api.list(&format!("{path}/events?type=billing.spend.threshold_reached")).await {
            let alert = api.get(&format!("{path}/events/{}", text(&alert["id"]))).await.expect(200);
            alerts.push(alert["data"]["threshold"].as_u64().unwrap());
        }
        let account = &mut ledger.lock().unwrap().teams[team];
        (account.spend, account.alerts) = (status["spend_minor"].as_u64().unwrap(), sorted(alerts));
    }
}
