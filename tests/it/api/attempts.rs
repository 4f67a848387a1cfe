//! What an attempt remembers: where it went, and why it failed.
use super::{acme, column};
use crate::harness::*;

const NEW_KEY: &str = "ICEiIyQlJicoKSorLC0uLzAxMjM0NTY3ODk6Ozw9Pj8=";

on_both_engines!(an_attempt_keeps_its_url_when_the_destination_moves_on, each_failure_has_a_code);

async fn an_attempt_keeps_its_url_when_the_destination_moves_on(engine: Engine) {
    let (mut app, team) = acme(engine).await;
    let hook = team.webhook("/first?token=private").await;
    app.receiver.answer("/first", Answer::status(500));
    let event = team.publish("order.paid", json!({})).await;
    let waiting = team.delivery_with(&event, "attempts", 1).await;
    app.api.patch(&hook.path, json!({"url": app.receiver.url("/second")})).await.expect(200);
    app.advance_to(time(&waiting["next_attempt_at"]));
    team.delivery_with(&event, "status", "delivered").await;

    let urls = ["/second", "/first?token=private"].map(|path| app.receiver.url(path));
    assert_eq!(column(&team.attempts(&waiting).await, "url"), urls);
    app.api.delete(&hook.path).await.expect(204);
    app.set("PREVIOUS_SECRET_KEY", SECRET_KEY);
    app.set("SECRET_KEY", NEW_KEY);
    app.run(&["rekey"]).await.success();
    app.set("PREVIOUS_SECRET_KEY", "");
    app.restart().await;
    assert_eq!(column(&team.attempts(&waiting).await, "url"), urls);

    let sql = app.sql().await;
    assert!(!format!("{:?}", sql.rows("SELECT * FROM outhook.attempts").await).contains("private"));
    assert_eq!(sql.count("outhook.past_urls").await, 2);
    app.advance(31 * DAY);
    until("the URLs to go", async || sql.count("outhook.past_urls").await == 0).await;
    assert_eq!(sql.count("outhook.attempts").await, 0);
}

async fn each_failure_has_a_code(engine: Engine) {
    let (app, team) = acme(engine).await;
    let hook = team.slack("secret-token").await;
    let answers = [
        (Answer::status(500), "http_status"),
        (Answer::status(302), "redirect"),
        (Answer::BytesThenClose(b"SSH-2.0\r\n".into()), "not_http"),
        (Answer::BytesThenClose(Vec::new()), "closed"),
    ];
    for (answer, code) in answers {
        app.receiver.answer("/services", answer);
        let delivery = team.delivery_with(&team.publish("ping", json!({})).await, "attempts", 1).await;
        let attempt = &team.attempts(&delivery).await[0];
        assert_eq!([&attempt["error_code"], &delivery["last_error_code"]], [code; 2]);
        assert_eq!(attempt["url"], "https://hooks.slack.com/…oken");
    }

    app.receiver.answer("/services", Answer::status(200));
    let test = app.api.send("POST", &format!("{}/test", hook.path), "").await.expect(200);
    assert_eq!((&test["error_code"], &test["url"]), (&Value::Null, &hook.created["url"]));
    app.api.delete(&hook.path).await.expect(204);
    team.settled().await;
    assert_eq!(column(&team.deliveries("").await, "last_error_code"), ["destination_deleted"; 4]);
}
