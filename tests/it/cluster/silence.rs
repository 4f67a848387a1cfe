//! On PostgreSQL, a process that goes silent with a statement half sent. Its server waits for the rest, with every lock held.
use super::{leaders, node, until_it_leads};
use crate::harness::*;

const SYNC: &[u8] = b"S\0\0\0\x04";

/// A process whose way to the database is `Link`; later processes go directly.
async fn linked(partitions: &str) -> (App, Link) {
    let site = Site::new(Engine::Postgres)
        .await
        .without_timeouts()
        .with("LEASE", "4s")
        .with("PARTITIONS", partitions);
    let (direct, link) = (site.database.url.clone(), Link::to(&site.database.url).await);
    let mut app = site.with("DATABASE_URL", &link.url).start().await;
    app.set("DATABASE_URL", &direct);
    (app, link)
}

/// The statement with these words runs, and the message that would end it never comes.
fn silence_at(link: &Link, words: &'static str) {
    link.silence(move |bytes| {
        let find = |bytes: &[u8], part: &[u8]| bytes.windows(part.len()).position(|window| window == part);
        let start = find(bytes, words.as_bytes())?;
        Some(start + find(&bytes[start..], SYNC)?)
    });
}

async fn freeze_once_silent(app: &mut App, link: &Link) {
    until("the silence", async || link.has_tripped()).await;
    app.server.freeze();
}

#[tokio::test]
async fn a_leader_that_goes_silent_while_recording_is_succeeded_and_its_write_refused() {
    let (mut app, link) = linked("1").await;
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    until_it_leads(&app.server).await;
    let successor = app.serve().await;
    app.receiver.answer_in_turn("/hook", [Answer::status(200), Answer::status(204)]);
    silence_at(&link, "INSERT INTO outhook.attempts");
    let event = team.publish("ping", json!({})).await;
    freeze_once_silent(&mut app, &link).await;

    until_it_leads(&successor).await;
    team.through(&successor.api).delivery_with(&event, "status", "delivered").await;
    link.mend();
    app.server.thaw();
    until("the API", async || app.api.get("/readyz").await.status == 200).await;
    app.catch_up().await;
    let delivery = team.delivery_with(&event, "status", "delivered").await;
    assert_eq!([&delivery["attempts"], &delivery["last_status"]], [1, 204]);
}

#[tokio::test]
async fn a_process_that_goes_silent_in_the_election_costs_no_other_its_partition() {
    let (mut app, link) = linked("2").await;
    let healthy = app.serve().await;
    let (name, sql) = (node(&healthy).await, app.sql().await);
    until("a partition each", async || {
        let leaders = leaders(&healthy).await;
        leaders.len() == 2 && leaders[0] != leaders[1]
    })
    .await;
    let own = format!("SELECT partition, term FROM outhook.leases WHERE node = '{name}'");
    let held = sql.rows(&own).await.remove(0);

    silence_at(&link, "outhook.stand_for_");
    freeze_once_silent(&mut app, &link).await;
    until("both partitions", async || leaders(&healthy).await == [&*name; 2]).await;
    assert!(sql.rows(&own).await.contains(&held));
}

#[tokio::test]
async fn a_silent_publish_does_not_keep_its_key_from_the_application() {
    let (mut app, link) = linked("1").await;
    let (team, _other, application) = (app.team("acme").await, app.serve().await, app.sql().await);
    // It has the same role, and keeps the server waiting for longer.
    application.begin().await;
    application.publish("ext:acme", "earlier", "{}").await;

    silence_at(&link, "outhook.accept(");
    let (api, path) = (team.api.clone(), team.path("/events"));
    let event = json!({"type": "silent", "data": {}, "dedupe_key": "order-7"}).to_string();
    tokio::spawn(async move { api.try_send("POST", &path, event).await });
    freeze_once_silent(&mut app, &link).await;
    let holding = "pg_stat_activity WHERE datname = current_database() AND query LIKE '%outhook.accept($1%' AND backend_xid IS NOT NULL";
    let watcher = app.sql().await;
    until("the key to be held", async || watcher.count(holding).await == 1).await;

    application.execute("SET LOCAL statement_timeout = '30s'").await;
    let again = [("team", "ext:acme"), ("event_type", "again"), ("data", "{}"), ("dedupe_key", "order-7")];
    application.try_publish(&again).await.unwrap();
    application.execute("COMMIT").await;
    let published = application.rows("SELECT event_type FROM outhook.published ORDER BY position").await;
    assert_eq!(published.concat(), ["earlier", "again"]);
}
