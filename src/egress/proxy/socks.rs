//! Asking a SOCKS5 proxy for a tunnel: RFC 1928, with the passwords of RFC 1929.
use super::{FORBIDDEN, HUNG_UP, Outage, ProxyUrl, UNREACHED};
use crate::egress::Failure;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use url::Host;

const VERSION: u8 = 5;
const NO_PASSWORD: u8 = 0;
const PASSWORD: u8 = 2;
const PASSWORD_VERSION: u8 = 1;
const CONNECT: u8 = 1;
const IPV4: u8 = 1;
const NAME: u8 = 3;
const IPV6: u8 = 4;
const SUCCEEDED: u8 = 0;
const NOT_ALLOWED: u8 = 2;
const REFUSED: u8 = 5;

pub async fn tunnel(tcp: &mut TcpStream, proxy: &ProxyUrl, host: &Host, port: u16) -> Result<(), Failure> {
    greet(tcp, proxy).await?;
    let address = match host {
        Host::Ipv4(ip) => [&[IPV4], &ip.octets()[..]].concat(),
        Host::Ipv6(ip) => [&[IPV6], &ip.octets()[..]].concat(),
        Host::Domain(name) => [vec![NAME], with_length(name.as_bytes())?].concat(),
    };
    let request = [&[VERSION, CONNECT, 0], &address[..], &port.to_be_bytes()].concat();
    let [_, code, _, address_type] = ask(tcp, &request).await?;
    match code {
        SUCCEEDED => {}
        NOT_ALLOWED => return Err(FORBIDDEN),
        REFUSED => return Err(Failure::BeyondProxy("connection refused")),
        _ => return Err(UNREACHED),
    }
    // The reply ends with the address and port that the proxy connected from.
    let length = match address_type {
        IPV4 => 4,
        IPV6 => 16,
        _ => tcp.read_u8().await.map_err(|_| HUNG_UP)?.into(),
    };
    tcp.read_exact(&mut vec![0; length + 2]).await.map(drop).map_err(|_| HUNG_UP)
}

pub async fn greet(tcp: &mut TcpStream, proxy: &ProxyUrl) -> Result<(), Failure> {
    let methods: &[u8] = if proxy.credentials.is_some() { &[NO_PASSWORD, PASSWORD] } else { &[NO_PASSWORD] };
    let chosen = ask(tcp, &[vec![VERSION], with_length(methods)?].concat()).await?;
    let is_signed_in = match (chosen, &proxy.credentials) {
        ([VERSION, NO_PASSWORD], _) => true,
        ([VERSION, PASSWORD], Some([name, password])) => {
            let request = [vec![PASSWORD_VERSION], with_length(name)?, with_length(password)?].concat();
            matches!(ask(tcp, &request).await?, [_, SUCCEEDED])
        }
        ([VERSION, _], _) => false,
        _ => return Err(Failure::ProxyDown(Outage::Garbled)),
    };
    is_signed_in.then_some(()).ok_or(Failure::ProxyDown(Outage::Credentials))
}

async fn ask<const N: usize>(tcp: &mut TcpStream, request: &[u8]) -> Result<[u8; N], Failure> {
    let mut reply = [0; N];
    tcp.write_all(request).await.map_err(|_| HUNG_UP)?;
    tcp.read_exact(&mut reply).await.map_err(|_| HUNG_UP)?;
    Ok(reply)
}

fn with_length(bytes: &[u8]) -> Result<Vec<u8>, Failure> {
    let length = u8::try_from(bytes.len()).map_err(|_| Failure::BadUrl)?;
    Ok([&[length], bytes].concat())
}
