//! Shorthand for what most tests do with a team.
use super::{Client, Receiver, Value, eventually, json, text, until};

#[derive(Clone)]
pub struct Team {
    pub id: String,
    pub api: Client,
    receiver_url: String,
}

/// A registered destination.
pub struct Hook {
    pub id: String,
    /// Its route in the API.
    pub path: String,
    /// The reply to its creation.
    pub created: Value,
}

impl Hook {
    pub fn secret(&self) -> &str {
        self.created["secret"].as_str().unwrap()
    }

    pub fn token(&self) -> &str {
        self.created["token"].as_str().unwrap()
    }
}

impl Team {
    pub async fn create(api: &Client, receiver: &Receiver, name: &str) -> Self {
        api.post("/v1/teams", json!({"name": name, "external_id": name})).await.expect(201);
        Self::find(api, receiver, name).await
    }

    /// A team that exists already, such as `outhook`.
    pub async fn find(api: &Client, receiver: &Receiver, external_id: &str) -> Self {
        let team = api.get(&format!("/v1/teams/ext:{external_id}")).await.expect(200);
        Self { id: text(&team["id"]), api: api.clone(), receiver_url: receiver.url("") }
    }

    /// The same team through another server, or as another caller.
    pub fn through(&self, api: &Client) -> Self {
        Self { api: api.clone(), ..self.clone() }
    }

    /// `path("/events")` is `/v1/teams/ID/events`.
    pub fn path(&self, rest: &str) -> String {
        format!("/v1/teams/{}{rest}", self.id)
    }

    /// Registers `path` on the receiver.
    pub async fn webhook(&self, path: &str) -> Hook {
        self.webhook_with(path, json!({})).await
    }

    /// `fields` add to `kind`, `name` and `url`, or replace them.
    pub async fn webhook_with(&self, path: &str, fields: Value) -> Hook {
        let mut body =
            json!({"kind": "webhook", "name": "Receiver", "url": format!("{}{path}", self.receiver_url)});
        body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let created = self.api.post(&self.path("/webhooks"), body).await.expect(201);
        let id = text(&created["id"]);
        Hook { path: self.path(&format!("/webhooks/{id}")), id, created }
    }

    /// A destination of kind `pull`.
    pub async fn pulled(&self, mut fields: Value) -> Hook {
        (fields["kind"], fields["url"]) = (json!("pull"), Value::Null);
        self.webhook_with("", fields).await
    }

    /// Its requests reach the receiver at `/services/T1/B1/TOKEN`.
    pub async fn slack(&self, token: &str) -> Hook {
        let url = format!("https://hooks.slack.com/services/T1/B1/{token}");
        self.webhook_with("", json!({"kind": "slack", "url": url})).await
    }

    /// Its requests reach the receiver at `/api/v10/webhooks/1/TOKEN`.
    pub async fn discord(&self, token: &str) -> Hook {
        let url = format!("https://discord.com/api/webhooks/1/{token}");
        self.webhook_with("", json!({"kind": "discord", "url": url})).await
    }

    /// Gives the event's ID.
    pub async fn publish(&self, event_type: &str, data: Value) -> String {
        self.publish_event(json!({"type": event_type, "data": data})).await
    }

    pub async fn publish_event(&self, event: Value) -> String {
        text(&self.api.post(&self.path("/events"), event).await.expect(202)["id"])
    }

    /// Publishes up to 1,000 events in one batch, and gives their IDs.
    pub async fn publish_many(&self, count: usize) -> Vec<String> {
        let event = |n| json!({"team_id": self.id, "type": "order.paid", "data": {"order": n}});
        let events: Vec<_> = (0..count).map(event).collect();
        let reply = self.api.post("/v1/events/batch", json!({"events": events})).await.expect(202);
        reply["items"].as_array().unwrap().iter().map(|item| text(&item["id"])).collect()
    }

    /// `deliveries("status=failed")`
    pub async fn deliveries(&self, filters: &str) -> Vec<Value> {
        self.api.list(&self.path(&format!("/deliveries?{filters}"))).await
    }

    /// Waits until the event's one delivery has `value` in `field`.
    pub async fn delivery_with(&self, event_id: &str, field: &str, value: impl Into<Value>) -> Value {
        let (filter, value) = (format!("event_id={event_id}"), value.into());
        eventually(&format!("a delivery whose {field} is {value}"), async || {
            self.deliveries(&filter).await.into_iter().find(|delivery| delivery[field] == value)
        })
        .await
    }

    /// Newest first.
    pub async fn attempts(&self, delivery: &Value) -> Vec<Value> {
        self.api.list(&self.path(&format!("/deliveries/{}/attempts", text(&delivery["id"])))).await
    }

    /// Waits until no delivery is pending.
    pub async fn settled(&self) {
        let pending = self.path("/deliveries?status=pending&limit=1");
        until("no pending delivery", async || self.api.get(&pending).await.expect(200)["items"] == json!([]))
            .await;
    }
}
