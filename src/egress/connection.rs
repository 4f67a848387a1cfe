//! One request and its reply on an open connection. No task runs for a connection; the caller's drives it.
use super::Failure;
use super::reply::Reader;
use crate::model::exchange::{Reply, Request};
use futures_util::future::maybe_done;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, sleep, timeout_at};

/// The status has settled the outcome, so a slow body is not worth a slot for long.
const BODY_PATIENCE: Duration = Duration::from_secs(1);
/// A receiver may close an idle connection just as we write, and we learn of it within a round trip.
/// So a request on a kept-alive connection is kept this long, to be sent again on a new one.
const RESEND_WITHIN: Duration = Duration::from_secs(1);
/// A body this small is kept until the reply instead, which costs less than a timer.
const SMALL_BODY: usize = 2048;

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<S: AsyncRead + AsyncWrite + Unpin + Send> Stream for S {}

pub struct Connection {
    stream: Box<dyn Stream>,
    was_used: bool,
}

impl Connection {
    pub fn new(stream: impl Stream + 'static) -> Self {
        Self { stream: Box::new(stream), was_used: false }
    }

    /// False once the receiver has closed it, or has sent something that nobody asked for.
    pub fn is_idle(&mut self) -> bool {
        let mut context = Context::from_waker(Waker::noop());
        Pin::new(&mut self.stream).poll_read(&mut context, &mut ReadBuf::new(&mut [0])).is_pending()
    }

    /// Gives the reply, and the connection if it can serve again. Empties `request` once it will not be resent.
    /// Reads while it writes, as a receiver may answer before it has taken a large body.
    pub async fn exchange(
        mut self,
        request: &mut Option<Request<'_>>,
        end: Instant,
        patience: Duration,
    ) -> Result<(Reply, Option<Self>), Failure> {
        let (reply, is_reusable) = {
            let (reader, mut writer) = tokio::io::split(&mut self.stream);
            let (mut reader, is_written) = (Reader::new(reader), AtomicBool::new(false));
            let writing = pin!(write(request, &mut writer, self.was_used, &is_written));
            let mut writing = maybe_done(writing);
            let head = timeout_at(end, beside(&mut writing, reader.head())).await;
            let mut reply = head.map_err(|_| Failure::ReplyTimeout(patience))??;
            let body = beside(&mut writing, reader.body(&mut reply.body));
            let is_whole = timeout_at(end.min(Instant::now() + BODY_PATIENCE), body).await == Ok(true);
            if reply.status.is_success() && !is_written.load(Relaxed) {
                // The event now counts as delivered, so the receiver must get the chance to read all of it.
                let written = poll_fn(|context| match Pin::new(&mut writing).poll(context) {
                    _ if is_written.load(Relaxed) => Poll::Ready(()),
                    progress => progress,
                });
                let _ = timeout_at(end, written).await;
            }
            (reply, is_whole && is_written.load(Relaxed))
        };
        self.was_used = true;
        Ok((reply, is_reusable.then_some(self)))
    }
}

/// Ends TLS properly if that takes no waiting, since receivers log an error for a connection that just stops.
impl Drop for Connection {
    fn drop(&mut self) {
        let _ = Pin::new(&mut self.stream).poll_shutdown(&mut Context::from_waker(Waker::noop()));
    }
}

/// Writes the request, and frees it unless it may have to be sent again.
async fn write(
    request: &mut Option<Request<'_>>,
    writer: &mut (impl AsyncWrite + Unpin),
    is_kept_alive: bool,
    is_written: &AtomicBool,
) {
    let Some(whole) = request else { return };
    // A write that fails shows in the read, unless the receiver answered before it closed.
    if super::request::write(whole, writer).await.is_err() {
        return;
    }
    is_written.store(true, Relaxed);
    if is_kept_alive {
        if whole.body.len() <= SMALL_BODY {
            return;
        }
        Box::pin(sleep(RESEND_WITHIN)).await;
    }
    *request = None;
}

/// Runs `background` for as long as `main` takes.
async fn beside<T>(background: &mut (impl Future + Unpin), main: impl Future<Output = T>) -> T {
    let mut main = pin!(main);
    poll_fn(|context| {
        let _ = Pin::new(&mut *background).poll(context);
        main.as_mut().poll(context)
    })
    .await
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::FutureExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};
    use url::Url;

    const PATIENCE: Duration = Duration::from_secs(120);
    const LARGE: usize = 100_000;

    fn url() -> Url {
        Url::parse("https://a.test/").unwrap()
    }

    /// The receiver answers before it reads anything. Gives the status, whether the connection is kept, and
    /// how much of the body the receiver could read.
    async fn answer_early(reply: &str, reads: bool) -> (u16, bool, usize) {
        let ((near, mut far), url) = (duplex(1024), url());
        far.write_all(reply.as_bytes()).await.unwrap();
        let mut request = Some(Request::new(&url, vec![0; LARGE]));
        let sending = Connection::new(near).exchange(&mut request, Instant::now() + PATIENCE, PATIENCE);
        let sending = sending.map(|sent| sent.map(|(reply, kept)| (reply.status.as_u16(), kept.is_some())));
        let mut received = Vec::new();
        let (sent, ()) = tokio::join!(sending, async {
            if reads {
                far.read_to_end(&mut received).await.unwrap();
            }
        });
        let (status, is_kept) = sent.unwrap();
        (status, is_kept, received.iter().filter(|b| **b == 0).count())
    }

    #[tokio::test]
    async fn an_early_refusal_ends_the_write_and_an_early_success_does_not() {
        assert_eq!(
            answer_early("HTTP/1.1 413 No\r\ncontent-length: 0\r\n\r\n", false).await,
            (413, false, 0)
        );
        assert_eq!(answer_early("HTTP/1.1 204 Yes\r\n\r\n", true).await, (204, true, LARGE));
    }

    #[tokio::test]
    async fn a_request_that_hangs_is_freed_once_it_will_not_be_sent_again() {
        let url = url();
        for (was_used, bytes, wait, is_kept) in [
            (false, 10, Duration::ZERO, false),
            (true, 10, Duration::ZERO, true),
            (true, 4096, Duration::ZERO, true),
            (true, 4096, RESEND_WITHIN * 2, false),
        ] {
            let (near, _far) = duplex(LARGE);
            let (connection, mut request) =
                (Connection { stream: Box::new(near), was_used }, Some(Request::new(&url, vec![0; bytes])));
            let failure = connection.exchange(&mut request, Instant::now() + wait, wait).await.err().unwrap();
            assert!(failure.is_timeout() && request.is_some() == is_kept, "{was_used} {bytes} {wait:?}");
        }
    }
}
