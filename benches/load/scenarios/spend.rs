//! A spend check in which every billed team has changed.
use crate::seed;
use crate::stand::Stand;
use anyhow::{Result, ensure};
use std::time::{Duration, Instant};

const DAY_MS: u128 = 86_400_000;

pub async fn run(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let teams = seed::bare_teams(stand, &database, stand.scaled(100_000)).await?.len();
    let connection = database.connect().await?;
    // Teams whose ID ends in 0 have spent 60% of their budget, and the rest 10%.
    let billing = format!(
        "INSERT INTO outhook.billing (team_id, billed, has_plan, budget_minor, check_at)
         SELECT id, TRUE, TRUE, 10000, 0 FROM outhook.teams WHERE external_id IS NULL;
         INSERT INTO outhook.usage_days (team_id, day, whole, millionths)
         SELECT team_id, {}, CASE WHEN team_id LIKE '%0' THEN 6000 ELSE 1000 END, 0 FROM outhook.billing",
        seed::now_ms() / DAY_MS * DAY_MS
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
