//! An entry as a publish left it, and settling it.
//!
//! SQL cannot run a filter, so a publish names a destination that has one as a candidate, with the filter that it has
//! then. Nor can it check a schema, so it names the one that is enforced then. Settling makes recipients of the
//! candidates whose filter matches, and finds a mismatch. It writes nothing and always comes out the same, so anyone may
//! do it. Only then is there an [`Entry`] to send or to file.
use super::{Entry, Ticket};
use crate::model::event::{Event, Labels};
use crate::model::filter::{Filter, FilterId};
use crate::model::id::{DestinationId, EventId, TeamId};
use crate::store::db::{FromRow, Readable, Row, Value, from_cell, words};
use crate::store::filters::{Case, Data, Patterns};
use crate::store::history::payload::{EVENT_COLUMNS, Payload, StoredEvent};
use crate::store::schemas::SchemaId;
use crate::store::{Error, Result, Store, TeamKey};
use std::collections::HashMap;
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Events up to this size are read together. A larger one waits for room.
const BYTES_READ_TOGETHER: usize = 128 << 10;
pub(super) const YIELD_EVERY: Duration = Duration::from_micros(500);

#[derive(Clone)]
pub struct Arrival {
    pub(super) entry: Entry,
    pub(super) candidates: Vec<Candidate>,
    pub(super) schema: Option<SchemaId>,
    /// Spares reading the event.
    pub(super) case: Option<Arc<Case>>,
}

#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub destination: DestinationId,
    pub filter: FilterId,
}

impl Arrival {
    /// What it is read from.
    pub(in crate::store) fn columns() -> String {
        format!("{}, candidates, schema_id", Entry::COLUMNS)
    }

    pub fn ticket(&self) -> Ticket {
        self.entry.ticket
    }

    pub fn team(&self) -> TeamId {
        self.entry.team
    }

    pub fn key(&self) -> TeamKey {
        self.entry.key()
    }

    pub fn event_id(&self) -> Option<EventId> {
        self.entry.event_id
    }

    pub fn bytes(&self) -> usize {
        self.entry.bytes
    }

    pub fn is_direct(&self) -> bool {
        self.entry.is_direct
    }

    /// Its recipients, and then its candidates.
    pub fn destinations(&self) -> impl Iterator<Item = DestinationId> {
        self.entry.recipients.iter().copied().chain(self.candidates.iter().map(|one| one.destination))
    }

    pub fn settled(&self) -> Option<&Entry> {
        (self.candidates.is_empty() && self.schema.is_none()).then_some(&self.entry)
    }

    /// Frees the event's memory, at the cost of a read.
    pub fn forget_event(&mut self) {
        self.case = None;
    }

    /// A filter that cannot be run lets the event through: a delivery too many shows, and a missing one would not.
    pub(in crate::store) fn unjudged(mut self) -> Entry {
        self.admit(|_| true);
        self.entry
    }

    fn admit(&mut self, mut matches: impl FnMut(&Candidate) -> bool) {
        let matching = self.candidates.drain(..).filter(|one| matches(one));
        self.entry.recipients.extend(matching.map(|one| one.destination));
        (self.case, self.schema) = (None, None);
    }
}

#[cfg(test)]
impl Arrival {
    pub fn with_a_candidate(entry: Entry) -> Self {
        let candidate = Candidate { destination: entry.recipients[0], filter: "0".parse().unwrap() };
        Self { candidates: vec![candidate], ..entry.into() }
    }
}

impl From<Entry> for Arrival {
    fn from(entry: Entry) -> Self {
        Self { entry, candidates: Vec::new(), schema: None, case: None }
    }
}

impl Store {
    /// Never within a transaction, as it may take long. After an error, some may be settled and the rest are as they
    /// were. `keep` is offered each event that has a recipient.
    pub async fn settle(&self, arrivals: &mut [Arrival], keep: impl Fn(&Arc<Event>)) -> Result<()> {
        let mut unsettled = Vec::from_iter(arrivals.iter_mut().filter(|one| one.settled().is_none()));
        for mut of_a_team in unsettled.chunk_by_mut(|a, b| a.team() == b.team()) {
            let filters = of_a_team.iter().flat_map(|one| &one.candidates).map(|one| one.filter).collect();
            let patterns = self.patterns(of_a_team[0].team(), filters).await?;
            while !of_a_team.is_empty() {
                let mut bytes = 0;
                let fitting = of_a_team.iter().take_while(|one| {
                    bytes += one.bytes();
                    bytes <= BYTES_READ_TOGETHER
                });
                let count = fitting.count().max(1);
                let (together, rest) = of_a_team.split_at_mut(count);
                self.settle_together(together, &patterns, &keep).await?;
                of_a_team = rest;
            }
        }
        Ok(())
    }

