//! How fast and how soon, with nothing else going on.
use super::{CALM_RATE, TEAMS};
use crate::database::Database;
use crate::load::{Load, Measure};
use crate::node::Node;
use crate::receiver::AT_ONCE;
use crate::stand::Stand;
use anyhow::Result;
use std::time::{Duration, Instant};
use tokio::time::sleep;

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
    for (destinations, events) in [(stand.scaled(500), 30_000), (1, 20_000)] {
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

pub async fn catching_up(stand: &Stand<'_>) -> Result<()> {
    const RATE: u32 = 500;
    const PAUSE: Duration = Duration::from_secs(2);
    /// At most this many are on their way once it has caught up.
    const FEW: usize = 100;
    let distance = stand.options.distance.unwrap_or(Duration::from_millis(20));
    let database = Database::create(stand.engine, stand.options.postgres.as_ref(), Some(distance)).await?;
    let node = stand.serve(&database).await?;
    let teams = node.api.add_teams(1, 1, AT_ONCE).await?;
    let (receiver, destination) = (stand.receiver, teams[0].destinations[0]);
    let (load, started) =
        (Load { connections: 256, ..Load::steady(stand.scaled(10_000), RATE) }, Instant::now());
    let arrived = || receiver.ledger().runs.last().map_or(0, |run| run.len());
    let behind = || {
        ((started.elapsed().as_secs_f64() * f64::from(RATE)) as usize)
            .min(load.events)
            .saturating_sub(arrived())
    };
    let pause = async {
        sleep(stand.scaled_seconds(3)).await;
        receiver.change_manner(destination, PAUSE.into());
        sleep(PAUSE).await;
        receiver.change_manner(destination, AT_ONCE.into());
        let (backlog, before, resumed) = (behind(), arrived(), Instant::now());
        while behind() > FEW && resumed.elapsed() < 30 * PAUSE {
            sleep(Duration::from_millis(10)).await;
        }
        Ok((backlog, arrived() - before, resumed.elapsed().as_secs_f64()))
    };
    let (Measure { worst_ms, .. }, (backlog, sent, seconds)) =
        tokio::try_join!(load.measure(&node.api, &teams), pause)?;
    stand.report(
        format!("After a pause of {PAUSE:?} at {RATE} events a second, {distance:?} from the database"),
        format!(
            "{backlog} behind, caught up in {seconds:.1} s at {:.0}/s; worst wait {worst_ms:.0} ms",
            sent as f64 / seconds
        ),
    )
}

async fn measure(node: &Node, load: Load, fanout: usize) -> Result<Measure> {
    let teams = node.api.add_teams(TEAMS, fanout, AT_ONCE).await?;
    load.measure(&node.api, &teams).await
}
