use crate::harness::*;

on_both_engines!(
    an_event_is_deleted_at_30_days_with_all_that_belongs_to_it,
    pending_and_lately_failed_deliveries_keep_their_event,
);

async fn is_kept(team: &Team, event_id: &str) -> bool {
    team.api.get(&team.path(&format!("/events/{event_id}"))).await.status == 200
}

async fn an_event_is_deleted_at_30_days_with_all_that_belongs_to_it(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    let keyed = json!({"type": "order.paid", "data": {}, "dedupe_key": "order-7"});
    team.publish_many(1000).await;
    let old = team.publish_event(keyed.clone()).await;
    team.settled().await;
    app.advance(2 * HOUR);
    let young = team.publish("order.paid", json!({})).await;
    team.settled().await;

    app.advance(30 * DAY - HOUR);
    let sql = app.sql().await;
    until("the old events to go", async || sql.count("outhook.events").await <= 1).await;
    assert!(is_kept(&team, &young).await);
    assert_eq!((sql.count("outhook.deliveries").await, sql.count("outhook.attempts").await), (1, 1));
    assert_ne!(team.publish_event(keyed).await, old, "its dedupe key is free again");
}

async fn pending_and_lately_failed_deliveries_keep_their_event(engine: Engine) {
    let app = Site::new(engine).await.with("EXPIRE_AFTER", "40d").start().await;
    let team = app.team("acme").await;
    team.webhook("/healthy").await;
    team.webhook_with("/off", json!({"disabled": true, "event_types": ["stuck"]})).await;
    let stuck = team.publish("stuck", json!({})).await;
    // Each younger event shows, by going, that retention has passed over the older one.
    let mut markers = Vec::new();
    for days in [0, 20] {
        app.advance(days * DAY + SECOND);
        markers.push(team.publish("marker", json!({})).await);
        team.delivery_with(&markers[markers.len() - 1], "status", "delivered").await;
    }

    app.advance(11 * DAY);
    until("day 31's deletion", async || !is_kept(&team, &markers[0]).await).await;
    assert!(is_kept(&team, &stuck).await, "a delivery is pending");

    app.advance(9 * DAY);
    team.delivery_with(&stuck, "status", "failed").await;
    app.advance(13 * DAY);
    until("day 53's deletion", async || !is_kept(&team, &markers[1]).await).await;
    assert!(is_kept(&team, &stuck).await, "a delivery failed 13 days ago");

    app.advance(2 * DAY);
    until("day 55's deletion", async || !is_kept(&team, &stuck).await).await;
    assert!(team.deliveries("").await.is_empty());
}

#[tokio::test]
async fn an_attempt_that_ends_during_an_erasure_is_not_kept() {
    let app = Site::new(Engine::Postgres).await.without_timeouts().start().await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    team.webhook("/hook").await;
    app.receiver.answer("/hook", Answer::Hang);
    team.publish("ping", json!({})).await;
    app.receiver.first("/hook").await;
    until("its filing", async || sql.count("outhook.queue").await == 1).await;

    // What the chores do after a team is deleted, held open at the worst moment.
    sql.execute("DELETE FROM outhook.queue").await;
    sql.execute("BEGIN; DELETE FROM outhook.deliveries; DELETE FROM outhook.attempts").await;
    app.receiver.answer("/hook", Answer::status(500));
    app.until_a_lock_is_awaited().await;
    sql.execute("COMMIT").await;

    app.catch_up().await;
    assert_eq!(sql.count("outhook.attempts WHERE status = 500").await, 0);
}
