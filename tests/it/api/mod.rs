//! The HTTP API, as its callers see it.
mod attempt_headers;
mod attempts;
mod catalogue;
mod conventions;
mod destinations;
mod examples;
mod history;
mod key_life;
mod masks;
mod operations;
mod paging;
mod people;
mod provisioning;
mod publishing;
mod pull_destinations;
mod replay;
mod roles;
mod secrets;
mod test_sends;
mod versions;

use crate::harness::*;

/// A running installation with the team `ext:acme`.
async fn acme(engine: Engine) -> (App, Team) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    (app, team)
}

/// The same, where a `stepped` delivery fails for good at its second attempt.
async fn acme_with_one_retry(engine: Engine) -> (App, Team) {
    let app = Site::new(engine).await.with("RETRY_STEPS", "1ms").start().await;
    let team = app.team("acme").await;
    (app, team)
}

async fn key(app: &App, scope: &str) -> Client {
    let key = app.api.post("/v1/keys", json!({"name": scope, "scope": scope})).await.expect(201);
    app.api.with_token(&text(&key["token"]))
}

/// Asserts an error reply in the API's shape, and gives its message.
#[track_caller]
fn refused(reply: &Reply, status: u16, code: &str, field: Option<&str>) -> String {
    let error = &reply.expect(status)["error"];
    assert_eq!((error["code"].as_str(), error["field"].as_str()), (Some(code), field), "{reply:?}");
    text(&error["message"])
}

#[track_caller]
fn invalid(reply: &Reply, field: &str) -> String {
    refused(reply, 422, "invalid", Some(field))
}

fn column(items: &[Value], field: &str) -> Vec<String> {
    items.iter().map(|item| text(&item[field])).collect()
}

fn keys(object: &Value) -> Vec<&str> {
    sorted(object.as_object().unwrap().keys().map(String::as_str))
}

/// `base` with `fields` added or replaced.
fn merged(mut base: Value, fields: &Value) -> Value {
    base.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    base
}
