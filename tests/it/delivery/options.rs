//! How a destination's own settings, and its end, change what is sent.
use crate::harness::*;

on_both_engines!(
    event_types_choose_the_recipients_of_every_publish,
    a_rate_limit_paces_one_destination,
    a_disabled_destination_keeps_its_deliveries_until_enabled,
    a_retry_goes_to_the_current_url,
    a_hold_does_not_follow_to_a_new_url,
    deleting_a_destination_fails_its_pending_deliveries,
    deleting_a_team_stops_its_deliveries,
);

async fn event_types_choose_the_recipients_of_every_publish(engine: Engine) {
    let app = App::start(engine).await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    team.webhook_with("/some", json!({"event_types": ["vm.*", "order.paid", "a_b.*", "vm.started"]})).await;
    let wanted = ["vm.started", "vm.disk.full", "order.paid", "a_b.c"];
    let unwanted = ["vm", "vmx.started", "VM.started", "my.vm.started", "order.paid.late", "order", "axb.c"];
    for event_type in wanted.iter().chain(&unwanted) {
        team.publish(event_type, json!({})).await;
        sql.publish("ext:acme", event_type, "{}").await;
    }

    team.settled().await;
    let arrived = sorted(app.receiver.requests("/some").iter().map(|request| text(&request.json()["type"])));
    assert_eq!(arrived, sorted(wanted.repeat(2)));
    assert_eq!(team.deliveries("").await.len(), 8);
}

async fn a_rate_limit_paces_one_destination(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let hook = team.webhook_with("/paced", json!({"rate_limit": 5})).await;
    team.publish_many(16).await;
    team.settled().await;

    let starts =
        sorted(team.deliveries("").await.iter().map(|d| time(&d["last_attempt_at"]).as_millisecond()));
    assert_eq!(starts.len(), 16);
    // A start is stamped a little after it is allowed, so single gaps prove less than the whole span.
    assert!(starts[15] - starts[0] >= 2500, "{starts:?}");

    let last = team.publish_many(1000).await.pop().unwrap();
    team.delivery_with(&last, "waiting_for", "rate_limit").await;
    app.catch_up().await;
    app.api.patch(&hook.path, json!({"rate_limit": null})).await.expect(200);
    team.settled().await;
    assert_eq!(app.receiver.count("/paced"), 1016);
}

async fn a_disabled_destination_keeps_its_deliveries_until_enabled(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let hook = team.webhook("/hook").await;
    app.api.patch(&hook.path, json!({"disabled": true})).await.expect(200);
    let ids = team.publish_many(200).await;
    app.advance(DAY);
    app.catch_up().await;
    assert_eq!(app.receiver.count("/hook"), 0);
    assert_eq!(team.delivery_with(&ids[0], "waiting_for", "disabled").await["status"], "pending");

    app.api.patch(&hook.path, json!({"disabled": null})).await.expect(200);
    team.settled().await;
    assert_eq!(app.receiver.event_ids("/hook"), sorted(ids));
}

async fn a_retry_goes_to_the_current_url(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let hook = team.webhook("/wrong").await;
    app.receiver.answer("/wrong", Answer::status(404));
    let id = team.publish("ping", json!({})).await;
    team.delivery_with(&id, "attempts", 1).await;

    app.api.patch(&hook.path, json!({"url": app.receiver.url("/right")})).await.expect(200);
    app.advance(MINUTE);
    assert!(app.receiver.first("/right").await.is_signed_with(hook.secret()));
}

async fn a_hold_does_not_follow_to_a_new_url(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let hook = team.webhook("/busy").await;
    app.receiver.answer("/busy", Answer::reply(429, &[("retry-after", "3600")], ""));
    team.delivery_with(&team.publish("ping", json!({})).await, "attempts", 1).await;

    app.api.patch(&hook.path, json!({"url": app.receiver.url("/free")})).await.expect(200);
    team.delivery_with(&team.publish("ping", json!({})).await, "status", "delivered").await;
}

/// One delivery backing off, a few in flight, and many behind those.
async fn backlog(engine: Engine) -> (App, Team, Hook) {
    let app = Site::new(engine).await.without_timeouts().with("RETRY_BASE", "1h").start().await;
    let team = app.team("acme").await;
    let hook = team.webhook("/hook").await;
    app.receiver.answer_in_turn("/hook", [Answer::status(500), Answer::Hang]);
    team.delivery_with(&team.publish("first", json!({})).await, "attempts", 1).await;
    team.publish_many(199).await;
    app.receiver.wait_for("/hook", 2).await;
    app.catch_up().await;
    (app, team, hook)
}

async fn deleting_a_destination_fails_its_pending_deliveries(engine: Engine) {
    let (app, team, hook) = backlog(engine).await;
    app.api.delete(&hook.path).await.expect(204);
    app.catch_up().await;
    let sent = app.receiver.count("/hook");
    app.receiver.answer("/hook", Answer::status(500));

    team.settled().await;
    let failed = team.deliveries("status=failed").await;
    assert_eq!(failed.len(), 200);
    for delivery in failed {
        assert_contains(&text(&delivery["last_error"]), "deleted");
    }
    assert_eq!(app.receiver.count("/hook"), sent);
}

async fn deleting_a_team_stops_its_deliveries(engine: Engine) {
    let (app, team, _) = backlog(engine).await;
    app.api.delete(&team.path("")).await.expect(204);
    app.catch_up().await;
    let sent = app.receiver.count("/hook");
    app.receiver.answer("/hook", Answer::status(500));

    app.advance(HOUR);
    let (sql, its_own) = (app.sql().await, format!("WHERE team_id = '{}'", team.id));
    for table in ["queue", "deliveries", "events"] {
        until(table, async || sql.count(&format!("outhook.{table} {its_own}")).await == 0).await;
    }
    assert_eq!(sql.count("outhook.attempts WHERE status = 500").await, 0);
    assert_eq!(app.receiver.count("/hook"), sent);
}
