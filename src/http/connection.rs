//! One client's connection, from its first byte to its close.
use super::memory::{STALL, is_stalled};
use super::{Leaving, Server};
use crate::model::fair_share::Budget;
use crate::mutex::Mutex;
use crate::service::tab::Payer;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use std::convert::Infallible;
use std::io::{self, ErrorKind, IoSlice};
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until, timeout};

/// For a request's line and headers, from the first byte of it or from the connection's opening.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// For taking a reply and starting the next request. Longer than the minute for which load balancers
/// keep idle connections, so that they are the ones to close.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
const LINGER: Duration = Duration::from_secs(2);
/// Room for a client to finish sending a body well past the largest allowed.
const MOST_DISCARDED: usize = 64 << 20;
/// Bounds a request's head, and what each connection keeps after a large body.
const MAX_BUFFER: usize = 16 << 10;

pub async fn run(mut stream: TcpStream, server: &Server) {
    let phase = Mutex::new(Phase::ReadingHead(Instant::now()));
    let watch = Watch { phase, is_blocked: false.into(), written: 0.into() };
    let mut overdue = pin!(watch.overdue(&server.requests.memory));
    let mut asked_to_close = pin!(async {
        server.stop.run_until_cancelled(server.make_room.notified()).await;
    });
    // A client that says nothing costs no buffers.
    tokio::select! {
        _ = stream.readable() => {}
        () = &mut overdue => return,
        () = &mut asked_to_close => return,
    }
    // Without it replies are only slower.
    let _ = stream.set_nodelay(true);

    let leaving = Leaving::default();
    let service = service_fn(|mut request: hyper::Request<_>| async {
        request.extensions_mut().insert(leaving.clone());
        watch.enter(Phase::Answering);
        let response = server.requests.answer(request).await;
        watch.enter(Phase::Idle(Instant::now()));
        Ok::<_, Infallible>(response)
    });
    // With half-closes allowed, a client that hangs up does not cancel an operation halfway.
    let mut connection = http1::Builder::new().half_close(true).max_buf_size(MAX_BUFFER).serve_connection(
        TokioIo::new(Watched { stream: &mut stream, watch: &watch, leaving: &leaving }),
        service,
    );
    tokio::select! {
        biased;
        _ = &mut connection => {}
        () = &mut overdue => return,
        () = asked_to_close => {
            leaving.0.cancel();
            Pin::new(&mut connection).graceful_shutdown();
            tokio::select! { _ = connection => return, () = overdue => return }
        }
    }
    drop(connection);
    let _ = timeout(LINGER, discard_input(&stream)).await;
}

/// Closing with input unread resets the connection, and a client still sending would never see its 413.
async fn discard_input(stream: &TcpStream) {
    let (mut discarded, mut total) = (vec![0; 16 << 10], 0);
    while total < MOST_DISCARDED && stream.readable().await.is_ok() {
        match stream.try_read(&mut discarded) {
            Ok(read @ 1..) => {
                total += read;
                tokio::task::yield_now().await;
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            _ => return,
        }
    }
}

#[derive(Clone, Copy)]
enum Phase {
    Idle(Instant),
    ReadingHead(Instant),
    Answering,
}

/// Times the client. hyper has one timer for idling and for reading headers, and none for a reply left unread.
struct Watch {
    phase: Mutex<Phase>,
    /// The last write found no room in the socket.
    is_blocked: AtomicBool,
    /// Since the last look.
    written: AtomicUsize,
}

impl Watch {
    fn phase(&self) -> Phase {
        *self.phase.lock()
    }

    fn enter(&self, phase: Phase) {
        *self.phase.lock() = phase;
    }

    fn note(&self, write: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        self.is_blocked.store(write.is_pending(), Relaxed);
        write.map_ok(|bytes| {
            self.written.fetch_add(bytes, Relaxed);
            bytes
        })
    }

    async fn overdue(&self, memory: &Budget<Payer>) {
        let mut was_blocked = false;
        loop {
            let now = Instant::now();
            let (is_blocked, written) = (self.is_blocked.load(Relaxed), self.written.swap(0, Relaxed));
            if std::mem::replace(&mut was_blocked, is_blocked) && is_blocked && is_stalled(memory, written) {
                return;
            }
            // No change of phase can set a deadline earlier than this.
            let next_look = now + STALL;
            let deadline = match self.phase() {
                Phase::Idle(since) => since + IDLE_TIMEOUT,
                Phase::ReadingHead(since) => since + HEAD_TIMEOUT,
                Phase::Answering => next_look,
            };
            if deadline <= now {
                return;
            }
            sleep_until(deadline.min(next_look)).await;
        }
    }
}

/// A stream that tells its watch when the next request begins, and how the reply is getting on.
struct Watched<'a> {
    stream: &'a mut TcpStream,
    watch: &'a Watch,
    leaving: &'a Leaving,
}

impl AsyncRead for Watched<'_> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.stream).poll_read(cx, buffer);
        if read.is_ready() && matches!(self.watch.phase(), Phase::Idle(_)) {
            self.watch.enter(Phase::ReadingHead(Instant::now()));
        }
        read
    }
}

impl AsyncWrite for Watched<'_> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.watch.note(Pin::new(&mut self.stream).poll_write(cx, bytes))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        self.watch.note(Pin::new(&mut self.stream).poll_write_vectored(cx, slices))
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        // While hyper awaits a reply it does not read, but it flushes each time that it is polled.
        self.leaving.watch_for_hang_up(self.stream, cx);
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
