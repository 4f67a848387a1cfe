//! Memory, CPU and disk, and what happens when they run short.
use super::TEAMS;
use crate::database::{Database, Engine};
use crate::load::{KIB, Load, Run, p99_ms};
use crate::node::Node;
use crate::receiver::AT_ONCE;
use crate::stand::Stand;
use anyhow::Result;
use rand::distr::{Alphanumeric, SampleString};
use serde_json::{Value, json};
use std::time::Duration;

pub async fn memory(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let node = stand.serve(&database).await?;
    let teams = node.api.add_teams(TEAMS, 1, AT_ONCE).await?;

    let (cpu_before, idle) = (node.cpu_seconds()?, stand.scaled_seconds(5).max(Duration::from_secs(1)));
    tokio::time::sleep(idle).await;
    let cpu = 100.0 * (node.cpu_seconds()? - cpu_before) / idle.as_secs_f64();
    stand.report("Idle", format!("{:.0} MB, {cpu:.1}% of a core", node.memory_mb()?))?;

    let largest = Load { data_bytes: KIB * KIB - 64, ..Load::flat_out(stand.scaled(400)) };
    for (payload, load) in [("1 KiB", Load::flat_out(stand.scaled(30_000))), ("1 MiB", largest)] {
        let rate = load.measure(&node.api, &teams).await?.per_second;
        stand.report(
            format!("Peak memory with {payload} events"),
            format!("{:.0} MB at {rate:.0}/s", node.peak_memory_mb()?),
        )?;
    }
    Ok(())
}

/// The receivers take a second, so that many requests are in flight.
pub async fn large_headers(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let node = stand.serve(&database).await?;
    let header = |n| (format!("x-load-{n}"), Alphanumeric.sample_string(&mut rand::rng(), 4 * KIB));
    let fields = || json!({"headers": (0..20).map(header).collect::<Value>()});
    let count = stand.scaled(300);
    let teams = node.api.add_teams_with(count, 1, Duration::from_secs(1).into(), fields).await?;
    let run = Run::in_batches(&node.api, &teams, 20 * count).await?;
    let rate = run.arrival_within(stand.scaled_seconds(15)).await.per_second;
    stand.report(
        format!("Peak memory with {count} destinations that each have 20 headers of 4 KiB"),
        format!("{:.0} MB at {rate:.0}/s", node.peak_memory_mb()?),
    )
}

pub async fn overload(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let node = stand.serve(&database).await?;
    let teams = node.api.add_teams(TEAMS, 1, AT_ONCE).await?;
    let connections = stand.scaled(2_000);
    let load = Load { connections, data_bytes: 32 * KIB, ..Load::flat_out(stand.scaled(30_000)) };
    let run = load.publish(&node.api, &teams).await?;
    let (seconds, delivered) = (run.started.elapsed().as_secs_f64(), run.arrived());
    run.arrival().await;
    let refused = match run.refusals.len() {
        0 => "none refused".to_owned(),
        count => format!("{count} of {} refused, p99 {:.0} ms", load.events, p99_ms(&run.refusals)),
    };
    stand.report(
        format!("{connections} connections publishing 32 KiB events"),
        format!(
            "{:.0}/s stored and {:.0}/s delivered meanwhile; {refused}; peak memory {:.0} MB",
            run.accepted.len() as f64 / seconds,
            delivered as f64 / seconds,
            node.peak_memory_mb()?,
        ),
    )
}

pub async fn storage(stand: &Stand<'_>) -> Result<()> {
    for fanout in [1, 10] {
        let database = stand.database().await?;
        let node = stand.serve(&database).await?;
        let teams = node.api.add_teams(TEAMS, fanout, AT_ONCE).await?;
        database.settle().await?;
        let (size_before, written_before) = (database.size().await?, written(stand, &database, &node).await?);

        let load = Load::flat_out(stand.scaled(20_000 / fanout));
        let deliveries = load.measure(&node.api, &teams).await?.delivered as f64;
        node.api.until_all_is_recorded().await?;
        let written = (written(stand, &database, &node).await? - written_before) / deliveries;
        node.stop().await?;
        database.settle().await?;
        let stored = (database.size().await?.data - size_before.data) / deliveries;
        let target = if stand.engine == Engine::Sqlite { "the WAL and the database" } else { "the WAL" };
        stand.report(
            format!("Bytes for each delivery, {fanout} for each 1 KiB event"),
            format!("{stored:.0} stored; {written:.0} written to {target}"),
        )?;
    }
    Ok(())
}

async fn written(stand: &Stand<'_>, database: &Database, node: &Node) -> Result<f64> {
    match stand.engine {
        Engine::Sqlite => node.bytes_written_to_disk(),
        Engine::Postgres => {
            let position = "SELECT (pg_current_wal_lsn() - '0/0')::bigint";
            Ok(database.connect().await?.number(position).await? as f64)
        }
    }
}
