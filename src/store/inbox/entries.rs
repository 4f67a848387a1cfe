//! Reading the inbox. A leader lists tickets, which is cheap, and reads only the entries that it does not hold.
use super::Arrival;
use crate::model::id::{DestinationId, EventId, TeamId};
use crate::model::time::Time;
use crate::model::trace::TraceParent;
use crate::store::db::{Readable, Tx, Value, from_row, params};
use crate::store::leases::Term;
use crate::store::queue::{Pending, is_pulled};
use crate::store::{Result, Store, TeamKey};
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

/// Rises in the order of publishing, though transactions may commit in another.
pub type Ticket = i64;

/// With its final recipients. Read straight from its row it has only those that are certain, which is enough to list.
#[derive(Clone, Debug)]
pub struct Entry {
    pub ticket: Ticket,
    pub team: TeamId,
    /// None for a note.
    pub event_id: Option<EventId>,
    pub bytes: usize,
    pub accepted_at: Time,
    pub recipients: Vec<DestinationId>,
    /// No process of Outhook saw it published, so the leader reports that, under `traceparent`.
    pub from_sql: bool,
    pub traceparent: Option<TraceParent>,
    /// It was handed over by a request for its team alone, and so is no part of a broadcast. Not stored.
    pub is_direct: bool,
    /// Why its deliveries fail as it is filed, if its event does not match its schema.
    pub mismatch: Option<Arc<str>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum EntryKind {
    Event,
    /// A note that its recipients, or their deliveries, were changed.
    Edit,
    /// A note that a payload of its team was erased.
    Erasure,
}

impl Entry {
    /// What it is read from.
    pub(in crate::store) const COLUMNS: &str =
        "ticket, team_id, event_id, bytes, accepted_at, recipients, from_sql, traceparent";

    /// With no ticket, and nobody to go to yet.
    pub(super) fn of_event(team: TeamId, event: EventId, bytes: usize) -> Self {
        Self {
            ticket: 0,
            team,
            event_id: Some(event),
            bytes,
            accepted_at: event.created_at(),
            recipients: Vec::new(),
            from_sql: false,
            traceparent: None,
            is_direct: false,
            mismatch: None,
        }
    }

    pub fn key(&self) -> TeamKey {
        TeamKey::of(self.team)
    }

    pub fn kind(&self) -> EntryKind {
        match (self.event_id, self.recipients.is_empty()) {
            (Some(_), _) => EntryKind::Event,
            (None, false) => EntryKind::Edit,
            (None, true) => EntryKind::Erasure,
        }
    }

    /// Those that are to be sent.
    pub fn deliveries(&self) -> impl Iterator<Item = Pending> {
        self.all_deliveries().filter(|_| self.mismatch.is_none())
    }

    pub(in crate::store) fn all_deliveries(&self) -> impl Iterator<Item = Pending> {
        let recipients =
            self.event_id.into_iter().flat_map(|event| self.recipients.iter().map(move |to| (event, *to)));
        recipients.map(|(event, to)| {
            Pending::new(event, self.ticket, self.bytes, (self.team, to), self.accepted_at)
        })
    }
}

/// A team's lowest tickets, in order, as one snapshot had them.
pub struct Listed {
    pub team: TeamKey,
    pub tickets: Vec<Ticket>,
}

impl Store {
    /// Up to `teams` of the term's teams that have entries, by key, with up to `each` tickets for each.
    pub async fn list_inbox(
        &self,
        term: Term,
        after: Option<TeamKey>,
        teams: usize,
        each: usize,
    ) -> Result<Vec<Listed>> {
        let sql = self.db.either(
            "WITH RECURSIVE waiting (team, place) AS (
                 SELECT (SELECT min(team_key) FROM outhook.inbox WHERE team_key > $1 AND team_key < $2), 1
                 UNION ALL
                 SELECT (SELECT min(team_key) FROM outhook.inbox WHERE team_key > team AND team_key < $2), place + 1
                 FROM waiting WHERE team IS NOT NULL AND place < $3
             )
             SELECT team, (
                 SELECT group_concat(ticket, ' ')
                 FROM (SELECT ticket FROM outhook.inbox WHERE team_key = team ORDER BY ticket LIMIT $4)
             ) FROM waiting WHERE team IS NOT NULL",
            "SELECT * FROM outhook.list_inbox($1, $2, $3, $4)",
        );
        let [from, to] = term.bounds();
        self.db
            .all_readable(sql, params![after.as_ref().map_or(&*from, TeamKey::as_str), to, teams, each])
            .await
    }

