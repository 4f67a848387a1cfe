//! Applications that publish over HTTP and inside their own transactions, and note what they were told.
use super::ledger::{Event, Fate, Span};
use super::{ORDERING_KEYS, Shared, TEAMS};
use crate::harness::*;
use anyhow::Result;
use rand::prelude::*;
use std::ops::Range;
use std::time::Instant;
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::{CancellationToken, DropGuard};

const OVER_HTTP: usize = 4;
const IN_SQL: usize = 2;
const PAUSE: Duration = Duration::from_millis(50);

pub struct Publishers {
    tasks: JoinSet<()>,
    running: DropGuard,
}

impl Publishers {
    /// Together they owe about `rate` deliveries a second.
    pub fn start(ledger: &Shared, nodes: &[Client], database_url: &str, rate: f64, rng: &mut StdRng) -> Self {
        let (stop, mut tasks) = (CancellationToken::new(), JoinSet::new());
        let started = Instant::now();
        let mut publisher =
            || Publisher { ledger: ledger.clone(), rng: rng.fork(), started, rate, stop: stop.clone() };
        for _ in 0..OVER_HTTP {
            tasks.spawn(publisher().over_http(nodes.to_vec()));
        }
        for _ in 0..IN_SQL {
            // SQLite blocks its thread while another process holds the write lock.
            let (runtime, work) = (Handle::current(), publisher().in_sql(database_url.into()));
            tasks.spawn_blocking(move || runtime.block_on(work));
        }
        Self { tasks, running: stop.drop_guard() }
    }

    pub async fn stop(self) {
        drop(self.running);
        self.tasks.join_all().await;
    }
}

struct Publisher {
    ledger: Shared,
    rng: StdRng,
    started: Instant,
    rate: f64,
    stop: CancellationToken,
}

impl Publisher {
    /// Repeats each request, with its dedupe keys and at any node, until one takes it.
    async fn over_http(mut self, nodes: Vec<Client>) {
        // A high rate needs large batches, as each waits for its commit.
        while let Some(events) = self.next_group(8 + self.rate as usize / 10).await {
            let (path, body) = self.request(events.clone());
            let mut fate = Fate::Unknown;
            while fate == Fate::Unknown && !self.stop.is_cancelled() {
                match nodes.choose(&mut self.rng).unwrap().try_send("POST", &path, body.to_string()).await {
                    Ok(Reply { status: 200 | 202, .. }) => fate = Fate::Acknowledged,
                    Ok(Reply { status: 429 | 503, .. }) | Err(_) => sleep(PAUSE).await,
                    Ok(reply) => self.ledger.lock().unwrap().bad_replies.push(format!("{reply:?}")),
                }
            }
            self.settle(events, fate);
        }
    }

    fn request(&self, events: Range<usize>) -> (String, Value) {
        let event = |n: usize| json!({"type": "fault.run", "data": self.data_of(n), "dedupe_key": n.to_string(), "ordering_key": self.key_of(n)});
        if events.len() == 1 {
            return (format!("/v1/teams/{}/events", self.team_of(events.start)), event(events.start));
        }
        let with_team = |n| {
            let mut event = event(n);
            event["team_id"] = self.team_of(n).into();
            event
        };
        ("/v1/events/batch".into(), json!({"events": events.map(with_team).collect::<Value>()}))
    }

    async fn in_sql(mut self, url: String) {
        while !self.stop.is_cancelled() {
            if self.until_the_connection_breaks(&url).await.is_err() {
                sleep(PAUSE).await;
            }
        }
    }

    async fn until_the_connection_breaks(&mut self, url: &str) -> Result<()> {
        let sql = Sql::try_connect(url).await?;
        // A commit may come long after later ones, but on SQLite it holds up every other writer meanwhile.
        let (begin, longest_work) = match sql {
            Sql::Sqlite(_) => ("BEGIN IMMEDIATE", SECOND / 200),
            Sql::Postgres(_) => ("BEGIN", SECOND / 10),
        };
        while let Some(events) = self.next_group(8).await {
            let began = Instant::now();
            self.settle(events.clone(), Fate::RolledBack);
            sql.try_execute(begin).await?;
            for n in events.clone() {
                let (team, data) = (self.team_of(n), self.data_of(n).to_string());
                let (key, mut arguments) =
                    (self.key_of(n), vec![("team", &*team), ("event_type", "fault.run"), ("data", &data)]);
                arguments.extend(key.as_deref().map(|key| ("ordering_key", key)));
                sql.try_publish(&arguments).await?;
            }
            sleep(self.rng.random_range(Duration::ZERO..longest_work)).await;
            if self.rng.random_bool(0.2) {
                sql.try_execute("ROLLBACK").await?;
            } else {
                self.settle(events.clone(), Fate::Unknown);
                sql.try_execute("COMMIT").await?;
                self.settle(events, Fate::Acknowledged);
            }
            // SQLite's write lock is not fair: whoever takes it back at once starves the others.
            sleep(SECOND.min(4 * began.elapsed())).await;
        }
        Ok(())
    }

    /// Waits its turn, and enters events for random teams in the ledger.
    async fn next_group(&mut self, largest: usize) -> Option<Range<usize>> {
        while self.is_ahead() {
            self.stop.run_until_cancelled(sleep(PAUSE)).await?;
        }
        if self.stop.is_cancelled() {
            return None;
        }
        let size = *[1, 1, 4, largest].choose(&mut self.rng).unwrap();
        let events = &mut self.ledger.lock().unwrap().events;
        let (group, mut team, mut key) = (events.len(), 0, None);
        for place in 0..size {
            // Some follow the event before them, so that order within a group is put to the test.
            if place == 0 || self.rng.random_bool(0.75) {
                team = self.rng.random_range(0..TEAMS);
                key = self.rng.random_range(0..=ORDERING_KEYS).checked_sub(1);
            }
            let flagged = self.rng.random_bool(0.7);
            events.push(Event { team, key, flagged, group, fate: Fate::Unknown, published: Span::now() });
        }
        Some(group..events.len())
    }

    fn is_ahead(&self) -> bool {
        self.ledger.lock().unwrap().deliveries_owed as f64 > self.rate * self.started.elapsed().as_secs_f64()
    }

    fn team_of(&self, event: usize) -> String {
        let ledger = self.ledger.lock().unwrap();
        ledger.teams[ledger.events[event].team].clone()
    }

    fn data_of(&self, event: usize) -> Value {
        json!({"event": event, "flagged": self.ledger.lock().unwrap().events[event].flagged})
    }

    fn key_of(&self, event: usize) -> Option<String> {
        self.ledger.lock().unwrap().events[event].key.map(|key| format!("order-{key}"))
    }

    fn settle(&self, events: Range<usize>, fate: Fate) {
        events.for_each(|event| self.ledger.lock().unwrap().settle(event, fate));
    }
}
