//! Reading events to send. A slot covers a small one, which a worker reads with the rest of its grant. A large one is
//! read by its request, and charged by its bytes until that is written.
use crate::dispatch::Dispatcher;
use crate::dispatch::scheduler::Job;
use crate::dispatch::worker::is_current;
use crate::model::event::Event;
use crate::model::fair_share::Budget;
use crate::model::id::EventId;
use crate::model::retry::{EVENT_UNREADABLE, PAYLOAD_ERASED};
use crate::model::standing::Standing;
use crate::mutex::Mutex;
use crate::send::Loaded;
use crate::store::Result;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::oneshot::{self, error::TryRecvError};

pub const BYTES_IN_A_SLOT: usize = 16 << 10;
/// For each standing.
const BUDGET: usize = 32 << 20;
/// After this, what was read of the delivery and its destination is too old to send on.
const LONGEST_WAIT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub enum Unloaded {
    /// With the reason for failing its delivery.
    Gone(&'static str),
    NotNow,
    /// It is there, but cannot be decrypted.
    Unopened,
}

pub type Found = Result<Arc<Event>, Unloaded>;
type Waiter = oneshot::Sender<Found>;

/// Serves the requests of one standing.
pub(super) struct Loader {
    budget: Budget,
    /// Whoever has the turn reads for all of these in one trip.
    wanted: Mutex<Vec<(Job, Waiter)>>,
    turn: tokio::sync::Mutex<()>,
}

impl Default for Loader {
    fn default() -> Self {
        Self { budget: Budget::new(BUDGET), wanted: Mutex::default(), turn: Default::default() }
    }
}

pub fn is_small(job: &Job) -> bool {
    job.delivery.bytes <= BYTES_IN_A_SLOT
}

pub fn sendable(event: Found) -> Found {
    Some(event?).filter(|event| !event.is_erased()).ok_or(Unloaded::Gone(PAYLOAD_ERASED))
}

pub async fn load(dispatcher: &Dispatcher, job: Job, standing: Standing) -> Result<Loaded, Unloaded> {
    let loader = dispatcher.cache().loaders[standing as usize].clone();
    let Loader { budget, wanted, turn } = &*loader;
    let charge = tokio::time::timeout(LONGEST_WAIT, budget.take(job.delivery.team, job.delivery.bytes));
    let charge = if is_small(&job) { None } else { Some(charge.await.or(Err(Unloaded::NotNow))?.into()) };
    let event = if let Some(event) = cached(dispatcher, &job) {
        Ok(event)
    } else {
        let (waiter, mut found) = oneshot::channel();
        wanted.lock().push((job, waiter));
        let _turn = turn.lock().await;
        loop {
            match found.try_recv() {
                Ok(event) => break event,
                Err(TryRecvError::Closed) => return Err(Unloaded::NotNow),
                Err(TryRecvError::Empty) => {}
            }
            let (jobs, waiters): (Vec<_>, Vec<_>) = wanted.lock().drain(..).unzip();
            match read(dispatcher, &jobs).await {
                Ok(events) => {
                    waiters.into_iter().zip(events).for_each(|(waiter, event)| drop(waiter.send(event)))
                }
                Err(error) => tracing::warn!(%error, "cannot read events to send"),
            }
        }
    };
    Ok((sendable(event)?, charge))
}

/// Each job's, in their order.
pub async fn read(dispatcher: &Dispatcher, jobs: &[Job]) -> Result<Vec<Found>> {
    let (mut events, mut unread, read_at) = (HashMap::<EventId, _>::new(), HashSet::new(), Instant::now());
    for job in jobs {
        match cached(dispatcher, job) {
            Some(event) => drop(events.insert(event.id, Ok(event))),
            None => drop(unread.insert(job.delivery.event_id)),
        }
    }
    events.retain(|id, _| !unread.contains(id));
    for (id, event) in dispatcher.store.events_to_send(unread).await? {
        let event = event.map(Arc::new).inspect(|event| dispatcher.cache().put_event(event.clone(), read_at));
        events.insert(id, event.ok_or(Unloaded::Unopened));
    }
    // If it was deleted, the outcome of giving up finds nothing to change.
    let missing = Err(Unloaded::Gone(EVENT_UNREADABLE));
    Ok(jobs.iter().map(|job| events.get(&job.delivery.event_id).unwrap_or(&missing).clone()).collect())
}

/// A row in the queue vouches for its event. An entry that was read long ago does not.
fn cached(dispatcher: &Dispatcher, job: &Job) -> Option<Arc<Event>> {
    let is_trusted = job.delivery.ticket.is_none() || is_current(dispatcher, job);
    dispatcher.cache().event(job.delivery.event_id).filter(|_| is_trusted)
}
