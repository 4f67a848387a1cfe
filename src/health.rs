//! What this process's dispatcher shows of itself to probes and metrics.
use crate::model::attempt::Attempt;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use rand::distr::{Alphanumeric, SampleString};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// Long enough for a lone failure to have been tried again.
const FAILING_AFTER: Duration = Duration::from_secs(1);
const STUCK_AFTER: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Health(Arc<Parts>);

struct Parts {
    node: String,
    /// For each partition that we lead.
    rounds: Mutex<BTreeMap<u32, Round>>,
    /// It gave up its leases because it could not record.
    has_stood_down: AtomicBool,
    refused_writes: Counter,
    succeeded: Counter,
    failed: Counter,
    durations: Histogram,
    in_flight: Gauge,
}

struct Round {
    succeeded_at: Instant,
    has_failed: bool,
}

impl Health {
    pub fn new() -> Self {
        // A process ID alone repeats across machines and containers.
        let node = format!("{}-{}", std::process::id(), Alphanumeric.sample_string(&mut rand::rng(), 8));
        Self(Arc::new(Parts {
            node,
            rounds: Mutex::default(),
            has_stood_down: false.into(),
            refused_writes: Counter::default(),
            succeeded: Counter::default(),
            failed: Counter::default(),
            durations: Histogram::new(exponential_buckets(0.005, 2.0, 12)),
            in_flight: Gauge::default(),
        }))
    }

    pub fn node(&self) -> &str {
        &self.0.node
    }

    pub fn leads(&self, partition: u32) -> bool {
        self.rounds().contains_key(&partition)
    }

    /// How long the dispatcher has gone without a whole round, in the partition where that is longest.
    /// None while every round succeeds or is merely under way, as for a process that leads nothing.
    pub fn not_recording_for(&self) -> Option<Duration> {
        let waited = |round: &Round| {
            let waited = round.succeeded_at.elapsed();
            (waited >= if round.has_failed { FAILING_AFTER } else { STUCK_AFTER }).then_some(waited)
        };
        self.rounds().values().filter_map(waited).max()
    }

    pub fn is_recording(&self) -> bool {
        self.not_recording_for().is_none() && !self.0.has_stood_down.load(Ordering::Relaxed)
    }

    pub fn set_stood_down(&self, has_stood_down: bool) {
        self.0.has_stood_down.store(has_stood_down, Ordering::Relaxed);
    }

    pub fn register(&self, registry: &mut Registry) {
        let Parts { succeeded, failed, durations, in_flight, refused_writes, .. } = &*self.0;
        registry.register(
            "refused_writes",
            "Attempts, outcomes and entries that the database refused to store",
            refused_writes.clone(),
        );
        registry.register(
            "attempts_succeeded",
            "Attempts that this process made and got a 2xx for",
            succeeded.clone(),
        );
        registry.register(
            "attempts_failed",
            "Attempts that this process made and got no 2xx for",
            failed.clone(),
        );
        registry.register(
            "attempt_duration_seconds",
            "How long this process's attempts took",
            durations.clone(),
        );
        registry.register(
            "requests_in_flight",
            "Requests of this process that await a reply",
            in_flight.clone(),
        );
    }

    pub fn note_round(&self, partition: u32, succeeded: bool) {
        let mut rounds = self.rounds();
        let last = rounds.get(&partition).filter(|_| !succeeded).map(|last| last.succeeded_at);
        rounds.insert(
            partition,
            Round { succeeded_at: last.unwrap_or_else(Instant::now), has_failed: !succeeded },
        );
    }

    pub fn note_refused_write(&self) {
        self.0.refused_writes.inc();
    }

    pub fn note_term_end(&self, partition: u32) {
        self.rounds().remove(&partition);
    }

    /// Counts a request as in flight until the result is dropped, as it is when a term ends.
    pub fn note_request(&self) -> InFlight<'_> {
        self.0.in_flight.inc();
        InFlight(&self.0)
    }

    fn rounds(&self) -> MutexGuard<'_, BTreeMap<u32, Round>> {
        self.0.rounds.lock().expect("no holder panics")
    }
}

pub struct InFlight<'a>(&'a Parts);

impl InFlight<'_> {
    pub fn finish(self, attempt: &Attempt) {
        if attempt.succeeded() { &self.0.succeeded } else { &self.0.failed }.inc();
        self.0.durations.observe(f64::from(attempt.duration_ms) / 1000.0);
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.in_flight.dec();
    }
}
