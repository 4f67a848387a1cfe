//! What this process shows of itself to probes, metrics and traces.
use crate::model::attempt::Attempt;
use crate::model::time::Time;
use crate::mutex::Mutex;
use crate::telemetry::{AttemptLog, Reading, Telemetry, TracedAttempt, TracedEvent};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use rand::distr::{Alphanumeric, SampleString};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use strum::{EnumMessage, IntoStaticStr, VariantArray};

/// Long enough for a lone failure to have been tried again.
const FAILING_AFTER: Duration = Duration::from_secs(1);
const STUCK_AFTER: Duration = Duration::from_secs(30);

/// A counter of the metrics, with its help.
#[derive(Clone, Copy, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Count {
    #[strum(message = "Events that this process stored or, as leader, found published in SQL")]
    EventsPublished,
    #[strum(message = "Attempts, outcomes and entries that the database refused to store")]
    RefusedWrites,
    #[strum(message = "Deliveries that this process gave up while a suspension kept them from being sent")]
    ExpiredWhileSuspended,
    #[strum(message = "Attempts that this process made and got a 2xx for")]
    AttemptsSucceeded,
    #[strum(message = "Attempts that this process made and got no 2xx for")]
    AttemptsFailed,
    #[strum(
        message = "Attempts that this process put off for a fault of its own, such as a proxy that is down"
    )]
    AttemptsPostponed,
}

#[derive(Clone)]
pub struct Health(Arc<Parts>);

struct Parts {
    node: String,
    /// For each partition that we lead.
    rounds: Mutex<BTreeMap<u32, Round>>,
    /// It gave up its leases because it could not record.
    has_stood_down: AtomicBool,
    telemetry: Telemetry,
    attempt_log: AttemptLog,
    counts: [Counter; Count::VARIANTS.len()],
    durations: Histogram,
    in_flight: Gauge,
}

struct Round {
    succeeded_at: Instant,
    has_failed: bool,
}

impl Health {
    pub fn new(telemetry: impl FnOnce(&str) -> Telemetry) -> Self {
        // A process ID alone repeats across machines and containers.
        let node = format!("{}-{}", std::process::id(), Alphanumeric.sample_string(&mut rand::rng(), 8));
        Self(Arc::new(Parts {
            telemetry: telemetry(&node),
            attempt_log: AttemptLog::default(),
            node,
            rounds: Mutex::default(),
            has_stood_down: false.into(),
            counts: Default::default(),
            durations: Histogram::new(Reading::duration_buckets()),
            in_flight: Gauge::default(),
        }))
    }

    pub fn node(&self) -> &str {
        &self.0.node
    }

    pub fn leads(&self, partition: u32) -> bool {
        self.0.rounds.lock().contains_key(&partition)
    }

    /// How long the dispatcher has gone without a whole round, in the partition where that is longest.
    /// None while every round succeeds or is merely under way, as for a process that leads nothing.
    pub fn not_recording_for(&self) -> Option<Duration> {
        let waited = |round: &Round| {
            let waited = round.succeeded_at.elapsed();
            (waited >= if round.has_failed { FAILING_AFTER } else { STUCK_AFTER }).then_some(waited)
        };
        self.0.rounds.lock().values().filter_map(waited).max()
    }

    pub fn is_recording(&self) -> bool {
        self.not_recording_for().is_none() && !self.0.has_stood_down.load(Ordering::Relaxed)
    }

    pub fn set_stood_down(&self, has_stood_down: bool) {
        self.0.has_stood_down.store(has_stood_down, Ordering::Relaxed);
    }

    pub fn readings(&self) -> Vec<Reading> {
        let counter = |(&count, counter): (&Count, &Counter)| {
            Reading::counter(count.into(), count.get_message().unwrap_or_default(), counter.get())
        };
        let gauges = [
            Reading::gauge(
                "requests_in_flight",
                "Requests of this process that await a reply",
                self.0.in_flight.get() as f64,
            ),
            Reading::gauge(
                "recording",
                "0 while this process leads and cannot record outcomes",
                self.is_recording().into(),
            ),
        ];
        Count::VARIANTS.iter().zip(&self.0.counts).map(counter).chain(gauges).collect()
    }

    pub fn count(&self, count: Count, more: usize) {
        self.0.counts[count as usize].inc_by(more as u64);
    }

    pub fn durations(&self) -> Histogram {
        self.0.durations.clone()
    }

    pub fn telemetry(&self) -> &Telemetry {
        &self.0.telemetry
    }

    pub fn note_publish(&self, subject: TracedEvent, started_at: Time, committed_at: Time) {
        self.count(Count::EventsPublished, 1);
        self.0.telemetry.spans.iter().for_each(|spans| spans.publish(subject, started_at, committed_at));
    }

    pub fn note_attempt(&self, attempt: TracedAttempt) {
        self.0.telemetry.spans.iter().for_each(|spans| spans.attempt(attempt));
        self.0.attempt_log.write(attempt);
    }

    /// For one that this process sent, as opposed to one that was pulled.
    pub fn measure_attempt(&self, attempt: &Attempt) {
        self.count(if attempt.succeeded() { Count::AttemptsSucceeded } else { Count::AttemptsFailed }, 1);
        let seconds = f64::from(attempt.duration_ms) / 1000.0;
        self.0.durations.observe(seconds);
        self.0.telemetry.metrics.iter().for_each(|metrics| metrics.note_duration(seconds));
    }

    pub fn note_round(&self, partition: u32, succeeded: bool) {
        let mut rounds = self.0.rounds.lock();
        let last = rounds.get(&partition).filter(|_| !succeeded).map(|last| last.succeeded_at);
        rounds.insert(
            partition,
            Round { succeeded_at: last.unwrap_or_else(Instant::now), has_failed: !succeeded },
        );
    }

    pub fn note_term_end(&self, partition: u32) {
        self.0.rounds.lock().remove(&partition);
    }

    /// Counts a request as in flight until the result is dropped, as it is when a term ends.
    pub fn note_request(&self) -> InFlight<'_> {
        self.0.in_flight.inc();
        InFlight(&self.0)
    }
}

pub struct InFlight<'a>(&'a Parts);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.in_flight.dec();
    }
}
