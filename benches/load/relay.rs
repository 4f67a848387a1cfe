//! The ceiling that rates are compared with: Outhook's three hot routes with no storage, guard or retries.
use crate::signature;
use anyhow::Result;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{Request, Response, Uri, body::Incoming, server::conn::http1, service::service_fn};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use std::path::Path;
use std::sync::RwLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::UNIX_EPOCH;
use tokio::sync::Semaphore;

const SECRET: &str = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";
const REQUESTS_IN_FLIGHT: usize = 256;

struct Relay {
    teams: RwLock<Vec<Vec<Uri>>>,
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    key: aws_lc_rs::hmac::Key,
    events: AtomicU64,
    slots: Semaphore,
}

pub async fn serve(ca_file: &Path) -> Result<()> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(ca_file)?)?;
    let tls = rustls::ClientConfig::builder_with_provider(crate::tls_provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let https = HttpsConnectorBuilder::new().with_tls_config(tls).https_only().enable_http1();
    let relay: &Relay = Box::leak(Box::new(Relay {
        teams: RwLock::default(),
        client: Client::builder(TokioExecutor::new()).build(https.wrap_connector(tcp)),
        key: signature::key(SECRET)?,
        events: AtomicU64::new(0),
        slots: Semaphore::new(REQUESTS_IN_FLIGHT),
    }));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("Listening on http://{}", listener.local_addr()?);
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        let service = service_fn(|request| relay.answer(request));
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

impl Relay {
    async fn answer(&'static self, request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let reply = match head.uri.path().split('/').skip(2).collect::<Vec<_>>()[..] {
            ["teams"] => {
                let mut teams = self.teams.write().unwrap();
                teams.push(Vec::new());
                format!(r#"{{"id":"{}"}}"#, teams.len() - 1)
            }
            ["teams", team, "webhooks"] => {
                let json: serde_json::Value = serde_json::from_slice(&body)?;
                let url = json["url"].as_str().unwrap_or_default().parse()?;
                self.teams.write().unwrap()[team.parse::<usize>()?].push(url);
                format!(r#"{{"secret":"{SECRET}"}}"#)
            }
            ["teams", team, "events"] => {
                let id = format!("{:022}", self.events.fetch_add(1, Relaxed));
                let urls = self.teams.read().unwrap()[team.parse::<usize>()?].clone();
                for url in urls {
                    self.forward(url, &id, body.clone()).await?;
                }
                format!(r#"{{"id":"{id}"}}"#)
            }
            _ => anyhow::bail!("the relay has no route {}", head.uri),
        };
        Ok(Response::new(reply.into()))
    }

    async fn forward(&'static self, url: Uri, id: &str, body: Bytes) -> Result<()> {
        let slot = self.slots.acquire().await?;
        let now = UNIX_EPOCH.elapsed()?.as_secs().to_string();
        let request = Request::post(url)
            .header("webhook-signature", signature::sign(&self.key, id, &now, &body))
            .header("webhook-id", id)
            .header("webhook-timestamp", now)
            .body(Full::new(body))?;
        tokio::spawn(async move {
            let _ = self.client.request(request).await;
            drop(slot);
        });
        Ok(())
    }
}
