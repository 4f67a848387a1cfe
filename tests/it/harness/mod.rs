//! Real parts for tests. Everything listens on loopback, and ends when its owner is dropped.
//!
//! ```ignore
//! on_both_engines!(an_event_arrives);
//! async fn an_event_arrives(engine: Engine) {
//!     let app = Site::new(engine).await.with("BRAND", "Acme").start().await;
//!     let team = app.team("acme").await;
//!     let hook = team.webhook("/orders").await;
//!     team.publish("order.paid", json!({"order": 7})).await;
//!     assert!(app.receiver.first("/orders").await.is_signed_with(hook.secret()));
//! }
//! ```
pub mod certificates;
mod client;
mod database;
mod dns;
mod link;
mod postgres;
mod process;
mod receiver;
mod site;
mod team;

pub use client::{Client, Reply};
pub use database::{Engine, Sql};
pub use link::Link;
pub use postgres::{Cluster, PgBouncer, own_loopback_address};
pub use process::{Output, Process};
pub use receiver::{Answer, Receiver, Request};
pub use serde_json::{Value, json};
pub use site::{App, OPERATOR_TOKEN, SECRET_KEY, Server, Site};
pub use std::time::Duration;
pub use team::{Hook, Team};

use std::time::Instant;

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(24 * 3600);

/// Only a failing test waits this long, so it is generous to a busy machine.
const PATIENCE: Duration =
    Duration::from_secs(if option_env!("OUTHOOK_TEST_IMPATIENT").is_some() { 40 } else { 120 });

/// Runs `async fn name(engine: Engine)` as the tests `name::sqlite` and `name::postgres`.
macro_rules! on_both_engines {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn sqlite() {
                super::$name($crate::harness::Engine::Sqlite).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn postgres() {
                super::$name($crate::harness::Engine::Postgres).await;
            }
        }
    )+};
}

/// Waits until `probe` gives a value.
pub async fn eventually<T>(what: &str, probe: impl AsyncFnMut() -> Option<T>) -> T {
    within(PATIENCE, what, probe).await
}

async fn within<T>(patience: Duration, what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        assert!(started.elapsed() < patience, "gave up waiting for {what}");
        let pause = (started.elapsed() / 4).clamp(Duration::from_millis(5), Duration::from_millis(200));
        tokio::time::sleep(pause).await;
    }
}

/// Waits until `holds` is true.
pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || holds().await.then_some(())).await;
}

/// The string in a JSON value.
#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).to_owned()
}

/// The RFC 3339 time in a JSON value.
#[track_caller]
pub fn time(value: &Value) -> jiff::Timestamp {
    text(value).parse().unwrap()
}

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

#[track_caller]
pub fn assert_contains(whole: &str, part: &str) {
    assert!(whole.contains(part), "no {part:?} in {whole:?}");
}
