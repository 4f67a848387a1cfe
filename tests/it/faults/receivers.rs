//! Every webhook, on one TLS server that mostly says yes. It keeps a few words of each request, not all.
use super::Shared;
use super::formats::{Format, note_receipt};
use super::ledger::{Destination, Span};
use crate::harness::*;
use anyhow::{Result, bail};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper::{Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use rand::prelude::*;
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
    "function handler(it) { it.payload = { data: it.payload.data, object: it.payload.object }; return it; }";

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

    pub async fn register(&self, api: &Client, team: usize, ordered: bool) {
        let (number, path, mut body) = new_destination(&self.ledger, team, ordered, false);
        let url = json!(format!("https://{}/{number}", self.address));
        (body["external_id"], body["url"]) = (url.clone(), url);
        if number % 7 == 0 {
            body["transformation"] = json!(SCRIPT);
        }
        until("a registration", async || matches!(api.post(&path, body.clone()).await.status, 201 | 409))
            .await;
        self.ledger.lock().unwrap().destinations[number].registered.to = Instant::now();
    }
}

/// Enters one in the ledger, and gives its number, and the path and the fields to create it with.
/// It brings its own secret, since a delivery may arrive before the reply does.
pub fn new_destination(ledger: &Shared, team: usize, ordered: bool, pulled: bool) -> (usize, String, Value) {
    let mut ledger = ledger.lock().unwrap();
    let (number, key) = (ledger.destinations.len(), rand::random::<[u8; 32]>());
    // The periods share no factor, so these meet order, pulling, scripts and each other. Some teams have no filter.
    let (filtered, format) = (number % 11 == 4, if number % 5 == 0 { Format::Own } else { Format::Standard });
    // Nothing is owed to it until its registration is answered.
    let registered = Span { to: Instant::now() + DAY, ..Span::now() };
    ledger.destinations.push(Destination { team, format, key, ordered, pulled, filtered, registered });
    let mut fields = json!({
        "kind": if pulled { "pull" } else { "webhook" },
        "name": number.to_string(),
        "secret": format!("whsec_{}", BASE64_STANDARD.encode(key)),
        "format": format.name(),
        "ordered": ordered,
        "event_types": ["fault.run"],
    });
    if filtered {
        fields["filter"] = json!({"data": {"flagged": true}});
    }
    (number, format!("/v1/teams/{}/webhooks", ledger.teams[team].id), fields)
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
    note_receipt(&ledger, destination, &head.headers, &body, matches!(mood, Mood::Prompt | Mood::Slow));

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
