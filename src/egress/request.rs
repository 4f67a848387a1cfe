//! A request, and how it is written in HTTP/1.1.
use crate::model::transformation::Method;
use std::borrow::Cow;
use std::io;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use url::{Position, Url};

/// One TLS record. A receiver that stops reading makes us hold no more than this of a long head.
pub(super) const WRITE_BYTES: usize = 16 << 10;

/// Borrows what it can, so that long custom headers are not copied for each request.
/// The URL and headers hold credentials, so there is no `Debug`.
#[derive(Clone)]
pub struct Request<'a> {
    pub method: Method,
    pub url: &'a Url,
    /// The path and query.
    pub path: Cow<'a, str>,
    headers: Vec<(&'a str, Cow<'a, str>)>,
    pub body: Vec<u8>,
}

impl<'a> Request<'a> {
    pub fn new(url: &'a Url, body: Vec<u8>) -> Self {
        let path = url[Position::BeforePath..Position::AfterQuery].into();
        Self { method: Method::Post, url, path, headers: Vec::with_capacity(8), body }
    }

    /// The name is sent as it is spelled here. It replaces an earlier header of that name in any letter case.
    pub fn set_header(&mut self, name: &'a str, value: impl Into<Cow<'a, str>>) {
        self.headers.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
        self.headers.push((name, value.into()));
    }

    /// False if a header holds a control character, with which it could end its line and start another.
    pub fn is_well_formed(&self) -> bool {
        // Without an early exit, the compiler checks many bytes at a time.
        let has_control = |text: &str| text.bytes().fold(false, |found, b| found | b.is_ascii_control());
        !self.headers.iter().any(|(name, value)| has_control(name) || has_control(value))
    }

    /// An ordinary request goes out in one write.
    pub(super) async fn write(&self, stream: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        let (host, length) =
            (&self.url[Position::BeforeHost..Position::AfterPort], self.body.len().to_string());
        let mut parts = Vec::with_capacity(4 * self.headers.len() + 9);
        parts.extend([self.method.into(), " ", &self.path, " HTTP/1.1\r\nHost: ", host].map(str::as_bytes));
        for (name, value) in &self.headers {
            parts.extend(["\r\n", name, ": ", value].map(str::as_bytes));
        }
        parts.extend([b"\r\nContent-Length: ", length.as_bytes(), b"\r\n\r\n", &self.body]);

        let mut buffer = Vec::with_capacity(WRITE_BYTES.min(parts.iter().map(|part| part.len()).sum()));
        for mut part in parts {
            while let Some((fitting, rest)) = part.split_at_checked(WRITE_BYTES - buffer.len()) {
                buffer.extend_from_slice(fitting);
                stream.write_all(&buffer).await?;
                buffer.clear();
                part = rest;
            }
            buffer.extend_from_slice(part);
        }
        stream.write_all(&buffer).await?;
        stream.flush().await
    }
}
