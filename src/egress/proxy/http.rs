//! Asking an HTTP proxy for a tunnel.
use super::{FORBIDDEN, HUNG_UP, Outage, ProxyUrl, UNREACHED};
use crate::egress::Failure;
use crate::egress::reply::Reader;
use crate::model::exchange::Reply;
use base64::{Engine, prelude::BASE64_STANDARD};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use url::Host;

pub async fn tunnel(tcp: &mut TcpStream, proxy: &ProxyUrl, host: &Host, port: u16) -> Result<(), Failure> {
    let reply = ask(tcp, &format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}"), proxy).await?;
    match reply.status.as_u16() {
        200..300 => Ok(()),
        429 => Err(Failure::ProxyDown(Outage::Throttling)),
        400..500 => Err(FORBIDDEN),
        _ => Err(UNREACHED),
    }
}

/// The request is malformed on purpose: every proxy answers that itself, while some pass on even `OPTIONS *`.
pub async fn greet(tcp: &mut TcpStream, proxy: &ProxyUrl) -> Result<(), Failure> {
    ask(tcp, "OPTIONS * OUTHOOK-HEALTH-CHECK", proxy).await.map(drop)
}

async fn ask(tcp: &mut TcpStream, start: &str, proxy: &ProxyUrl) -> Result<Reply, Failure> {
    let authorization = proxy
        .credentials
        .as_ref()
        .map(|parts| format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode(parts.join(&b':'))));
    let head = format!("{start}\r\n{}\r\n", authorization.unwrap_or_default());
    tcp.write_all(head.as_bytes()).await.map_err(|_| HUNG_UP)?;
    // The reader takes nothing that belongs to the tunnel, in which we speak first.
    let reply = Reader::new(tcp).head().await.map_err(|_| HUNG_UP)?;
    // tinyproxy answers a wrong password with 401. A 407 that asks for none is how some refuse a host.
    if reply.status == 401 || (reply.status == 407 && reply.header("proxy-authenticate").is_some()) {
        return Err(Failure::ProxyDown(Outage::Credentials));
    }
    Ok(reply)
}
