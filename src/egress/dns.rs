//! Looking up a host's addresses.
//!
//! Customers choose the names, so thousands of lookups may hang at once. They share no queue, and each holds one
//! socket for each name server that it asks (two at most), so the bound on requests bounds them too.
use super::Failure;
use futures_util::FutureExt;
use hickory_resolver::config::{ConnectionConfig, NameServerConfig, ProtocolConfig, ResolverConfig};
use hickory_resolver::lookup::Lookup;
use hickory_resolver::net::NetError;
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::net::udp::UdpClientStream;
use hickory_resolver::proto::rr::Name;
use hickory_resolver::{ConnectionProvider, PoolContext, Resolver};
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;
use tokio::time::timeout;

/// A query is sent three times in all, this far apart.
pub const QUERY_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a host with an IPv4 address waits to hear of its IPv6 ones.
pub const IPV6_PATIENCE: Duration = Duration::from_millis(250);

pub struct Addresses {
    pub found: Vec<IpAddr>,
    /// The IPv6 addresses did not come in time, so there may be more.
    pub is_partial: bool,
}

/// Has no resolver on a machine with no name servers, which can still reach addresses.
pub struct Dns(Option<Resolver<OneSocket>>);

impl Dns {
    /// With no `servers`, uses the system's.
    pub fn new(servers: &[SocketAddr]) -> Self {
        let warn =
            |error: &_| tracing::warn!(%error, "no host name can be looked up; set OUTHOOK_DNS_SERVERS");
        Self(resolver(servers).inspect_err(warn).ok())
    }

    /// Some name servers never answer for IPv6, so a host with an IPv4 address waits only `ipv6_patience` for that.
    pub async fn look_up(&self, host: &str, ipv6_patience: Duration) -> Result<Addresses, Failure> {
        let resolver = self.0.as_ref().ok_or(Failure::Dns("the sender has no name server"))?;
        // The URL's parser has applied IDNA already. Hickory's own would refuse a name such as `my_app`.
        let name = Name::from_ascii(host).map_err(|_| Failure::Dns("the host name is not valid"))?;
        let ipv4 = match resolver.ipv4_lookup(name.clone()).await {
            Ok(ipv4) => ipv4,
            Err(no_ipv4) => {
                let ipv6 = resolver.ipv6_lookup(name).await.map_err(|_| failure(&no_ipv4))?;
                return Ok(Addresses { found: addresses(&ipv6).collect(), is_partial: false });
            }
        };
        // Under the name that the search list led to, so that both answers are about one host.
        let ipv6 = timeout(ipv6_patience, resolver.ipv6_lookup(ipv4.query().name().clone())).await;
        let found = addresses(&ipv4).chain(ipv6.iter().flatten().flat_map(addresses)).collect();
        Ok(Addresses { found, is_partial: ipv6.is_err() })
    }
}

fn addresses(lookup: &Lookup) -> impl Iterator<Item = IpAddr> {
    lookup.answers().iter().filter_map(|record| record.data.ip_addr())
}

fn failure(error: &NetError) -> Failure {
    match error.is_no_records_found() {
        true => Failure::Dns("the host name has no address"),
        false => Failure::Dns("no name server gave an answer"),
    }
}

fn resolver(servers: &[SocketAddr]) -> Result<Resolver<OneSocket>, NetError> {
    let name_server = |address: &SocketAddr| {
        let mut server = NameServerConfig::udp_and_tcp(address.ip());
        server.connections.iter_mut().for_each(|connection| connection.port = address.port());
        server
    };
    let mut builder = if servers.is_empty() {
        Resolver::builder(OneSocket::default())?
    } else {
        let config = ResolverConfig::from_name_servers(servers.iter().map(name_server).collect());
        Resolver::builder_with_config(config, OneSocket::default())
    };
    let options = builder.options_mut();
    (options.timeout, options.attempts) = (QUERY_TIMEOUT, 2);
    // Queries over TCP share a connection, on which hickory would refuse all but 32.
    options.max_active_requests = 16_384;
    builder.build()
}

/// Hickory's own transport repeats an unanswered query on two more sockets, and keeps all three open.
#[derive(Clone, Default)]
struct OneSocket(TokioRuntimeProvider);

impl ConnectionProvider for OneSocket {
    type Conn = <TokioRuntimeProvider as ConnectionProvider>::Conn;
    type FutureConn = <TokioRuntimeProvider as ConnectionProvider>::FutureConn;
    type RuntimeProvider = TokioRuntimeProvider;

    fn new_connection(
        &self,
        ip: IpAddr,
        config: &ConnectionConfig,
        context: &PoolContext,
    ) -> Result<Self::FutureConn, NetError> {
        if !matches!(config.protocol, ProtocolConfig::Udp) {
            return self.0.new_connection(ip, config, context);
        }
        let udp = UdpClientStream::builder(SocketAddr::new(ip, config.port), self.0.clone());
        Ok(async { Ok(udp.with_timeout(Some(QUERY_TIMEOUT)).with_max_retries(1).exchange()) }.boxed())
    }

    fn runtime_provider(&self) -> &TokioRuntimeProvider {
        &self.0
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use hickory_resolver::proto::op::{Message, OpCode};
    use hickory_resolver::proto::rr::{Record, RecordType};
    use std::sync::Arc;
    use tokio::net::UdpSocket;

    const HANGING: usize = 2000;
    const ADDRESS: IpAddr = IpAddr::V4(std::net::Ipv4Addr::LOCALHOST);

    /// Reads a query, and answers it only if it is for `healthy.test`.
    async fn serve_one(server: &UdpSocket) {
        let mut packet = [0; 512];
        let (length, asker) = server.recv_from(&mut packet).await.unwrap();
        let question = Message::from_vec(&packet[..length]).unwrap();
        let query = question.queries[0].clone();
        if query.name().to_ascii() == "healthy.test." {
            let mut reply = Message::response(question.metadata.id, OpCode::Query);
            let record = Record::from_rdata(query.name().clone(), 0, ADDRESS.into());
            reply.add_answers((query.query_type() == RecordType::A).then_some(record)).add_query(query);
            server.send_to(&reply.to_vec().unwrap(), asker).await.unwrap();
        }
    }

    #[tokio::test]
    async fn thousands_of_hanging_lookups_hold_a_socket_each_and_stop_no_other() {
        rlimit::increase_nofile_limit(u64::MAX).unwrap();
        let server = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let dns = Arc::new(Dns::new(&[server.local_addr().unwrap()]));
        let mut hanging = tokio::task::JoinSet::new();
        for n in 0..HANGING {
            let dns = dns.clone();
            hanging
                .spawn(async move { dns.look_up(&format!("hangs-{n}.test"), QUERY_TIMEOUT).await.is_ok() });
            serve_one(&server).await;
        }
        // Until a good part of them have been asked again.
        for _ in 0..HANGING / 2 {
            serve_one(&server).await;
        }
        let open_files = std::fs::read_dir("/proc/self/fd").unwrap().count();
        assert!(open_files < HANGING + HANGING / 4, "{open_files}");

        tokio::spawn(async move {
            loop {
                serve_one(&server).await;
            }
        });
        assert_eq!(dns.look_up("healthy.test", QUERY_TIMEOUT).await.unwrap().found, [ADDRESS]);
        assert!(std::iter::from_fn(|| hanging.try_join_next()).count() < HANGING / 2);
    }
}
