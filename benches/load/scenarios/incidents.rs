//! Bulk actions and searches in a long history.
use super::isolation::Healthy;
use crate::api::Api;
use crate::database::Engine;
use crate::load::Run;
use crate::node::Node;
use crate::receiver::AT_ONCE;
use crate::seed::{self, FOURTEEN_DIGITS};
use crate::stand::Stand;
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use std::time::Instant;

const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const SINCE: &str = "2000-01-01T00:00:00Z";

async fn post(api: &Api, path: &str, body: Value) -> Result<Value> {
    let (status, reply) = api.post(path, body.to_string()).await?;
    ensure!(status.is_success(), "POST {path}: {status} {reply:?}");
    Ok(serde_json::from_slice(&reply)?)
}

async fn add_destination(api: &Api, team: &str, disabled: bool) -> Result<String> {
    let (_, url) = api.receiver.add_destination(AT_ONCE.into());
    let new = json!({"kind": "webhook", "name": "load", "url": url, "disabled": disabled});
    Ok(post(api, &format!("/v1/teams/{team}/webhooks"), new).await?["id"].as_str().context("no ID")?.into())
}

pub async fn bulk(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let Node { api, .. } = &stand.serve(&database).await?;
    let team = api.add_teams(1, 0, AT_ONCE).await?[0].id.clone();
    let batch = json!({"events": vec![json!({"team_id": team, "type": "load.wrong", "data": {}}); 1000]});
    for _ in 0..stand.scaled(1000) {
        post(api, "/v1/events/batch", batch.clone()).await?;
    }
    let (healthy, destination) = (Healthy::webhooks(api).await?, add_destination(api, &team, true).await?);
    database.settle().await?;

    for (verb, path) in [
        ("replaying", format!("/v1/teams/{team}/webhooks/{destination}/replay")),
        ("cancelling", "/v1/deliveries/cancel".into()),
    ] {
        let act = async {
            let started = Instant::now();
            Ok((post(api, &path, json!({"since": SINCE, "types": ["load.wrong"]})).await?, started.elapsed()))
        };
        let ((reply, took), service) = tokio::try_join!(act, healthy.watch(api, stand.scaled_seconds(20)))?;
        stand.report(format!("Beside {verb}"), format!("{reply} in {took:.1?}; {service}"))?;
    }
    Ok(())
}

