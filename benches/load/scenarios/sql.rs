//! Outhook beside an application that shares its database.
use super::{CALM_RATE, Service, TEAMS};
use crate::database::{Database, Engine};
use crate::load::{KIB, Load, Run};
use crate::receiver::AT_ONCE;
use crate::seed::run_command;
use crate::stand::Stand;
use anyhow::{Context, Result};
use std::time::Instant;
use tokio::process::Command;

const PGBENCH_CLIENTS: usize = 16;

pub async fn latency(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let node = stand.serve(&database).await?;
    let teams = node.api.add_teams(TEAMS, 1, AT_ONCE).await?;
    let application = database.connect().await?;
    let publish = match stand.engine {
        Engine::Sqlite => "INSERT INTO outhook_publish (team, event_type, data) VALUES",
        Engine::Postgres => "SELECT outhook.publish",
    };
    let run = async || {
        let mut run = Run::begin(stand.receiver, &teams);
        for seq in 0..stand.scaled(400) {
            run.wait_for_turn(seq, CALM_RATE).await;
            let (team, data) = (run.team_of(seq), run.data(seq, KIB));
            application.execute(&format!("{publish} ('{team}', 'load.tick', '{data}')")).await?;
            run.accepted.push((seq, Instant::now()));
        }
        Ok([run.arrival().await.p99_ms])
    };
    let [p99] = stand.medians(run).await?;
    stand.report(format!("SQL commit to arrival at {CALM_RATE} events a second"), format!("p99 {p99:.1} ms"))
}

/// Outhook is stopped while pgbench runs, so that the difference is the function's alone.
pub async fn pgbench(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let node = stand.serve(&database).await?;
    let teams = node.api.add_teams(TEAMS, 1, AT_ONCE).await?;
    node.stop().await?;

    let transactions = stand.scaled(500);
    let team_ids = teams.iter().map(|team| team.id.as_str()).collect::<Vec<_>>().join(",");
    let mut runs = Vec::new();
    let run = async || {
        let mut run = Run::begin(stand.receiver, &teams);
        let publish = format!(
            r#"SELECT outhook.publish(('{{{team_ids}}}'::text[])[:id::int % {TEAMS} + 1], 'load.tick',
                                      format('{{"run":%s,"seq":%s,"pad":"{}"}}', {}, :id::int));"#,
            "0".repeat(KIB),
            run.number,
        );
        let plain = transaction_ms(&database, transactions, "").await?;
        let publishing = transaction_ms(&database, transactions, &publish).await?;
        run.accept_first(transactions * PGBENCH_CLIENTS);
        runs.push(run);
        Ok([plain, publishing])
    };
    let [plain, publishing] = stand.medians(run).await?;

    let _node = stand.serve(&database).await?;
    for run in runs {
        run.arrival().await;
    }
    let per_second = |ms: f64| PGBENCH_CLIENTS as f64 * 1e3 / ms;
    stand.report(
        format!("A one-row transaction under pgbench with {PGBENCH_CLIENTS} clients"),
        format!(
            "{plain:.2} ms ({:.0}/s) alone; {publishing:.2} ms ({:.0}/s) with outhook.publish of 1 KiB",
            per_second(plain),
            per_second(publishing),
        ),
    )
}

/// The mean time to insert an order, run `statement` and commit.
async fn transaction_ms(database: &Database, transactions: usize, statement: &str) -> Result<f64> {
    let orders = "DROP TABLE IF EXISTS orders;
                  CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY (MINVALUE 0 START 0) PRIMARY KEY)";
    database.connect().await?.execute(orders).await?;
    let script = tempfile::NamedTempFile::new()?;
    let insert = r"INSERT INTO orders DEFAULT VALUES RETURNING id \gset";
    std::fs::write(&script, format!("BEGIN;\n{insert}\n{statement}\nCOMMIT;\n"))?;
    let mut pgbench = Command::new("pgbench");
    pgbench
        .args(["--no-vacuum", "--protocol=prepared"])
        .args([format!("--client={PGBENCH_CLIENTS}"), format!("--transactions={transactions}")])
        .arg("--file")
        .args([script.path().as_os_str(), database.url().as_ref()]);
    let report = run_command(&mut pgbench).await?;
    let latency =
        report.lines().find_map(|line| line.strip_prefix("latency average = ")?.strip_suffix(" ms"));
    Ok(latency.context("pgbench reported no latency")?.parse()?)
}

pub async fn open_transaction(stand: &Stand<'_>) -> Result<()> {
    const RATE: u32 = 1_000;
    let database = stand.database().await?;
    let node = stand.serve(&database).await?;
    let teams = node.api.add_teams(TEAMS, 1, AT_ONCE).await?;
    let before = Service::measure(stand, &node.api, &teams).await?;
    stand.report("Before a long transaction", before)?;

    let application = database.connect().await?;
    application.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()").await?;
    let opened = Instant::now();
    for _ in 0..5 {
        let minute = Load::steady(stand.scaled(60 * RATE as usize), RATE).measure(&node.api, &teams).await?;
        let queue = "SELECT pg_total_relation_size('outhook.queue') / 1000000";
        stand.report(
            format!("{RATE} events a second, the transaction open for {:.0?}", opened.elapsed()),
            format!("p99 {:.1} ms; queue table {} MB", minute.p99_ms, application.number(queue).await?),
        )?;
    }
    let during = Service::measure(stand, &node.api, &teams).await?;
    stand.report("With the transaction still open", during.beside(before))?;

    application.execute("COMMIT").await?;
    database.settle().await?;
    let after = Service::measure(stand, &node.api, &teams).await?;
    stand.report("After its commit and a vacuum", after.beside(before))
}
