//! Suspending, cancelling, replaying and searching.
mod bulk;
mod search;
mod suspension;

use crate::harness::*;

const LONG_AGO: &str = "2020-01-01T00:00:00Z";

async fn stats(app: &App, hook: &Hook) -> [u64; 4] {
    let stats = app.api.get(&format!("{}/stats", hook.path)).await.expect(200);
    ["pending", "delivered", "failed", "cancelled"].map(|status| stats[status].as_u64().unwrap())
}
