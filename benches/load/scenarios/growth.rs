//! What changes as the database fills, and whether retention stops it filling.
use super::TEAMS;
use crate::api::Teams;
use crate::database::{Database, Engine};
use crate::load::Load;
use crate::node::Node;
use crate::receiver::AT_ONCE;
use crate::seed;
use crate::stand::Stand;
use anyhow::Result;
use tokio::time::sleep;

const WINDOW_EVENTS: usize = 15_000;

pub async fn many_events(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let node = stand.serve(&database).await?;
    let teams = node.api.add_teams(TEAMS, 1, AT_ONCE).await?;
    node.stop().await?;
    let sizes = [100_000, 1_000_000].map(|events| stand.scaled(events));
    let mut rates = Vec::new();
    for added in [sizes[0], sizes[1] - sizes[0]] {
        seed::history(stand, &database, &teams, added).await?;
        rates.push(throughput(stand, &database, &teams).await?);
    }
    report_change(stand, "stored events", sizes, &rates)
}

pub async fn many_teams(stand: &Stand<'_>) -> Result<()> {
    let sizes = [10_000, 100_000].map(|teams| stand.scaled(teams));
    let mut rates = Vec::new();
    for count in sizes {
        let database = stand.database().await?;
        let teams = seed::teams(stand, &database, count).await?;
        rates.push(throughput(stand, &database, &teams).await?);
    }
    report_change(stand, "teams", sizes, &rates)
}

/// Each run takes the teams in a new random order, so that it reaches all over the indexes.
async fn throughput(stand: &Stand<'_>, database: &Database, teams: &Teams) -> Result<f64> {
    let node = stand.serve(database).await?;
    let run = async || {
        let mut shuffled = teams.to_vec();
        rand::seq::SliceRandom::shuffle(&mut shuffled[..], &mut rand::rng());
        Ok([Load::flat_out(stand.scaled(WINDOW_EVENTS))
            .measure(&node.api, &shuffled.into())
            .await?
            .per_second])
    };
    let [rate] = stand.medians(run).await?;
    node.stop().await?;
    Ok(rate)
}

fn report_change(stand: &Stand<'_>, what: &str, [few, many]: [usize; 2], rates: &[f64]) -> Result<()> {
    stand.report(
        format!("From {few} to {many} {what}"),
        format!("{:.0}/s to {:.0}/s ({:+.0}%)", rates[0], rates[1], 100.0 * (rates[1] / rates[0] - 1.0)),
    )
}

pub async fn retention(stand: &Stand<'_>) -> Result<()> {
    const RATE: u32 = 2_000;
    const SAMPLES: u32 = 6;
    // PostgreSQL reuses space only after autovacuum, which comes once a minute.
    let seconds = if stand.engine == Engine::Postgres { 300 } else { 30 };
    let database = stand.database().await?;
    let mut command = stand.outhook(&database);
    let node = Node::start(command.args(["serve", "--retain-for", "2s"]), stand.receiver).await?;
    let teams = node.api.add_teams(TEAMS, 1, AT_ONCE).await?;
    let load = Load::steady(stand.scaled(RATE as usize * seconds as usize), RATE);
    let sample = async {
        let connection = database.connect().await?;
        let (mut events, mut data, mut wal) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..SAMPLES {
            sleep(stand.scaled_seconds(seconds) / SAMPLES).await;
            let size = database.size().await?;
            events.push(connection.number("SELECT count(*) FROM outhook.events").await?);
            data.push((size.data / 1e6) as u64);
            wal.push((size.wal / 1e6) as u64);
        }
        Ok(format!("events {events:?}; database {data:?} MB; WAL {wal:?} MB"))
    };
    let (published, samples) = tokio::try_join!(load.measure(&node.api, &teams), sample)?;
    stand.report(
        format!(
            "Keeping events 2 s at {:.0} a second, sampled over {:.0} s",
            published.per_second, published.seconds
        ),
        samples,
    )
}
