//! The kinds of script that Svix's documentation shows, retyped: its redirect, and its connectors for chat and for APIs.
use super::{preview, start};
use crate::harness::*;

const REDIRECT: &str = "function handler(webhook) {
    if (webhook.payload.customUrl) {
        webhook.url = webhook.payload.customUrl;
    }
    return webhook;
}";

const SLACK: &str = r#"/**
 * @param webhook the webhook object
 */
function handler(webhook) {
  switch (webhook.eventType) {
    case "invoice.created":
      webhook.payload = { text: `💰 ${webhook.payload.name} created an invoice for $${webhook.payload.amount}` };
      break;
    case "invoice.deleted":
      webhook.payload = { text: `${webhook.payload.name} deleted an invoice` };
      break;
  }

  return webhook
}"#;

const DISCORD: &str = r#"function handler(webhook) {
  webhook.payload = {
    embeds: [{ title: "❌ Cancelled", description: `User ${webhook.payload.user.email} left`, color: 0xff0000 }]
  };
  return webhook;
}"#;

const ANALYTICS: &str = r#"function handler(webhook) {
  webhook.url = "ORIGIN/v1/track";
  webhook.payload = {
    userId: webhook.payload.user.id,
    properties: { ...webhook.payload.properties, email: webhook.payload.user.email },
  };
  return webhook;
}"#;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn svixs_examples_work() {
    let (app, team) = start(Engine::Sqlite).await;
    let (own, custom) = (app.receiver.url("/own"), json!({"customUrl": app.receiver.url("/custom?a=1")}));
    let (slack, discord) =
        ("https://hooks.slack.com/services/T1/B1/t", "https://discord.com/api/webhooks/1/t");
    let invoice = json!({"name": "Acme", "amount": 99.99});
    let user = json!({"user": {"id": "u1", "email": "a@example.com"}, "properties": {"plan": "pro"}});
    let embed = json!({"title": "❌ Cancelled", "description": "User a@example.com left", "color": 0xff0000});
    let tracked = json!({"userId": "u1", "properties": {"plan": "pro", "email": "a@example.com"}});
    let analytics = ANALYTICS.replace("ORIGIN", &app.receiver.url(""));

    for (url, script, data, path, body) in [
        (&*own, REDIRECT, &custom, "/custom?a=1", custom.clone()),
        (&own, REDIRECT, &user, "/own", user.clone()),
        (
            slack,
            SLACK,
            &invoice,
            "/services/T1/B1/t",
            json!({"text": "💰 Acme created an invoice for $99.99"}),
        ),
        (discord, DISCORD, &user, "/api/webhooks/1/t", json!({"embeds": [embed]})),
        (&own, &analytics, &user, "/v1/track", tracked),
    ] {
        let hook =
            team.webhook_with("", json!({"url": url, "format": "svix", "transformation": script})).await;
        let event = team.publish("invoice.created", data.clone()).await;
        let request = app.receiver.first(path).await;
        assert!(request.json() == body && request.is_signed_with(hook.secret()), "{request:?}");
        assert_eq!(
            preview(&team, &hook, json!({"event_id": event})).await.expect(200)["request"]["body"],
            request.body
        );
        app.api.delete(&hook.path).await.expect(204);
    }
}
