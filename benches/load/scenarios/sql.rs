//! Outhook beside an application that shares its database.
use super::{CALM_RATE, TEAMS};
use crate::api::{Api, Teams};
use crate::database::{Database, Engine};
use crate::load::{KIB, Load, Run};
use crate::receiver::AT_ONCE;
use crate::seed::run_command;
use crate::stand::Stand;
use anyhow::{Context, Result};
use std::fmt;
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

pub async fn pgbench(stand: &Stand<'_>) -> Result<()> {
    pgbench_with(stand, 1).await?;
    pgbench_with(stand, 10).await
}

/// Outhook is stopped while pgbench runs, so that the difference is the function's alone.
async fn pgbench_with(stand: &Stand<'_>, fanout: usize) -> Result<()> {
    let database = stand.database().await?;
    let node = stand.serve(&database).await?;
    let teams = node.api.add_teams(TEAMS, fanout, AT_ONCE).await?;
    node.stop().await?;
    let outbox = "CREATE TABLE outbox (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, team text, type text, data text,
        created_at timestamptz DEFAULT now()
    )";
    database.connect().await?.execute(outbox).await?;

    let transactions = stand.scaled(400);
    let team_ids = teams.iter().map(|team| team.id.as_str()).collect::<Vec<_>>().join(",");
    let mut runs = Vec::new();
    let run = async || {
        let mut run = Run::begin(stand.receiver, &teams);
        let event = format!(
            r#"(('{{{team_ids}}}'::text[])[:id::int % {TEAMS} + 1], 'load.tick',
                format('{{"run":%s,"seq":%s,"pad":"{}"}}', {}, :id::int));"#,
            "0".repeat(KIB),
            run.number,
        );
        let per_second = async |statement| {
            let ms = transaction_ms(&database, transactions, &format!("{statement} {event}")).await?;
            anyhow::Ok(PGBENCH_CLIENTS as f64 * 1e3 / ms)
        };
        let by_hand = per_second("INSERT INTO outbox (team, type, data) VALUES").await?;
        let publishing = per_second("SELECT outhook.publish").await?;
        run.accept_first(transactions * PGBENCH_CLIENTS);
        runs.push(run);
        Ok([by_hand, publishing, publishing / by_hand])
    };
    let [by_hand, publishing, ratio] = stand.medians(run).await?;

    let _node = stand.serve(&database).await?;
    for run in runs {
        run.arrival().await;
    }
    stand.report(
        format!(
            "Transactions with outhook.publish from {PGBENCH_CLIENTS} clients, {fanout} deliveries for each"
        ),
        format!("{publishing:.0}/s, {ratio:.2} of the {by_hand:.0}/s with a hand-made outbox row"),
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

/// The service that some teams get: throughput flat out, and latency at the calm rate.
#[derive(Clone, Copy)]
struct Service {
    per_second: f64,
    p99_ms: f64,
}

impl Service {
    async fn measure(stand: &Stand<'_>, api: &Api, teams: &Teams) -> Result<Self> {
        let run = async || {
            let busy = Load::flat_out(stand.scaled(15_000)).measure(api, teams).await?;
            let calm = Load::steady(stand.scaled(400), CALM_RATE).measure(api, teams).await?;
            Ok([busy.per_second, calm.p99_ms])
        };
        let [per_second, p99_ms] = stand.medians(run).await?;
        Ok(Self { per_second, p99_ms })
    }

    fn beside(self, before: Self) -> String {
        format!("{self} ({:.0}% of the throughput)", 100.0 * self.per_second / before.per_second)
    }
}

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}/s, p99 {:.1} ms", self.per_second, self.p99_ms)
    }
}
