//! The only client that sends to destinations. It knows no proxies and follows no redirects.
//!
//! It speaks HTTP/1.1 itself, to keep the spelling of header names, to take any reply that curl takes, and to
//! hold next to nothing for a request that hangs.
mod connection;
mod dial;
mod dns;
mod failure;
mod guard;
mod pool;
mod reply;
mod request;

pub use failure::Failure;
pub use guard::Guard;
pub use reply::Reply;
pub use request::Request;

use crate::model::id::TeamId;
use connection::Connection;
use dial::Dialer;
use guard::Reach;
use pool::Pool;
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

pub struct Posted {
    pub reply: Result<Reply, Failure>,
    pub opened_connection: bool,
}

pub struct Egress {
    dialer: Dialer,
    pool: Arc<Pool>,
    settings: Settings,
}

impl Egress {
    pub fn new(settings: Settings, roots: rustls::RootCertStore) -> Self {
        Self { dialer: Dialer::new(&settings, roots), pool: Pool::start(settings.most_idle), settings }
    }

    /// Whether the guard refuses `url` just now. A name that does not resolve may yet be fine.
    pub async fn blocks(&self, url: &Url, team: TeamId) -> bool {
        timeout(self.settings.connect_timeout, self.dialer.blocks(url, Reach::of(team))).await == Ok(true)
    }

    pub async fn post(&self, request: Request<'_>, team: TeamId) -> Posted {
        let (url, mut request) = (request.url, Some(request));
        let mut start = Instant::now();
        let deadline = start + self.settings.deadline;
        let patience = self.settings.request_timeout.min(self.settings.deadline);
        let mut kept_alive = self.pool.take(url, team);
        loop {
            let (end, opened_connection) = (deadline.min(start + patience), kept_alive.is_none());
            let connection = match kept_alive.take() {
                Some(connection) => connection,
                // Boxed, because the handshake's state would otherwise be carried by every request.
                None => match Box::pin(self.connect(url, team, end, patience)).await {
                    Ok(connection) => connection,
                    Err(failure) => return Posted { reply: Err(failure), opened_connection: false },
                },
            };
            let reply = match connection.exchange(&mut request, end, patience).await {
                Ok((reply, reusable)) => {
                    reusable.into_iter().for_each(|connection| self.pool.put(url, team, connection));
                    Ok(reply)
                }
                // The receiver may have closed it just as we wrote, which says nothing about its health.
                Err(Failure::Closed) if !opened_connection && request.is_some() => {
                    start = Instant::now();
                    continue;
                }
                Err(failure) => Err(failure),
            };
            return Posted { reply, opened_connection };
        }
    }

    async fn connect(
        &self,
        url: &Url,
        team: TeamId,
        end: Instant,
        patience: Duration,
    ) -> Result<Connection, Failure> {
        let patience = self.settings.connect_timeout.min(patience);
        let connecting = self.dialer.connect(url, Reach::of(team));
        timeout_at(end.min(Instant::now() + patience), connecting)
            .await
            .map_err(|_| Failure::ConnectTimeout(patience))?
    }
}
