//! From a host to an open connection. The address that the guard checks is the one that is dialled.
use super::{Failure, Guard, Origin, Settings};
use bytes::Bytes;
use futures_util::stream::{FuturesUnordered, StreamExt};
use hickory_resolver::config::{NameServerConfig, ResolverConfig};
use hickory_resolver::{Resolver, TokioResolver};
use http_body_util::Full;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use rustls::RootCertStore;
use rustls::pki_types::ServerName;
use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use url::Host;

/// How long one address has to itself before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);
const MOST_ADDRESSES: usize = 6;
const LARGEST_REPLY_HEAD: usize = 64 << 10;

pub type Connection = http1::SendRequest<Full<Bytes>>;

pub struct Dialer {
    guard: Guard,
    connect_to: HashMap<String, SocketAddr>,
    /// None on a machine with no name servers, which can still reach addresses.
    resolver: Option<TokioResolver>,
    tls: TlsConnector,
}

impl Dialer {
    pub fn new(settings: &Settings, roots: RootCertStore) -> Self {
        let mut tls = crate::tls::client().with_root_certificates(roots).with_no_client_auth();
        tls.alpn_protocols = vec![b"http/1.1".into()];
        let resolver = resolver(&settings.dns_servers).inspect_err(
            |error| tracing::warn!(%error, "no host name can be looked up; set OUTHOOK_DNS_SERVERS"),
        );
        Self {
            guard: settings.guard.clone(),
            connect_to: settings.connect_to.iter().cloned().collect(),
            resolver: resolver.ok(),
            tls: Arc::new(tls).into(),
        }
    }

    /// Where `origin` is now, if every one of its addresses passes the guard.
    pub async fn addresses(&self, origin: &Origin) -> Result<Vec<SocketAddr>, Failure> {
        let at_port = |ip: IpAddr| SocketAddr::new(ip, origin.port);
        let addresses = match (self.connect_to.get(&origin.host.to_string()), &origin.host) {
            (Some(address), _) => vec![*address],
            (None, Host::Ipv4(ip)) => vec![at_port((*ip).into())],
            (None, Host::Ipv6(ip)) => vec![at_port((*ip).into())],
            (None, Host::Domain(name)) => self.look_up(name).await?.into_iter().map(at_port).collect(),
        };
        let is_permitted = addresses.iter().all(|address| self.guard.permits(address.ip(), origin.reach));
        is_permitted.then_some(addresses).ok_or(Failure::Blocked)
    }

    pub async fn connect(&self, origin: &Origin) -> Result<Connection, Failure> {
        let tcp = first_to_connect(self.addresses(origin).await?).await?;
        tcp.set_nodelay(true).map_err(Failure::Connect)?;
        if !origin.is_https {
            return start_http(tcp).await;
        }
        let name = match &origin.host {
            Host::Domain(name) => ServerName::try_from(name.clone()).map_err(|_| Failure::BadUrl)?,
            Host::Ipv4(ip) => IpAddr::from(*ip).into(),
            Host::Ipv6(ip) => IpAddr::from(*ip).into(),
        };
        start_http(self.tls.connect(name, tcp).await.map_err(Failure::Tls)?).await
    }

    async fn look_up(&self, name: &str) -> Result<Vec<IpAddr>, Failure> {
        let resolver = self.resolver.as_ref().ok_or(Failure::Dns("the sender has no name server"))?;
        match resolver.lookup_ip(name).await {
            Ok(answer) => Ok(answer.iter().collect()),
            Err(error) if error.is_no_records_found() => Err(Failure::Dns("the host name has no address")),
            Err(_) => Err(Failure::Dns("no name server gave an answer")),
        }
    }
}

fn resolver(servers: &[SocketAddr]) -> Result<TokioResolver, hickory_resolver::net::NetError> {
    let name_server = |address: &SocketAddr| {
        let mut server = NameServerConfig::udp_and_tcp(address.ip());
        server.connections.iter_mut().for_each(|connection| connection.port = address.port());
        server
    };
    let builder = if servers.is_empty() {
        Resolver::builder_tokio()?
    } else {
        let config = ResolverConfig::from_name_servers(servers.iter().map(name_server).collect());
        Resolver::builder_with_config(config, Default::default())
    };
    builder.build()
}

/// Tries the families in turn, so that a broken IPv6 route costs one head start and no more.
async fn first_to_connect(addresses: Vec<SocketAddr>) -> Result<TcpStream, Failure> {
    let (v6, v4): (Vec<_>, Vec<_>) = addresses.into_iter().partition(SocketAddr::is_ipv6);
    let in_turn: Vec<_> =
        (0..MOST_ADDRESSES).flat_map(|n| [v6.get(n), v4.get(n)]).flatten().copied().collect();
    let mut untried = in_turn.into_iter().take(MOST_ADDRESSES);
    let mut trying = FuturesUnordered::new();
    let mut failure = Failure::Dns("the host name has no address");
    loop {
        trying.extend(untried.next().map(TcpStream::connect));
        match tokio::time::timeout(HEAD_START, trying.next()).await {
            Ok(Some(Ok(tcp))) => return Ok(tcp),
            Ok(Some(Err(error))) => failure = Failure::Connect(error),
            Ok(None) => return Err(failure),
            Err(_still_trying) => {}
        }
    }
}

async fn start_http(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> Result<Connection, Failure> {
    let (connection, driver) =
        http1::Builder::new().max_buf_size(LARGEST_REPLY_HEAD).handshake(TokioIo::new(stream)).await?;
    // Ends, and closes the socket, when the connection or its pending reply is dropped.
    tokio::spawn(driver);
    Ok(connection)
}
