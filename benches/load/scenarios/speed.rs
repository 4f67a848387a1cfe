//! How fast and how soon, with nothing else going on.
use super::{CALM_RATE, TEAMS};
use crate::load::{Load, Measure};
use crate::node::Node;
use crate::receiver::AT_ONCE;
use crate::stand::Stand;
use anyhow::Result;
use std::time::Duration;

pub async fn throughput(stand: &Stand<'_>) -> Result<()> {
    for (fanout, events) in [(1, 60_000), (10, 10_000)] {
        let load = Load::flat_out(stand.scaled(events));
        let run = async || {
            let relay = measure(&stand.relay().await?, load, fanout).await?.per_second;
            let database = stand.database().await?;
            let node = stand.serve(&database).await?;
            let Measure { per_second, delivered, .. } = measure(&node, load, fanout).await?;
            Ok([per_second, relay, per_second / relay, node.cpu_seconds()? * 1e6 / delivered as f64])
        };
        let [rate, relay, ratio, cpu] = stand.medians(run).await?;
        stand.report(
            format!("Deliveries, {fanout} for each event"),
            format!("{rate:.0}/s, {ratio:.2} of the relay's {relay:.0}/s; {cpu:.0} µs of Outhook's CPU each"),
        )?;
    }
    Ok(())
}

pub async fn latency(stand: &Stand<'_>) -> Result<()> {
    let load = Load::steady(stand.scaled(800), CALM_RATE);
    let database = stand.database().await?;
    let (node, relay) = (stand.serve(&database).await?, stand.relay().await?);
    let mut figures = Vec::new();
    for api in [&node.api, &relay.api] {
        let teams = api.add_teams(TEAMS, 1, AT_ONCE).await?;
        figures.extend(stand.medians(async || Ok([load.measure(api, &teams).await?.p99_ms])).await?);
    }
    stand.report(
        format!("Publish to arrival at {CALM_RATE} events a second"),
        format!("p99 {:.1} ms; the relay's {:.1} ms", figures[0], figures[1]),
    )
}

pub async fn slow_receivers(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let node = stand.serve(&database).await?;
    for (destinations, events) in [(stand.scaled(500), 30_000), (1, 1_000)] {
        let teams = node.api.add_teams(destinations, 1, Duration::from_millis(200)).await?;
        let load = Load::flat_out(stand.scaled(events));
        let [rate] = stand.medians(async || Ok([load.measure(&node.api, &teams).await?.per_second])).await?;
        stand.report(
            format!("Receivers that take 200 ms: {destinations}"),
            format!("{rate:.0}/s; peak memory {:.0} MB", node.peak_memory_mb()?),
        )?;
    }
    Ok(())
}

async fn measure(node: &Node, load: Load, fanout: usize) -> Result<Measure> {
    let teams = node.api.add_teams(TEAMS, fanout, AT_ONCE).await?;
    load.measure(&node.api, &teams).await
}
