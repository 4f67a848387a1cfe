//! A payload goes with all that quotes it, whatever is in flight.
use super::{CARD, assert_gone, tables_with};
use crate::harness::*;

const LONG_AGO: &str = "2020-01-01T00:00:00Z";
const COPIES: &str =
    "webhook.url += '?card=' + webhook.payload.card; webhook.payload.seen = true; webhook.method = 'PUT'";
const THROWS: &str = "throw new Error('bad ' + webhook.payload.card)";

on_both_engines!(
    expunging_takes_all_that_quotes_the_payload,
    an_attempt_in_flight_brings_nothing_back,
    a_scripts_error_goes_with_its_event,
    expunging_fails_a_waiting_delivery_at_once_and_frees_its_key,
    expunging_fails_a_delivery_that_was_only_just_published,
    an_expunged_event_is_not_queued_again,
    a_pulled_item_can_be_acknowledged_after_its_expunging,
);

async fn start(engine: Engine) -> (App, Team) {
    let site = Site::new(engine).await.with("SVIX_API", "true").with("TRANSFORMATIONS", "true");
    let app = site.with("RETRY_BASE", "50m").without_timeouts().start().await;
    let team = app.team("acme").await;
    (app, team)
}

async fn scripted(team: &Team, path: &str, statements: &str) -> Hook {
    let script = format!("function handler(webhook) {{ {statements}; return webhook; }}");
    team.webhook_with(path, json!({"format": "svix", "transformation": script})).await
}

async fn publish(team: &Team) -> String {
    let message = json!({"title": "Paid", "text": CARD});
    team.publish_event(json!({"type": "order.paid", "data": {"card": CARD}, "message": message})).await
}

async fn expunge(team: &Team, event: &str) {
    team.api.delete(&format!("/api/v1/app/{}/msg/{event}/content", team.id)).await.expect(204);
}

async fn all_attempts(team: &Team) -> Vec<Value> {
    let mut attempts = Vec::new();
    for delivery in team.deliveries("").await {
        attempts.extend(team.attempts(&delivery).await);
    }
    attempts
}

async fn expunging_takes_all_that_quotes_the_payload(engine: Engine) {
    let (app, team) = start(engine).await;
    app.receiver.answer("/echo", Answer::reply(200, &[], CARD));
    scripted(&team, "/echo", COPIES).await;
    scripted(&team, "/throws", THROWS).await;
    scripted(&team, "/forbidden", "webhook.headers = {[webhook.payload.card + ' ']: 'x'}").await;
    let event = publish(&team).await;
    until("the attempts", async || all_attempts(&team).await.len() == 3).await;
    assert_contains(&json!(all_attempts(&team).await).to_string(), &format!("?card={CARD}"));

    expunge(&team, &event).await;
    assert_gone(&app).await;
    let attempts = all_attempts(&team).await;
    assert!(!json!(attempts).to_string().contains(CARD), "{attempts:?}");
    assert_eq!(attempts.iter().filter(|attempt| attempt["error"].is_null()).count(), 1);
}

async fn an_attempt_in_flight_brings_nothing_back(engine: Engine) {
    for (route, status) in [("expunge", 200), ("expunge", 500), ("event", 500), ("team", 500), ("age", 200)] {
        let (app, team) = start(engine).await;
        scripted(&team, "/echo", COPIES).await;
        app.receiver.answer("/echo", Answer::Hang);
        let event = publish(&team).await;
        app.receiver.first("/echo").await;
        match route {
            "expunge" => expunge(&team, &event).await,
            "event" => drop(app.api.delete(&team.path(&format!("/events/{event}"))).await.expect(204)),
            "team" => drop(app.api.delete(&team.path("")).await.expect(204)),
            _ => {
                app.advance(4 * DAY);
                team.delivery_with(&event, "status", "failed").await;
                app.advance(400 * DAY);
            }
        }
        until("the erasure", async || tables_with(&app, CARD).await.is_empty()).await;

        app.receiver.answer("/echo", Answer::reply(status, &[], CARD));
        let in_flight = async || app.api.get("/metrics").await.body.contains("requests_in_flight 1");
        until("the reply", async || !in_flight().await).await;
        app.catch_up().await;
        if route == "expunge" {
            // The record of what was sent stays true.
            let delivery = team.delivery_with(&event, "attempts", 1).await;
            assert_eq!(delivery["status"], if status == 200 { "delivered" } else { "failed" });
            let attempts = json!(team.attempts(&delivery).await).to_string();
            assert!(attempts.contains("PUT") && !attempts.contains(CARD), "{attempts}");
        } else {
            assert_eq!(app.sql().await.count("outhook.transformed_requests").await, 0, "{route}");
        }
        assert_gone(&app).await;
    }
}

#[tokio::test]
async fn an_attempt_that_is_being_recorded_waits_for_an_expunging() {
    let (app, team) = start(Engine::Postgres).await;
    let (sql, other) = (app.sql().await, app.sql().await);
    scripted(&team, "/echo", COPIES).await;
    app.receiver.answer("/echo", Answer::Hang);
    let event = publish(&team).await;
    app.receiver.first("/echo").await;
    until("its filing", async || sql.count("outhook.queue").await == 1).await;

    // Its audit entry comes last, so this holds the expunging open with all else done.
    other.execute("BEGIN; LOCK TABLE outhook.audit IN SHARE MODE").await;
    let waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    tokio::join!(expunge(&team, &event), async {
        app.until_a_lock_is_awaited().await;
        app.receiver.answer("/echo", Answer::reply(200, &[], CARD));
        let has_met = async || sql.count(waiting).await == 2 || sql.count("outhook.attempts").await == 1;
        until("the recording", has_met).await;
        other.execute("COMMIT").await;
    });
    team.delivery_with(&event, "status", "delivered").await;
    assert_gone(&app).await;
}

