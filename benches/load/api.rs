//! The platform's side: calls to one process's API.
use crate::receiver::Receiver;
use crate::signature;
use crate::stand::OPERATOR_TOKEN;
use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{Request, StatusCode};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;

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

    pub async fn post(&self, path: &str, body: String) -> Result<(StatusCode, Bytes)> {
        let request = Request::post(format!("{}{path}", self.origin))
            .header("authorization", format!("Bearer {OPERATOR_TOKEN}"))
            .header("content-type", "application/json")
            .body(Full::from(body))?;
        let reply = tokio::time::timeout(Duration::from_secs(30), self.client.request(request)).await??;
        Ok((reply.status(), reply.collect().await?.to_bytes()))
    }

    /// Teams with `fanout` destinations each, which answer after `delay`.
    pub async fn add_teams(&self, count: usize, fanout: usize, delay: Duration) -> Result<Teams> {
        let mut teams = Vec::new();
        for _ in 0..count {
            let id = self.create("/v1/teams", json!({"name": "load"}), "id").await?;
            let mut destinations = Vec::new();
            for _ in 0..fanout {
                let (number, url) = self.receiver.add_destination(delay);
                let webhook = json!({"kind": "webhook", "name": "load", "url": url});
                let secret = self.create(&format!("/v1/teams/{id}/webhooks"), webhook, "secret").await?;
                self.receiver.trust(number, signature::key(&secret)?);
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
