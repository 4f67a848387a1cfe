use crate::harness::*;

on_both_engines!(
    a_rollback_leaves_no_trace_and_a_commit_is_delivered,
    a_commit_while_outhook_is_stopped_is_delivered_later,
    http_and_sql_share_a_teams_dedupe_keys,
    an_unknown_external_team_is_created,
    ids_made_in_sql_are_like_all_others,
);

async fn a_rollback_leaves_no_trace_and_a_commit_is_delivered(engine: Engine) {
    // With so long a sleep, only noticing the commit can deliver in time.
    let app = Site::new(engine).await.with("POLL_EVERY", "10m").start().await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    let hook = team.webhook("/hook").await;

    sql.begin().await;
    sql.publish("ext:acme", "order.cancelled", "{}").await;
    sql.publish("ext:newcomer", "order.cancelled", "{}").await;
    assert_eq!(sql.count("outhook.published").await, 2);
    sql.execute("ROLLBACK").await;
    sql.begin().await;
    sql.publish(&team.id, "order.paid", r#"{"order": 7}"#).await;
    sql.execute("COMMIT").await;

    let request = app.receiver.first("/hook").await;
    assert!(request.is_signed_with(hook.secret()));
    assert_eq!(request.json()["team_id"], team.id);
    let published = sql.rows("SELECT id, event_type, data FROM outhook.published").await;
    assert_eq!(published, [[request.header("webhook-id"), "order.paid", r#"{"order": 7}"#]]);
    assert_eq!(team.deliveries("").await.len(), 1);
    app.api.get("/v1/teams/ext:newcomer").await.expect(404);
}

async fn a_commit_while_outhook_is_stopped_is_delivered_later(engine: Engine) {
    let mut app = App::start(engine).await;
    app.team("acme").await.webhook("/hook").await;
    app.server.terminate().await.success();
    app.sql().await.publish("ext:acme", "order.paid", "{}").await;

    app.restart().await;
    assert_eq!(app.receiver.first("/hook").await.json()["type"], "order.paid");
}

async fn http_and_sql_share_a_teams_dedupe_keys(engine: Engine) {
    let app = App::start(engine).await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    team.webhook("/hook").await;
    let by_http = async |key| {
        app.api.post(&team.path("/events"), json!({"type": "http", "data": 1, "dedupe_key": key})).await
    };
    let by_sql = async |team, key| {
        sql.try_publish(&[("team", team), ("event_type", "sql"), ("data", "1"), ("dedupe_key", key)])
            .await
            .unwrap();
    };

    by_http("one").await.expect(202);
    sql.begin().await;
    for (team, key) in [("ext:acme", "one"), ("ext:acme", "two"), ("ext:acme", "two"), ("ext:globex", "one")]
    {
        by_sql(team, key).await;
    }
    sql.execute("COMMIT").await;
    let repeat = by_http("two").await.expect(200);

    let published = sql.rows("SELECT dedupe_key, event_type FROM outhook.published ORDER BY 1, 2").await;
    assert_eq!(published, [["one", "http"], ["one", "sql"], ["two", "sql"]]);
    let first = &sql.rows("SELECT id FROM outhook.published WHERE dedupe_key = 'two'").await[0][0];
    assert_eq!(repeat, json!({"id": first, "duplicate": true}));
    assert_eq!(team.deliveries("").await.len(), 2);
}

async fn an_unknown_external_team_is_created(engine: Engine) {
    let app = App::start(engine).await;
    let (deleted, sql) = (app.team("globex").await, app.sql().await);
    app.api.delete(&deleted.path("")).await.expect(204);
    let to_deleted = sql.try_publish(&[("team", &deleted.id), ("event_type", "a"), ("data", "1")]).await;
    assert_contains(&format!("{:#}", to_deleted.unwrap_err()), "team");

    sql.publish("ext:acme", "first", "{}").await;
    sql.publish("ext:acme", "second", "{}").await;
    let team = Team::find(&app.api, &app.receiver, "acme").await;
    assert_eq!(app.api.list(&team.path("/events")).await.len(), 2);
}

async fn ids_made_in_sql_are_like_all_others(engine: Engine) {
    let app = App::start(engine).await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    for _ in 0..3 {
        team.webhook_with("/hook", json!({"disabled": true})).await;
    }
    for _ in 0..20 {
        team.publish("http", json!({})).await;
        sql.publish("ext:acme", "sql", "{}").await;
    }

    let events = app.api.list(&team.path("/events")).await;
    // Within one millisecond the list follows the order of publishing, and IDs are random.
    let when = |event: &Value| (text(&event["id"])[..8].to_owned(), time(&event["created_at"]));
    assert!(events.iter().map(when).is_sorted_by(|a, b| a.0 >= b.0 && a.1 >= b.1));
    let deliveries = team.deliveries("").await;
    let ids: Vec<_> = events.iter().chain(&deliveries).map(|item| text(&item["id"])).collect();
    assert!(ids.iter().all(|id| id.len() == 22 && id.bytes().all(|b| b.is_ascii_alphanumeric())), "{ids:?}");
    let random_parts: std::collections::BTreeSet<_> = ids.iter().map(|id| &id[12..]).collect();
    assert_eq!(random_parts.len(), 40 + 120);
}
