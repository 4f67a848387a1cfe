//! Publishing a run of events, and measuring its arrival.
use crate::api::{Api, Teams};
use crate::receiver::{Arrivals, Receiver};
use crate::stand::quantile;
use anyhow::{Result, ensure};
use bytes::Bytes;
use hyper::StatusCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::task::JoinSet;
use tokio::time::{sleep, sleep_until};

pub const KIB: usize = 1024;
/// Deliveries count as missing once none has arrived for this long.
const PATIENCE: Duration = Duration::from_secs(90);
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_millis(100);
const BATCH: usize = 1000;

#[derive(Clone, Copy)]
pub struct Load {
    pub events: usize,
    /// Events a second; `None` is as fast as the sender accepts them.
    pub rate: Option<u32>,
    pub connections: usize,
    pub data_bytes: usize,
    /// Puts each event's numbers where a chat service gets them.
    pub with_message: bool,
    /// A publish that gets no reply counts as refused, and does not end the scenario.
    pub may_go_unanswered: bool,
}

impl Load {
    pub fn flat_out(events: usize) -> Self {
        Self {
            events,
            rate: None,
            connections: 64,
            data_bytes: KIB,
            with_message: false,
            may_go_unanswered: false,
        }
    }

    pub fn steady(events: usize, rate: u32) -> Self {
        Self { rate: Some(rate), ..Self::flat_out(events) }
    }

    pub async fn measure(self, api: &Api, teams: &Teams) -> Result<Measure> {
        Ok(self.publish(api, teams).await?.arrival().await)
    }

    /// Event `seq` goes to team `seq` modulo their number.
    pub async fn publish(self, api: &Api, teams: &Teams) -> Result<Run> {
        let mut run = Run::begin(api.receiver, teams);
        let next = Arc::new(AtomicUsize::new(0));
        let mut publishers = JoinSet::new();
        for _ in 0..self.connections {
            publishers.spawn(self.publish_share(api.clone(), run.clone(), next.clone()));
        }
        for share in publishers.join_all().await {
            let share = share?;
            run.accepted.extend(share.accepted);
            run.refusals.extend(share.refusals);
        }
        Ok(run)
    }

