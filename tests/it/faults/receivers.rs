//! Every webhook, on one TLS server that mostly says yes. It keeps a few words of each request, not all.
use super::Shared;
use super::ledger::{Destination, Receipt, Span};
use crate::harness::*;
use anyhow::{Result, bail};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper::{HeaderMap, Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use rand::prelude::*;
use standardwebhooks::Webhook;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Instant;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone, Copy)]
enum Mood {
    Prompt,
    Slow,
    Failing,
    HangingUp,
    Busy,
}

/// Weights.
const MOODS: [(Mood, u32); 5] =
    [(Mood::Prompt, 9_000), (Mood::Slow, 500), (Mood::Failing, 400), (Mood::HangingUp, 95), (Mood::Busy, 5)];

/// For some destinations, ordered ones among them. A receipt is well signed only if the changed body was signed.
const SCRIPT: &str =
    "function handler(webhook) { webhook.payload = { data: webhook.payload.data }; return webhook; }";

pub struct Receivers {
    address: SocketAddr,
    ledger: Shared,
    _task: AbortOnDropHandle<()>,
}

impl Receivers {
    pub async fn start(ledger: &Shared, rng: StdRng) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let task = tokio::spawn(accept(listener, ledger.clone(), Arc::new(rng.into())));
        Self { address, ledger: ledger.clone(), _task: AbortOnDropHandle::new(task) }
    }

    /// Brings its own secret, since a delivery may arrive before the reply does.
    pub async fn register(&self, api: &Client, team: usize, ordered: bool) {
        let secret = format!("whsec_{}", BASE64_STANDARD.encode(rand::random::<[u8; 32]>()));
        let (number, filtered, path) = {
            let mut ledger = self.ledger.lock().unwrap();
            let number = ledger.destinations.len();
            // Ordered and scripted ones are among these, and some teams have none.
            let filtered = number % 11 == 4;
            ledger.destinations.push(Destination {
                team,
                secret: secret.clone(),
                ordered,
                filtered,
                registered: Span::now(),
            });
            (number, filtered, format!("/v1/teams/{}/webhooks", ledger.teams[team]))
        };
        let url = format!("https://{}/{number}", self.address);
        let mut body = json!({"kind": "webhook", "name": "Flaky", "url": url, "secret": secret, "external_id": url, "ordered": ordered});
        if filtered {
            body["filter"] = json!({"data": {"flagged": true}});
        }
        if number % 7 == 0 {
            body["transformation"] = json!(SCRIPT);
        }
        until("a registration", async || matches!(api.post(&path, body.clone()).await.status, 201 | 409))
            .await;
        self.ledger.lock().unwrap().destinations[number].registered.to = Instant::now();
    }
}

async fn accept(listener: TcpListener, ledger: Shared, rng: Arc<Mutex<StdRng>>) {
    let tls = certificates::tls_acceptor(&["127.0.0.1"]);
    while let Ok((socket, _)) = listener.accept().await {
        socket.set_nodelay(true).ok();
        let (ledger, rng) = (ledger.clone(), rng.clone());
        let service = service_fn(move |request| {
            let (mood, _) = *MOODS.choose_weighted(&mut rng.lock().unwrap(), |(_, weight)| *weight).unwrap();
            receive(request, ledger.clone(), mood)
        });
        let handshake = tls.accept(socket);
        tokio::spawn(async move {
            let stream = TokioIo::new(handshake.await.ok()?);
            http1::Builder::new().serve_connection(stream, service).await.ok()
        });
    }
}

async fn receive(
    request: hyper::Request<Incoming>,
    ledger: Shared,
    mood: Mood,
) -> Result<Response<Empty<Bytes>>> {
    let (head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    let destination: usize = head.uri.path()[1..].parse()?;
    note_receipt(&ledger, destination, &head.headers, &body, matches!(mood, Mood::Prompt | Mood::Slow))?;

    let mut reply = Response::builder();
    match mood {
        Mood::Prompt => {}
        Mood::Slow => tokio::time::sleep(SECOND / 5).await,
        Mood::Failing => reply = reply.status(500),
        Mood::HangingUp => bail!("no reply"),
        Mood::Busy => reply = reply.status(429).header("retry-after", "1"),
    }
    Ok(reply.body(Empty::new())?)
}

pub fn note_receipt(
    ledger: &Shared,
    destination: usize,
    headers: &HeaderMap,
    body: &[u8],
    accepted: bool,
) -> Result<()> {
    let verifier = Webhook::new(&ledger.lock().unwrap().destinations[destination].secret)?;
    let event = serde_json::from_value(serde_json::from_slice::<Value>(body)?["data"]["event"].take())?;
    let well_signed = verifier.verify(body, headers).is_ok();
    let webhook_id = headers["webhook-id"].to_str()?.into();
    let receipts = &mut ledger.lock().unwrap().receipts;
    receipts.push(Receipt { event, destination, webhook_id, well_signed, accepted, at: Instant::now() });
    Ok(())
}
