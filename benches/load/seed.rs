//! Large states written straight into the tables of a stopped Outhook: seconds, where the API takes minutes.
use crate::api::{Team, Teams};
use crate::database::{Database, Engine};
use crate::load::{KIB, Run};
use crate::stand::Stand;
use anyhow::{Result, ensure};
use aws_lc_rs::hmac;
use futures_util::future::try_join_all;
use std::io::Write;
use std::time::{Duration, UNIX_EPOCH};

const TEAM_ID_PREFIX: &str = "00000001";
/// Added to a number, this gives the 14 digits that complete an ID.
pub const FOURTEEN_DIGITS: usize = 10_000_000_000_000;
const IMPORTED_SECRET: &str = "the signing secret of every seeded team";

pub fn now_ms() -> u128 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_millis()
}

/// Teams with no destination. Returns their IDs.
pub async fn bare_teams(stand: &Stand<'_>, database: &Database, count: usize) -> Result<Vec<String>> {
    run_command(stand.outhook(database).arg("migrate")).await?;
    let insert = format!(
        "WITH RECURSIVE {} INSERT INTO outhook.teams (id, name, created_at)
         SELECT '{TEAM_ID_PREFIX}' || ({FOURTEEN_DIGITS} + n), 'load', 0 FROM numbers",
        numbers(count)
    );
    database.connect().await?.execute(&insert).await?;
    Ok((0..count).map(|n| format!("{TEAM_ID_PREFIX}{}", FOURTEEN_DIGITS + n)).collect())
}

/// Teams with one destination each, which answers after `delay`. Only Outhook can seal a destination, so they go
/// through its import.
pub async fn teams(stand: &Stand<'_>, database: &Database, count: usize, delay: Duration) -> Result<Teams> {
    let key = hmac::Key::new(hmac::HMAC_SHA256, IMPORTED_SECRET.as_bytes());
    let mut csv = b"team,webhook_url,webhook_secret\n".to_vec();
    let mut teams = Vec::new();
    for id in bare_teams(stand, database, count).await? {
        let (destination, url) = stand.receiver.add_destination(delay.into());
        stand.receiver.trust(destination, key.clone());
        writeln!(csv, "{id},{url},{IMPORTED_SECRET}")?;
        teams.push(Team { id, destinations: vec![destination] });
    }
    let mut file = tempfile::NamedTempFile::with_suffix(".csv")?;
    file.write_all(&csv)?;
    run_command(stand.outhook(database).args(["import", "spend-webhooks"]).arg(file.path())).await?;
    database.settle().await?;
    Ok(teams.into())
}

/// Events of 1 KiB that were delivered at the first attempt, spread over teams that have one destination each.
pub async fn history(stand: &Stand<'_>, database: &Database, teams: &Teams, events: usize) -> Result<()> {
    let seeded = seeded_rows(&Run::begin(stand.receiver, teams), events.div_ceil(teams.len()));
    let (now, pad) = (now_ms(), "0".repeat(KIB));
    let mut statements = vec![
        format!(
            r#"INSERT INTO outhook.events (id, team_id, type, created_at, ticket, data)
               SELECT id, team_id, 'load.tick', {now}, 0, '{{"seq":' || seq || ',"pad":"{pad}"}}' FROM seeded"#
        ),
        "INSERT INTO outhook.deliveries (id, event_id, team_id, destination_id)
         SELECT id, id, team_id, destination_id FROM seeded"
            .into(),
        format!(
            "INSERT INTO outhook.attempts (delivery_id, id, started_at, duration_ms, status, shape, signed_with)
             SELECT id, id, {now}, 1, 200, 'standard', '' FROM seeded"
        ),
    ];
    // The binary under test may be a release from before this table.
    let lists_by_team = "SELECT count(*) FROM sqlite_schema WHERE name = 'outhook_team_events'";
    if stand.engine == Engine::Sqlite && database.connect().await?.number(lists_by_team).await? > 0 {
        statements.push(
            "INSERT INTO outhook.team_events (team_id, id, type) SELECT team_id, id, 'load.tick' FROM seeded"
                .into(),
        );
    }
    let insert = async |statement| database.connect().await?.execute(&format!("{seeded} {statement}")).await;
    try_join_all(statements.iter().map(insert)).await?;
    database.settle().await
}

/// A `WITH` clause for `seeded`: one row for each team in each round. IDs take their time from a team's.
fn seeded_rows(run: &Run, rounds: usize) -> String {
    let places: Vec<_> =
        run.teams.iter().zip(0..).map(|(team, place)| format!("({place}, '{}')", team.id)).collect();
    let (count, time) = (places.len(), &run.team_of(0)[..8]);
    let first_id = FOURTEEN_DIGITS + run.number * 1_000_000_000;
    format!(
        "WITH RECURSIVE {}, places (place, team_id) AS (VALUES {}),
         targets AS MATERIALIZED (
             SELECT place, team_id, id AS destination_id FROM places JOIN outhook.destinations USING (team_id)
         ),
         seeded AS (
             SELECT n * {count} + place AS seq, '{time}' || ({first_id} + n * {count} + place) AS id,
                    team_id, destination_id
             FROM numbers CROSS JOIN targets
         )",
        numbers(rounds),
        places.join(", "),
    )
}

pub fn numbers(count: usize) -> String {
    format!("numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < {count})")
}

/// Returns what it printed.
pub async fn run_command(command: &mut tokio::process::Command) -> Result<String> {
    let output = command.output().await?;
    let program = command.as_std().get_program().display();
    ensure!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
