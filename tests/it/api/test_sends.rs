//! Sending a test event to one destination.
use super::{acme, refused};
use crate::harness::*;

on_both_engines!(
    a_test_goes_once_to_one_destination,
    a_test_is_marked_in_what_is_signed,
    tests_are_limited_for_each_team,
    a_test_respects_and_sets_a_hold,
    discord_is_not_asked_again_about_a_dead_webhook,
);

async fn test(app: &App, hook: &Hook) -> Reply {
    app.api.send("POST", &format!("{}/test", hook.path), "").await
}

#[track_caller]
fn seconds_to_wait(reply: &Reply) -> u64 {
    refused(reply, 429, "rate_limited", None);
    reply.header("retry-after").unwrap().parse().unwrap()
}

async fn a_test_goes_once_to_one_destination(engine: Engine) {
    let (app, team) = acme(engine).await;
    let hook = team.webhook_with("/tested", json!({"event_types": ["vm.*"], "disabled": true})).await;
    team.webhook("/other").await;
    app.receiver.answer("/tested", Answer::reply(500, &[], "out of order"));

    let attempt = test(&app, &hook).await.expect(200);
    let request = app.receiver.first("/tested").await;
    assert!(request.is_signed_with(hook.secret()));
    assert_eq!(
        (&request.json()["type"], &request.json()["data"]),
        (&json!("outhook.test"), &json!({"test": true}))
    );
    assert_eq!((&attempt["status"], &attempt["response"]), (&json!(500), &json!("out of order")));
    assert_eq!(attempt["request"]["body"], request.body);
    assert_eq!(attempt["request"]["timestamp"].to_string(), request.header("webhook-timestamp"));

    app.advance(HOUR);
    app.catch_up().await;
    assert_eq!((app.receiver.count("/tested"), app.receiver.count("/other")), (1, 0));
    assert!(team.deliveries("").await.is_empty() && app.api.list(&team.path("/events")).await.is_empty());

    assert_eq!(test(&app, &team.slack("token").await).await.expect(200)["error"], Value::Null);
    assert!(text(&app.receiver.first("/services").await.json()["text"]).contains("Test"));
}

async fn a_test_is_marked_in_what_is_signed(engine: Engine) {
    let app = Site::new(engine).await.with("TRANSFORMATIONS", "true").start().await;
    let example = json!({"description": "Paid", "example": {"order": 7}});
    app.api.put("/v1/event-types/order.paid", example).await.expect(201);
    let script = "function handler(webhook) { webhook.payload = {ship: 7}; return webhook; }";
    for (case, (format, script, in_body, in_id)) in [
        ("standard", None, true, false),
        ("nn", None, true, false),
        ("svix", None, false, true),
        ("standard", Some(script), false, true),
        ("nn", Some(script), true, false),
    ]
    .into_iter()
    .enumerate()
    {
        let (team, path) = (app.team(&case.to_string()).await, format!("/{case}"));
        let hook = team.webhook_with(&path, json!({"format": format, "transformation": script})).await;
        let attempt = app.api.post(&format!("{}/test", hook.path), json!({"type": "order.paid"})).await;
        team.publish("order.paid", json!({"order": 7})).await;
        let requests = app.receiver.wait_for(&path, 2).await;
        let marks = |request: &Request| {
            let id = request.headers.get("webhook-id").map_or("", |id| id.to_str().unwrap());
            assert!(format == "nn" || request.is_signed_with(hook.secret()));
            (request.json()["test"] == true, id.starts_with("test_"))
        };
        assert_eq!([marks(&requests[0]), marks(&requests[1])], [(in_body, in_id), (false, false)], "{case}");
        assert_eq!(attempt.expect(200)["request"]["body"], requests[0].body);
    }
}

async fn tests_are_limited_for_each_team(engine: Engine) {
    let (app, team) = acme(engine).await;
    let hooks = [team.webhook("/a").await, team.webhook("/b").await];
    for hook in hooks.iter().cycle().take(10) {
        test(&app, hook).await.expect(200);
    }
    let wait = seconds_to_wait(&test(&app, &hooks[0]).await);
    assert!((1..=60).contains(&wait), "{wait}");
    assert_eq!(app.receiver.count("/"), 10);

    test(&app, &app.team("other").await.webhook("/c").await).await.expect(200);
    app.advance(Duration::from_secs(wait));
    test(&app, &hooks[0]).await.expect(200);
}

async fn a_test_respects_and_sets_a_hold(engine: Engine) {
    let (app, team) = acme(engine).await;
    let hook = team.webhook("/hook").await;
    app.receiver
        .answer_in_turn("/hook", [Answer::reply(429, &[("retry-after", "1800")], ""), Answer::status(200)]);
    assert_eq!(test(&app, &hook).await.expect(200)["status"], 429);

    assert!((1500..=1800).contains(&seconds_to_wait(&test(&app, &hook).await)));
    let event = team.publish("order.paid", json!({})).await;
    team.delivery_with(&event, "waiting_for", "retry_after").await;
    app.catch_up().await;
    assert_eq!(app.receiver.count("/hook"), 1);

    app.advance(30 * MINUTE);
    team.delivery_with(&event, "status", "delivered").await;
    test(&app, &hook).await.expect(200);
}

async fn discord_is_not_asked_again_about_a_dead_webhook(engine: Engine) {
    let (app, team) = acme(engine).await;
    let hook = team.discord("dead").await;
    let unknown_webhook = r#"{"message":"Unknown Webhook","code":10015}"#;
    app.receiver.answer("/api/v10/webhooks/1/dead", Answer::reply(404, &[], unknown_webhook));
    assert_eq!(test(&app, &hook).await.expect(200)["status"], 404);

    let disabled = app.api.get(&hook.path).await.expect(200);
    assert!(disabled["disabled"] == true && disabled["disabled_reason"].is_string(), "{disabled}");
    refused(&test(&app, &hook).await, 409, "conflict", None);
    assert_eq!(app.receiver.count("/api"), 1);

    let mended = json!({"url": "https://discord.com/api/webhooks/1/alive", "disabled": false});
    assert_eq!(app.api.patch(&hook.path, mended).await.expect(200).get("disabled_reason"), None);
    assert_eq!(test(&app, &hook).await.expect(200)["status"], 200);
}
