//! Transformations: customers' scripts, run by the real child processes.
mod changes;
mod children;
mod failures;
mod locales;
mod preview;
mod svix_examples;

use crate::harness::*;

async fn start(engine: Engine) -> (App, Team) {
    let app = Site::new(engine).await.with("TRANSFORMATIONS", "true").start().await;
    let team = app.team("acme").await;
    (app, team)
}

/// A script whose handler runs `statements`, which begin on line 2, and returns the webhook.
fn script(statements: &str) -> String {
    format!("function handler(webhook) {{\n{statements};\nreturn webhook;\n}}")
}

/// In format `svix`, where the payload is the event's data.
async fn scripted(team: &Team, path: &str, statements: &str) -> Hook {
    team.webhook_with(path, json!({"format": "svix", "transformation": script(statements)})).await
}

async fn set_script(team: &Team, hook: &Hook, script: &str) {
    team.api.patch(&hook.path, json!({"transformation": script})).await.expect(200);
}

/// Publishes `data` as it is spelled, and gives the delivery's first attempt.
async fn first_attempt(team: &Team, data: &str) -> Value {
    let event = team
        .api
        .send("POST", &team.path("/events"), format!(r#"{{"type":"order.paid","data":{data}}}"#))
        .await;
    let delivery = team.delivery_with(&text(&event.expect(202)["id"]), "attempts", 1).await;
    team.attempts(&delivery).await.remove(0)
}

async fn preview(team: &Team, hook: &Hook, body: Value) -> Reply {
    team.api.post(&format!("{}/preview", hook.path), body).await
}
