//! Why a request got no reply, in words for the destination's owner. None of them holds a URL or an address.
use std::time::Duration;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("blocked by the address guard: the host has an address that is not public")]
    Blocked,
    #[error("DNS lookup failed: {0}")]
    Dns(&'static str),
    #[error("could not connect: {}", .0.kind())]
    Connect(std::io::Error),
    #[error("TLS handshake failed: {0}")]
    Tls(std::io::Error),
    #[error("timed out: no connection within {0:?}")]
    ConnectTimeout(Duration),
    #[error("timed out: no reply within {0:?}")]
    ReplyTimeout(Duration),
    #[error("the connection was closed before a reply")]
    Closed,
    #[error("the reply was not valid HTTP")]
    NotHttp,
    #[error("the URL cannot be written as an HTTP request")]
    BadUrl,
}

impl Failure {
    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::ConnectTimeout(_) | Self::ReplyTimeout(_))
    }
}

impl From<hyper::Error> for Failure {
    fn from(error: hyper::Error) -> Self {
        if error.is_parse() { Self::NotHttp } else { Self::Closed }
    }
}
