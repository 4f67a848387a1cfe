//! One term over one partition: reading its work, recording what came of it, and ending in time.
use super::Dispatcher;
use super::inbox_reader::{self, InboxReader};
use super::queue_reader::QueueReader;
use super::recorder::Recorder;
use super::scheduler::Scheduler;
use super::unfiled::Unfiled;
use crate::model::time::Time;
use crate::store::leases::Term;
use crate::store::{Outage, Result};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub struct Leadership {
    pub dispatcher: Arc<Dispatcher>,
    pub term: Term,
    /// No new requests; those in flight finish and are recorded.
    pub retiring: CancellationToken,
    /// Everything stops at once, and what was in flight stays pending.
    pub lost: CancellationToken,
    pub requests: TaskTracker,
    /// A little before the lease ends. A process that wakes from a freeze meets this before any timer fires.
    trusted_until: Mutex<Option<Instant>>,
    is_recording: AtomicBool,
    unfiled: Mutex<Unfiled>,
}

impl Leadership {
    pub fn new(dispatcher: Arc<Dispatcher>, term: Term) -> Arc<Self> {
        let lost = CancellationToken::new();
        Arc::new(Self {
            dispatcher,
            term,
            retiring: lost.child_token(),
            lost,
            requests: TaskTracker::new(),
            trusted_until: Mutex::default(),
            is_recording: true.into(),
            unfiled: Unfiled::new().into(),
        })
    }

    pub async fn run(self: Arc<Self>) {
        // Whatever ends the term, a panic included, ends its requests too.
        let _ending = self.lost.drop_guard_ref();
        let handovers = tokio::spawn({
            let leadership = self.clone();
            async move {
                leadership.retiring.run_until_cancelled(inbox_reader::take_handovers(&leadership)).await;
                leadership.dispatcher.schedule(|scheduler, _| scheduler.end_term(leadership.term));
                leadership.requests.close();
            }
        });
        tokio::select! {
            () = self.take_rounds() => {}
            () = self.lost.cancelled() => {}
            () = self.until_trust_ends() => tracing::warn!(self.term.partition, "could not renew the lease in time"),
        }
        self.lost.cancel();
        let _ = handovers.await;
    }

    /// Ends once the term is retiring and the last outcome is written.
    async fn take_rounds(&self) {
        let (mut inbox, mut queue, mut recorder) =
            (InboxReader::new(self), QueueReader::new(self), Recorder::new(self));
        let mut outage = Outage::of("recording deliveries");
        loop {
            let needs_refill = self.dispatcher.has_lanes_to_refill.notified();
            let has_retired = self.requests.is_closed() && self.requests.is_empty();
            let round = self.take_round(&mut inbox, &mut queue, &mut recorder).await;
            self.is_recording.store(round.is_ok(), Ordering::Relaxed);
            self.dispatcher.health.note_round(self.term.partition, round.is_ok());
            match outage.pause_on_error(round).await {
                Some(_) if has_retired && !self.unfiled().has_outcomes() => return,
                Some(false) => drop(tokio::time::timeout_at(inbox.next_listing.into(), needs_refill).await),
                Some(true) | None => {}
            }
        }
    }

    /// Returns whether more is waiting.
    async fn take_round(
        &self,
        inbox: &mut InboxReader<'_>,
        queue: &mut QueueReader<'_>,
        recorder: &mut Recorder<'_>,
    ) -> Result<bool> {
        recorder.flush().await?;
        let is_crowded = inbox.read().await?;
        let has_more = recorder.write_next(is_crowded).await?;
        // Sending from the queue stops while outcomes pile up, which bounds them.
        let is_behind = self.unfiled().is_behind();
        Ok(has_more | (!is_behind && queue.read().await?))
    }

    /// Does nothing once the term is retiring, so that no lane outlives it.
    pub fn schedule<T>(&self, change: impl FnOnce(&mut Scheduler, Term, Time) -> T) -> Option<T> {
        self.dispatcher.schedule(|scheduler, now| {
            (!self.retiring.is_cancelled()).then(|| change(scheduler, self.term, now))
        })
    }

    pub fn unfiled(&self) -> MutexGuard<'_, Unfiled> {
        self.unfiled.lock().expect("no holder panics")
    }

    pub fn is_recording(&self) -> bool {
        self.is_recording.load(Ordering::Relaxed)
    }

    pub fn trust_until(&self, deadline: Option<Instant>) {
        *self.trusted_until.lock().expect("no holder panics") = deadline;
    }

    pub fn may_send(&self) -> bool {
        !self.retiring.is_cancelled() && self.deadline().is_none_or(|deadline| Instant::now() < deadline)
    }

    fn deadline(&self) -> Option<Instant> {
        *self.trusted_until.lock().expect("no holder panics")
    }

    async fn until_trust_ends(&self) {
        loop {
            match self.deadline() {
                None => std::future::pending().await,
                Some(deadline) if Instant::now() < deadline => {
                    tokio::time::sleep_until(deadline.into()).await
                }
                Some(_) => return,
            }
        }
    }
}
