//! Noticing that a receiver asks to renegotiate TLS 1.2. rustls declines without telling us, and the receiver then
//! waits or hangs up. The kind of each record is sent in the clear, so the socket shows it.
use super::connection::Stream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tokio::net::TcpStream;
use tokio_util::io::InspectReader;

const CHANGE_CIPHER_SPEC: u8 = 20;
const HANDSHAKE: u8 = 22;
const HEADER_BYTES: usize = 5;

/// The same stream, and a flag that gets set if the receiver asks.
pub fn watch(tcp: TcpStream) -> (impl Stream, Arc<AtomicBool>) {
    let (mut records, was_asked) = (Records::default(), Arc::new(AtomicBool::new(false)));
    let flag = was_asked.clone();
    let inspect = move |bytes: &[u8]| {
        if records.read(bytes) {
            flag.store(true, Relaxed);
        }
    };
    (InspectReader::new(tcp, inspect), was_asked)
}

#[derive(Default)]
struct Records {
    header: [u8; HEADER_BYTES],
    header_read: usize,
    body_left: usize,
    /// Since the cipher was changed. In either version of TLS, the first handshake has one at most.
    handshakes: Option<u8>,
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