async fn a_scripts_error_goes_with_its_event(engine: Engine) {
    let (app, team) = start(engine).await;
    let operator = Team::find(&app.api, &app.receiver, "outhook").await;
    operator.webhook("/alerts").await;
    let hook = scripted(&team, "/throws", THROWS).await;
    let stats = async || app.api.get(&format!("{}/stats", hook.path)).await.expect(200);
    let event = publish(&team).await;
    team.delivery_with(&event, "attempts", 1).await;
    assert_contains(&text(&stats().await["last_error"]), CARD);
    app.advance(4 * DAY);
    let alert = app.receiver.first("/alerts").await.json();
    assert_eq!(alert["data"]["last_error"], "the transformation failed");

    app.api.delete(&team.path(&format!("/events/{event}"))).await.expect(204);
    let stats = stats().await;
    assert_eq!(stats["last_error"], "the transformation failed");
    assert_eq!(stats["last_error_code"], "transformation_threw");
    assert_gone(&app).await;
    let logs = app.server.logs();
    assert!(logs.contains("the transformation failed") && !logs.contains(CARD), "{logs}");
}

async fn expunging_fails_a_waiting_delivery_at_once_and_frees_its_key(engine: Engine) {
    let (app, team) = start(engine).await;
    team.webhook_with("/ordered", json!({"ordered": true})).await;
    app.receiver.answer_in_turn("/ordered", [Answer::status(500), Answer::status(200)]);
    let first = publish(&team).await;
    team.delivery_with(&first, "attempts", 1).await;
    let second = team.publish("order.paid", json!({})).await;
    team.delivery_with(&second, "waiting_for", "order").await;

    expunge(&team, &first).await;
    let delivery = team.deliveries(&format!("event_id={first}")).await.remove(0);
    assert_eq!((&delivery["status"], &delivery["last_error_code"]), (&json!("failed"), &json!("unusable")));
    team.delivery_with(&second, "status", "delivered").await;
    assert_eq!(app.receiver.count("/ordered"), 2);
}

async fn expunging_fails_a_delivery_that_was_only_just_published(engine: Engine) {
    let (app, team) = start(engine).await;
    let hook = team.webhook_with("/held", json!({"disabled": true})).await;
    team.pulled(json!({"ordered": true})).await;
    for count in 1..=5 {
        expunge(&team, &publish(&team).await).await;
        assert_eq!(team.deliveries("status=failed").await.len(), 2 * count);
    }
    app.api.patch(&hook.path, json!({"disabled": false})).await.expect(200);
    app.catch_up().await;
    let stats = app.api.get(&format!("{}/stats", hook.path)).await.expect(200);
    assert_eq!(["pending", "delivered", "failed"].map(|state| stats[state].as_u64().unwrap()), [0, 0, 5]);
    assert_eq!((app.receiver.count("/held"), app.api.list(&team.path("/events")).await.len()), (0, 5));
}

async fn an_expunged_event_is_not_queued_again(engine: Engine) {
    let (app, team) = start(engine).await;
    let hook = team.webhook_with("/held", json!({"disabled": true})).await;
    let (event, _) = (publish(&team).await, publish(&team).await);
    expunge(&team, &event).await;

    let new = team.webhook("/new").await;
    for dry_run in [true, false] {
        let all = json!({"since": LONG_AGO, "dry_run": dry_run});
        for (hook, action, count) in [(&hook, "recover", "recovered"), (&new, "replay", "queued")] {
            let reply = app.api.post(&format!("{}/{action}", hook.path), all.clone()).await;
            assert_eq!(reply.expect(202), json!({count: 1}));
        }
    }
    let any = json!({"since": LONG_AGO, "statuses": ["failed", "delivered", "cancelled"]});
    assert_eq!(app.api.post(&format!("{}/recover", hook.path), any).await.expect(202)["recovered"], 0);
    let delivery =
        team.path(&format!("/deliveries/{}", text(&team.deliveries("status=failed").await[0]["id"])));
    assert_contains(
        &app.api.post(&format!("{delivery}/retry"), json!({})).await.expect(409).to_string(),
        "erased",
    );
    assert_eq!(app.api.get(&delivery).await.expect(200)["status"], "failed");
}

async fn a_pulled_item_can_be_acknowledged_after_its_expunging(engine: Engine) {
    let (app, team) = start(engine).await;
    let hook = team.pulled(json!({"ordered": true})).await;
    let pull = async || {
        let page =
            app.api.post(&format!("{}/pull", hook.path), json!({"wait": "10s", "hide_for": "1h"})).await;
        page.expect(200)["items"].clone()
    };
    let (first, second) = (publish(&team).await, team.publish("order.paid", json!({})).await);
    let held = pull().await;

    expunge(&team, &first).await;
    assert_contains(&pull().await.to_string(), &second);
    app.api.post(&format!("{}/ack", hook.path), json!({"ids": [held[0]["id"]]})).await.expect(200);
    team.delivery_with(&first, "status", "delivered").await;
    assert_gone(&app).await;
}
