//! Slack and Discord on the wire. Their limits are tested beside the renderers.
use crate::harness::*;

on_both_engines!(
    one_event_reaches_each_kind_in_its_own_shape,
    discord_is_never_asked_twice_about_a_dead_webhook,
    other_chat_errors_are_retried,
);

async fn one_event_reaches_each_kind_in_its_own_shape(engine: Engine) {
    let app = Site::new(engine).await.with("BRAND", "Acme").start().await;
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    team.slack("token").await;
    let in_thread = "https://discordapp.com/api/webhooks/1/token?thread_id=9";
    team.webhook_with("", json!({"kind": "discord", "url": in_thread})).await;
    let message = json!({"title": "Order paid", "text": "<!channel> @everyone"});
    team.publish_event(json!({"type": "order.paid", "data": {"order": 7}, "message": message})).await;

    assert!(!app.receiver.first("/hook").await.body.contains("Order paid"));

    let slack = app.receiver.first("/services/T1/B1/token").await;
    assert_eq!(slack.header("host"), "hooks.slack.com");
    assert_eq!(slack.json()["blocks"][0]["text"]["text"], "Order paid");
    assert!(!slack.body.contains("<!channel>"));

    let discord = app.receiver.first("/api/").await;
    assert_eq!(discord.path, "/api/v10/webhooks/1/token?thread_id=9&wait=true");
    assert!(discord.header("user-agent").starts_with("DiscordBot ("));
    assert_eq!(discord.json()["username"], "Acme");
    assert_eq!(discord.json()["allowed_mentions"], json!({"parse": []}));
    for request in [slack, discord] {
        assert_eq!(request.header("content-type"), "application/json");
        assert!(request.headers.keys().all(|name| !name.as_str().starts_with("webhook-")));
    }
}

async fn discord_is_never_asked_twice_about_a_dead_webhook(engine: Engine) {
    let app = App::start(engine).await;
    for (status, code) in [(404, 10015), (401, 50027)] {
        let (team, path) = (app.team(&format!("team-{code}")).await, format!("/api/v10/webhooks/1/{code}"));
        let hook = team.discord(&code.to_string()).await;
        app.receiver
            .answer(&path, Answer::reply(status, &[], json!({"message": "No", "code": code}).to_string()));
        let id = team.publish("ping", json!({})).await;
        team.delivery_with(&id, "attempts", 1).await;
        assert_eq!(app.api.get(&hook.path).await.expect(200)["disabled"], true);

        team.publish_many(10).await;
        app.advance(HOUR);
        app.catch_up().await;
        assert_eq!(app.receiver.count(&path), 1);
        assert_eq!(team.delivery_with(&id, "waiting_for", "disabled").await["status"], "pending");
    }
}

async fn other_chat_errors_are_retried(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    team.slack("token").await;
    team.discord("token").await;
    team.webhook("/lookalike").await;
    let unknown_webhook = r#"{"message": "Unknown Webhook", "code": 10015}"#;
    let unknown_channel = r#"{"message": "Unknown Channel", "code": 10003}"#;
    for (path, body) in
        [("/services", "no_service"), ("/api", unknown_channel), ("/lookalike", unknown_webhook)]
    {
        app.receiver.answer_in_turn(path, [Answer::reply(404, &[], body), Answer::status(200)]);
    }
    team.publish("ping", json!({})).await;
    until("three attempts", async || team.deliveries("").await.iter().all(|d| d["attempts"] == 1)).await;

    app.advance(MINUTE);
    team.settled().await;
    assert_eq!(team.deliveries("status=delivered").await.len(), 3);
}