    /// For each team in turn, the first `each` of its entries that name an ordered or pulled destination, if only as a candidate.
    pub async fn awaited_entries(&self, teams: &[TeamId], each: usize) -> Result<Vec<Arrival>> {
        let select =
            format!("SELECT {} FROM outhook.inbox WHERE event_id IS NOT NULL AND", Arrival::columns());
        let (awaiting, pulled) = ("SELECT id FROM outhook.destinations WHERE", is_pulled());
        let for_sqlite = format!(
            "WITH awaiting AS MATERIALIZED ({awaiting} (ordered OR {pulled}) AND team_id = $1)
            {select} team_key = substr($1, 9) AND EXISTS (SELECT 1 FROM awaiting WHERE instr(recipients, id) OR instr(candidates, id))
            ORDER BY ticket LIMIT (SELECT $2 * EXISTS (SELECT 1 FROM awaiting))"
        );
        let for_postgres = format!(
            "SELECT entry.* FROM (SELECT *, ARRAY({awaiting} (ordered OR {pulled}) AND team_id = team) AS ids
                FROM unnest($1, $2) AS given (team, most) OFFSET 0) AS wanted,
            LATERAL (
                {select} team_key = substr(team, 9) AND ids != '{{}}'
                    AND string_to_array(concat_ws(' ', recipients, replace(candidates, ':', ' ')), ' ') && ids ORDER BY ticket LIMIT most
            ) AS entry"
        );
        let rows = teams.iter().map(|team| params![*team, each]).collect();
        let found = self.db.read().await?.select_for_rows(&for_sqlite, &for_postgres, rows).await?;
        // The listing reports one that cannot be read.
        Ok(found.into_iter().filter_map(|Readable(entry)| entry.ok()).collect())
    }

    /// Those that are still there.
    pub async fn entries(&self, wanted: &[(TeamKey, Ticket)]) -> Result<Vec<(Ticket, Result<Arrival>)>> {
        let select = format!(
            "SELECT $2, {} FROM outhook.inbox WHERE team_key = $1 AND ticket = $2",
            Arrival::columns()
        );
        let wanted = wanted.iter().map(|&(team, ticket)| params![team, ticket]).collect();
        let rows = self.db.read().await?.look_up(&select, wanted).await?;
        Ok(rows.into_iter().map(|(ticket, Readable(entry))| (ticket, entry)).collect())
    }
}

impl Tx {
    /// Deletes entries, and returns the tickets of those that were still there.
    pub async fn take_entries(
        &mut self,
        entries: impl Iterator<Item = (TeamKey, Ticket)>,
    ) -> Result<HashSet<Ticket>> {
        let entries = BTreeMap::from_iter(entries.map(|(team, ticket)| (ticket, team)));
        if let Self::Postgres(_) = self
            && !entries.is_empty()
        {
            let take = "DELETE FROM outhook.inbox USING unnest($1, $2) AS given (team, number)
                WHERE team_key = ANY(ARRAY[team]) AND ticket = number RETURNING ticket";
            let columns = vec![Value::texts(entries.values().copied()), Value::ints(entries.into_keys())];
            return self.all(take, columns).await.map(HashSet::from_iter);
        }
        // With `RETURNING`, SQLite would need a temporary table for each.
        let take = "DELETE FROM outhook.inbox WHERE ticket = $2 AND team_key = $1";
        let rows = entries.iter().map(|(ticket, team)| params![*team, *ticket]).collect();
        let counts = entries.into_keys().zip(self.execute_each(take, rows).await?);
        Ok(counts.filter_map(|(ticket, count)| (count > 0).then_some(ticket)).collect())
    }
}

from_row!(Listed { team, tickets });
from_row!(Entry {
    ticket, team, event_id, bytes, accepted_at, recipients, from_sql, traceparent;
    is_direct: false, mismatch: None
});
