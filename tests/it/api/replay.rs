//! Retrying one delivery, and recovering all that a destination missed.
use super::{acme, acme_with_one_retry, column, invalid, refused};
use crate::harness::*;

on_both_engines!(
    a_retry_sends_now_under_the_same_ids,
    a_retried_delivery_has_a_fresh_schedule_and_expiry,
    a_pending_delivery_keeps_its_schedule_and_expiry,
    a_retry_during_an_attempt_is_not_lost,
    a_2xx_ends_a_delivery_however_often_it_was_asked_for_meanwhile,
    a_deleted_destination_cannot_be_retried,
    recovery_takes_the_undelivered_between_two_times,
    recovery_goes_on_past_one_batch,
);

async fn retry(team: &Team, delivery: &Value) -> Reply {
    team.api.send("POST", &team.path(&format!("/deliveries/{}/retry", text(&delivery["id"]))), "").await
}

async fn recover(app: &App, hook: &Hook, range: Value) -> Reply {
    app.api.post(&format!("{}/recover", hook.path), range).await
}

async fn a_retry_sends_now_under_the_same_ids(engine: Engine) {
    let (app, team) = acme(engine).await;
    team.webhook_with("/hook", json!({"format": "nn", "retry": "exponential"})).await;
    app.receiver.answer_in_turn("/hook", [500, 200].map(Answer::status));
    let event = team.publish("order.paid", json!({"order": 7})).await;

    for (attempts, status) in [(1, "pending"), (2, "delivered")] {
        let delivery = team.delivery_with(&event, "attempts", attempts).await;
        assert_eq!(delivery["status"], status);
        assert_eq!(retry(&team, &delivery).await.expect(202)["id"], delivery["id"]);
    }
    let delivery = team.delivery_with(&event, "attempts", 3).await;
    let requests = app.receiver.requests("/hook");
    assert_eq!(requests.len(), 3);
    for request in &requests {
        assert_eq!(request.header("nn-delivery-id"), format!("del_{}", text(&delivery["id"])));
        assert_eq!(request.body, requests[0].body);
    }
}

async fn a_retried_delivery_has_a_fresh_schedule_and_expiry(engine: Engine) {
    let (app, team) = acme(engine).await;
    team.webhook("/hook").await;
    app.receiver.answer("/hook", Answer::status(500));
    let event = team.publish("order.paid", json!({})).await;
    team.delivery_with(&event, "attempts", 1).await;
    app.advance(73 * HOUR);

    retry(&team, &team.delivery_with(&event, "status", "failed").await).await.expect(202);
    let revived = team.delivery_with(&event, "attempts", 2).await;
    assert!(revived["status"] == "pending" && text(&revived["last_error"]).contains("500"), "{revived}");
    let wait = time(&revived["next_attempt_at"]).duration_since(time(&revived["last_attempt_at"]));
    assert!((60..120).contains(&wait.as_secs()), "the first wait again, not {wait:?}");
    assert!(team.deliveries("status=failed").await.is_empty());

    app.advance(71 * HOUR);
    assert_eq!(team.delivery_with(&event, "attempts", 3).await["status"], "pending");
    app.advance(HOUR);
    assert_eq!(team.delivery_with(&event, "status", "failed").await["attempts"], 3);
}

async fn a_pending_delivery_keeps_its_schedule_and_expiry(engine: Engine) {
    let (app, team) = acme(engine).await;
    team.webhook("/hook").await;
    app.receiver.answer("/hook", Answer::status(500));
    let event = team.publish("order.paid", json!({})).await;
    team.delivery_with(&event, "attempts", 1).await;
    app.advance(71 * HOUR);

    retry(&team, &team.delivery_with(&event, "attempts", 2).await).await.expect(202);
    let retried = team.delivery_with(&event, "attempts", 3).await;
    let wait = time(&retried["next_attempt_at"]).duration_since(time(&retried["last_attempt_at"]));
    assert!((240..300).contains(&wait.as_secs()), "the third wait, not {wait:?}");
    app.advance(HOUR);
    assert_eq!(team.delivery_with(&event, "status", "failed").await["attempts"], 3);
}

