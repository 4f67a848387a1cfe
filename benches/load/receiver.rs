//! The customers' side: one TLS server that stands for every destination, verifies, and notes arrivals.
use crate::signature;
use anyhow::{Context, Result};
use aws_lc_rs::hmac;
use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper::{Request, Response, StatusCode, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::{Builder, Runtime};
use tokio_rustls::TlsAcceptor;

pub const AT_ONCE: Duration = Duration::ZERO;
/// Longer than any sender waits.
pub const NEVER: Duration = Duration::from_secs(120);

pub const DISCORD_HOST: &str = "discord.com";

/// How a destination answers, and after how long.
#[derive(Clone, Copy)]
pub enum Manner {
    Webhook(Duration),
    /// A webhook on the second thread.
    Watched(Duration),
    Discord(Duration),
    DiscordForbidden,
}

impl From<Duration> for Manner {
    fn from(delay: Duration) -> Self {
        Self::Webhook(delay)
    }
}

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
    /// By destination.
    manners: Vec<Manner>,
    hanging_once: HashSet<usize>,
    keys: HashMap<usize, hmac::Key>,
    pub runs: Vec<Arrivals>,
    pub faults: Faults,
}

pub struct Receiver {
    address: SocketAddr,
    /// Serves `second_address`. What is timed there does not wait behind other teams' handshakes and requests.
    pub second_thread: Runtime,
    pub second_address: SocketAddr,
    ca_file: PathBuf,
    ledger: Mutex<Ledger>,
}

impl Receiver {
    pub fn start() -> Result<&'static Self> {
        let second_thread = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = listen()?;
        let second_listener = {
            let _there = second_thread.enter();
            listen()?
        };
        let (address, second_address) = (listener.local_addr()?, second_listener.local_addr()?);

        // The usual curve on the web. A handshake with rcgen's default, P-384, costs several times as much.
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        let names = [address.ip().to_string(), DISCORD_HOST.into()];
        let certificate = rcgen::CertificateParams::new(names)?.self_signed(&key)?;
        let ca_file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("load-receiver.pem");
        std::fs::write(&ca_file, certificate.pem())?;
        let tls = rustls::ServerConfig::builder_with_provider(crate::tls_provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.into()], key.into())?;

        let receiver = Self { address, second_thread, second_address, ca_file, ledger: Mutex::default() };
        let (receiver, tls): (&Self, _) = (Box::leak(Box::new(receiver)), TlsAcceptor::from(Arc::new(tls)));
        tokio::spawn(receiver.accept(listener, tls.clone()));
        receiver.second_thread.spawn(receiver.accept(second_listener, tls));
        Ok(receiver)
    }

    pub fn ca_file(&self) -> &Path {
        &self.ca_file
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap()
    }

    /// The number and URL of a new destination.
    pub fn add_destination(&self, manner: Manner) -> (usize, String) {
        let manners = &mut self.ledger().manners;
        let number = manners.len();
        manners.push(manner);
        let base = match manner {
            Manner::Webhook(_) => self.address.to_string(),
            Manner::Watched(_) => self.second_address.to_string(),
            Manner::Discord(_) | Manner::DiscordForbidden => format!("{DISCORD_HOST}/api/webhooks/{number}"),
        };
        (number, format!("https://{base}/{number}"))
    }

    pub fn change_manner(&self, destination: usize, manner: Manner) {
        self.ledger().manners[destination] = manner;
    }

    /// Its next request gets no answer.
    pub fn hang_once(&self, destination: usize) {
        self.ledger().hanging_once.insert(destination);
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
        let (_, destination) = head.uri.path().rsplit_once('/').context("an unknown path")?;
        let (destination, body) = (destination.parse()?, str::from_utf8(&body)?);
        let delay = match self.manner_of(destination) {
            Manner::DiscordForbidden => {
                return Ok(Response::builder().status(StatusCode::FORBIDDEN).body(Empty::new())?);
            }
            Manner::Webhook(NEVER) => NEVER,
            Manner::Discord(delay) => {
                self.note(destination, number_after(body, "run ")?, number_after(body, "seq ")?);
                delay
            }
            Manner::Webhook(delay) | Manner::Watched(delay) => {
                self.take(destination, &head.headers, body)?;
                delay
            }
        };
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        Ok(Response::default())
    }

    /// Verifies a signed request, and notes its arrival.
    pub fn take(&self, destination: usize, headers: &hyper::HeaderMap, body: &str) -> Result<()> {
        self.verify(destination, headers, body);
        self.note(destination, number_after(body, r#""run":"#)?, number_after(body, r#""seq":"#)?);
        Ok(())
    }

    fn manner_of(&self, destination: usize) -> Manner {
        let mut ledger = self.ledger();
        if ledger.hanging_once.remove(&destination) { NEVER.into() } else { ledger.manners[destination] }
    }

    fn verify(&self, destination: usize, headers: &hyper::HeaderMap, body: &str) {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        // Copied, so that the other thread does not wait while a large body is signed.
        let key = self.ledger().keys[&destination].clone();
        let expected =
            signature::sign(&key, header("webhook-id"), header("webhook-timestamp"), body.as_bytes());
        if header("webhook-signature") != expected {
            self.ledger().faults.bad_signatures += 1;
        }
    }

    fn note(&self, destination: usize, run: usize, seq: usize) {
        let Ledger { runs, faults, .. } = &mut *self.ledger();
        runs[run]
            .entry((seq, destination))
            .and_modify(|_| faults.duplicates += 1)
            .or_insert_with(Instant::now);
    }
}

fn listen() -> std::io::Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    socket.listen(4096)
}

/// Parsing the whole body would take time from the sender under test.
fn number_after(body: &str, key: &str) -> Result<usize> {
    let (_, rest) = body.split_once(key).with_context(|| format!("no {key} in the body"))?;
    Ok(rest.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default().parse()?)
}
