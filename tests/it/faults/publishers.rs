//! Applications that publish over HTTP and inside their own transactions, and note what they were told.
use super::caller::Caller;
use super::eraser::tag_of;
use super::installation::ENCRYPTING_NODE;
use super::ledger::{Event, Fate, Span};
use super::{ORDERING_KEYS, PAUSE, TEAMS};
use crate::harness::*;
use anyhow::Result;
use rand::prelude::*;
use std::ops::Range;
use std::time::Instant;
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

const OVER_HTTP: usize = 4;
const IN_SQL: usize = 2;

/// Together they keep to the ledger's pace.
pub fn start(
    mut caller: impl FnMut() -> Caller,
    database_url: &str,
    stop: &CancellationToken,
) -> JoinSet<()> {
    let mut tasks = JoinSet::new();
    let mut publisher = || Publisher { caller: caller(), under_way: 0, stop: stop.clone() };
    for _ in 0..OVER_HTTP {
        tasks.spawn(publisher().over_http());
    }
    for _ in 0..IN_SQL {
        // SQLite blocks its thread while another process holds the write lock.
        let (runtime, work) = (Handle::current(), publisher().in_sql(database_url.into()));
        tasks.spawn_blocking(move || runtime.block_on(work));
    }
    tasks
}

struct Publisher {
    caller: Caller,
    /// The deliveries of its latest group.
    under_way: usize,
    stop: CancellationToken,
}

impl Publisher {
    /// Repeats each request, with its dedupe keys and at any node, until one takes it.
    async fn over_http(mut self) {
        // A high rate needs larger batches, as each waits for its commit.
        let largest = 8 + self.caller.ledger.lock().unwrap().pace.per_second as usize / 100;
        while let Some(events) = self.next_group(largest).await {
            let (path, body) = self.request(events.clone());
            let (_, asked) = self.caller.post(&path, body).await;
            for event in &mut self.caller.ledger.lock().unwrap().events[events.clone()] {
                event.confidential = asked.iter().all(|node| *node == ENCRYPTING_NODE);
            }
            self.settle(events, Fate::Acknowledged);
        }
    }

    fn request(&self, events: Range<usize>) -> (String, Value) {
        let event = |n: usize| {
            let (data, key, tags) = (self.data_of(n), self.key_of(n), self.tags_of(n));
            json!({"type": "fault.run", "data": data, "dedupe_key": n.to_string(), "ordering_key": key, "tags": tags})
        };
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
                let (tags, number) = (self.tags_of(n).map(|tags| tags.to_string()), n.to_string());
                arguments.extend(tags.iter().flat_map(|tags| [("tags", &**tags), ("dedupe_key", &number)]));
                sql.try_publish(&arguments).await?;
            }
            sleep(self.caller.rng.random_range(Duration::ZERO..longest_work)).await;
            if self.caller.rng.random_bool(0.2) {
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
        self.caller.ledger.lock().unwrap().deliveries_under_way -= std::mem::take(&mut self.under_way);
        while self.is_ahead() {
            self.stop.run_until_cancelled(sleep(PAUSE)).await?;
        }
        if self.stop.is_cancelled() {
            return None;
        }
        let size = *[1, 1, 4, largest].choose(&mut self.caller.rng).unwrap();
        let mut ledger = self.caller.ledger.lock().unwrap();
        let (group, mut team, mut key) = (ledger.events.len(), 0, None);
        for place in 0..size {
            // Some follow the event before them, so that order within a group is put to the test.
            if place == 0 || self.caller.rng.random_bool(0.75) {
                team = self.caller.rng.random_range(0..TEAMS);
                key = self.caller.rng.random_range(0..=ORDERING_KEYS).checked_sub(1);
            }
            ledger.events.push(Event {
                team,
                key,
                flagged: self.caller.rng.random_bool(0.7),
                tagged: self.caller.rng.random_bool(0.2),
                group,
                fate: Fate::Unknown,
                published: Span::now(),
                confidential: false,
                erased: None,
                stored: None,
            });
        }
        self.under_way = ledger.events[group..].iter().map(|event| ledger.recipients(event).count()).sum();
        ledger.deliveries_under_way += self.under_way;
        Some(group..ledger.events.len())
    }

    fn is_ahead(&self) -> bool {
        let mut ledger = self.caller.ledger.lock().unwrap();
        ledger.pace.due() <= ledger.deliveries_owed + ledger.deliveries_under_way
    }

    fn team_of(&self, event: usize) -> String {
        let ledger = self.caller.ledger.lock().unwrap();
        ledger.teams[ledger.events[event].team].id.clone()
    }

    fn data_of(&self, event: usize) -> Value {
        json!({"event": event, "flagged": self.caller.ledger.lock().unwrap().events[event].flagged})
    }

    fn key_of(&self, event: usize) -> Option<String> {
        self.caller.ledger.lock().unwrap().events[event].key.map(|key| format!("order-{key}"))
    }

    fn tags_of(&self, event: usize) -> Option<Value> {
        self.caller.ledger.lock().unwrap().events[event].tagged.then(|| json!([tag_of(event)]))
    }

    fn settle(&self, events: Range<usize>, fate: Fate) {
        events.for_each(|event| self.caller.ledger.lock().unwrap().settle(event, fate));
    }
}
