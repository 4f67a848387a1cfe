//! The only client that sends to destinations. It follows no redirects, and uses no proxy but the operator's.
//!
//! It speaks HTTP/1.1 itself, to keep the spelling of header names, to take any reply that curl takes, and to
//! hold next to nothing for a request that hangs.
mod connection;
mod dial;
mod dns;
mod failure;
mod guard;
mod handshake;
mod idle;
mod proxy;
mod renegotiation;
pub mod reply;
mod request;

pub use failure::Failure;
pub use guard::Guard;
pub use proxy::{Proxy, ProxyUrl};
pub use request::Outgoing;

use crate::model::exchange::Reply;
use crate::model::id::TeamId;
use crate::model::tls::Tls;
use connection::Connection;
use dial::Dialer;
use guard::Reach;
use handshake::TlsClient;
use idle::IdleConnections;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, timeout, timeout_at};
use url::Url;

pub struct Settings {
    pub guard: Guard,
    pub connect_to: Vec<(String, SocketAddr)>,
    pub dns_servers: Vec<SocketAddr>,
    pub connect_timeout: Duration,
    pub request_timeout: Duration,
    pub deadline: Duration,
    /// Connections kept alive between requests, to all origins together.
    pub most_idle: usize,
}

/// Whose attempt it is, and when all of its requests have to be over.
#[derive(Clone, Copy)]
pub struct Route<'a> {
    team: TeamId,
    reach: Reach,
    tls: Option<&'a Tls>,
    /// For each request.
    timeout: Duration,
    pub deadline: Instant,
}

pub struct Posted {
    pub reply: Result<Reply, Failure>,
    pub opened_connection: bool,
}

pub struct Egress {
    dialer: Dialer,
    tls: TlsClient,
    idle: Arc<IdleConnections>,
    settings: Settings,
}

impl Egress {
    pub fn new(settings: Settings, roots: rustls::RootCertStore, proxy: Option<Proxy>) -> Self {
        let (dialer, idle) = (Dialer::new(&settings, proxy), IdleConnections::start(settings.most_idle));
        Self { dialer, tls: TlsClient::new(roots), idle, settings }
    }

    pub fn proxy(&self) -> Option<&Proxy> {
        self.dialer.proxy.as_ref()
    }

    /// For an attempt that starts now.
    pub fn route<'a>(&self, team: TeamId, tls: Option<&'a Tls>, own_timeout: Option<Duration>) -> Route<'a> {
        let deadline = self.deadline(own_timeout);
        let timeout = own_timeout.unwrap_or(self.settings.request_timeout).min(deadline);
        Route { team, reach: Reach::of(team), tls, timeout, deadline: Instant::now() + deadline }
    }

    /// The time for a whole attempt, which is as far beyond a destination's own timeout as beyond the usual one.
    pub fn deadline(&self, own_timeout: Option<Duration>) -> Duration {
        let Settings { request_timeout, deadline, .. } = self.settings;
        own_timeout.map_or(deadline, |timeout| timeout + deadline.saturating_sub(request_timeout))
    }

    /// For a request to a URL of the operator's settings, which may be private.
    pub fn own_route(&self) -> Route<'static> {
        Route { reach: Reach::Own, ..self.route(TeamId::OPERATOR, None, None) }
    }

    /// Whether the guard refuses `url` just now. A name that does not resolve may yet be fine.
    pub async fn blocks(&self, url: &Url, team: TeamId) -> bool {
        timeout(self.settings.connect_timeout, self.dialer.blocks(url, Reach::of(team))).await == Ok(true)
    }

    /// `make` is called once a connection is open, and again for a resend, so that nothing large is held meanwhile.
    pub async fn post<'a, Making: Future<Output = Result<Outgoing<'a>, Unmade>>, Unmade>(
        &self,
        url: &Url,
        mut make: impl FnMut() -> Making,
        mut route: Route<'_>,
    ) -> Result<Posted, Unmade> {
        let patience = route.timeout;
        let mut kept_alive = self.idle.take(url, route);
        let (failure, opened_connection) = loop {
            let (end, opened_connection) =
                (route.deadline.min(Instant::now() + patience), kept_alive.is_none());
            let connection = match kept_alive.take() {
                Some(connection) => connection,
                // Boxed, because the handshake's state would otherwise be carried by every request.
                None => match Box::pin(self.connect(url, route, end)).await {
                    Ok(connection) => connection,
                    Err(failure) => break (failure, false),
                },
            };
            let connected_at = Instant::now();
            let outgoing = match make().await {
                Ok(outgoing) => outgoing,
                Err(unmade) => {
                    self.idle.put(url, route, connection);
                    return Err(unmade);
                }
            };
            // That wait is no fault of the receiver.
            let waited = connected_at.elapsed();
            route.deadline += waited;
            match connection.exchange(outgoing, end + waited, patience).await {
                Ok((reply, reusable)) => {
                    reusable.into_iter().for_each(|connection| self.idle.put(url, route, connection));
                    return Ok(Posted { reply: Ok(reply), opened_connection });
                }
                // The receiver may have closed it just as we wrote, which says nothing about its health.
                Err(Failure::Closed | Failure::Renegotiation { timed_out: false }) if !opened_connection => {}
                Err(failure) => break (failure, opened_connection),
            }
        };
        let failure = match self.proxy() {
            Some(proxy) => Box::pin(proxy.attribute(failure)).await,
            None => failure,
        };
        Ok(Posted { reply: Err(failure), opened_connection })
    }

    async fn connect(&self, url: &Url, route: Route<'_>, end: Instant) -> Result<Connection, Failure> {
        let patience = self.settings.connect_timeout.min(route.timeout);
        let connecting = async {
            let tcp = self.dialer.open_socket(url, route.reach).await?;
            match url.scheme() {
                "https" => self.tls.shake_hands(tcp, url, route.tls).await,
                _ => Ok(Connection::new(tcp, None)),
            }
        };
        timeout_at(end.min(Instant::now() + patience), connecting)
            .await
            .map_err(|_| Failure::ConnectTimeout(patience))?
    }
}