    async fn settle_together(
        &self,
        arrivals: &mut [&mut Arrival],
        patterns: &Patterns,
        keep: impl Fn(&Arc<Event>),
    ) -> Result<()> {
        let mut room = match arrivals {
            [one] if one.bytes() > BYTES_READ_TOGETHER => {
                Some(self.judge.room_for(one.team(), one.bytes()).await)
            }
            _ => None,
        };
        let unread =
            Vec::from_iter(arrivals.iter().filter(|one| one.case.is_none()).map(|one| one.event_id()));
        let sql = format!(
            "SELECT id, {EVENT_COLUMNS}, channels, tags, ordering_key FROM outhook.events WHERE id = ANY($1)"
        );
        let rows: Vec<(EventId, Readable<(StoredEvent, Labels)>)> =
            self.bulk.by_ids(&sql, Value::texts(unread)).await?;
        // None for one that is damaged.
        let mut read = HashMap::<_, Option<Case>>::from_iter(rows.iter().map(|(id, _)| (*id, None)));
        let readable = rows.into_iter().filter_map(|(_, Readable(row))| row.ok()).collect();
        for (id, event, labels) in self.open_events(readable).await? {
            match event {
                Ok(event) => drop(read.insert(id, Some(Case { event: event.into(), labels }))),
                // It is whole, so it waits for the key.
                Err(error @ Error::Setup(_)) => return Err(error),
                Err(_) => {}
            }
        }
        let mut yielded_at = Instant::now();
        for arrival in arrivals {
            let case = match (&arrival.case, arrival.event_id().and_then(|id| read.remove(&id))) {
                (Some(case), _) => case.clone(),
                (None, Some(Some(read))) if !read.event.is_erased() => Arc::new(read),
                // Each delivery of an event that cannot be read shows that. Whoever erased one has taken
                // its entry out of the inbox.
                (None, other) => {
                    arrival.admit(|_| matches!(other, Some(None)));
                    continue;
                }
            };
            if let Some(schema) = arrival.schema {
                let data = Data::Stored(case.event.clone());
                let mismatch = self.mismatch(arrival.team(), schema, data, room.take()).await?;
                arrival.entry.mismatch = mismatch.map(|it| it.failure(&case.event.event_type).into());
            }
            let known: Vec<_> =
                arrival.candidates.iter().filter_map(|one| patterns.get(&one.filter)).cloned().collect();
            let verdicts = match known.is_empty() {
                true => Vec::new(),
                false => self.judge.verdicts(&case, known, room.take()).await?,
            };
            let mut verdicts = verdicts.into_iter();
            arrival.admit(|Candidate { destination, filter }| {
                if patterns.contains_key(filter) {
                    return verdicts.next() == Some(true);
                }
                tracing::warn!(%destination, event = %case.event.id, "cannot read a filter, so the event passes it");
                true
            });
            if arrival.entry.deliveries().next().is_some() {
                keep(&case.event);
            }
            if yielded_at.elapsed() > YIELD_EVERY {
                tokio::task::yield_now().await;
                yielded_at = Instant::now();
            }
        }
        Ok(())
    }

    /// Those of the events, each with its bytes, that a publish would give to a destination with this filter.
    pub(in crate::store) async fn passing(
        &self,
        filter: &Filter,
        (team, destination): (TeamId, DestinationId),
        events: Vec<(EventId, usize)>,
    ) -> Result<Vec<EventId>> {
        let candidate = Candidate { destination, filter: filter.id() };
        let arrival = |(event, bytes)| Arrival {
            candidates: vec![candidate],
            ..Entry::of_event(team, event, bytes).into()
        };
        let entries = self.settled(events.into_iter().map(arrival).collect()).await?;
        Ok(entries.iter().flat_map(Entry::deliveries).map(|delivery| delivery.event_id).collect())
    }

    /// Those of the events that did not match their schema when they were published, and do not match the present one.
    /// With `by_delivery`, the IDs are of their deliveries.
    pub(in crate::store) async fn mismatching(
        &self,
        team: TeamId,
        ids: Value,
        by_delivery: bool,
    ) -> Result<Vec<EventId>> {
        let events = if by_delivery {
            "IN (SELECT event_id FROM outhook.deliveries WHERE id = ANY($1))"
        } else {
            "= ANY($1)"
        };
        let read = format!(
            "SELECT id, {}, (SELECT id FROM outhook.enforced_schemas WHERE event_type = e.type AND replaced_at IS NULL)
             FROM outhook.events AS e WHERE id {events} AND mismatched",
            Payload::BYTES
        );
        let doubted = self.bulk.all(&read, vec![ids]).await?;
        let arrival =
            |(event, bytes, schema)| Arrival { schema, ..Entry::of_event(team, event, bytes).into() };
        let entries = self.settled(doubted.into_iter().map(arrival).collect()).await?;
        Ok(entries.into_iter().filter_map(|entry| entry.mismatch.and(entry.event_id)).collect())
    }

    /// Settles them for whoever files in the leader's place.
    pub(in crate::store) async fn settled(&self, mut arrivals: Vec<Arrival>) -> Result<Vec<Entry>> {
        self.settle(&mut arrivals, |_| ()).await?;
        Ok(arrivals.into_iter().map(|settled| settled.entry).collect())
    }
}

impl Candidate {
    /// As an entry's row has them.
    pub fn column<'a>(each: impl IntoIterator<Item = &'a Self>) -> Option<String> {
        let words = Vec::from_iter(each.into_iter().map(|one| format!("{}:{}", one.destination, one.filter)));
        (!words.is_empty()).then(|| words.join(" "))
    }
}

impl FromStr for Candidate {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (destination, filter) = text.split_once(':').ok_or(())?;
        Ok(Self { destination: destination.parse().map_err(drop)?, filter: filter.parse().map_err(drop)? })
    }
}

from_cell!(Vec<Candidate> => String: words);

impl FromRow for Arrival {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (entry, candidates, schema): (Entry, Option<_>, _) = FromRow::from_row(row)?;
        Ok(Self { entry, candidates: candidates.unwrap_or_default(), schema, case: None })
    }
}
