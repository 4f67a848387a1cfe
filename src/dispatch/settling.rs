//! Settling the entries that a term has taken. Each team has a task of its own for that, so neither the term's rounds
//! nor another team wait for a filter or a schema.
use super::inbox_reader::offer;
use super::leadership::Leadership;
use crate::model::fair_share::{Budget, Share};
use crate::model::id::TeamId;
use crate::mutex::Mutex;
use crate::store::Outage;
use crate::store::inbox::Arrival;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

/// Of events that were handed over. Any more are read again when their turn comes.
const BYTES_KEPT: usize = 16 << 20;
const ENTRIES_AT_ONCE: usize = 256;
const BYTES_AT_ONCE: usize = 256 << 10;

pub struct Settling {
    /// A team is here for as long as its task runs. All that waits is also held in `Unfiled`, which bounds it.
    waiting: Mutex<HashMap<TeamId, VecDeque<Waiting>>>,
    memory: Budget,
}

struct Waiting {
    arrival: Arrival,
    read_at: Instant,
    memory: Option<Share>,
}

impl Settling {
    pub fn new() -> Self {
        Self { waiting: Mutex::default(), memory: Budget::new(BYTES_KEPT) }
    }

    /// With None, the team's task has to end.
    fn next(&self, team: TeamId) -> Option<Vec<Waiting>> {
        let (mut teams, mut bytes) = (self.waiting.lock(), 0);
        let line = teams.get_mut(&team)?;
        let fitting = line.iter().take(ENTRIES_AT_ONCE).take_while(|one| {
            bytes += one.arrival.bytes();
            bytes - one.arrival.bytes() < BYTES_AT_ONCE
        });
        match fitting.count() {
            0 => teams.remove(&team).and(None),
            count => Some(line.drain(..count).collect()),
        }
    }
}

/// Offers each to the scheduler as soon as it is settled, which one that meets neither is already.
pub fn offer_once_settled<'a>(
    leadership: &Arc<Leadership>,
    taken: impl Iterator<Item = &'a Arrival> + Clone,
    read_at: Instant,
) {
    offer(leadership, taken.clone().filter_map(Arrival::settled), read_at);
    for mut arrival in taken.filter(|one| one.settled().is_none()).cloned() {
        let team = arrival.team();
        let memory = leadership.settling.memory.try_take(&team, arrival.bytes());
        if memory.is_none() {
            arrival.forget_event();
        }
        let begin = || {
            let leadership = leadership.clone();
            tokio::spawn(async move {
                // Entries that nobody settles would never be filed, so a panic ends the term.
                let ending = leadership.lost.clone().drop_guard();
                leadership.released.run_until_cancelled(settle_all(&leadership, team)).await;
                ending.disarm();
            });
            VecDeque::new()
        };
        leadership.settling.waiting.lock().entry(team).or_insert_with(begin).push_back(Waiting {
            arrival,
            read_at,
            memory,
        });
    }
}

async fn settle_all(leadership: &Leadership, team: TeamId) {
    let (dispatcher, mut outage) = (&leadership.dispatcher, Outage::of("applying filters and schemas"));
    while let Some(next) = leadership.settling.next(team) {
        // The oldest read vouches for all of them.
        let read_at = next.iter().map(|one| one.read_at).min().expect("there is one");
        let (mut arrivals, _memory): (Vec<_>, Vec<_>) =
            next.into_iter().map(|one| (one.arrival, one.memory)).unzip();
        let keep = |event: &Arc<_>| dispatcher.cache().put_event(Arc::clone(event), read_at);
        while outage.pause_on_error(dispatcher.store.settle(&mut arrivals, keep).await).await.is_none() {}

        let to_send: Vec<_> = arrivals
            .iter()
            .filter_map(Arrival::settled)
            .filter(|entry| leadership.unfiled().note_settled(entry))
            .collect();
        offer(leadership, to_send.into_iter(), read_at);
        tokio::task::yield_now().await;
    }
}
