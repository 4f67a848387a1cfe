//! Keeping all the pools of a process on the server that takes writes.
//!
//! Each connection belongs to a generation, and a pool hands out only those of the current one. A generation is
//! retired when one of its connections finds its server read-only or silent, or when another host takes the writes.
//! While no server takes writes, connections go to one that serves reads, and one task goes on searching.
use super::connect::{self, first_writable};
use super::session::{Defaults, Session};
use super::settings::Settings;
use crate::mutex::Mutex;
use crate::store::{Error, Result};
use futures_util::TryFutureExt;
use rand::seq::SliceRandom;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};
use std::time::Duration;

const SEARCH_PAUSE: Duration = Duration::from_millis(500);
const PAUSE_WHILE_EMPTYING_A_POOLER: Duration = Duration::from_millis(25);

pub struct Hosts {
    settings: Settings,
    /// The host that answered last, which is tried first.
    preferred: AtomicUsize,
    generation: AtomicU64,
    is_searching: AtomicBool,
    /// About the shortest of the latest ones.
    round_trip: Mutex<Option<Duration>>,
    /// Once set it stays so: behind a pooler, each transaction may meet another default.
    has_other_isolation: AtomicBool,
}

impl Hosts {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            preferred: 0.into(),
            generation: 0.into(),
            is_searching: false.into(),
            round_trip: Mutex::default(),
            has_other_isolation: false.into(),
        }
    }

    pub async fn connect(self: &Arc<Self>) -> Result<Session> {
        // The search waits for silent hosts, so nobody else has to.
        let takes_any = self.is_searching.load(Relaxed);
        let session = self.open(takes_any).await?;
        if session.defaults.is_read_only {
            if self.settings.must_be_writable {
                tokio::spawn(session.close_through_pooler());
                return Err(no_primary());
            }
            if !self.is_searching.swap(true, Relaxed) {
                tracing::warn!("PostgreSQL is read-only; looking for a server that takes writes");
                tokio::spawn(search(Arc::downgrade(self)));
            }
        }
        Ok(session)
    }

    async fn open(&self, takes_any: bool) -> Result<Session> {
        let (generation, preferred) = (self.generation.load(Relaxed), self.preferred.load(Relaxed));
        let mut order: Vec<_> = (0..self.settings.hosts.len()).collect();
        if self.settings.shuffles_hosts {
            order.shuffle(&mut rand::rng());
        } else {
            order.rotate_left(preferred);
        }
        let was_preferred_first = order.first() == Some(&preferred);
        let attempts = order.into_iter().map(|index| {
            connect::to_host(&self.settings, &self.settings.hosts[index], takes_any)
                .map_ok(move |session| (session, index))
        });
        let (mut session, index) = first_writable(attempts.collect(), takes_any).await?;
        session.generation = generation;
        let has_moved = self.preferred.swap(index, Relaxed) != index && was_preferred_first;
        if has_moved && !session.defaults.is_read_only {
            // Connections to a host that has gone silent would each have to time out.
            self.retire(generation);
            session.generation += 1;
        }
        self.note_isolation(session.defaults);
        Ok(session)
    }

    /// Does nothing if that generation is retired already.
    pub fn retire(&self, generation: u64) {
        self.generation.fetch_max(generation + 1, Relaxed);
    }

    pub fn has_retired(&self, session: &Session) -> bool {
        session.generation < self.generation.load(Relaxed)
            || (session.defaults.is_read_only && !self.is_searching.load(Relaxed))
    }

    /// A long one may be the statement's doing, so it counts for little.
    pub fn note_round_trip(&self, took: Duration) {
        let mut known = self.round_trip.lock();
        *known = Some(known.map_or(took, |known| took.min(known + known / 16)));
    }

    pub fn round_trip(&self) -> Duration {
        self.round_trip.lock().unwrap_or_default()
    }

    pub fn note_isolation(&self, defaults: Defaults) {
        self.has_other_isolation.fetch_or(!defaults.is_read_committed, Relaxed);
    }

    pub fn defaults_to_read_committed(&self) -> bool {
        !self.has_other_isolation.load(Relaxed)
    }
}

pub fn no_primary() -> Error {
    Error::Unavailable("no host takes writes".into())
}

/// Only a new connection shows that a default was reset, or that a name now leads to another server.
async fn search(hosts: Weak<Hosts>) {
    let mut pause = SEARCH_PAUSE;
    loop {
        tokio::time::sleep(std::mem::replace(&mut pause, SEARCH_PAUSE)).await;
        let Some(hosts) = hosts.upgrade() else { return };
        match hosts.open(false).await {
            Ok(session) if session.defaults.is_read_only => {
                if session.close_through_pooler().await {
                    pause = PAUSE_WHILE_EMPTYING_A_POOLER;
                }
            }
            Ok(_) => {
                tracing::info!("PostgreSQL takes writes again");
                return hosts.is_searching.store(false, Relaxed);
            }
            Err(_) => {}
        }
    }
}
