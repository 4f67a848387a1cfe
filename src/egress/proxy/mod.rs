//! The operator's proxy: tunnels through it, and whether a failure is its own or the destination's.
//!
//! A proxy that cannot be reached or refuses our credentials is at fault. But a tunnel that hangs or breaks looks
//! the same whichever of the two failed, so the proxy is then greeted on a new connection, which involves no
//! destination. What one request finds never stops another, so no customer can close the way for the rest.
mod address;
mod http;
mod socks;

pub use address::ProxyUrl;

use super::Failure;
use super::dial::{connect_directly, first_to_connect};
use super::dns::{Dns, IPV6_PATIENCE};
use crate::mutex::Mutex;
use address::Protocol;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};
use url::Host;

const HUNG_UP: Failure = Failure::BeyondProxy("the sender's proxy closed the connection");
const FORBIDDEN: Failure = Failure::BeyondProxy("the sender's proxy does not allow this host or port");
const UNREACHED: Failure = Failure::BeyondProxy("the sender's proxy could not reach the host");
/// A proxy may check credentials and its rate limit only for a tunnel, so a greeting does not overrule a refusal this recent.
const REFUSAL_STANDS_FOR: Duration = Duration::from_secs(30);
/// How old a finding may be that tells a reader what deliveries wait for.
const FINDING_STANDS_FOR: Duration = Duration::from_secs(10);

/// What is wrong with the proxy, in words for the operator.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Outage {
    #[error("its name does not resolve")]
    Unresolved,
    #[error("could not connect to it: {0}")]
    Unreachable(std::io::ErrorKind),
    #[error("it does not answer; it may have no room for more connections")]
    Silent,
    #[error("it hangs up, or does not speak the protocol that OUTHOOK_PROXY_URL names")]
    Garbled,
    #[error("it refuses the credentials in OUTHOOK_PROXY_URL, or wants some")]
    Credentials,
    #[error("it answers 429, so its rate limit is too low")]
    Throttling,
}

pub struct Proxy {
    url: ProxyUrl,
    /// It is handed names, and guards what they resolve to itself.
    pub resolves: bool,
    /// Its own, so that customers' names cannot push the proxy's out of the cache.
    dns: Dns,
    patience: Duration,
    /// The last greeting's result, which also serves whoever asked before this instant.
    greeted: tokio::sync::Mutex<(Instant, Option<Outage>)>,
    /// With when it was last seen.
    outage: Mutex<Option<(Outage, Instant)>>,
}

impl Proxy {
    pub fn new(url: ProxyUrl, resolves: bool, dns_servers: &[SocketAddr], patience: Duration) -> Self {
        let greeted = (Instant::now(), None).into();
        Self { url, resolves, dns: Dns::new(dns_servers), patience, greeted, outage: Mutex::default() }
    }

    pub(super) async fn tunnel(&self, host: Host, port: u16) -> Result<TcpStream, Failure> {
        let mut tcp = self.connect().await?;
        match self.url.protocol {
            Protocol::Http => http::tunnel(&mut tcp, &self.url, &host, port).await?,
            Protocol::Socks5 => socks::tunnel(&mut tcp, &self.url, &host, port).await?,
        }
        // A rate limit lets some through all along.
        if self.recent(REFUSAL_STANDS_FOR) != Some(Outage::Throttling) {
            self.note(None);
        }
        Ok(tcp)
    }

    /// Gives the proxy's own failure in place of one that it has caused.
    pub(super) async fn attribute(&self, failure: Failure) -> Failure {
        match failure {
            Failure::ProxyDown(outage) => self.note(Some(outage)),
            Failure::Blocked | Failure::Dns(_) | Failure::BadUrl => {}
            _ => return self.greet().await.map_or(failure, Failure::ProxyDown),
        }
        failure
    }

    /// What is wrong with it now, if anything.
    pub async fn outage(&self) -> Option<Outage> {
        self.greet().await;
        self.outage.lock().map(|(outage, _)| outage)
    }

    /// For frequent readers, of whom one now and then waits for a greeting: a process that does not lead has no other
    /// way to know.
    pub async fn seems_down(&self) -> bool {
        let is_stale = self.greeted.try_lock().is_ok_and(|greeted| greeted.0.elapsed() > FINDING_STANDS_FOR);
        if is_stale && self.recent(FINDING_STANDS_FOR).is_none() {
            self.greet().await;
        }
        self.outage.lock().is_some()
    }

    fn recent(&self, within: Duration) -> Option<Outage> {
        self.outage.lock().filter(|(_, at)| at.elapsed() < within).map(|(outage, _)| outage)
    }

    /// One greeting at a time serves all who wait. Good news counts only if it began after they asked.
    async fn greet(&self) -> Option<Outage> {
        let asked_at = Instant::now();
        let mut greeted = self.greeted.lock().await;
        if asked_at < greeted.0 {
            return greeted.1;
        }
        let started_at = Instant::now();
        let outage = match timeout(self.patience, self.send_greeting()).await {
            Ok(Ok(())) => None,
            Ok(Err(Failure::ProxyDown(outage))) => Some(outage),
            Ok(Err(_)) => Some(Outage::Garbled),
            Err(_) => Some(Outage::Silent),
        };
        *greeted = (if outage.is_some() { Instant::now() } else { started_at }, outage);
        let was_refused =
            matches!(self.recent(REFUSAL_STANDS_FOR), Some(Outage::Credentials | Outage::Throttling));
        if outage.is_some() || !was_refused {
            self.note(outage);
        }
        outage
    }

    async fn send_greeting(&self) -> Result<(), Failure> {
        let mut tcp = self.connect().await?;
        match self.url.protocol {
            Protocol::Http => http::greet(&mut tcp, &self.url).await,
            Protocol::Socks5 => socks::greet(&mut tcp, &self.url).await,
        }
    }

    /// The operator chose this address, so the guard has no say.
    async fn connect(&self) -> Result<TcpStream, Failure> {
        let connecting = async {
            let ips: Vec<IpAddr> = match &self.url.host {
                Host::Ipv4(ip) => vec![(*ip).into()],
                Host::Ipv6(ip) => vec![(*ip).into()],
                Host::Domain(name) => self.dns.look_up(name, IPV6_PATIENCE).await?.found,
            };
            let addresses = ips.into_iter().map(|ip| SocketAddr::new(ip, self.url.port)).collect();
            first_to_connect(addresses, connect_directly).await
        };
        connecting.await.map_err(|failure| match failure {
            Failure::Connect(error) => Failure::ProxyDown(Outage::Unreachable(error.kind())),
            _ => Failure::ProxyDown(Outage::Unresolved),
        })
    }

    fn note(&self, outage: Option<Outage>) {
        let before =
            std::mem::replace(&mut *self.outage.lock(), outage.map(|outage| (outage, Instant::now())));
        match (before, outage) {
            (None, Some(cause)) => tracing::error!(%cause, "the proxy is down, so deliveries wait"),
            (Some(_), None) => tracing::info!("the proxy works again"),
            _ => {}
        }
    }
}
