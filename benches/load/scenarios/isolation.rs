//! Healthy teams' service while others hang or flood.
use super::{Service, TEAMS};
use crate::load::Load;
use crate::receiver::{AT_ONCE, NEVER};
use crate::seed;
use crate::stand::Stand;
use anyhow::Result;

pub async fn run(stand: &Stand<'_>) -> Result<()> {
    beside_hanging_destinations(stand).await?;
    beside_a_flood(stand).await
}

async fn beside_hanging_destinations(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let node = stand.serve(&database).await?;
    let healthy = node.api.add_teams(TEAMS, 1, AT_ONCE).await?;
    let hanging = node.api.add_teams(200, 1, NEVER).await?;
    let calm = Service::measure(stand, &node.api, &healthy).await?;
    stand.report("Healthy teams alone", calm)?;
    node.stop().await?;

    let due = seed::backlog(stand, &database, &hanging, stand.scaled(1_000_000)).await?.accepted.len();
    for start in ["found at start", "after a kill and a restart"] {
        let node = stand.serve(&database).await?;
        let first = Load::flat_out(1).measure(&node.api, &healthy).await?.seconds;
        let service = Service::measure(stand, &node.api, &healthy).await?.beside(calm);
        stand.report(
            format!("Beside 200 hanging destinations with {due} due deliveries, {start}"),
            format!(
                "{service}; first delivery after {first:.2} s; peak memory {:.0} MB",
                node.peak_memory_mb()?
            ),
        )?;
    }
    Ok(())
}

async fn beside_a_flood(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let node = stand.serve(&database).await?;
    let healthy = node.api.add_teams(TEAMS, 1, AT_ONCE).await?;
    let flooded = node.api.add_teams(1, 1, AT_ONCE).await?;
    let calm = Service::measure(stand, &node.api, &healthy).await?;
    node.stop().await?;

    let flood = seed::backlog(stand, &database, &flooded, stand.scaled(200_000)).await?;
    let node = stand.serve(&database).await?;
    let service = Service::measure(stand, &node.api, &healthy).await?.beside(calm);
    let (due, drained) = (flood.accepted.len(), flood.arrived());
    flood.arrival().await;
    stand.report(
        format!("Beside a healthy destination flooded with {due} deliveries"),
        format!("{service}; alone {calm}; {drained} of the flood sent meanwhile"),
    )
}
