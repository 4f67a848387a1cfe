//! One term's dispatching of one partition: the tasks, and what they share.
use super::lanes::Lanes;
use super::{Dispatcher, finder, recorder, worker};
use crate::store::Store;
use crate::store::leases::Term;
use futures_util::future::join_all;
use std::sync::{Arc, Mutex};
use std::time::Instant;
use tokio::sync::{Notify, mpsc};
use tokio_util::sync::CancellationToken;

pub struct Shift {
    pub dispatcher: Arc<Dispatcher>,
    pub store: Store,
    pub term: Term,
    /// No new requests; those in flight finish and are recorded.
    pub retiring: CancellationToken,
    /// Everything stops at once, and what was in flight stays pending.
    pub lost: CancellationToken,
    pub has_work: Notify,
    pub has_parking: Notify,
    pub has_drain: Notify,
    /// A little before the lease ends. A process that wakes from a freeze meets this before any timer fires.
    trusted_until: Mutex<Option<Instant>>,
    lanes: Mutex<Lanes>,
}

impl Shift {
    pub fn new(dispatcher: Arc<Dispatcher>, term: Term) -> Arc<Self> {
        Arc::new(Self {
            store: dispatcher.store.clone(),
            dispatcher,
            term,
            retiring: CancellationToken::new(),
            lost: CancellationToken::new(),
            has_work: Notify::new(),
            has_parking: Notify::new(),
            has_drain: Notify::new(),
            trusted_until: Mutex::default(),
            lanes: Mutex::new(Lanes::new(Instant::now())),
        })
    }

    pub async fn run(self: Arc<Self>) {
        // Whatever ends the shift, a panic included, ends its requests too.
        let _ending = self.lost.drop_guard_ref();
        let (outcomes, finished) = mpsc::unbounded_channel();
        let workers: Vec<_> =
            (0..self.dispatcher.settings.workers).map(|_| worker::run(&self, outcomes.clone())).collect();
        drop(outcomes);
        let sending =
            self.retiring.run_until_cancelled(async { tokio::join!(finder::run(&self), join_all(workers)) });
        // The recorder ends once the workers and the last request have let go of its channel.
        let work = async { tokio::join!(sending, recorder::run(&self, finished)) };
        tokio::select! {
            _ = work => {}
            () = self.lost.cancelled() => {}
            () = self.distrust() => tracing::warn!(self.term.partition, "could not renew the lease in time"),
        }
    }

    /// Changes the lanes, and wakes whichever tasks that has made work for.
    pub fn lanes<T>(&self, change: impl FnOnce(&mut Lanes, Instant) -> T) -> T {
        let mut lanes = self.lanes.lock().expect("no holder panics");
        let result = change(&mut lanes, Instant::now());
        let wakes = [
            (lanes.can_grant(), &self.has_work),
            (lanes.parking() > 0, &self.has_parking),
            (lanes.has_drain(), &self.has_drain),
        ];
        drop(lanes);
        wakes.iter().filter(|(is_due, _)| *is_due).for_each(|(_, task)| task.notify_one());
        result
    }

    pub fn trust_until(&self, deadline: Option<Instant>) {
        *self.trusted_until.lock().expect("no holder panics") = deadline;
    }

    pub fn may_send(&self) -> bool {
        self.deadline().is_none_or(|deadline| Instant::now() < deadline)
    }

    fn deadline(&self) -> Option<Instant> {
        *self.trusted_until.lock().expect("no holder panics")
    }

    async fn distrust(&self) {
        while self.may_send() {
            let Some(deadline) = self.deadline() else { return std::future::pending().await };
            tokio::time::sleep_until(deadline.into()).await;
        }
    }
}