async fn a_retry_during_an_attempt_is_not_lost(engine: Engine) {
    let app = Site::new(engine).await.without_timeouts().with("RETRY_BASE", "1h").start().await;
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    app.receiver.answer("/hook", Answer::Hang);
    let event = team.publish("order.paid", json!({})).await;
    app.receiver.first("/hook").await;

    retry(&team, &team.deliveries("").await[0]).await.expect(202);
    app.receiver.answer_in_turn("/hook", [500, 200].map(Answer::status));
    team.delivery_with(&event, "status", "delivered").await;
}

async fn a_2xx_ends_a_delivery_however_often_it_was_asked_for_meanwhile(engine: Engine) {
    let app = Site::new(engine).await.without_timeouts().start().await;
    let team = app.team("acme").await;
    let (hook, since) = (team.webhook("/hook").await, json!({"since": app.now().to_string()}));
    app.receiver.answer("/hook", Answer::Hang);
    let event = team.publish("order.paid", json!({})).await;
    app.receiver.first("/hook").await;

    retry(&team, &team.deliveries("").await[0]).await.expect(202);
    for reply in futures_util::future::join_all((0..100).map(|_| recover(&app, &hook, since.clone()))).await {
        assert_eq!(reply.expect(202)["recovered"], 1);
    }
    app.receiver.answer("/hook", Answer::status(200));
    assert_eq!(team.delivery_with(&event, "status", "delivered").await["attempts"], 1);
    app.catch_up().await;
    assert_eq!(app.receiver.count("/hook"), 1);
}

async fn a_deleted_destination_cannot_be_retried(engine: Engine) {
    let (app, team) = acme(engine).await;
    let hook = team.webhook("/hook").await;
    let delivery =
        team.delivery_with(&team.publish("order.paid", json!({})).await, "status", "delivered").await;
    app.api.delete(&hook.path).await.expect(204);

    assert!(refused(&retry(&team, &delivery).await, 409, "conflict", None).contains("deleted"));
    recover(&app, &hook, json!({"since": delivery["created_at"]})).await.expect(404);
    assert_eq!(team.deliveries("").await, [delivery]);
}

async fn recovery_takes_the_undelivered_between_two_times(engine: Engine) {
    let (app, team) = acme_with_one_retry(engine).await;
    let hook = team.webhook_with("/hook", json!({"retry": "stepped"})).await;
    let bystander = team.webhook_with("/bystander", json!({"retry": "stepped"})).await;
    app.receiver.answer("/bystander", Answer::status(500));
    let mut deliveries = Vec::new();
    for status in [500, 500, 200, 500, 500] {
        app.receiver.answer("/hook", Answer::status(status));
        team.publish("order.paid", json!({})).await;
        team.settled().await;
        deliveries.push(team.deliveries(&format!("webhook_id={}", hook.id)).await.remove(0));
        app.advance(HOUR);
    }
    let (since, until) = (&deliveries[1]["created_at"], &deliveries[4]["created_at"]);
    invalid(&recover(&app, &hook, json!({})).await, "since");
    invalid(&recover(&app, &hook, json!({"since": until, "until": since})).await, "until");

    app.receiver.answer("/hook", Answer::status(200));
    let reply = recover(&app, &hook, json!({"since": since, "until": until})).await;
    assert_eq!(reply.expect(202), json!({"recovered": 2}));
    team.settled().await;
    let after = team.deliveries(&format!("webhook_id={}", hook.id)).await;
    assert_eq!(column(&after, "status"), ["failed", "delivered", "delivered", "delivered", "failed"]);
    assert_eq!(after[2], deliveries[2], "what was delivered is not sent again");
    assert_eq!(team.deliveries(&format!("webhook_id={}&status=failed", bystander.id)).await.len(), 5);
    assert_eq!(app.receiver.count("/bystander"), 10);
}

async fn recovery_goes_on_past_one_batch(engine: Engine) {
    let (app, team) = acme(engine).await;
    let hook = team.webhook_with("/hook", json!({"disabled": true})).await;
    let since = app.now().to_string();
    let mut events = team.publish_many(600).await;
    app.advance(73 * HOUR);
    team.settled().await;
    events.extend(team.publish_many(600).await);

    assert_eq!(recover(&app, &hook, json!({"since": since})).await.expect(202), json!({"recovered": 1200}));
    app.api.patch(&hook.path, json!({"disabled": false})).await.expect(200);
    team.settled().await;
    assert_eq!(app.receiver.event_ids("/hook"), sorted(events));
}
