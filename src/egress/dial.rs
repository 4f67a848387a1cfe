//! From a host to an open connection. The address that the guard checks is the one that is dialled.
use super::connection::Connection;
use super::dns::{Dns, QUERY_TIMEOUT};
use super::request::WRITE_BYTES;
use super::{Failure, Guard, Reach, Settings};
use futures_util::stream::{FuturesUnordered, StreamExt};
use rustls::RootCertStore;
use rustls::pki_types::ServerName;
use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use url::{Host, Url};

/// How long one address has to itself before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);
/// How long a host with an IPv4 address waits to hear of its IPv6 ones.
const IPV6_PATIENCE: Duration = Duration::from_millis(250);
const MOST_ADDRESSES: usize = 6;

pub struct Dialer {
    guard: Guard,
    connect_to: HashMap<String, SocketAddr>,
    dns: Dns,
    tls: TlsConnector,
}

impl Dialer {
    pub fn new(settings: &Settings, roots: RootCertStore) -> Self {
        let mut tls = crate::tls::client().with_root_certificates(roots).with_no_client_auth();
        tls.alpn_protocols = vec![b"http/1.1".into()];
        Self {
            guard: settings.guard.clone(),
            connect_to: settings.connect_to.iter().cloned().collect(),
            dns: Dns::new(&settings.dns_servers),
            tls: Arc::new(tls).into(),
        }
    }

    pub async fn blocks(&self, url: &Url, reach: Reach) -> bool {
        matches!(self.addresses(url, reach, QUERY_TIMEOUT).await, Err(Failure::Blocked))
    }

    pub async fn connect(&self, url: &Url, reach: Reach) -> Result<Connection, Failure> {
        let tcp = self.open_socket(url, reach).await?;
        tcp.set_nodelay(true).map_err(Failure::Connect)?;
        if url.scheme() != "https" {
            return Ok(Connection::new(tcp));
        }
        let name = match url.host().ok_or(Failure::BadUrl)? {
            Host::Domain(name) => ServerName::try_from(name.to_owned()).map_err(|_| Failure::BadUrl)?,
            Host::Ipv4(ip) => IpAddr::from(ip).into(),
            Host::Ipv6(ip) => IpAddr::from(ip).into(),
        };
        let handshake = self.tls.connect_with(name, tcp, |tls| tls.set_buffer_limit(Some(WRITE_BYTES)));
        Ok(Connection::new(handshake.await.map_err(Failure::of_handshake)?))
    }

    async fn open_socket(&self, url: &Url, reach: Reach) -> Result<TcpStream, Failure> {
        let (addresses, is_partial) = self.addresses(url, reach, IPV6_PATIENCE).await?;
        match first_to_connect(addresses).await {
            // This machine may have IPv6 alone, and a name server that is merely slow.
            Err(failure) if is_partial => {
                let (mut addresses, _) = self.addresses(url, reach, QUERY_TIMEOUT).await?;
                addresses.retain(SocketAddr::is_ipv6);
                first_to_connect(addresses).await.map_err(|_| failure)
            }
            connected => connected,
        }
    }

    /// Where `url` is now, if every one of those addresses passes the guard, and whether it may have more.
    async fn addresses(
        &self,
        url: &Url,
        reach: Reach,
        ipv6_patience: Duration,
    ) -> Result<(Vec<SocketAddr>, bool), Failure> {
        let (host, port) = url.host().zip(url.port_or_known_default()).ok_or(Failure::BadUrl)?;
        let at_port = |ip: IpAddr| SocketAddr::new(ip, port);
        let (addresses, is_partial) = match (url.host_str().and_then(|host| self.connect_to.get(host)), host)
        {
            (Some(address), _) => (vec![*address], false),
            (None, Host::Ipv4(ip)) => (vec![at_port(ip.into())], false),
            (None, Host::Ipv6(ip)) => (vec![at_port(ip.into())], false),
            (None, Host::Domain(name)) => {
                let answer = self.dns.look_up(name, ipv6_patience).await?;
                (answer.found.into_iter().map(at_port).collect(), answer.is_partial)
            }
        };
        let is_permitted = addresses.iter().all(|address| self.guard.permits(address.ip(), reach));
        is_permitted.then_some((addresses, is_partial)).ok_or(Failure::Blocked)
    }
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
