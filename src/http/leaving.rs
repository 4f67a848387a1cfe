//! Tells a request that is only waiting when to stop. Nothing else is interrupted.
use std::task::{Context, Poll};
use tokio::io::ReadBuf;
use tokio::net::TcpStream;
use tokio_util::sync::CancellationToken;

/// Rides on each request. Cancelled once its client has hung up, or its connection is asked to close.
#[derive(Clone, Default)]
pub struct Leaving(pub CancellationToken);

impl Leaving {
    /// Reads nothing, and has the connection's task woken when there is something to see.
    pub(super) fn watch_for_hang_up(&self, stream: &TcpStream, cx: &mut Context) {
        if let Poll::Ready(Ok(0) | Err(_)) = stream.poll_peek(cx, &mut ReadBuf::new(&mut [0])) {
            self.0.cancel();
        }
    }
}
