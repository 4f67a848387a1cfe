//! The audit log.
mod entries;
mod limits;

use crate::harness::*;

/// The whole log, oldest first.
async fn log(app: &App) -> Vec<Value> {
    app.api.list("/v1/audit").await.into_iter().rev().collect()
}

async fn latest(app: &App) -> Value {
    app.api.get("/v1/audit?limit=1").await.expect(200)["items"][0].take()
}

fn actions(entries: &[Value]) -> Vec<String> {
    entries.iter().map(|entry| text(&entry["action"])).collect()
}

fn change(from: impl Into<Value>, to: impl Into<Value>) -> Value {
    json!({"from": from.into(), "to": to.into()})
}
