//! The customers' side: one TLS server that stands for every destination, verifies, and notes arrivals.
use crate::signature;
use anyhow::{Context, Result};
use aws_lc_rs::hmac;
use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper::{Request, Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use tokio::net::{TcpListener, TcpSocket};
use tokio_rustls::TlsAcceptor;

pub const AT_ONCE: Duration = Duration::ZERO;
/// Longer than any sender waits.
pub const NEVER: Duration = Duration::from_secs(120);

/// When each event, by its number in its run, first reached each destination.
pub type Arrivals = HashMap<(usize, usize), Instant>;

#[derive(Debug, Default)]
pub struct Faults {
    pub missing: usize,
    pub duplicates: usize,
    pub bad_signatures: usize,
}

#[derive(Default)]
pub struct Ledger {
    destinations: usize,
    keys: HashMap<usize, hmac::Key>,
    pub runs: Vec<Arrivals>,
    pub faults: Faults,
}

pub struct Receiver {
    address: SocketAddr,
    ca_file: PathBuf,
    ledger: Mutex<Ledger>,
}

impl Receiver {
    pub fn start() -> Result<&'static Self> {
        let socket = TcpSocket::new_v4()?;
        socket.bind(([127, 0, 0, 1], 0).into())?;
        let listener = socket.listen(4096)?;
        let address = listener.local_addr()?;

        // The usual curve on the web. A handshake with rcgen's default, P-384, costs several times as much.
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        let certificate = rcgen::CertificateParams::new([address.ip().to_string()])?.self_signed(&key)?;
        let ca_file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("load-receiver.pem");
        std::fs::write(&ca_file, certificate.pem())?;
        let tls = rustls::ServerConfig::builder_with_provider(crate::tls_provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.into()], key.into())?;

        let receiver: &Self = Box::leak(Box::new(Self { address, ca_file, ledger: Mutex::default() }));
        tokio::spawn(receiver.accept(listener, Arc::new(tls).into()));
        Ok(receiver)
    }

    pub fn ca_file(&self) -> &Path {
        &self.ca_file
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap()
    }

    /// The number and URL of a new destination that answers after `delay`.
    pub fn add_destination(&self, delay: Duration) -> (usize, String) {
        let mut ledger = self.ledger();
        ledger.destinations += 1;
        let number = ledger.destinations;
        (number, format!("https://{}/{number}/{}", self.address, delay.as_millis()))
    }

    pub fn trust(&self, destination: usize, key: hmac::Key) {
        self.ledger().keys.insert(destination, key);
    }

    /// Events carry their run's number, so that loads which overlap are counted apart.
    pub fn begin_run(&self) -> usize {
        let mut ledger = self.ledger();
        ledger.runs.push(Arrivals::new());
        ledger.runs.len() - 1
    }

    pub fn take_faults(&self) -> Faults {
        std::mem::take(&mut self.ledger().faults)
    }

    async fn accept(&'static self, listener: TcpListener, tls: TlsAcceptor) {
        while let Ok((stream, _)) = listener.accept().await {
            let _ = stream.set_nodelay(true);
            let handshake = tls.accept(stream);
            tokio::spawn(async move {
                let Ok(stream) = handshake.await else { return };
                let service = service_fn(|request| self.receive(request));
                let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
            });
        }
    }

    async fn receive(&self, request: Request<Incoming>) -> Result<Response<Empty<Bytes>>> {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let (destination, delay) = head.uri.path()[1..].split_once('/').context("an unknown path")?;
        let delay = Duration::from_millis(delay.parse()?);
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        self.note(destination.parse()?, &head.headers, str::from_utf8(&body)?)?;
        Ok(Response::default())
    }

    fn note(&self, destination: usize, headers: &hyper::HeaderMap, body: &str) -> Result<()> {
        let (run, seq) = (number_after(body, r#""run":"#)?, number_after(body, r#""seq":"#)?);
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let Ledger { keys, runs, faults, .. } = &mut *self.ledger();
        let (id, timestamp) = (header("webhook-id"), header("webhook-timestamp"));
        if header("webhook-signature") != signature::sign(&keys[&destination], id, timestamp, body.as_bytes())
        {
            faults.bad_signatures += 1;
        }
        runs[run]
            .entry((seq, destination))
            .and_modify(|_| faults.duplicates += 1)
            .or_insert_with(Instant::now);
        Ok(())
    }
}

/// Parsing the whole body would take time from the sender under test.
fn number_after(body: &str, key: &str) -> Result<usize> {
    let (_, rest) = body.split_once(key).with_context(|| format!("no {key} in the body"))?;
    Ok(rest.split([',', '}']).next().unwrap_or_default().parse()?)
}
