//! Cancelling a statement that nobody waits for.
//!
//! The driver hangs up as soon as it has sent a cancel request, and that crashes PgBouncer 1.18 while it is passing
//! the request on. So this waits for the other side to hang up, as libpq does.
use super::failover::Hosts;
use super::session::Session;
use futures_util::{FutureExt, TryFutureExt, future::BoxFuture};
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::pin::{Pin, pin};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpStream, UnixStream};
use tokio::time::timeout;
use tokio_postgres::CancelToken;
use tokio_postgres::tls::{ChannelBinding, MakeTlsConnect, TlsConnect, TlsStream};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::TaskTracker;

const SESSION_KEPT_FOR: Duration = Duration::from_secs(3);
/// Longer than the session is kept, so that a host which drops packets counts as silent.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// Longer than a pooler takes to give up on a server that it cannot reach.
const TIMEOUT: Duration = Duration::from_secs(300);
const TIMEOUT_AT_EXIT: Duration = Duration::from_secs(5);
const MOST_REQUESTS: usize = 64;

static REQUESTS: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

/// For the end of the process, which would hang up on the requests under way. No more are started.
pub async fn finish_cancel_requests() {
    REQUESTS.close();
    timeout(TIMEOUT_AT_EXIT, REQUESTS.wait()).await.ok();
}

pub fn cancel_and_close(session: Session, hosts: Arc<Hosts>) {
    // Taken before the check, so that the exit either waits for this request or prevents it.
    let _token = REQUESTS.token();
    if REQUESTS.is_closed() || REQUESTS.len() > MOST_REQUESTS {
        return;
    }
    REQUESTS.spawn(async move {
        let mut request =
            pin!(send_request(session.client.cancel_token(), Canceller::clone(&session.canceller)));
        // A pooler finds the statement by way of the session.
        if timeout(SESSION_KEPT_FOR, &mut request).await.is_err() {
            // The server has gone silent, and each other connection to it would have to time out too.
            hosts.retire(session.generation);
            drop(session);
            timeout(TIMEOUT, request).await.ok();
        }
    });
}

async fn send_request(token: CancelToken, canceller: Canceller) -> io::Result<()> {
    let socket: Box<dyn Socket> = match &canceller.address {
        Address::Tcp(address) => Box::new(timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await??),
        Address::Unix(path) => Box::new(UnixStream::connect(path).await?),
    };
    token.cancel_query_raw(Lingering(socket), canceller).await.map_err(io::Error::other)
}

#[derive(Clone)]
pub enum Address {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

/// The way to the very server that a session is on.
#[derive(Clone)]
pub struct Canceller {
    pub address: Address,
    pub host: String,
    pub tls: MakeRustlsConnect,
}

/// TLS has a goodbye of its own, which has to be held back too.
impl TlsConnect<Lingering> for Canceller {
    type Stream = Lingering;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Lingering>>;

    fn connect(mut self, socket: Lingering) -> Self::Future {
        let Ok(tls) = MakeTlsConnect::<Lingering>::make_tls_connect(&mut self.tls, &self.host);
        tls.connect(socket).map_ok(|stream| Lingering(Box::new(stream))).boxed()
    }
}

trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

/// A stream whose shutdown sends nothing, and waits for the other side to close.
pub struct Lingering(Box<dyn Socket>);

impl AsyncRead for Lingering {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Lingering {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        loop {
            let mut bytes = [0; 256];
            let mut unwanted = ReadBuf::new(&mut bytes);
            ready!(self.as_mut().poll_read(cx, &mut unwanted))?;
            if unwanted.filled().is_empty() {
                return Poll::Ready(Ok(()));
            }
        }
    }
}

impl TlsStream for Lingering {
    fn channel_binding(&self) -> ChannelBinding {
        ChannelBinding::none()
    }
}
