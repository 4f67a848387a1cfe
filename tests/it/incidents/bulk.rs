//! Cancelling and replaying.
use super::{LONG_AGO, stats};
use crate::harness::*;

on_both_engines!(
    a_cancelled_delivery_keeps_its_history_and_only_a_retry_revives_it,
    a_new_destination_is_sent_last_week_in_order,
    replay_leaves_out_what_the_operator_cancelled,
    a_bulk_action_that_is_killed_is_finished_by_its_repeat,
);

async fn a_cancelled_delivery_keeps_its_history_and_only_a_retry_revives_it(engine: Engine) {
    let app = App::start(engine).await;
    let (team, other) = (app.team("acme").await, app.team("globex").await);
    let (hook, _) = (team.webhook("/orders").await, other.webhook("/orders").await);
    app.receiver.answer("/orders", Answer::reply(429, &[("retry-after", "600")], ""));
    let tried = team.delivery_with(&team.publish("order.paid", json!({})).await, "attempts", 1).await;
    let path = team.path(&format!("/deliveries/{}", text(&tried["id"])));
    for team in [&team, &other] {
        team.publish_many(3).await;
        team.publish("vm.up", json!({})).await;
    }

    let cancelled = app.api.post(&format!("{path}/cancel"), json!({})).await.expect(200);
    assert_eq!((&cancelled["status"], team.attempts(&tried).await.len()), (&json!("cancelled"), 1));
    for (dry_run, count) in [(true, 3), (false, 3), (false, 0)] {
        let orders =
            json!({"since": LONG_AGO, "types": ["order.*"], "team_id": "ext:acme", "dry_run": dry_run});
        assert_eq!(
            app.api.post("/v1/deliveries/cancel", orders).await.expect(200),
            json!({"cancelled": count})
        );
    }
    assert_eq!((stats(&app, &hook).await, other.deliveries("status=pending").await.len()), ([1, 0, 0, 4], 4));

    app.receiver.answer("/orders", Answer::status(200));
    app.api.post(&format!("{}/recover", hook.path), json!({"since": LONG_AGO})).await.expect(202);
    app.api.post(&format!("{path}/retry"), json!({})).await.expect(202);
    app.advance(HOUR);
    team.settled().await;
    assert_eq!(stats(&app, &hook).await, [0, 2, 0, 3]);
    app.api.post(&format!("{path}/cancel"), json!({})).await.expect(409);
}

async fn a_new_destination_is_sent_last_week_in_order(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let publish = async |event_type, channel| {
        team.publish_event(json!({"type": event_type, "data": {}, "channels": [channel]})).await
    };
    publish("order.paid", "eu").await;
    app.advance(DAY);
    let (since, mut wanted) = (app.now().to_string(), Vec::new());
    for _ in 0..10 {
        wanted.push(publish("order.paid", "eu").await);
    }
    publish("order.paid", "us").await;
    publish("vm.up", "eu").await;
    app.advance(6 * DAY);
    let hook = team.webhook_with("/new", json!({"ordered": true, "channels": ["eu"]})).await;

    for (dry_run, count) in [(true, 10), (false, 10), (false, 0)] {
        let replay = json!({"since": since, "types": ["order.*"], "dry_run": dry_run});
        assert_eq!(
            app.api.post(&format!("{}/replay", hook.path), replay).await.expect(202),
            json!({"queued": count})
        );
    }
    team.settled().await;
    assert_eq!(
        Vec::from_iter(app.receiver.requests("/new").iter().map(|it| it.header("webhook-id"))),
        wanted
    );
}

