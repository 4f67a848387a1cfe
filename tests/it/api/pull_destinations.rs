//! Registering a destination of kind `pull`, and the life of its token.
use super::{acme, invalid, keys, merged, refused};
use crate::harness::*;

on_both_engines!(
    it_has_no_url_and_shows_its_token_once,
    a_token_dies_when_it_is_replaced_or_its_destination_goes,
    the_next_pull_gets_a_test_ahead_of_the_backlog,
    nothing_is_ever_sent_to_it,
);

async fn it_has_no_url_and_shows_its_token_once(engine: Engine) {
    let (app, team) = acme(engine).await;
    let hook = team.pulled(json!({})).await;
    assert_eq!(keys(&hook.created), ["created_at", "id", "kind", "name", "secret", "token", "updated_at"]);
    assert_eq!(
        keys(&app.api.get(&hook.path).await.expect(200)),
        ["created_at", "id", "kind", "name", "updated_at"]
    );
    let stored = app.sql().await.rows("SELECT * FROM outhook.destinations").await.concat().concat();
    assert!(!stored.contains(hook.token()) && !stored.to_lowercase().contains(&hex::encode(hook.token())));
    assert_eq!(team.pulled(json!({"format": "nn", "secret": "any text"})).await.secret(), "any text");
    app.api.post(&format!("{}/rotate-secret", hook.path), json!({})).await.expect(200);

    let meaningless = json!({"url": "https://receiver.test/", "headers": {"X-A": "a"}, "retry": "stepped", "rate_limit": 1});
    for (field, value) in meaningless.as_object().unwrap() {
        let new = merged(json!({"kind": "pull", "name": "Laptop"}), &json!({field: value}));
        assert_contains(&invalid(&app.api.post(&team.path("/webhooks"), new).await, field), "kind pull");
        invalid(&app.api.patch(&hook.path, json!({field: value})).await, field);
    }
    invalid(&app.api.post(&team.path("/webhooks"), json!({"kind": "webhook", "name": "A"})).await, "url");
}

async fn a_token_dies_when_it_is_replaced_or_its_destination_goes(engine: Engine) {
    let (app, team) = acme(engine).await;
    // A live token is known, and refused here.
    let status = async |token: &str| app.api.with_token(token).get("/v1/me").await.status;
    let rotate = async |hook: &Hook| app.api.post(&format!("{}/rotate-token", hook.path), json!({})).await;
    let (hook, other) = (team.pulled(json!({})).await, team.pulled(json!({})).await);
    app.api.patch(&hook.path, json!({"name": "Renamed"})).await.expect(200);
    assert_eq!(status(hook.token()).await, 403);

    let rotated = rotate(&hook).await.expect(200);
    let token = text(&rotated["token"]);
    assert_eq!((status(hook.token()).await, status(&token).await, rotated.get("secret")), (401, 403, None));
    refused(&rotate(&team.webhook("/hook").await).await, 409, "conflict", None);

    app.api.delete(&hook.path).await.expect(204);
    assert_eq!((status(&token).await, status(other.token()).await), (401, 403));
    app.api.delete(&team.path("")).await.expect(204);
    assert_eq!(status(other.token()).await, 401);
}

async fn nothing_is_ever_sent_to_it(engine: Engine) {
    let (app, team) = acme(engine).await;
    team.pulled(json!({})).await;
    team.publish("order.paid", json!({})).await;
    app.catch_up().await;
    let delivery = &team.deliveries("").await[0];
    assert_eq!((&delivery["status"], &delivery["attempts"]), (&json!("pending"), &json!(0)));
}

async fn the_next_pull_gets_a_test_ahead_of_the_backlog(engine: Engine) {
    let (app, team) = acme(engine).await;
    let (hook, other) = (team.pulled(json!({"ordered": true})).await, team.pulled(json!({})).await);
    let pull = async |hook: &Hook, wait: &str| {
        let (consumer, route) = (app.api.with_token(hook.token()), format!("{}/pull", hook.path));
        consumer.post(&route, json!({"limit": 1, "wait": wait})).await.expect(200)["items"][0].clone()
    };
    let url = app.api.url("");
    let command = ["webhooks", "test", "ext:acme", &hook.id, "--url", &url, "--token", OPERATOR_TOKEN];
    let (item, said) = tokio::join!(pull(&hook, "30s"), app.run(&command));
    assert_contains(&said.success(), "The next pull gets it.");
    assert_contains(&text(&item["body"]), r#""test":true"#);
    assert_eq!([pull(&hook, "0s").await, pull(&other, "0s").await], [Value::Null, Value::Null]);

    let event = team.publish("order.paid", json!({})).await;
    app.api
        .put("/v1/event-types/order.paid", json!({"description": "Paid", "example": {"order": 7}}))
        .await
        .expect(201);
    let test = app.api.post(&format!("{}/test", hook.path), json!({"type": "order.paid"})).await.expect(200);
    assert_eq!([&test["status"], &test["error"]], [&Value::Null; 2]);
    let item = pull(&hook, "0s").await;
    assert_eq!([&item["body"], &item["headers"]["webhook-test"]], [&test["request"]["body"], &json!("true")]);
    let headers = item["headers"].as_object().unwrap().iter();
    let headers =
        headers.map(|(name, value)| (name.parse().unwrap(), text(value).parse().unwrap())).collect();
    let verifier = standardwebhooks::Webhook::new(hook.secret()).unwrap();
    verifier.verify(text(&item["body"]).as_bytes(), &headers).unwrap();
    app.api.post(&format!("{}/ack", hook.path), json!({"ids": [item["id"]]})).await.expect(200);
    assert_eq!(pull(&hook, "10s").await["headers"]["webhook-id"], event);
    assert_eq!(team.api.list(&team.path("/events")).await.len(), 1);
}
