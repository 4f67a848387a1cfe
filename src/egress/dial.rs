//! From a host to an open socket. The address that the guard checks is the one that is dialled, or that the proxy is
//! asked for.
use super::dns::{Dns, IPV6_PATIENCE, QUERY_TIMEOUT};
use super::proxy::Proxy;
use super::{Failure, Guard, Reach, Settings};
use futures_util::stream::{FuturesUnordered, StreamExt};
use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;
use tokio::net::TcpStream;
use url::{Host, Url};

/// How long one address has to itself before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);
const MOST_ADDRESSES: usize = 6;

pub struct Dialer {
    guard: Guard,
    connect_to: HashMap<String, SocketAddr>,
    dns: Dns,
    pub proxy: Option<Proxy>,
}

impl Dialer {
    pub fn new(settings: &Settings, proxy: Option<Proxy>) -> Self {
        Self {
            guard: settings.guard.clone(),
            connect_to: settings.connect_to.iter().cloned().collect(),
            dns: Dns::new(&settings.dns_servers),
            proxy,
        }
    }

    pub async fn blocks(&self, url: &Url, reach: Reach) -> bool {
        self.resolving_proxy(url).is_none()
            && matches!(self.addresses(url, reach, QUERY_TIMEOUT).await, Err(Failure::Blocked))
    }

    pub async fn open_socket(&self, url: &Url, reach: Reach) -> Result<TcpStream, Failure> {
        if let Some((proxy, name)) = self.resolving_proxy(url) {
            return proxy
                .tunnel(Host::Domain(name.into()), url.port_or_known_default().ok_or(Failure::BadUrl)?)
                .await;
        }
        let (addresses, is_partial) = self.addresses(url, reach, IPV6_PATIENCE).await?;
        match first_to_connect(addresses, |address| self.connect(address)).await {
            // This machine may have IPv6 alone, and a name server that is merely slow.
            Err(failure) if is_partial => {
                let (mut addresses, _) = self.addresses(url, reach, QUERY_TIMEOUT).await?;
                addresses.retain(SocketAddr::is_ipv6);
                first_to_connect(addresses, |address| self.connect(address)).await.map_err(|_| failure)
            }
            connected => connected,
        }
    }

    async fn connect(&self, address: SocketAddr) -> Result<TcpStream, Failure> {
        match (&self.proxy, address.ip()) {
            (Some(proxy), IpAddr::V4(ip)) => proxy.tunnel(Host::Ipv4(ip), address.port()).await,
            (Some(proxy), IpAddr::V6(ip)) => proxy.tunnel(Host::Ipv6(ip), address.port()).await,
            (None, _) => connect_directly(address).await,
        }
    }

    /// The proxy, and the name to hand it, if looking that up is left to it.
    fn resolving_proxy<'a>(&self, url: &'a Url) -> Option<(&Proxy, &'a str)> {
        let proxy = self.proxy.as_ref().filter(|proxy| proxy.resolves)?;
        Some((proxy, url.domain().filter(|name| !self.connect_to.contains_key(*name))?))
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

pub async fn connect_directly(address: SocketAddr) -> Result<TcpStream, Failure> {
    let tcp = TcpStream::connect(address).await.map_err(Failure::Connect)?;
    tcp.set_nodelay(true).map_err(Failure::Connect)?;
    Ok(tcp)
}

/// Tries the families in turn, so that a broken IPv6 route costs one head start and no more.
pub async fn first_to_connect<Connecting: Future<Output = Result<TcpStream, Failure>>>(
    addresses: Vec<SocketAddr>,
    connect: impl Fn(SocketAddr) -> Connecting,
) -> Result<TcpStream, Failure> {
    let (v6, v4): (Vec<_>, Vec<_>) = addresses.into_iter().partition(SocketAddr::is_ipv6);
    let in_turn: Vec<_> =
        (0..MOST_ADDRESSES).flat_map(|n| [v6.get(n), v4.get(n)]).flatten().copied().collect();
    let mut untried = in_turn.into_iter().take(MOST_ADDRESSES);
    let mut trying = FuturesUnordered::new();
    let mut failure = Failure::Dns("the host name has no address");
    loop {
        trying.extend(untried.next().map(&connect));
        match tokio::time::timeout(HEAD_START, trying.next()).await {
            Ok(Some(Ok(tcp))) => return Ok(tcp),
            Ok(Some(Err(latest))) => failure = latest,
            Ok(None) => return Err(failure),
            Err(_still_trying) => {}
        }
    }
}
