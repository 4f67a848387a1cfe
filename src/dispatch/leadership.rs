//! One term over one partition: reading its work, recording what came of it, and ending in time.
use super::Dispatcher;
use super::inbox_reader::{self, InboxReader};
use super::queue_reader::QueueReader;
use super::recorder::Recorder;
use super::scheduler::Scheduler;
use super::settling::Settling;
use super::unfiled::Unfiled;
use crate::model::time::Time;
use crate::mutex::Mutex;
use crate::store::leases::Term;
use crate::store::{Outage, Result};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// How long a retiring term keeps its partition for requests in flight. Nobody sends for it meanwhile.
const HAND_OVER_AFTER: Duration = Duration::from_millis(200);
/// How much longer it waits for a filter that keeps outcomes from being recorded.
const GIVE_UP_SETTLING_AFTER: Duration = Duration::from_secs(2);

pub struct Leadership {
    pub dispatcher: Arc<Dispatcher>,
    pub term: Term,
    /// No new requests; those in flight finish and are recorded.
    pub retiring: CancellationToken,
    /// Requests that are still in flight put their deliveries off, so that the next leader leaves them alone.
    pub handing_over: CancellationToken,
    /// The lease is no longer needed.
    pub released: CancellationToken,
    /// Everything stops at once, and what was in flight stays pending.
    pub lost: CancellationToken,
    pub requests: TaskTracker,
    /// Requests that go on after the handover.
    pub stragglers: TaskTracker,
    /// How long they may take to end and be recorded.
    straggling_for: Mutex<Duration>,
    /// A little before the lease ends. A process that wakes from a freeze meets this before any timer fires.
    trusted_until: Mutex<Option<Instant>>,
    is_recording: AtomicBool,
    unfiled: Mutex<Unfiled>,
    pub settling: Settling,
}

impl Leadership {
    pub fn new(dispatcher: Arc<Dispatcher>, term: Term) -> Arc<Self> {
        let lost = CancellationToken::new();
        Arc::new(Self {
            straggling_for: Mutex::new(dispatcher.settings.longest_handover()),
            dispatcher,
            term,
            retiring: lost.child_token(),
            handing_over: lost.child_token(),
            released: lost.child_token(),
            lost,
            requests: TaskTracker::new(),
            stragglers: TaskTracker::new(),
            trusted_until: Mutex::default(),
            is_recording: true.into(),
            unfiled: Mutex::new(Unfiled::new()),
            settling: Settling::new(),
        })
    }

    pub async fn run(self: Arc<Self>) {
        // Whatever ends the term, a panic included, ends its requests too.
        let ending = self.lost.clone().drop_guard();
        let handovers = tokio::spawn({
            let leadership = self.clone();
            async move {
                leadership.retiring.run_until_cancelled(inbox_reader::take_handovers(&leadership)).await;
                leadership.dispatcher.schedule(|scheduler, _| scheduler.end_term(leadership.term));
                leadership.requests.close();
                let _ = tokio::time::timeout(HAND_OVER_AFTER, leadership.requests.wait()).await;
                leadership.handing_over.cancel();
            }
        });
        tokio::select! {
            () = self.take_rounds() => self.released.cancel(),
            () = self.lost.cancelled() => {}
            () = self.until_trust_ends() => tracing::warn!(self.term.partition, "could not renew the lease in time"),
        }
        if !self.released.is_cancelled() {
            self.lost.cancel();
        }
        let _ = handovers.await;
        self.dispatcher.last_writes.clone().spawn(async move {
            let _ending = ending;
            self.lost.run_until_cancelled(self.record_stragglers()).await;
        });
    }

    pub fn allow_a_straggler(&self, time: Duration) {
        let mut longest = self.straggling_for.lock();
        *longest = time.max(*longest);
    }

    /// Their outcomes are fenced by their rows' generations alone.
    async fn record_stragglers(&self) {
        self.stragglers.close();
        let (mut recorder, mut outage) =
            (Recorder::new(self, None), Outage::of("recording the last deliveries"));
        let rounds = async {
            while !self.stragglers.is_empty() || self.unfiled().has_outcomes() {
                let round = async {
                    recorder.flush().await?;
                    recorder.write_next(true).await
                };
                if outage.pause_on_error(round.await).await != Some(true) {
                    tokio::time::sleep(HAND_OVER_AFTER / 4).await;
                }
            }
        };
        let longest = *self.straggling_for.lock();
        if tokio::time::timeout(longest, rounds).await.is_err() {
            tracing::warn!("some attempts could not be recorded; their deliveries stay pending");
        }
    }

    pub fn note_progress(&self, succeeded: bool) {
        if !self.released.is_cancelled() {
            self.dispatcher.health.note_round(self.term.partition, succeeded);
        }
    }

    /// Ends once the term is retiring and the last outcome is written.
    async fn take_rounds(self: &Arc<Self>) {
        let (mut inbox, mut queue, mut recorder) =
            (InboxReader::new(self), QueueReader::new(self), Recorder::new(self, Some(self.term)));
        let mut outage = Outage::of("recording deliveries");
        let mut retired_at = None;
        loop {
            let is_wanted = self.dispatcher.has_reads_to_make.notified();
            let has_retired = self.requests.is_closed() && self.requests.is_empty();
            if has_retired && retired_at.get_or_insert_with(Instant::now).elapsed() > GIVE_UP_SETTLING_AFTER {
                self.unfiled().drop_outcomes_behind_unsettled();
            }
            let round = async {
                recorder.flush().await?;
                let is_urgent = inbox.read().await?;
                Ok(recorder.write_next(is_urgent).await? | queue.read().await?)
            };
            let has_more: Result<bool> = round.await;
            self.is_recording.store(has_more.is_ok(), Ordering::Relaxed);
            self.note_progress(has_more.is_ok());
            match outage.pause_on_error(has_more).await {
                Some(_) if has_retired && !self.unfiled().has_outcomes() => {
                    return self.unfiled().drop_entries();
                }
                Some(false) => drop(tokio::time::timeout_at(inbox.next_read().into(), is_wanted).await),
                Some(true) | None => {}
            }
        }
    }

    /// Does nothing once the term is retiring, so that no lane outlives it.
    pub fn schedule<T>(&self, change: impl FnOnce(&mut Scheduler, Term, Time) -> T) -> Option<T> {
        self.dispatcher.schedule(|scheduler, now| {
            (!self.retiring.is_cancelled()).then(|| change(scheduler, self.term, now))
        })
    }

    pub fn unfiled(&self) -> MutexGuard<'_, Unfiled> {
        self.unfiled.lock()
    }

    pub fn is_recording(&self) -> bool {
        self.is_recording.load(Ordering::Relaxed)
    }

    pub fn trust_until(&self, deadline: Option<Instant>) {
        *self.trusted_until.lock() = deadline;
    }

    pub fn may_send(&self) -> bool {
        !self.retiring.is_cancelled()
            && self.trusted_until.lock().is_none_or(|deadline| Instant::now() < deadline)
    }

    async fn until_trust_ends(&self) {
        loop {
            let trusted_until = *self.trusted_until.lock();
            match trusted_until {
                None => std::future::pending().await,
                Some(deadline) if Instant::now() < deadline => {
                    tokio::time::sleep_until(deadline.into()).await
                }
                Some(_) => return,
            }
        }
    }
}
