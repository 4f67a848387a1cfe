//! Writing a request in HTTP/1.1.
use crate::model::exchange::Request;
use std::io;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use url::Position;

/// One TLS record. A receiver that stops reading makes us hold no more than this of a long head.
pub(super) const WRITE_BYTES: usize = 16 << 10;

/// An ordinary request goes out in one write.
pub(super) async fn write(request: &Request<'_>, stream: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
    let (host, length) =
        (&request.url[Position::BeforeHost..Position::AfterPort], request.body.len().to_string());
    let mut parts = Vec::with_capacity(4 * request.headers().len() + 9);
    parts.extend([request.method.into(), " ", &request.path, " HTTP/1.1\r\nHost: ", host].map(str::as_bytes));
    for (name, value) in request.headers() {
        parts.extend(["\r\n", name, ": ", value].map(str::as_bytes));
    }
    parts.extend([b"\r\nContent-Length: ", length.as_bytes(), b"\r\n\r\n", &request.body]);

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
