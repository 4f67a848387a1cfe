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
    let mut figures = Vec::new();
    for added in [sizes[0], sizes[1] - sizes[0]] {
        seed::history(stand, &database, &teams, added).await?;
        figures.push(throughput(stand, &database, &teams).await?);
    }
    report_change(stand, "stored events", sizes, &figures)
}

pub async fn many_teams(stand: &Stand<'_>) -> Result<()> {
    let sizes = [10_000, 100_000].map(|teams| stand.scaled(teams));
    let mut figures = Vec::new();
    for count in sizes {
        let database = stand.database().await?;
        let teams = seed::teams(stand, &database, count, AT_ONCE).await?;
        figures.push(throughput(stand, &database, &teams).await?);
    }
    report_change(stand, "teams", sizes, &figures)
}

/// Deliveries a second, and the microseconds of CPU for each in Outhook and its database, which is less noisy.
/// Each run takes the teams in a new random order, so that it reaches all over the indexes.
async fn throughput(stand: &Stand<'_>, database: &Database, teams: &Teams) -> Result<[f64; 2]> {
    let node = stand.serve(database).await?;
    let cpu_seconds = async || anyhow::Ok(node.cpu_seconds()? + database.cpu_seconds().await?);
    let run = async || {
        let mut shuffled = teams.to_vec();
        rand::seq::SliceRandom::shuffle(&mut shuffled[..], &mut rand::rng());
        let before = cpu_seconds().await?;
        let measure =
            Load::flat_out(stand.scaled(WINDOW_EVENTS)).measure(&node.api, &shuffled.into()).await?;
        node.api.until_all_is_recorded().await?;
        Ok([measure.per_second, (cpu_seconds().await? - before) * 1e6 / measure.delivered as f64])
    };
    let figures = stand.medians(run).await?;
    node.stop().await?;
    Ok(figures)
}

fn report_change(stand: &Stand<'_>, what: &str, [few, many]: [usize; 2], figures: &[[f64; 2]]) -> Result<()> {
    let change = |figure: usize, unit| {
        let (before, after) = (figures[0][figure], figures[1][figure]);
        format!("{before:.0}{unit} to {after:.0}{unit} ({:+.0}%)", 100.0 * (after / before - 1.0))
    };
    stand.report(
        format!("From {few} to {many} {what}"),
        format!("{}; CPU for each delivery {}", change(0, "/s"), change(1, " µs")),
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
