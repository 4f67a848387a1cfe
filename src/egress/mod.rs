//! The only client that sends to destinations. It knows no proxies and follows no redirects.
mod dial;
mod failure;
mod guard;
mod pool;

pub use failure::Failure;
pub use guard::{Guard, Reach};

use crate::wire::Request;
use dial::{Connection, Dialer};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::{HOST, HeaderMap};
use hyper::{Response, StatusCode};
use pool::Pool;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, timeout, timeout_at};
use url::{Host, Position, Url};

/// Enough for the excerpt that is kept, and for a credential that straddles its end.
const MOST_BODY_BYTES: usize = 16 << 10;
/// The status has settled the outcome, so a slow body is not worth a slot for long.
const BODY_PATIENCE: Duration = Duration::from_secs(1);

pub struct Settings {
    pub guard: Guard,
    pub connect_to: Vec<(String, SocketAddr)>,
    pub dns_servers: Vec<SocketAddr>,
    pub connect_timeout: Duration,
    pub request_timeout: Duration,
    pub deadline: Duration,
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// As much of its start as came soon enough.
    pub body: Vec<u8>,
}

/// Requests that may share a connection.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Origin {
    is_https: bool,
    host: Host,
    port: u16,
    reach: Reach,
}

impl Origin {
    fn of(url: &Url, reach: Reach) -> Result<Self, Failure> {
        let (host, port) = url.host().zip(url.port_or_known_default()).ok_or(Failure::BadUrl)?;
        Ok(Self { is_https: url.scheme() == "https", host: host.to_owned(), port, reach })
    }
}

pub struct Egress {
    dialer: Dialer,
    pool: Arc<Pool>,
    settings: Settings,
}

impl Egress {
    pub fn new(settings: Settings, roots: rustls::RootCertStore) -> Self {
        Self { dialer: Dialer::new(&settings, roots), pool: Pool::start(), settings }
    }

    /// Whether the guard refuses `url` just now. A name that does not resolve may yet be fine.
    pub async fn blocks(&self, url: &Url, reach: Reach) -> bool {
        let addresses = async { self.dialer.addresses(&Origin::of(url, reach)?).await };
        matches!(timeout(self.settings.connect_timeout, addresses).await, Ok(Err(Failure::Blocked)))
    }

    pub async fn post(&self, request: &Request, reach: Reach) -> Result<Reply, Failure> {
        let origin = Origin::of(&request.url, reach)?;
        let deadline = Instant::now() + self.settings.deadline;
        if let Some(connection) = self.pool.take(&origin) {
            match self.exchange(&origin, Some(connection), request, deadline).await {
                // The receiver may have closed it just as we wrote, which says nothing about its health.
                Err(Failure::Closed) => {}
                result => return result,
            }
        }
        self.exchange(&origin, None, request, deadline).await
    }

    async fn exchange(
        &self,
        origin: &Origin,
        kept_alive: Option<Connection>,
        request: &Request,
        deadline: Instant,
    ) -> Result<Reply, Failure> {
        let start = Instant::now();
        let patience = self.settings.request_timeout.min(self.settings.deadline);
        let end = deadline.min(start + patience);
        let mut connection = match kept_alive {
            Some(connection) => connection,
            None => {
                let patience = self.settings.connect_timeout.min(patience);
                // Boxed, because the handshake's state would otherwise be carried by every request.
                let connecting = timeout_at(end.min(start + patience), Box::pin(self.dialer.connect(origin)));
                connecting.await.map_err(|_| Failure::ConnectTimeout(patience))??
            }
        };
        let sending = timeout_at(end, connection.send_request(http(request)?));
        let (head, mut incoming) =
            Response::into_parts(sending.await.map_err(|_| Failure::ReplyTimeout(patience))??);

        let mut body = Vec::new();
        let is_reusable =
            async { read_whole(&mut incoming, &mut body).await && connection.ready().await.is_ok() };
        if timeout_at(end.min(Instant::now() + BODY_PATIENCE), is_reusable).await == Ok(true) {
            self.pool.put(origin.clone(), connection);
        }
        Ok(Reply { status: head.status, headers: head.headers, body })
    }
}

fn http(request: &Request) -> Result<hyper::Request<Full<bytes::Bytes>>, Failure> {
    let url = &request.url;
    let http = hyper::Request::post(&url[Position::BeforePath..])
        .header(HOST, &url[Position::BeforeHost..Position::AfterPort]);
    let mut http = http.body(Full::new(request.body.clone())).map_err(|_| Failure::BadUrl)?;
    http.headers_mut().extend(request.headers.clone());
    Ok(http)
}

/// False if the body broke off or is longer than we read.
async fn read_whole(incoming: &mut Incoming, body: &mut Vec<u8>) -> bool {
    while let Some(frame) = incoming.frame().await {
        let Ok(frame) = frame else { return false };
        let room = MOST_BODY_BYTES - body.len();
        let data = frame.into_data().unwrap_or_default();
        body.extend(data.iter().take(room));
        if data.len() > room {
            return false;
        }
    }
    true
}
