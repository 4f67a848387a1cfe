//! A destination's own `timeout`.
use crate::harness::*;

on_both_engines!(
    a_short_timeout_ends_a_request_and_counts_as_hanging,
    a_long_timeout_outlasts_the_deadline_and_a_handover,
    only_the_operator_raises_a_timeout_and_anyone_keeps_it,
);

async fn a_short_timeout_ends_a_request_and_counts_as_hanging(engine: Engine) {
    let app = Site::new(engine).await.without_timeouts().start().await;
    let team = app.team("acme").await;
    let hook = team.webhook_with("/hook", json!({"timeout": "1s"})).await;
    app.receiver.answer("/hook", Answer::Hang);
    let delivery = team.delivery_with(&team.publish("ping", json!({})).await, "attempts", 1).await;
    assert_contains(&text(&team.attempts(&delivery).await[0]["error"]), "within 1");
    let sql = app.sql().await;
    until("its standing", async || sql.count("outhook.destinations WHERE standing = 'hanging'").await == 1)
        .await;
    let test = app.api.post(&format!("{}/test", hook.path), json!({})).await.expect(200);
    assert_contains(&text(&test["error"]), "within 1");
}

async fn a_long_timeout_outlasts_the_deadline_and_a_handover(engine: Engine) {
    let mut app =
        Site::new(engine).await.with("REQUEST_TIMEOUT", "1s").with("DELIVERY_DEADLINE", "1s").start().await;
    let (patient, usual) = (app.team("patient").await, app.team("usual").await);
    patient.webhook_with("/slow/patient", json!({"timeout": "60s"})).await;
    usual.webhook_with("/slow/usual", json!({"timeout": "7s"})).await;
    app.receiver.answer("/slow", Answer::Hang);
    let (id, published) = (patient.publish("ping", json!({})).await, app.now());
    app.receiver.first("/slow/patient").await;
    let other = usual.publish("ping", json!({})).await;
    app.receiver.first("/slow/usual").await;

    // The other request times out later than a process with these settings would wait to stop.
    let successor = app.serve().await;
    app.server.signal(rustix::process::Signal::TERM);
    let (patient, usual) = (patient.through(&successor.api), usual.through(&successor.api));
    usual.delivery_with(&other, "attempts", 1).await;
    let put_off = patient.delivery_with(&id, "attempts", 0).await;
    assert!(time(&put_off["next_attempt_at"]) > published + MINUTE, "{put_off}");
    assert!(app.server.is_running());

    app.receiver.answer("/slow", Answer::status(200));
    patient.delivery_with(&id, "status", "delivered").await;
    assert_eq!(app.receiver.count("/slow/patient"), 1);
}

async fn only_the_operator_raises_a_timeout_and_anyone_keeps_it(engine: Engine) {
    let app = Site::new(engine).await.with("SVIX_API", "true").start().await;
    let team = app.team("acme").await;
    let (owner, url) = (app.member(&team.id, "owner", true).await, app.receiver.url("/hook"));
    let hook = team.through(&owner).webhook_with("/hook", json!({"timeout": "40s"})).await;
    let whole = |timeout| json!({"kind": "webhook", "name": "New", "url": url, "timeout": timeout});
    assert_contains(
        &owner.post(&team.path("/webhooks"), whole("41s")).await.expect(422).to_string(),
        "operator",
    );
    owner.put(&hook.path, whole("41s")).await.expect(422);
    for timeout in [json!("999ms"), json!("61s"), json!("soon"), json!(5)] {
        assert_contains(
            &app.api.patch(&hook.path, json!({"timeout": timeout})).await.expect(422).to_string(),
            "timeout",
        );
    }
    let pulled = team.pulled(json!({})).await;
    app.api.patch(&pulled.path, json!({"timeout": "5s"})).await.expect(422);

    app.api.patch(&hook.path, json!({"timeout": "60s", "retry": ["1m"]})).await.expect(200);
    assert_contains(&app.api.list(&team.path("/audit")).await[0]["changes"].to_string(), "60s");
    owner.patch(&hook.path, json!({"description": "Orders"})).await.expect(200);
    owner.put(&hook.path, whole("60s")).await.expect(200);
    owner.put(&hook.path, json!({"kind": "webhook", "name": "Other", "url": url})).await.expect(200);
    owner
        .put(&format!("/api/v1/app/{}/endpoint/{}", team.id, hook.id), json!({"url": url}))
        .await
        .expect(200);
    owner.patch(&hook.path, json!({"timeout": "50s"})).await.expect(422);
    let kept = owner.get(&hook.path).await.expect(200);
    assert_eq!((&kept["timeout"], &kept["retry"]), (&json!("60s"), &json!(["1m"])));
    assert_eq!(owner.patch(&hook.path, json!({"timeout": null})).await.expect(200)["timeout"], Value::Null);
}
