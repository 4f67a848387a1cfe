//! A spend check in which every billed team has changed, and the reports of usage that change them all.
use super::CALM_RATE;
use crate::load::p99_ms;
use crate::seed;
use crate::stand::Stand;
use anyhow::{Result, ensure};
use serde_json::json;
use std::cell::Cell;
use std::time::{Duration, Instant};

const DAY_MS: u128 = 86_400_000;

pub async fn run(stand: &Stand<'_>) -> Result<()> {
    check(stand).await?;
    reports(stand).await
}

async fn reports(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let teams = seed::bare_teams(stand, &database, stand.scaled(50_000)).await?;
    let connection = database.connect().await?;
    let billing = "INSERT INTO outhook.billing (team_id, billed, has_plan, budget_minor, had_budget)
        SELECT id, TRUE, TRUE, 10000, TRUE FROM outhook.teams WHERE external_id IS NULL";
    connection.execute(billing).await?;
    database.settle().await?;
    let node = stand.serve(&database).await?;
    let events =
        format!("/v1/teams/{}/events", node.api.add_teams(1, 0, crate::receiver::AT_ONCE).await?[0].id);

    let (started, is_done) = (Instant::now(), Cell::new(false));
    let report = async {
        for teams in teams.chunks(1000) {
            let record = |team: &String| {
                let amount = if team.ends_with('0') { 6000 } else { 1000 };
                json!({"team_id": team, "id": "day-1", "category": "compute", "amount_minor": amount})
            };
            let body = json!({"records": Vec::from_iter(teams.iter().map(record))});
            let (status, reply) = node.api.post("/v1/usage", body.to_string()).await?;
            ensure!(status.is_success(), "a report got {status} {reply:?}");
        }
        let due = format!("SELECT 1 FROM outhook.billing WHERE check_at <= {} LIMIT 1", seed::now_ms());
        while connection.number(&format!("SELECT count(*) FROM ({due}) AS one")).await? > 0 {
            ensure!(started.elapsed() < Duration::from_secs(300), "the check did not finish");
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        is_done.set(true);
        Ok(started.elapsed().as_secs_f64())
    };
    // A publish is timed from when it was due, so that a stall counts for all that it holds up.
    let publish = async {
        let mut publishes = tokio::task::JoinSet::new();
        let mut ticks = tokio::time::interval(Duration::from_secs(1) / CALM_RATE);
        while !is_done.get() {
            let (due, api, events) = (ticks.tick().await, node.api.clone(), events.clone());
            publishes.spawn(async move {
                let (status, reply) = api.post(&events, r#"{"type":"load.tick","data":{}}"#.into()).await?;
                ensure!(status.is_success(), "a publish got {status} {reply:?}");
                Ok(due.elapsed())
            });
        }
        publishes.join_all().await.into_iter().collect::<Result<Vec<_>>>()
    };
    let (seconds, waits) = tokio::try_join!(report, publish)?;
    let alerts = connection.number("SELECT count(*) FROM outhook.spend_alerts").await?;
    ensure!(alerts as usize == teams.len().div_ceil(10), "{alerts} alerts for {} teams", teams.len());
    stand.report(
        format!("Store and check usage for {} teams, in reports of 1,000", teams.len()),
        format!("{seconds:.1} s; a publisher's p99 {:.1} ms", p99_ms(&waits)),
    )
}

async fn check(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let teams = seed::bare_teams(stand, &database, stand.scaled(100_000)).await?.len();
    let connection = database.connect().await?;
    // Teams whose ID ends in 0 have spent 60% of their budget, and the rest 10%.
    let today = seed::now_ms() / DAY_MS * DAY_MS;
    let billing = format!(
        "INSERT INTO outhook.billing (team_id, billed, has_plan, budget_minor, check_at)
         SELECT id, TRUE, TRUE, 10000, 0 FROM outhook.teams WHERE external_id IS NULL;
         INSERT INTO outhook.usage_days (team_id, day, whole, millionths)
         SELECT team_id, {today}, CASE WHEN team_id LIKE '%0' THEN 6000 ELSE 1000 END, 0 FROM outhook.billing;
         INSERT INTO outhook.billing_periods (team_id, starts_at, ends_at, currency, has_usage)
         SELECT team_id, {today}, {}, 'USD', 1 FROM outhook.billing",
        today + 28 * DAY_MS
    );
    connection.execute(&billing).await?;
    database.settle().await?;

    let started = Instant::now();
    let _node = stand.serve(&database).await?;
    let unchecked = "SELECT count(*) FROM (SELECT 1 FROM outhook.billing WHERE check_at = 0 LIMIT 1) AS one";
    while connection.number(unchecked).await? > 0 {
        ensure!(started.elapsed() < Duration::from_secs(120), "the check did not finish");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let seconds = started.elapsed().as_secs_f64();
    let alerts = connection.number("SELECT count(*) FROM outhook.events").await?;
    ensure!(alerts as usize == teams.div_ceil(10), "{alerts} alerts for {teams} teams");
    stand.report(
        format!("Start and check {teams} billed teams, raising {alerts} alerts"),
        format!("{seconds:.1} s"),
    )
}
