//! What this process's dispatcher shows of itself to probes and metrics.
use crate::model::attempt::Attempt;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use rand::distr::{Alphanumeric, SampleString};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

const STUCK_AFTER: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Health(Arc<Parts>);

struct Parts {
    node: String,
    /// When the dispatcher of each partition that we lead last made a round.
    rounds: Mutex<BTreeMap<u32, Instant>>,
    succeeded: Counter,
    failed: Counter,
    durations: Histogram,
    in_flight: Gauge,
}

impl Health {
    pub fn new() -> Self {
        // A process ID alone repeats across machines and containers.
        let node = format!("{}-{}", std::process::id(), Alphanumeric.sample_string(&mut rand::rng(), 8));
        Self(Arc::new(Parts {
            node,
            rounds: Mutex::default(),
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

    /// True as well for a process that leads nothing.
    pub fn is_turning(&self) -> bool {
        self.rounds().values().all(|last| last.elapsed() < STUCK_AFTER)
    }

    pub fn register(&self, registry: &mut Registry) {
        let Parts { succeeded, failed, durations, in_flight, .. } = &*self.0;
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

    pub(super) fn note_round(&self, partition: u32) {
        self.rounds().insert(partition, Instant::now());
    }

    pub(super) fn note_term_end(&self, partition: u32) {
        self.rounds().remove(&partition);
    }

    /// Counts a request as in flight until the result is dropped, as it is when a term ends.
    pub(super) fn note_request(&self) -> InFlight<'_> {
        self.0.in_flight.inc();
        InFlight(&self.0)
    }

    fn rounds(&self) -> MutexGuard<'_, BTreeMap<u32, Instant>> {
        self.0.rounds.lock().expect("no holder panics")
    }
}

pub(super) struct InFlight<'a>(&'a Parts);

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
