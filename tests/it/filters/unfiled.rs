//! Events that no leader has held against their filters yet.
use super::*;

on_both_engines!(
    nothing_shows_before_filing_and_each_event_meets_the_filter_of_its_time,
    whoever_files_in_the_leaders_place_applies_the_filter,
    what_cannot_be_judged_is_not_lost,
    a_past_filter_stays_only_while_it_may_be_needed,
);

/// The team is reached through a process that serves the API while the leader is frozen.
async fn frozen(engine: Engine) -> (App, Server, Team) {
    let mut app = Site::new(engine).await.with("LEASE", "10m").with("SVIX_API", "true").start().await;
    until("a leader", async || app.server.status().await["leaders"] != json!([])).await;
    let follower = app.serve().await;
    app.server.freeze();
    let team = Team::create(&follower.api, &app.receiver, "acme").await;
    (app, follower, team)
}

async fn nothing_shows_before_filing_and_each_event_meets_the_filter_of_its_time(engine: Engine) {
    let (mut app, follower, team) = frozen(engine).await;
    let (hook, sql) = (team.webhook("/hook").await, app.sql().await);
    let pulled = team.pulled(from(1000, json!({}))).await;
    for least in [100, 10, 50] {
        team.api.patch(&hook.path, from(least, json!({}))).await.expect(200);
        for amount in [least - 1, least] {
            order(&team, amount).await;
            sql.publish("ext:acme", "order.paid", &json!({"amount": amount}).to_string()).await;
        }
    }
    app.advance(60 * SECOND);
    let status = follower.status().await;
    assert_eq!((&status["pending"], status["oldest_due_seconds"].as_f64()), (&json!(0), Some(0.0)));
    assert!(team.deliveries("").await.is_empty());
    assert_eq!(
        team.api.post(&format!("{}/pull", pulled.path), json!({})).await.expect(200)["items"],
        json!([])
    );
    team.api.patch(&hook.path, json!({"filter": null})).await.expect(200);
    order(&team, 0).await;

    app.server.thaw();
    drained(&app).await;
    assert_eq!(sorted(amounts(&app, "/hook")), [0, 10, 10, 50, 50, 100, 100]);
}

async fn whoever_files_in_the_leaders_place_applies_the_filter(engine: Engine) {
    let (mut app, _follower, team) = frozen(engine).await;
    let hook = team.webhook_with("/hook", from(100, json!({}))).await;
    for (amount, failed) in [(1, 0), (101, 1)] {
        let id = order(&team, amount).await;
        team.api.delete(&format!("/api/v1/app/{}/msg/{id}/content", team.id)).await.expect(204);
        assert_eq!(team.deliveries("status=failed").await.len(), failed);
    }
    for amount in [2, 102] {
        order(&team, amount).await;
    }
    app.advance(SECOND);
    team.api.post("/v1/deliveries/cancel", json!({"since": LONG_AGO})).await.expect(200);
    assert_eq!(team.deliveries("status=cancelled").await.len(), 1);
    for amount in [3, 103] {
        order(&team, amount).await;
    }
    app.advance(SECOND);
    let replayed = team.api.post(&format!("{}/replay", hook.path), json!({"since": LONG_AGO})).await;
    assert_eq!((&replayed.expect(202)["queued"], team.deliveries("").await.len()), (&json!(0), 3));

    app.server.thaw();
    drained(&app).await;
    assert_eq!(amounts(&app, "/hook"), [103]);
}

async fn what_cannot_be_judged_is_not_lost(engine: Engine) {
    let (mut app, _follower, team) = frozen(engine).await;
    let sql = app.sql().await;
    team.webhook_with("/hook", from(100, json!({}))).await;
    let damaged = team.webhook_with("/damaged", from(200, json!({}))).await;
    let (whole, broken) = (order(&team, 1).await, order(&team, 2).await);
    sql.execute(&format!("UPDATE outhook.events SET data = '{{' WHERE id = '{broken}'")).await;
    team.api.patch(&damaged.path, json!({"filter": {}})).await.expect(200);
    sql.execute("UPDATE outhook.past_filters SET filter = 'damaged'").await;

    app.server.thaw();
    until("their filing", async || sql.count("outhook.inbox").await == 0).await;
    assert_eq!(team.delivery_with(&whole, "status", "delivered").await["webhook_id"], damaged.id);
    assert_eq!(
        (team.deliveries(&format!("event_id={broken}")).await.len(), team.deliveries("").await.len()),
        (2, 3)
    );
    assert_contains(&app.server.logs(), "cannot read a filter");
}

async fn a_past_filter_stays_only_while_it_may_be_needed(engine: Engine) {
    let app = App::start(engine).await;
    let (team, leaving, sql) = (app.team("acme").await, app.team("leaving").await, app.sql().await);
    for team in [&team, &leaving] {
        let hook = team.webhook_with("/hook", from(1, json!({}))).await;
        app.api.patch(&hook.path, from(2, json!({}))).await.expect(200);
        app.api.delete(&hook.path).await.expect(204);
    }
    assert_eq!(sql.count("outhook.past_filters").await, 4);
    app.api.delete(&leaving.path("")).await.expect(204);
    until("their going with the team", async || sql.count("outhook.past_filters").await == 2).await;

    // An entry that cannot be read stays in the inbox.
    sql.execute(
        "INSERT INTO outhook.inbox (team_key, team_id, recipients, candidates)
         SELECT substr(team_id, 9), team_id, '', 'damaged:' || id FROM outhook.past_filters LIMIT 1",
    )
    .await;
    app.advance(400 * 24 * 3600 * SECOND);
    until("retention", async || sql.count("outhook.past_filters").await < 2).await;
    assert_eq!(sql.count("outhook.past_filters").await, 1);
}
