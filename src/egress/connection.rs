//! One request and its reply on an open connection. No task runs for a connection; the caller's drives it.
use super::Failure;
use super::reply::Reader;
use super::request::{self, Outgoing, STALL, Unwritten};
use crate::model::exchange::Reply;
use futures_util::future::{MaybeDone, maybe_done};
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, timeout_at};

/// The status has settled the outcome, so a slow body is not worth a slot for long.
const BODY_PATIENCE: Duration = Duration::from_secs(1);

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<S: AsyncRead + AsyncWrite + Unpin + Send> Stream for S {}

pub struct Connection {
    stream: Box<dyn Stream>,
    renegotiates: Option<Arc<AtomicBool>>,
}

impl Connection {
    /// `renegotiates` gets set if the receiver asks for that.
    pub fn new(stream: impl Stream + 'static, renegotiates: Option<Arc<AtomicBool>>) -> Self {
        Self { stream: Box::new(stream), renegotiates }
    }

    /// False once the receiver has closed it, or has sent something that nobody asked for.
    pub fn is_idle(&mut self) -> bool {
        let mut context = Context::from_waker(Waker::noop());
        Pin::new(&mut self.stream).poll_read(&mut context, &mut ReadBuf::new(&mut [0])).is_pending()
    }

    /// Gives the reply, and the connection if it can serve again.
    /// Reads while it writes, as a receiver may answer before it has taken a large body.
    pub async fn exchange(
        mut self,
        outgoing: Outgoing<'_>,
        end: Instant,
        patience: Duration,
    ) -> Result<(Reply, Option<Self>), Failure> {
        let (reply, is_reusable) = {
            let (reader, mut writer) = tokio::io::split(&mut self.stream);
            let (mut reader, writing) = (Reader::new(reader), pin!(request::write(outgoing, &mut writer)));
            let mut writing = maybe_done(writing);
            let head = timeout_at(end, beside(&mut writing, reader.head())).await;
            // A receiver may answer though it was refused, so its asking only explains a failure.
            let mut reply = match head.unwrap_or(Err(Failure::ReplyTimeout(patience))).flatten() {
                Err(failure) if self.renegotiates.as_ref().is_some_and(|asked| asked.load(Relaxed)) => {
                    return Err(Failure::Renegotiation { timed_out: failure.is_timeout() });
                }
                head => head?,
            };
            let body = beside(&mut writing, reader.body(&mut reply.body));
            let is_whole =
                matches!(timeout_at(end.min(Instant::now() + BODY_PATIENCE), body).await, Ok(Ok(true)));
            if reply.status.is_success() {
                // The event now counts as delivered, so the receiver must get the chance to read all of it.
                let _ = timeout_at(end, &mut writing).await;
            }
            (reply, is_whole && matches!(writing, MaybeDone::Done(Ok(()))))
        };
        Ok((reply, is_reusable.then_some(self)))
    }
}

/// Ends TLS properly if that takes no waiting, since receivers log an error for a connection that just stops.
impl Drop for Connection {
    fn drop(&mut self) {
        let _ = Pin::new(&mut self.stream).poll_shutdown(&mut Context::from_waker(Waker::noop()));
    }
}

/// Goes on writing for as long as `reading` takes.
async fn beside<T>(
    writing: &mut MaybeDone<impl Future<Output = Result<(), Unwritten>> + Unpin>,
    reading: impl Future<Output = T>,
) -> Result<T, Failure> {
    let mut reading = pin!(reading);
    poll_fn(|context| {
        let _ = Pin::new(&mut *writing).poll(context);
        match (reading.as_mut().poll(context), &*writing) {
            (Poll::Pending, MaybeDone::Done(Err(Unwritten::Stalled))) => {
                Poll::Ready(Err(Failure::WriteTimeout(STALL)))
            }
            (read, _) => read.map(Ok),
        }
    })
    .await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::exchange::Request;
    use crate::model::fair_share::Budget;
    use crate::model::id::{Id, TeamId};
    use crate::model::time::Time;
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
        let outgoing = Outgoing { request: Request::new(&url, vec![0; LARGE]), charge: None };
        let sending = Connection::new(near, None).exchange(outgoing, Instant::now() + PATIENCE, PATIENCE);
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

    /// How a request that holds a whole budget ends, if the receiver takes this much of it and never answers.
    async fn hang(taken: usize, another_waits: bool) -> Failure {
        let (budget, url, (near, _far)) = (Budget::new(LARGE), url(), duplex(taken));
        let take = || budget.take(TeamId::new(Time::EPOCH), LARGE);
        let outgoing =
            Outgoing { request: Request::new(&url, vec![0; LARGE]), charge: Some(take().await.into()) };
        let patience = if taken < LARGE && another_waits { PATIENCE } else { 2 * STALL };
        let mut sending =
            pin!(Connection::new(near, None).exchange(outgoing, Instant::now() + patience, patience));
        let mut waiting = pin!(take());
        assert!((&mut sending).now_or_never().is_none());
        assert_eq!(another_waits && (&mut waiting).now_or_never().is_some(), taken > LARGE);
        sending.await.err().unwrap()
    }

    #[tokio::test]
    async fn a_write_frees_its_bytes_at_its_end_and_is_cut_off_only_if_it_stalls_while_others_wait() {
        let ends = tokio::join!(hang(2 * LARGE, true), hang(1024, false), hang(1024, true));
        assert!(matches!(
            ends,
            (Failure::ReplyTimeout(_), Failure::ReplyTimeout(_), Failure::WriteTimeout(_))
        ));
    }
}