    async fn publish_share(self, api: Api, mut share: Run, next: Arc<AtomicUsize>) -> Result<Run> {
        while let seq = next.fetch_add(1, Relaxed)
            && seq < self.events
        {
            let sent = match self.rate {
                Some(rate) => share.wait_for_turn(seq, rate).await,
                None => Instant::now(),
            };
            let path = format!("/v1/teams/{}/events", share.team_of(seq));
            let message = match self.with_message {
                true => format!(r#","message":{{"title":"Load","text":"run {} seq {seq}"}}"#, share.number),
                false => String::new(),
            };
            let body =
                format!(r#"{{"type":"load.tick","data":{}{message}}}"#, share.data(seq, self.data_bytes));
            let is_accepted = match api.post(&path, body).await {
                Err(_) if self.may_go_unanswered => false,
                reply => is_accepted(reply?)?,
            };
            if is_accepted {
                share.accepted.push((seq, sent));
            } else {
                share.refusals.push(sent.elapsed());
                sleep(PAUSE_AFTER_REFUSAL).await;
            }
        }
        Ok(share)
    }
}

/// False when the sender asks for it again later.
fn is_accepted((status, reply): (StatusCode, Bytes)) -> Result<bool> {
    let is_busy = matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
    ensure!(is_busy || status.is_success(), "a publish got {status} {reply:?}");
    Ok(!is_busy)
}

/// Events that were published together, by whatever means.
#[derive(Clone)]
pub struct Run {
    receiver: &'static Receiver,
    pub teams: Teams,
    pub number: usize,
    pub started: Instant,
    /// Each event's number, and when it was sent.
    pub accepted: Vec<(usize, Instant)>,
    /// How long each 429 or 503 took.
    pub refusals: Vec<Duration>,
}

pub struct Measure {
    pub delivered: usize,
    /// From the first publish to the last arrival.
    pub seconds: f64,
    pub per_second: f64,
    pub p99_ms: f64,
    pub worst_ms: f64,
}

impl Run {
    pub fn begin(receiver: &'static Receiver, teams: &Teams) -> Self {
        let (number, started) = (receiver.begin_run(), Instant::now());
        Self { receiver, teams: teams.clone(), number, started, accepted: Vec::new(), refusals: Vec::new() }
    }

    /// Publishes small events as fast as they are accepted, one batch at a time.
    pub async fn in_batches(api: &Api, teams: &Teams, events: usize) -> Result<Self> {
        Self::in_batches_with(api, teams, events, |_| String::new()).await
    }

    /// `fields` gives an event's optional ones, each after a comma.
    pub async fn in_batches_with(
        api: &Api,
        teams: &Teams,
        events: usize,
        fields: impl Fn(usize) -> String,
    ) -> Result<Self> {
        let mut run = Self::begin(api.receiver, teams);
        for first in (0..events).step_by(BATCH) {
            let event = |seq| {
                format!(
                    r#"{{"team_id":"{}","type":"load.tick","data":{}{}}}"#,
                    run.team_of(seq),
                    run.data(seq, 0),
                    fields(seq)
                )
            };
            let batch: Vec<_> = (first..events.min(first + BATCH)).map(event).collect();
            let (body, sent) = (format!(r#"{{"events":[{}]}}"#, batch.join(",")), Instant::now());
            while !is_accepted(api.post("/v1/events/batch", body.clone()).await?)? {
                ensure!(sent.elapsed() < PATIENCE, "a batch was refused for {PATIENCE:?}");
                sleep(PAUSE_AFTER_REFUSAL).await;
            }
        }
        run.accept_first(events);
        Ok(run)
    }

    /// For events that were stored in bulk.
    pub fn accept_first(&mut self, events: usize) {
        self.accepted = (0..events).map(|seq| (seq, self.started)).collect();
    }

    pub fn team_of(&self, seq: usize) -> &str {
        &self.teams[seq % self.teams.len()].id
    }

    /// JSON of about `bytes`, padded with digits that differ for each event so that it does not compress.
    pub fn data(&self, seq: usize, bytes: usize) -> String {
        let mut state = seq as u64 + 1;
        let mut sixteen_digits = |_| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            format!("{state:016x}")
        };
        let pad: String = (2..bytes / 16).map(&mut sixteen_digits).collect();
        format!(r#"{{"run":{},"seq":{seq},"pad":"{pad}"}}"#, self.number)
    }

    /// A late event is timed from when it was due, so a stalled sender cannot hide its stall.
    pub async fn wait_for_turn(&self, seq: usize, rate: u32) -> Instant {
        let due = self.started + Duration::from_secs(seq as u64) / rate;
        if due <= Instant::now() {
            return due;
        }
        sleep_until(due.into()).await;
        Instant::now()
    }

    pub fn arrived(&self) -> usize {
        self.receiver.ledger().runs[self.number].len()
    }

    /// Waits for every delivery that the accepted events owe.
    pub async fn arrival(&self) -> Measure {
        let owed = self.owed().count();
        let (mut arrived, mut last_progress) = (0, Instant::now());
        while self.arrived() < owed && last_progress.elapsed() < PATIENCE {
            sleep(Duration::from_millis(50)).await;
            if self.arrived() > arrived {
                (arrived, last_progress) = (self.arrived(), Instant::now());
            }
        }
        let mut ledger = self.receiver.ledger();
        let measure = self.measure(&ledger.runs[self.number]);
        ledger.faults.missing += owed - measure.delivered;
        measure
    }

    /// Measures what has arrived by then. The rest is late, not missing.
    pub async fn arrival_within(&self, patience: Duration) -> Measure {
        let (owed, end) = (self.owed().count(), Instant::now() + patience);
        while self.arrived() < owed && Instant::now() < end {
            sleep(Duration::from_millis(50)).await;
        }
        self.measure(&self.receiver.ledger().runs[self.number])
    }

    fn owed(&self) -> impl Iterator<Item = ((usize, usize), Instant)> {
        self.accepted.iter().flat_map(|&(seq, sent)| {
            self.teams[seq % self.teams.len()].destinations.iter().map(move |&to| ((seq, to), sent))
        })
    }

    fn measure(&self, arrivals: &Arrivals) -> Measure {
        let latencies: Vec<_> =
            self.owed().filter_map(|(delivery, sent)| Some(*arrivals.get(&delivery)? - sent)).collect();
        let seconds = arrivals.values().max().map_or(f64::NAN, |&last| (last - self.started).as_secs_f64());
        Measure {
            delivered: latencies.len(),
            seconds,
            per_second: latencies.len() as f64 / seconds,
            p99_ms: p99_ms(&latencies),
            worst_ms: latencies.iter().max().map_or(f64::NAN, |worst| worst.as_secs_f64() * 1e3),
        }
    }
}

pub fn p99_ms(durations: &[Duration]) -> f64 {
    quantile(durations.iter().map(|duration| duration.as_secs_f64() * 1e3), 0.99)
}
