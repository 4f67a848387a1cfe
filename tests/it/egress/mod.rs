//! Receivers that demand more than a signature: a fixed address, credentials, or certificates.
mod auth;
mod oauth2;
mod proxy;
mod redirects;
mod tls;

use crate::console::guest::Guest;
use crate::harness::*;

/// Sends a test event, and gives the attempt.
async fn test_send(app: &App, hook: &Hook) -> Value {
    app.api.post(&format!("{}/test", hook.path), json!({})).await.expect(200)
}

/// Asks for a webhook with these fields, and gives the field at fault and the message.
async fn refusal(app: &App, team: &Team, fields: Value) -> (String, String) {
    let mut body = json!({"kind": "webhook", "name": "Receiver", "url": app.receiver.url("/hook")});
    body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let error = &app.api.post(&team.path("/webhooks"), body).await.expect(422)["error"];
    (text(&error["field"]), text(&error["message"]))
}

/// All that a person or a thief of the database could read about the team.
async fn everything_shown(app: &App, team: &Team) -> String {
    let mut shown = app.server.logs() + &app.api.get(&team.path("/webhooks")).await.body;
    for table in ["destinations", "attempts"] {
        shown += &app.sql().await.rows(&format!("SELECT * FROM outhook.{table}")).await.concat().concat();
    }
    shown
}

/// The team's owner, in the console.
async fn owner(app: &App, team: &Team) -> Guest {
    let person = json!({"email": "owner@example.com", "role": "owner"});
    let link = app.api.post(&team.path("/console-links"), person).await.expect(201);
    Guest::with_link(app, &text(&link["url"])).await
}

/// A delivery's page in English, and then in Korean.
pub async fn delivery_pages(app: &App, team: &Team, delivery: &Value) -> String {
    let path = format!("/console/teams/{}/deliveries/{}", team.id, text(&delivery["id"]));
    let mut owner = owner(app, team).await;
    owner.read(&path).await + &owner.in_korean().read(&path).await
}