async fn replay_leaves_out_what_the_operator_cancelled(engine: Engine) {
    let app = Site::new(engine).await.without_timeouts().start().await;
    let team = app.team("acme").await;
    let owner = app.member(&team.id, "owner", true).await;
    let old = team.webhook("/old").await;
    let act_on = async |api: &Client, event: &str, action: &str| {
        let id = text(&team.deliveries(&format!("event_id={event}")).await[0]["id"]);
        api.post(&team.path(&format!("/deliveries/{id}/{action}")), json!({})).await
    };
    app.receiver.answer("/old", Answer::Hang);
    let in_flight = team.publish("bad", json!({})).await;
    app.receiver.first("/old").await;
    app.api.patch(&old.path, json!({"disabled": true})).await.expect(200);
    team.publish("bad", json!({})).await;
    let (revived, skipped) = (team.publish("bad", json!({})).await, team.publish("good", json!({})).await);
    let good = team.publish("good", json!({})).await;

    app.api.post("/v1/deliveries/cancel", json!({"since": LONG_AGO, "types": ["bad"]})).await.expect(200);
    act_on(&app.api, &revived, "retry").await.expect(202);
    act_on(&owner, &skipped, "cancel").await.expect(200);
    app.receiver.answer("/old", Answer::status(200));
    team.delivery_with(&in_flight, "status", "delivered").await;

    let new = team.webhook("/new").await;
    for dry_run in [true, false] {
        let all = json!({"since": LONG_AGO, "dry_run": dry_run});
        assert_eq!(owner.post(&format!("{}/replay", new.path), all).await.expect(202), json!({"queued": 3}));
    }
    app.receiver.wait_for("/new", 3).await;
    assert_eq!(sorted(app.receiver.event_ids("/new")), sorted([revived, skipped, good]));
}

async fn a_bulk_action_that_is_killed_is_finished_by_its_repeat(engine: Engine) {
    const EVENTS: usize = 8000;
    let mut app = App::start(engine).await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    for _ in 0..EVENTS / 1000 {
        team.publish_many(1000).await;
    }
    let hook = team.webhook_with("/new", json!({"disabled": true})).await;

    for (path, table, after) in [
        (format!("{}/replay", hook.path), "outhook.deliveries", [EVENTS as u64, 0, 0, 0]),
        ("/v1/deliveries/cancel".into(), "outhook.cancelled_deliveries", [0, 0, 0, EVENTS as u64]),
    ] {
        let (api, body) = (app.api.clone(), json!({"since": LONG_AGO}));
        let kill = async {
            until("its first step", async || sql.count(table).await > 0).await;
            app.server.kill();
        };
        tokio::join!(api.try_send("POST", &path, body.to_string()), kill).0.ok();
        app.restart().await;
        assert!(api.post(&path, body).await.status < 300);
        assert_eq!((sql.count(table).await, stats(&app, &hook).await), (EVENTS, after));
    }
    for action in ["webhook.replayed", "deliveries.cancelled"] {
        let entries = app.api.list(&format!("/v1/audit?action={action}")).await;
        assert_eq!(
            entries.iter().filter_map(|entry| entry["details"]["count"].as_u64()).sum::<u64>(),
            EVENTS as u64
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_commands_count_first_and_change_nothing_without_a_yes() {
    let mut app = Site::new(Engine::Sqlite).await.with("TOKEN", OPERATOR_TOKEN).start().await;
    let url = app.api.url("");
    app.set("URL", &url);
    let team = app.team("acme").await;
    team.publish_event(json!({"type": "order.paid", "data": {}, "dedupe_key": "order-8812"})).await;
    let hook = team.webhook("/orders").await;
    let run = async |line: &str| app.run(&Vec::from_iter(line.split(' '))).await;

    run("suspend").await.success();
    for line in
        [format!("webhooks replay ext:acme {} --since 1h", hook.id), "deliveries cancel --since 1h".into()]
    {
        let before = stats(&app, &hook).await;
        assert_contains(&run(&line).await.failure(), ": 1. Go ahead?");
        assert_eq!(stats(&app, &hook).await, before);
        assert!(run(&format!("{line} --yes")).await.success().ends_with(": 1\n"));
    }
    run("resume").await.success();
    assert_eq!(stats(&app, &hook).await, [0, 0, 0, 1]);
    assert_contains(&run("events list ext:acme --dedupe-key order-8812").await.success(), "order.paid");
    let actions =
        Vec::from_iter(app.api.list("/v1/audit").await.iter().take(4).map(|it| text(&it["action"])));
    assert_eq!(
        actions,
        ["suspension.deleted", "deliveries.cancelled", "webhook.replayed", "suspension.created"]
    );
}
