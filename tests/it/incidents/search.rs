//! Finding one event in a long history, and a destination's figures.
use super::stats;
use crate::harness::*;

on_both_engines!(
    svix_lists_find_rare_events_from_either_end,
    a_rare_event_is_found_behind_thousands,
    stats_tell_of_the_last_error_and_success
);

/// More follow it than a search reads directly, so only the summaries can lead to it.
async fn a_rare_event_is_found_behind_thousands(engine: Engine) {
    let app = App::start(engine).await;
    let (team, other) = (app.team("acme").await, app.team("globex").await);
    let quiet = team.webhook_with("/quiet", json!({"event_types": ["refund.*"]})).await;
    let busy = team.webhook_with("/busy", json!({"disabled": true})).await;
    let refund = json!({"type": "refund.made", "data": {}, "dedupe_key": "order 8812", "tags": ["고객"], "channels": ["eu"]});
    let (rare, _) = (team.publish_event(refund.clone()).await, other.publish_event(refund).await);
    team.delivery_with(&rare, "status", "delivered").await;
    for _ in 0..5 {
        team.publish_many(1000).await;
    }
    until("all is filed", async || app.sql().await.count("outhook.inbox").await == 0).await;

    let filters =
        ["dedupe_key=order%208812", "tag=%EA%B3%A0%EA%B0%9D", "channel=eu", "type=refund.made&channel=eu"];
    let found = async |filter: &str| {
        Vec::from_iter(
            app.api.list(&team.path(&format!("/events?{filter}"))).await.iter().map(|it| text(&it["id"])),
        )
    };
    for filter in filters {
        assert_eq!(found(filter).await, [&*rare], "{filter}");
    }
    assert!(found("channel=eu&type=order.paid").await.is_empty());
    assert_eq!(team.deliveries(&format!("webhook_id={}", quiet.id)).await.len(), 1);
    assert_eq!(team.deliveries("type=refund.made").await.len(), 2);
    assert_eq!((stats(&app, &quiet).await, stats(&app, &busy).await), ([0, 1, 0, 0], [5001, 0, 0, 0]));

    app.api.delete(&team.path(&format!("/events/{rare}"))).await.expect(204);
    assert_eq!((stats(&app, &quiet).await, found(filters[2]).await.len()), ([0; 4], 0));
}

/// Each of the rare ones lies behind more than a search reads directly, from one end or from both.
async fn svix_lists_find_rare_events_from_either_end(engine: Engine) {
    let app = Site::new(engine).await.with("SVIX_API", "true").start().await;
    let team = app.team("acme").await;
    let quiet = team.webhook_with("/quiet", json!({"event_types": ["refund.*"]})).await.id;
    let busy = team.webhook_with("/busy", json!({"disabled": true})).await.id;
    let mut rare = Vec::new();
    for name in ["refund.made", "refund.failed", "refund.made"] {
        for _ in 0..if rare.is_empty() { 0 } else { 3 } {
            team.publish_many(700).await;
        }
        app.advance(SECOND);
        rare.push(team.publish_event(json!({"type": name, "data": {}, "tags": ["rare"]})).await);
    }
    until("all is filed", async || app.sql().await.count("outhook.inbox").await == 0).await;
    until("all are tried", async || app.sql().await.count("outhook.attempts").await == 3).await;

    for (list, id) in [
        ("msg?tag=rare".into(), "id"),
        ("msg?event_types=refund.made,refund.failed".into(), "id"),
        (format!("endpoint/{quiet}/msg?status=0"), "id"),
        (format!("endpoint/{busy}/msg?tag=rare&status=1"), "id"),
        (format!("attempt/endpoint/{quiet}?tag=rare"), "msgId"),
    ] {
        for (start, onward) in [("", "iterator"), ("&after=2000-01-01T00:00:00Z", "prevIterator")] {
            let (mut found, mut query) = (Vec::new(), start.to_owned());
            for _ in &rare {
                let page =
                    app.api.get(&format!("/api/v1/app/{}/{list}&limit=1{query}", team.id)).await.expect(200);
                found.push(text(&page["data"][0][id]));
                assert_eq!(page["done"], found.len() == rare.len(), "{list}{query}");
                query = format!("&iterator={}", text(&page[onward]));
            }
            if start.is_empty() {
                found.reverse();
            }
            assert_eq!(found, rare, "{list}{start}");
        }
    }
}

async fn stats_tell_of_the_last_error_and_success(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let path = format!("{}/stats", team.webhook("/orders").await.path);
    team.delivery_with(&team.publish("order.paid", json!({})).await, "status", "delivered").await;
    app.advance(HOUR);
    let since = app.now();
    app.receiver.answer("/orders", Answer::status(503));
    team.delivery_with(&team.publish("order.paid", json!({})).await, "last_status", 503).await;

    let stats = app.api.get(&format!("{path}?since={since}")).await.expect(200);
    assert_eq!(json!([stats["pending"], stats["delivered"], stats["last_error_status"]]), json!([1, 0, 503]));
    assert!(time(&stats["last_success_at"]) < since && time(&stats["failing_since"]) + SECOND > since);
    assert_contains(&text(&stats["last_error"]), "503");
}

#[tokio::test(flavor = "multi_thread")]
async fn overlapping_reads_let_sqlites_log_start_again() {
    const MIB: u64 = 1 << 20;
    let app = Site::new(Engine::Sqlite).await.with("SVIX_API", "true").start().await;
    let reader = app.team("acme").await;
    let hook = reader.webhook_with("/hook", json!({"disabled": true})).await.id;
    reader.publish_event(json!({"type": "order.paid", "data": {}, "tags": ["a", "b", "c"]})).await;
    let sql = app.sql().await;
    until("it is filed", async || sql.count("outhook.deliveries").await == 1).await;
    sql.execute(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 60000)
         INSERT INTO outhook.deliveries (id, event_id, team_id, destination_id)
         SELECT substr(id, 1, 16) || (100000 + n), event_id, team_id, destination_id FROM numbers, outhook.deliveries",
    )
    .await;

    // None of them has an attempt, so each read goes through them all.
    let (path, reads) =
        (format!("/api/v1/app/{}/attempt/endpoint/{hook}?tag=c", reader.id), tokio::sync::Notify::new());
    let read = async || loop {
        app.api.get(&path).await.expect(200);
        reads.notify_one();
    };
    // Any writer fills the log alike, and the application does so at the least cost.
    sql.execute("CREATE TABLE files (content BLOB)").await;
    let write = async {
        let mut longest = 0;
        for _ in 0..25 {
            reads.notified().await;
            sql.execute(&format!("INSERT INTO files VALUES (zeroblob({}))", 8 * MIB)).await;
            longest = longest.max(std::fs::metadata(app.path("outhook.db-wal")).unwrap().len());
        }
        longest
    };
    let longest = tokio::select! { longest = write => longest, _ = async { tokio::join!(read(), read(), read()) } => unreachable!() };
    assert!(longest < 128 * MIB, "the log reached {} of the 200 MiB that were written", longest / MIB);
}
