//! The platform's side: calls to one process's API.
use crate::receiver::{Manner, Receiver};
use crate::signature;
use crate::stand::OPERATOR_TOKEN;
use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{Method, Request, StatusCode};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::{Duration, Instant};

#[derive(Clone)]
pub struct Team {
    pub id: String,
    /// By their numbers at the receiver.
    pub destinations: Vec<usize>,
}

pub type Teams = Arc<[Team]>;

#[derive(Clone)]
pub struct Api {
    origin: String,
    client: Client<HttpConnector, Full<Bytes>>,
    pub receiver: &'static Receiver,
}

impl Api {
    pub fn new(origin: String, receiver: &'static Receiver) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.set_nodelay(true);
        // Shorter than Outhook's own idle timeout, so that no request meets a closing connection.
        let client =
            Client::builder(TokioExecutor::new()).pool_idle_timeout(Duration::from_secs(30)).build(tcp);
        Self { origin, client, receiver }
    }

    pub fn with_new_connections(&self) -> Self {
        Self::new(self.origin.clone(), self.receiver)
    }

    pub async fn get(&self, path: &str) -> Result<String> {
        let (status, reply) = self.send(Method::GET, path, String::new()).await?;
        ensure!(status.is_success(), "GET {path}: {status} {reply:?}");
        Ok(String::from_utf8(reply.into())?)
    }

    pub async fn post(&self, path: &str, body: String) -> Result<(StatusCode, Bytes)> {
        self.send(Method::POST, path, body).await
    }

    pub async fn send(&self, method: Method, path: &str, body: String) -> Result<(StatusCode, Bytes)> {
        let request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.origin))
            .header("authorization", format!("Bearer {OPERATOR_TOKEN}"))
            .header("content-type", "application/json")
            .body(Full::from(body))?;
        let reply = tokio::time::timeout(Duration::from_secs(300), self.client.request(request)).await??;
        Ok((reply.status(), reply.collect().await?.to_bytes()))
    }

    pub async fn until_gauge(&self, name: &str, value: f64) -> Result<()> {
        let started = Instant::now();
        let shows_it =
            |line: &str| line.strip_prefix(name).is_some_and(|rest| rest.trim().parse() == Ok(value));
        while !self.get("/metrics").await?.lines().any(shows_it) {
            ensure!(started.elapsed() < Duration::from_secs(60), "{name} did not become {value}");
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    /// A delivery's last writes come after its arrival.
    pub async fn until_all_is_recorded(&self) -> Result<()> {
        self.until_gauge("outhook_pending_deliveries", 0.0).await
    }

    /// Teams with `fanout` destinations each.
    pub async fn add_teams(&self, count: usize, fanout: usize, manner: impl Into<Manner>) -> Result<Teams> {
        self.add_teams_with(count, fanout, manner.into(), || json!({})).await
    }

    /// `fields` gives each destination's optional ones.
    pub async fn add_teams_with(
        &self,
        count: usize,
        fanout: usize,
        manner: Manner,
        fields: impl Fn() -> Value,
    ) -> Result<Teams> {
        let is_discord = matches!(manner, Manner::Discord(_) | Manner::DiscordForbidden);
        let mut teams = Vec::new();
        for _ in 0..count {
            let id = self.create("/v1/teams", json!({"name": "load"}), "id").await?;
            let (path, mut destinations) = (format!("/v1/teams/{id}/webhooks"), Vec::new());
            for _ in 0..fanout {
                let ((number, url), mut new) = (self.receiver.add_destination(manner), fields());
                new["kind"] = json!(if is_discord { "discord" } else { "webhook" });
                (new["name"], new["url"]) = (json!("load"), new.get("url").cloned().unwrap_or(json!(url)));
                if is_discord {
                    self.create(&path, new, "id").await?;
                } else {
                    self.receiver.trust(number, signature::key(&self.create(&path, new, "secret").await?)?);
                }
                destinations.push(number);
            }
            teams.push(Team { id, destinations });
        }
        Ok(teams.into())
    }

    async fn create(&self, path: &str, body: Value, field: &str) -> Result<String> {
        let (status, reply) = self.post(path, body.to_string()).await?;
        ensure!(status.is_success(), "POST {path}: {status} {reply:?}");
        let reply: Value = serde_json::from_slice(&reply)?;
        Ok(reply[field].as_str().with_context(|| format!("no {field} in {reply}"))?.into())
    }
}
