//! Finding one event in a long history, and a destination's figures.
use super::stats;
use crate::harness::*;

on_both_engines!(a_rare_event_is_found_behind_thousands, stats_tell_of_the_last_error_and_success);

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
