//! Choosing events by their content.
mod costly;
mod editing;
mod routing;
mod unfiled;

use crate::harness::*;

const LONG_AGO: &str = "2020-01-01T00:00:00Z";

/// A destination's fields, with a filter for amounts from `least` up.
fn from(least: u32, mut fields: Value) -> Value {
    fields["filter"] = json!({"data": {"amount": {"$gte": least}}});
    fields
}

/// Holds each of an event's `zeros` against this many values, and matches none.
fn costly(values: usize) -> Value {
    json!({"data": {"zeros": {"$or": vec![1; values]}}})
}

async fn order(team: &Team, amount: u32) -> String {
    team.publish("order.paid", json!({"amount": amount})).await
}

/// In the order of their arrival.
fn amounts(app: &App, path: &str) -> Vec<u64> {
    app.receiver
        .requests(path)
        .iter()
        .map(|request| request.json()["data"]["amount"].as_u64().unwrap())
        .collect()
}

/// A delivery to a filtered destination is in no list until it is filed.
async fn drained(app: &App) {
    let sql = app.sql().await;
    until("an empty inbox and queue", async || sql.backlog().await == 0).await;
}
