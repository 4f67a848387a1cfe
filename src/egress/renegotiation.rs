//! Noticing that a receiver asks to renegotiate TLS 1.2. rustls declines without telling us, and the receiver then
//! waits or hangs up. The kind of each record is sent in the clear, so the socket shows it.
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

const CHANGE_CIPHER_SPEC: u8 = 20;
const HANDSHAKE: u8 = 22;
const HEADER_BYTES: usize = 5;

pub struct Watched {
    tcp: TcpStream,
    records: Records,
    pub was_asked: Arc<AtomicBool>,
}

#[derive(Default)]
struct Records {
    header: [u8; HEADER_BYTES],
    header_read: usize,
    body_left: usize,
    /// Since the cipher was changed. In either version of TLS, the first handshake has one at most.
    handshakes: Option<u8>,
}

impl Watched {
    pub fn new(tcp: TcpStream) -> Self {
        Self { tcp, records: Records::default(), was_asked: Arc::default() }
    }
}

impl Records {
    /// Returns whether a second handshake has begun.
    fn read(&mut self, mut bytes: &[u8]) -> bool {
        loop {
            let skipped = self.body_left.min(bytes.len());
            self.body_left -= skipped;
            let [byte, rest @ ..] = &bytes[skipped..] else { return self.handshakes > Some(1) };
            (self.header[self.header_read], bytes) = (*byte, rest);
            self.header_read = (self.header_read + 1) % HEADER_BYTES;
            if self.header_read == 0 {
                let [kind, _, _, length @ ..] = self.header;
                self.body_left = u16::from_be_bytes(length).into();
                self.handshakes = match kind {
                    CHANGE_CIPHER_SPEC => self.handshakes.or(Some(0)),
                    HANDSHAKE => self.handshakes.map(|count| count.saturating_add(1)),
                    _ => self.handshakes,
                };
            }
        }
    }
}

impl AsyncRead for Watched {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.tcp).poll_read(context, buffer))?;
        if self.records.read(&buffer.filled()[before..]) {
            self.was_asked.store(true, Relaxed);
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Watched {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.tcp).poll_write(context, bytes)
    }

    /// rustls writes all its pending records in one call.
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[io::IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.tcp).poll_write_vectored(context, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.tcp.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_shutdown(context)
    }
}
