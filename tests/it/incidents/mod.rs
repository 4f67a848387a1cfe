//! Suspending, cancelling, replaying and searching.
mod alert_rules;
mod bulk;
mod long_work;
mod monitoring;
mod recovery;
mod restores;
mod search;
mod suspension;

use crate::harness::*;

const LONG_AGO: &str = "2020-01-01T00:00:00Z";

/// One figure of `/metrics`, named without `outhook_`.
async fn metric(app: &App, name: &str) -> f64 {
    let (metrics, start) = (app.api.get("/metrics").await.body, format!("outhook_{name} "));
    let value = metrics.lines().find_map(|line| line.strip_prefix(&start));
    value.unwrap_or_else(|| panic!("no {name} in {metrics}")).parse().unwrap()
}

/// A billed team with a budget of 10000.
async fn budgeted_team(app: &App, name: &str, pauses: bool) -> Team {
    let team = app.team(name).await;
    let plan = json!({"billed": true, "currency": "USD", "monthly_credit_minor": 0});
    app.api.put(&team.path("/billing/plan"), plan).await.expect(200);
    let budget = json!({"budget_minor": 10_000, "pause_on_budget": pauses});
    app.api.put(&team.path("/billing/spend"), budget).await.expect(200);
    team
}

async fn overspend(team: &Team) {
    let record = json!({"id": "all", "category": "compute", "amount_minor": 20_000});
    team.api.post(&team.path("/billing/usage"), json!({"records": [record]})).await.expect(202);
}

async fn stats(app: &App, hook: &Hook) -> [u64; 4] {
    let stats = app.api.get(&format!("{}/stats", hook.path)).await.expect(200);
    ["pending", "delivered", "failed", "cancelled"].map(|status| stats[status].as_u64().unwrap())
}
