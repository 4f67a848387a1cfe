//! Pulls that wait for a delivery. They hold no connection: one task looks for all of them, while there are any.
use crate::model::fair_share::{Budget, Share};
use crate::model::id::{DestinationId, TeamId};
use crate::mutex::Mutex;
use crate::service::{Error, Result};
use crate::store::queue::PullQueue;
use crate::store::tenancy::recipients::Recipient;
use crate::store::{self, Outage};
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use tokio::sync::Notify;

const SHORTEST_REST: Duration = Duration::from_millis(40);
const LONGEST_REST: Duration = Duration::from_millis(200);
/// Between those bounds, looking takes a twentieth of the time.
const REST_FOR_A_LOOK: u32 = 19;
const CHECK_FOR_EDITS_EVERY: Duration = Duration::from_millis(500);

pub struct WaitingPulls {
    queue: Arc<PullQueue>,
    places: Budget<TeamId>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each lasts for as long as a pull waits on it.
    signals: HashMap<Awaited, Weak<Notify>>,
    is_looking: bool,
}

/// A destination, as its waiters last read it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Awaited {
    team: TeamId,
    destination: DestinationId,
    version: i64,
    disabled: bool,
}

impl WaitingPulls {
    pub fn new(queue: Arc<PullQueue>, capacity: usize) -> Arc<Self> {
        Arc::new(Self { queue, places: Budget::new(capacity), state: Mutex::default() })
    }

    /// One of the bounded places for waiting.
    pub fn admit(&self, team: TeamId) -> Result<Share<TeamId>> {
        self.places.try_take(&team, 1).ok_or(too_many("too many pulls are waiting; use fewer at once"))
    }

    /// Returns when the destination may have a delivery to give, or was edited or deleted.
    pub async fn wait(self: &Arc<Self>, recipient: &Recipient) {
        self.signal(recipient.into()).notified().await;
    }

    fn signal(self: &Arc<Self>, awaited: Awaited) -> Arc<Notify> {
        let mut state = self.state.lock();
        if !std::mem::replace(&mut state.is_looking, true) {
            tokio::spawn(self.clone().look_while_any_wait());
        }
        let signal = state.signals.get(&awaited).and_then(Weak::upgrade).unwrap_or_default();
        state.signals.insert(awaited, Arc::downgrade(&signal));
        signal
    }

    /// Wakes one more of the destination's waiters, as a page may have left deliveries behind.
    pub fn wake_next(&self, recipient: &Recipient) {
        if let Some(signal) = self.state.lock().signals.get(&recipient.into()).and_then(Weak::upgrade) {
            signal.notify_one();
        }
    }

    async fn look_while_any_wait(self: Arc<Self>) {
        let mut outage = Outage::of("looking for deliveries that pulls wait for");
        let (mut rest, mut checked_for_edits) = (SHORTEST_REST, Instant::now());
        loop {
            tokio::time::sleep(rest).await;
            let (Some(awaited), began) = (self.awaited(), Instant::now()) else { return };
            let mut looked = self.wake_for_deliveries(&awaited).await;
            if checked_for_edits.elapsed() >= CHECK_FOR_EDITS_EVERY {
                looked = looked.and(self.wake_for_edits(&awaited).await);
                checked_for_edits = began;
            }
            rest = (began.elapsed() * REST_FOR_A_LOOK).clamp(SHORTEST_REST, LONGEST_REST);
            outage.pause_on_error(looked).await;
        }
    }

    /// None ends the task, and the next waiter starts another.
    fn awaited(&self) -> Option<Vec<(Awaited, Arc<Notify>)>> {
        let mut state = self.state.lock();
        state.signals.retain(|_, signal| signal.strong_count() > 0);
        state.is_looking = !state.signals.is_empty();
        let live = state.signals.iter().filter_map(|(awaited, signal)| Some((*awaited, signal.upgrade()?)));
        state.is_looking.then(|| live.collect())
    }

    /// Wakes one waiter for each destination, so that a delivery does not send them all to the database.
    async fn wake_for_deliveries(&self, awaited: &[(Awaited, Arc<Notify>)]) -> store::Result<()> {
        let enabled = || awaited.iter().filter(|(it, _)| !it.disabled);
        let destinations: Vec<_> = enabled().map(|(it, _)| (it.team, it.destination)).collect();
        let with_due: HashSet<_> = self.queue.with_due(destinations.into_iter()).await?.into_iter().collect();
        enabled().filter(|(it, _)| with_due.contains(&it.destination)).for_each(|(_, it)| it.notify_one());
        Ok(())
    }

    async fn wake_for_edits(&self, awaited: &[(Awaited, Arc<Notify>)]) -> store::Result<()> {
        let ids: Vec<_> = awaited.iter().map(|(it, _)| it.destination).collect();
        let versions: HashMap<_, _> = self.queue.store.versions(ids).await?.into_iter().collect();
        let edited = awaited.iter().filter(|(it, _)| versions.get(&it.destination) != Some(&it.version));
        edited.for_each(|(_, signal)| signal.notify_waiters());
        Ok(())
    }
}

pub fn too_many(why: &'static str) -> Error {
    Error::Throttled { reason: "too-many-pulls", why, wait: Duration::from_secs(1) }
}

impl From<&Recipient> for Awaited {
    fn from(Recipient { destination, version, .. }: &Recipient) -> Self {
        Self {
            team: destination.team_id,
            destination: destination.id,
            version: *version,
            disabled: destination.disabled,
        }
    }
}
