//! Slack and Discord on the wire. Their limits are tested beside the renderers.
use crate::harness::*;

on_both_engines!(
    one_event_reaches_each_kind_in_its_own_shape,
    discord_is_never_asked_twice_about_a_dead_webhook,
    other_chat_errors_are_retried,
    discord_gets_only_links_that_work,
    versioned_and_government_urls_are_accepted,
    a_chat_url_is_a_credential_under_kind_webhook_too,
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

async fn discord_gets_only_links_that_work(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    team.discord("token").await;
    let text = "Pay_now https://pay.example.com/i/in_1-a";
    let message = json!({"title": "Due", "text": text, "url": "http://localhost:8040/console"});
    team.publish_event(json!({"type": "invoice.due", "data": {}, "message": message})).await;

    let embed = &app.receiver.first("/api").await.json()["embeds"][0];
    assert_eq!(embed["description"], r"Pay\_now https://pay.example.com/i/in_1-a");
    assert_eq!(embed.get("url"), None);
}

async fn versioned_and_government_urls_are_accepted(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    for (kind, url) in [
        ("discord", "https://discord.com/api/v10/webhooks/1/ten"),
        ("discord", "https://discord.com/api/v9/webhooks/1/nine"),
        ("slack", "https://hooks.slack-gov.com/services/T1/B1/token"),
    ] {
        let hook = team.webhook_with("", json!({"kind": kind, "url": url})).await;
        assert_contains(&text(&hook.created["url"]), ".com/…");
    }
    team.publish("ping", json!({})).await;

    app.receiver.first("/api/v10/webhooks/1/ten?wait=true").await;
    app.receiver.first("/api/v10/webhooks/1/nine?wait=true").await;
    assert_eq!(app.receiver.first("/services").await.header("host"), "hooks.slack-gov.com");
}

async fn a_chat_url_is_a_credential_under_kind_webhook_too(engine: Engine) {
    let app = App::start(engine).await;
    for (host, path) in [("hooks.slack.com", "/services/T1/B1/"), ("discord.com", "/api/webhooks/1/")] {
        let team = app.team(host).await;
        let hook = team.webhook_with("", json!({"url": format!("https://{host}{path}SecretToken")})).await;
        app.receiver.answer(path, Answer::reply(400, &[], format!("no {path}SecretToken")));
        let delivery = team.delivery_with(&team.publish("ping", json!({})).await, "attempts", 1).await;

        assert_eq!(hook.created["url"], format!("https://{host}/…oken"));
        assert_eq!(app.api.list(&team.path("/webhooks")).await[0]["url"], hook.created["url"]);
        assert_eq!(team.attempts(&delivery).await[0]["response"], format!("no {path}[redacted]"));
    }
}

#[tokio::test]
async fn discord_gets_as_many_requests_at_once_as_it_says_it_has_room_for() {
    let app = Site::new(Engine::Sqlite).await.without_timeouts().start().await;
    let team = app.team("acme").await;
    team.discord("token").await;
    let path = "/api/v10/webhooks/1/token";
    app.receiver
        .answer_in_turn(path, [Answer::reply(200, &[("x-ratelimit-remaining", "3")], ""), Answer::Hang]);
    team.publish_many(10).await;

    app.receiver.wait_for(path, 4).await;
    app.catch_up().await;
    assert_eq!(app.receiver.hanging(path), 3);
}

#[tokio::test]
async fn teams_gets_a_card_that_passes_the_published_schema() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    let url =
        "https://prod-1.westeurope.logic.azure.com:443/workflows/1/invoke?api-version=1&sig=SecretToken";
    let hook = team.webhook_with("", json!({"kind": "msteams", "url": url})).await;
    assert_eq!(hook.created["url"], "https://prod-1.westeurope.logic.azure.com/…oken");
    let message = json!({"title": "Order paid", "text": "<at>everyone</at>", "url": "https://shop.example.com/7",
        "fields": [{"name": "Total", "value": "$7"}]});
    team.publish_event(json!({"type": "order.paid", "data": {}, "message": message})).await;
    team.publish("order.shipped", json!({"order": 7})).await;
    app.receiver.first("/workflows").await;
    app.advance(MINUTE);

    let check = async |card: &Value| {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/delivery/check_card.py");
        Process::run(std::process::Command::new("python3").arg(script).arg(card.to_string())).await
    };
    for request in app.receiver.wait_for("/workflows", 2).await {
        assert!(!request.body.contains("<at>"));
        let mut card = request.json()["attachments"][0]["content"].take();
        check(&card).await.success();
        card["body"][0]["type"] = "Paragraph".into();
        assert_contains(&check(&card).await.failure(), "ValidationError");
    }
}
