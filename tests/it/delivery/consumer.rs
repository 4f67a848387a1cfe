//! Shorthand for the tests of pulling.
use crate::harness::*;

/// A pull destination, as its own token sees it.
#[derive(Clone)]
pub struct Consumer {
    pub api: Client,
    pub path: String,
}

impl Consumer {
    pub fn of(hook: &Hook, api: &Client) -> Self {
        Self { api: api.with_token(hook.token()), path: hook.path.clone() }
    }

    pub async fn ask(&self, action: &str, body: Value) -> Reply {
        self.api.post(&format!("{}/{action}", self.path), body).await
    }

    pub async fn pull(&self, body: Value) -> Vec<Value> {
        serde_json::from_value(self.ask("pull", body).await.expect(200)["items"].take()).unwrap()
    }

    /// Waits for an item, and holds it for an hour.
    pub async fn next(&self) -> Value {
        let pull = json!({"wait": "30s", "hide_for": "1h", "limit": 1});
        eventually("an item", async || self.pull(pull.clone()).await.pop()).await
    }

    pub async fn has_nothing(&self) -> bool {
        self.pull(json!({})).await.is_empty()
    }

    pub async fn ack(&self, items: &[&Value]) -> Value {
        let ids: Value = items.iter().map(|item| item["id"].clone()).collect();
        self.ask("ack", json!({"ids": ids})).await.expect(200)["acknowledged"].take()
    }
}

pub async fn with_a_consumer(engine: Engine) -> (App, Team, Consumer) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let consumer = Consumer::of(&team.pulled(json!({})).await, &app.api);
    (app, team, consumer)
}

pub fn event_id(item: &Value) -> String {
    text(&item["headers"]["webhook-id"])
}
