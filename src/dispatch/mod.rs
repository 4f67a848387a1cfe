//! Sending what is due, for the partitions that this process leads.
//!
//! The [`election`] starts a [`leadership`] for each term. Its [`inbox_reader`] and [`queue_reader`] give work to the
//! process's one [`scheduler`], a [`worker`] starts a [`request`] for each claim, and the
//! [`recorder`] writes what came of it.
mod cache;
mod election;
mod inbox_reader;
mod leadership;
mod queue_reader;
mod recorder;
mod request;
mod resumption;
mod scheduler;
mod settling;
mod unfiled;
mod verdict;
mod worker;

pub use verdict::Policy;

use crate::clock;
use crate::health::Health;
use crate::model::time::Time;
use crate::mutex::Mutex;
use crate::send::Sender;
use crate::store::leases::Term;
use crate::store::{self, Store};
use cache::Cache;
use leadership::Leadership;
use scheduler::{Scheduler, WorkerGroup};
use std::collections::HashMap;
use std::sync::{Arc, MutexGuard};
use std::time::Duration;
use tokio::sync::Notify;
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// Besides the workers': for unresponsive destinations, reading and recording. All partitions share them.
const OTHER_CONNECTIONS: usize = 5;
const LAST_WRITE: Duration = Duration::from_secs(5);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);
/// Twice this is the longest that an unused secret or an erased event stays in memory.
const AGE_CACHE_EVERY: Duration = Duration::from_secs(15);

#[derive(Clone, Debug)]
pub struct Settings {
    pub most_requests: usize,
    pub workers: usize,
    pub claim_size: usize,
    pub poll_every: Duration,
    pub delivery_deadline: Duration,
    pub lease: Duration,
    pub partitions: u32,
    pub policy: Policy,
}

impl Settings {
    /// Until a retiring term's last request with the usual timeout has ended and is recorded.
    fn longest_handover(&self) -> Duration {
        self.delivery_deadline + LAST_WRITE
    }
}

pub struct Dispatcher {
    store: Store,
    sender: Sender,
    health: Health,
    settings: Settings,
    scheduler: Mutex<Scheduler>,
    cache: Mutex<Cache>,
    leaderships: Mutex<HashMap<Term, Arc<Leadership>>>,
    /// For each group.
    can_grant: [Notify; 2],
    has_reads_to_make: Notify,
    has_suspended_lanes: Notify,
    /// Of terms that are handed over.
    last_writes: TaskTracker,
}

impl Dispatcher {
    pub fn new(store: &Store, sender: Sender, health: Health, settings: Settings) -> Arc<Self> {
        Arc::new(Self {
            store: store.reserve(settings.workers + OTHER_CONNECTIONS, STATEMENT_TIMEOUT),
            sender,
            health,
            scheduler: Mutex::new(Scheduler::new(settings.most_requests)),
            settings,
            cache: Mutex::new(Cache::new()),
            leaderships: Mutex::default(),
            can_grant: Default::default(),
            has_reads_to_make: Notify::new(),
            has_suspended_lanes: Notify::new(),
            last_writes: TaskTracker::new(),
        })
    }

    /// The task ends after `stop`, once leadership is given up and requests in flight are recorded.
    pub fn start(self: Arc<Self>, stop: CancellationToken) -> store::Result<JoinHandle<()>> {
        let candidate =
            self.store.candidate(self.health.node(), self.settings.lease, self.settings.partitions)?;
        let mut workers = JoinSet::new();
        for group in std::iter::repeat_n(WorkerGroup::Answering, self.settings.workers)
            .chain([WorkerGroup::Unresponsive])
        {
            let dispatcher = self.clone();
            workers.spawn(async move { worker::run(&dispatcher, group).await });
        }
        Ok(tokio::spawn(async move {
            tokio::select! {
                () = election::run(self.clone(), candidate, stop) => {}
                () = self.age_cache() => {}
                () = resumption::watch(&self) => {}
                Some(Err(failure)) = workers.join_next() => std::panic::resume_unwind(failure.into_panic()),
            }
        }))
    }

    async fn age_cache(&self) {
        loop {
            tokio::time::sleep(AGE_CACHE_EVERY).await;
            self.cache().age();
        }
    }

    /// Changes the scheduler, and wakes whichever tasks that has made work for.
    fn schedule<T>(&self, change: impl FnOnce(&mut Scheduler, Time) -> T) -> T {
        let now = clock::now();
        let mut scheduler = self.scheduler.lock();
        let result = change(&mut scheduler, now);
        let (can_grant, wants_a_read) = (
            [WorkerGroup::Answering, WorkerGroup::Unresponsive].map(|group| scheduler.can_grant(group)),
            scheduler.wants_a_read(),
        );
        drop(scheduler);
        for (group, _) in self.can_grant.iter().zip(can_grant).filter(|(_, can_grant)| *can_grant) {
            group.notify_one();
        }
        if wants_a_read {
            self.has_reads_to_make.notify_waiters();
        }
        result
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock()
    }
}