/// The events were delivered, and lie among a tenth as many of the team's that stay.
pub async fn bulk_erasure(stand: &Stand<'_>) -> Result<()> {
    let (database, tens) = (stand.database().await?, stand.scaled(10_000));
    let Node { api, .. } = &stand.serve(&database).await?;
    let teams = api.add_teams(1, 1, AT_ONCE).await?;
    let tag = |seq| format!(r#","tags":["user:{}"]"#, if seq % 11 == 10 { 7 } else { 42 });
    Run::in_batches_with(api, &teams, 11 * tens, tag).await?.arrival().await;
    api.until_all_is_recorded().await?;
    let healthy = Healthy::webhooks(api).await?;
    database.settle().await?;

    let erase = async {
        let (path, started) = (format!("/v1/teams/{}/events/erase", teams[0].id), Instant::now());
        Ok((post(api, &path, json!({"tag": "user:42"})).await?, started.elapsed()))
    };
    let ((reply, took), service) = tokio::try_join!(erase, healthy.watch(api, stand.scaled_seconds(4)))?;
    ensure!(reply["erased"] == 10 * tens, "{reply} of {}", 10 * tens);
    stand.report("Beside erasing", format!("{reply} in {took:.1?}; {service}"))
}

/// One team has it all: ten busy destinations, and a quiet one that took only the few events of a rare type.
pub async fn search(stand: &Stand<'_>) -> Result<()> {
    let (database, events) = (stand.database().await?, stand.scaled(1_000_000));
    let serve = async || {
        let mut outhook = stand.outhook(&database);
        Node::start(
            outhook
                .args(["serve", "--max-destinations", "11", "--retain-for", "60d"])
                .env("OUTHOOK_SVIX_API", "true"),
            stand.receiver,
        )
        .await
    };
    let node = serve().await?;
    let team = node.api.add_teams(1, 9, AT_ONCE).await?[0].id.clone();
    let (busy, quiet) =
        (add_destination(&node.api, &team, false).await?, add_destination(&node.api, &team, false).await?);
    node.stop().await?;

    let connection = database.connect().await?;
    for statement in history(stand.engine, &team, &quiet, events) {
        connection.execute(&statement).await?;
    }
    database.settle().await?;
    let Node { api, .. } = &serve().await?;

    let time = async |path: String| {
        let ask = async || {
            let started = Instant::now();
            api.get(&path).await?;
            Ok([started.elapsed().as_secs_f64() * 1000.0])
        };
        stand.medians(ask).await.map(|[ms]| ms)
    };
    let shown = |query: &str| query.replace(&quiet, "QUIET").replace(&busy, "BUSY");
    for query in [
        "events?dedupe_key=key-5".into(),
        "events?tag=rare".into(),
        "events?channel=rare".into(),
        "events?type=load.rare".into(),
        "events?type=load.none".into(),
        "deliveries".into(),
        "deliveries?type=load.rare".into(),
        "deliveries?status=failed".into(),
        "deliveries?status=pending".into(),
        "deliveries?status=cancelled".into(),
        format!("deliveries?webhook_id={quiet}"),
        format!("deliveries?webhook_id={quiet}&status=delivered"),
        format!("deliveries?webhook_id={quiet}&status=failed"),
        format!("deliveries?webhook_id={busy}&type=load.rare"),
        format!("webhooks/{quiet}/stats?since={SINCE}"),
        format!("webhooks/{busy}/stats?since={SINCE}"),
    ] {
        let ms = time(format!("/v1/teams/{team}/{query}")).await?;
        stand
            .report(format!("`{}` among {} deliveries", shown(&query), 10 * events), format!("{ms:.0} ms"))?;
    }
    for (svix, own) in [
        ("msg?tag=rare".into(), "events?tag=rare".into()),
        ("msg?event_types=load.rare".into(), "events?type=load.rare".into()),
        (format!("endpoint/{quiet}/msg"), format!("deliveries?webhook_id={quiet}")),
        (
            format!("endpoint/{busy}/msg?event_types=load.rare"),
            format!("deliveries?webhook_id={busy}&type=load.rare"),
        ),
        (format!("attempt/endpoint/{quiet}"), format!("deliveries?webhook_id={quiet}")),
    ] {
        let (ms, own_ms) = (
            time(format!("/api/v1/app/{team}/{svix}")).await?,
            time(format!("/v1/teams/{team}/{own}")).await?,
        );
        stand.report(
            format!("Svix's `{}`", shown(&svix)),
            format!("{ms:.0} ms, against {own_ms:.0} under `/v1`"),
        )?;
    }
    Ok(())
}

/// Ten events share a millisecond. The last five digits of an ID's time are decimal, so that SQL can count in them.
fn history(engine: Engine, team: &str, quiet: &str, events: usize) -> Vec<String> {
    let era = seed::now_ms() / 62_u128.pow(5) - 1;
    let prefix = String::from_iter(
        [2, 1, 0].map(|place| char::from(DIGITS[(era / 62_u128.pow(place) % 62) as usize])),
    );
    let places =
        [0, 1, 2, 3, 4].map(|place| format!("n / {} % 10 * {}", 10_u32.pow(place + 1), 62_u32.pow(place)));
    let seeded = format!(
        "WITH RECURSIVE {}, seeded AS (
             SELECT n, '{prefix}' || substr('' || (100000 + n / 10), 2) AS time, n % 100000 = 5 AS is_rare,
                    {} + {} AS created_at
             FROM numbers
         )",
        seed::numbers(events),
        era * 62_u128.pow(5),
        places.join(" + ")
    );
    let (id, rare) = (format!("time || ({FOURTEEN_DIGITS} + n)"), r#"CASE WHEN is_rare THEN '["rare"]' END"#);
    let mut statements = vec![
        format!(
            "{seeded} INSERT INTO outhook.events (id, team_id, type, dedupe_key, created_at, ticket, data, tags, channels)
             SELECT {id}, '{team}', CASE WHEN is_rare THEN 'load.rare' ELSE 'load.tick' END, 'key-' || n, created_at, n,
                    '{{}}', {rare}, {rare} FROM seeded"
        ),
        format!(
            "{seeded}, targets AS MATERIALIZED (SELECT id, row_number() OVER () AS place FROM outhook.destinations)
             INSERT INTO outhook.deliveries (id, event_id, team_id, destination_id, failed_at)
             SELECT time || ({FOURTEEN_DIGITS} + n * 11 + place), {id}, '{team}', targets.id,
                    CASE WHEN n % 100 = 0 THEN created_at END
             FROM seeded CROSS JOIN targets WHERE is_rare OR targets.id != '{quiet}'"
        ),
        format!(
            "INSERT INTO outhook.summaries
             SELECT ticket / 2048, team_id, subject, count(*), min(created_at), max(created_at), 0 FROM (
                 SELECT ticket, team_id, created_at, 'type:' || type AS subject FROM outhook.events
                 UNION ALL SELECT ticket, team_id, created_at, 'tag:rare' FROM outhook.events WHERE tags IS NOT NULL
                 UNION ALL SELECT ticket, team_id, created_at, 'channel:rare' FROM outhook.events WHERE channels IS NOT NULL
                 UNION ALL SELECT ticket, e.team_id, created_at, destination_id
                     FROM outhook.deliveries JOIN outhook.events AS e ON e.id = event_id
             ) AS found WHERE team_id = '{team}' GROUP BY 1, 2, 3"
        ),
    ];
    let listed =
        "INSERT INTO outhook.team_events (team_id, id, type) SELECT team_id, id, type FROM outhook.events";
    statements.extend((engine == Engine::Sqlite).then(|| listed.into()));
    statements
}
