//! Writing a request in HTTP/1.1.
use crate::model::exchange::Request;
use crate::model::fair_share::Share;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use url::Position;

/// One TLS record. A receiver that stops reading makes us hold no more than this of a long head.
pub(super) const WRITE_BYTES: usize = 16 << 10;

/// How long a receiver may take nothing of a large request while others wait for its memory.
pub(super) const STALL: Duration = Duration::from_secs(1);

/// Both parts are freed as soon as it is written.
pub struct Outgoing<'a> {
    pub request: Request<'a>,
    /// None for a small one.
    pub charge: Option<Arc<Share>>,
}

pub(super) enum Unwritten {
    /// That shows in the read, unless the receiver answered before it closed.
    Broken,
    Stalled,
}

/// An ordinary request goes out in one write.
pub(super) async fn write(
    Outgoing { request, charge }: Outgoing<'_>,
    stream: &mut (impl AsyncWrite + Unpin),
) -> Result<(), Unwritten> {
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
            write_part(&buffer, stream, charge.as_deref()).await?;
            buffer.clear();
            part = rest;
        }
        buffer.extend_from_slice(part);
    }
    write_part(&buffer, stream, charge.as_deref()).await
}

async fn write_part(
    part: &[u8],
    stream: &mut (impl AsyncWrite + Unpin),
    charge: Option<&Share>,
) -> Result<(), Unwritten> {
    let writing = async {
        stream.write_all(part).await.map_err(|_| Unwritten::Broken)?;
        stream.flush().await.map_err(|_| Unwritten::Broken)
    };
    let Some(charge) = charge else { return writing.await };
    // Boxed, because every small request would otherwise carry its state.
    let stalling = Box::pin(async {
        tokio::time::sleep(STALL).await;
        charge.until_others_wait().await;
    });
    tokio::select! {
        biased;
        written = writing => written,
        () = stalling => Err(Unwritten::Stalled),
    }
}
