//! Types, channels, and the order in which events are shown, through every way in.
use crate::harness::*;

on_both_engines!(
    overlapping_types_and_prefixes_match_as_each_would_alone,
    a_destination_gets_the_events_that_share_a_channel,
    a_batch_and_a_transaction_keep_their_order,
    a_cursor_outlives_its_event,
);

async fn overlapping_types_and_prefixes_match_as_each_would_alone(engine: Engine) {
    let app = App::start(engine).await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    let hook = team.webhook_with("/hook", json!({"event_types": ["gone"]})).await;
    let patterns = ["vm.disk.*", "vm.*", "vm.b", "vm.*", "vm-x", "a", "a.b.*", "a.b", "a.b-c", "a_", "Z.*"];
    app.api.patch(&hook.path, json!({"event_types": patterns})).await.expect(200);

    let wanted = ["vm.a", "vm.b", "vm.c", "vm.disk.x", "vm.z.z", "vm-x", "a", "a.b", "a.b.-", "a_", "Z.z"];
    let unwanted = ["gone", "vm", "vm-y", "vm_", "vmx.a", "a.a", "a.b-c.d", "a.bc", "ab", "z.z", "-"];
    for event_type in wanted.iter().chain(&unwanted) {
        team.publish(event_type, json!(1)).await;
        sql.publish("ext:acme", event_type, "1").await;
    }
    team.settled().await;
    let sent = app.receiver.requests("/hook").into_iter().map(|request| text(&request.json()["type"]));
    assert_eq!(sorted(sent), sorted([wanted, wanted].concat()));

    app.api.delete(&hook.path).await.expect(204);
    assert_eq!(sql.count("outhook.wanted_types").await, 0);
}

async fn a_destination_gets_the_events_that_share_a_channel(engine: Engine) {
    let app = App::start(engine).await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    team.webhook("/all").await;
    team.webhook_with("/eu", json!({"channels": ["eu"]})).await;
    team.webhook_with("/two", json!({"channels": ["us", "eu:1"]})).await;
    team.webhook_with("/typed", json!({"channels": ["eu"], "event_types": ["other"]})).await;

    let lists = [Value::Null, json!(["eu"]), json!(["EU", "e", "eu:"]), json!(["x", "eu:1", "eu", "us"])];
    for (number, channels) in lists.iter().enumerate() {
        let event = json!({"type": "a", "data": number, "channels": channels});
        app.api.post(&team.path("/events"), event).await.expect(202);
        let (data, list) = (number.to_string(), channels.to_string());
        let arguments = [("team", "ext:acme"), ("event_type", "a"), ("data", &data), ("channels", &list)];
        sql.try_publish(&arguments[..if channels.is_null() { 3 } else { 4 }]).await.unwrap();
    }
    team.settled().await;
    let got = |path| sorted(app.receiver.requests(path).iter().map(|it| it.json()["data"].as_u64().unwrap()));
    assert_eq!(got("/all"), [0, 0, 1, 1, 2, 2, 3, 3]);
    assert_eq!((got("/eu"), got("/two"), got("/typed")), (vec![1, 1, 3, 3], vec![3, 3], vec![]));
}

#[tokio::test]
async fn channels_are_matched_at_the_commit() {
    let app = App::start(Engine::Postgres).await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    let before = team.webhook_with("/before", json!({"channels": ["eu"]})).await;
    sql.execute(
        "BEGIN; SELECT outhook.publish('ext:acme', 'a', '1', channels => ARRAY['eu'], tags => '{a b,c}')",
    )
    .await;
    let published = sql.rows("SELECT channels, tags, ordering_key FROM outhook.published").await;
    assert_eq!(published, [["{eu}", r#"{"a b",c}"#, "NULL"]]);
    app.api.patch(&before.path, json!({"channels": ["us"]})).await.expect(200);
    let after = team.webhook_with("/after", json!({"channels": ["eu"]})).await;
    sql.execute("COMMIT").await;
    let deliveries = team.deliveries("").await;
    assert_eq!(deliveries.iter().map(|it| text(&it["webhook_id"])).collect::<Vec<_>>(), [after.id]);
}

/// The `data` of the team's events from the first to the last, read seven at a time.
async fn paged(team: &Team, filter: &str, mut cursor: Value) -> Vec<u64> {
    let mut numbers = Vec::new();
    loop {
        let after = cursor.as_str().map(|cursor| format!("&cursor={cursor}")).unwrap_or_default();
        let page = team.api.get(&team.path(&format!("/events?limit=7{filter}{after}"))).await.expect(200);
        numbers.extend(page["items"].as_array().unwrap().iter().map(|event| event["data"].as_u64().unwrap()));
        cursor = page["next_cursor"].clone();
        if cursor.is_null() {
            return numbers.into_iter().rev().collect();
        }
    }
}

async fn publish_batch(team: &Team, numbers: std::ops::Range<u64>) {
    let event = |number| json!({"team_id": team.id, "type": format!("t{}", number % 2), "data": number});
    team.api
        .post("/v1/events/batch", json!({"events": numbers.map(event).collect::<Vec<_>>()}))
        .await
        .expect(202);
}

async fn a_batch_and_a_transaction_keep_their_order(engine: Engine) {
    let mut app = Site::new(engine).await.with("LEASE", "10m").start().await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    let rows = "WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < 19)";
    sql.execute(&match engine {
        Engine::Sqlite => format!(
            "{rows} INSERT INTO outhook.publish (team, event_type, data) SELECT 'ext:acme', 't' || (n % 2), n FROM numbers"
        ),
        Engine::Postgres => format!("{rows} SELECT outhook.publish('ext:acme', 't' || (n % 2), n::text) FROM numbers"),
    })
    .await;
    app.advance(SECOND);
    publish_batch(&team, 20..40).await;
    until("all is filed", async || sql.backlog().await == 0).await;
    assert_eq!(paged(&team, "", Value::Null).await, Vec::from_iter(0..40));

    // A follower files nothing, so with the leader frozen these stay in the inbox.
    let follower = app.serve().await;
    let team = team.through(&follower.api);
    app.server.freeze();
    publish_batch(&team, 40..60).await;
    assert_eq!(sql.backlog().await, 20);
    assert_eq!(paged(&team, "", Value::Null).await, Vec::from_iter(0..60));
    assert_eq!(paged(&team, "&type=t1", Value::Null).await, Vec::from_iter((1..60).step_by(2)));
    let published = sql.rows("SELECT data FROM outhook.published ORDER BY position").await.concat();
    assert_eq!(published, Vec::from_iter((0..60).map(|number| number.to_string())));
}

async fn a_cursor_outlives_its_event(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    publish_batch(&team, 0..30).await;
    let page = app.api.get(&team.path("/events?limit=10")).await.expect(200);
    app.api.delete(&team.path(&format!("/events/{}", text(&page["items"][9]["id"])))).await.expect(204);
    publish_batch(&team, 30..40).await;
    assert_eq!(paged(&team, "", page["next_cursor"].clone()).await, Vec::from_iter(0..20));
}
