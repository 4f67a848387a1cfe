//! The queue of pending deliveries, as its leader reads it. Reading claims nothing, so a crash undoes nothing.
mod abandon;
mod effects;
mod record;

pub use effects::Effects;
pub use record::{Fate, Outcome, Recording};

use super::db::{FromRow, Row, Value, params};
use super::destinations::{self, Sealed};
use super::leases::Term;
use super::{Result, Store};
use crate::model::destination::Destination;
use crate::model::event::Event;
use crate::model::id::{DeliveryId, DestinationId, Id, TeamId};
use crate::model::time::Time;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

/// What an [`Event`] is read from.
pub(super) const EVENT_COLUMNS: &str = "id, team_id, type, created_at, occurred_at, data, message, from_sql";

/// The destinations that have parked deliveries, from `$1` on and at most `$2`, at one index probe for each.
pub(super) const PARKED_DESTINATIONS: &str = "WITH RECURSIVE parked_for (id, place) AS (
        SELECT (SELECT destination_id FROM outhook.queue WHERE parked AND destination_id > $1
            ORDER BY destination_id LIMIT 1), 1
        UNION ALL
        SELECT (SELECT destination_id FROM outhook.queue WHERE parked AND destination_id > parked_for.id
            ORDER BY destination_id LIMIT 1), place + 1
        FROM parked_for WHERE id IS NOT NULL AND place < $2
    )";

/// A place in one of the queue's orders.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cursor(Time, DeliveryId);

impl Cursor {
    pub fn before(time: Time) -> Self {
        Self(time, DeliveryId::first_at(Time::EPOCH))
    }
}

/// Enough of a due delivery to decide when it may go.
#[derive(Clone, Copy, Debug)]
pub struct Due {
    pub id: DeliveryId,
    pub team: TeamId,
    pub destination: DestinationId,
    pub bytes: usize,
    /// Its place in the order that it was read in.
    pub at: Time,
}

impl Due {
    pub fn cursor(&self) -> Cursor {
        Cursor(self.at, self.id)
    }
}

/// A delivery as it is at the moment of sending.
pub struct Pending {
    pub id: DeliveryId,
    pub generation: i64,
    pub tries: u32,
    pub started_at: Time,
    pub event: Event,
    /// None once deleted.
    pub destination: Option<Result<Arc<Destination>>>,
}

/// A destination with parked deliveries.
pub struct Backlog {
    pub destination: DestinationId,
    pub team: TeamId,
    /// It is in this term's partition, and neither disabled nor held.
    pub may_drain: bool,
}

impl Store {
    /// Deliveries that are due and not parked, earliest first.
    pub async fn due(&self, term: Term, after: Cursor, now: Time, limit: usize) -> Result<Vec<Due>> {
        let sql = self.db.either(
            "SELECT id, team_id, destination_id, bytes, due_at FROM outhook.queue
             WHERE NOT parked AND (due_at, id) > ($1, $2) AND due_at <= $3 AND $5 < $6 ORDER BY due_at, id LIMIT $4",
            "SELECT * FROM outhook.due($1, $2, $3, $4, $5, $6)",
        );
        self.db.all(sql, params![after.0, after.1, now, limit, term.partition, term.partitions]).await
    }

    /// Moves due deliveries out of everyone's way. Any leader may: it changes only where they are found.
    pub async fn park(&self, ids: impl Iterator<Item = DeliveryId>, now: Time) -> Result<()> {
        let sql = self.db.either(
            "UPDATE outhook.queue SET parked = TRUE WHERE id = ANY($1) AND +due_at <= $2",
            "SELECT outhook.park($1, $2)",
        );
        self.db.execute(sql, params![Value::texts(ids), now]).await.map(drop)
    }

    /// One destination's parked deliveries, oldest first.
    pub async fn parked(&self, destination: DestinationId, after: Cursor, limit: usize) -> Result<Vec<Due>> {
        let sql = self.db.either(
            "SELECT id, team_id, destination_id, bytes, started_at FROM outhook.queue
             WHERE parked AND destination_id = $1 AND (started_at, id) > ($2, $3) ORDER BY started_at, id LIMIT $4",
            "SELECT * FROM outhook.parked($1, $2, $3, $4)",
        );
        self.db.all(sql, params![destination, after.0, after.1, limit]).await
    }

    pub async fn backlogs(
        &self,
        term: Term,
        after: Option<DestinationId>,
        now: Time,
        limit: usize,
    ) -> Result<Vec<Backlog>> {
        let partition_of_team = self.db.either("0 % $5", "outhook.partition_of(team_id, $5)");
        let sql = format!(
            "{PARKED_DESTINATIONS}
             SELECT id, team_id, {partition_of_team} = $4 AND NOT EXISTS (
                 SELECT 1 FROM outhook.destinations WHERE id = backlog.id AND (disabled OR held_until > $3) LIMIT 1
             )
             FROM (
                 SELECT id, (SELECT team_id FROM outhook.queue WHERE parked AND destination_id = parked_for.id
                     ORDER BY started_at LIMIT 1) AS team_id
                 FROM parked_for WHERE id IS NOT NULL
             ) AS backlog ORDER BY id"
        );
        let after = after.as_ref().map_or("", Id::as_str);
        self.db.all(&sql, params![after, limit, now, term.partition, term.partitions]).await
    }

    /// Those of `ids` that are still pending and due. This read, not the one that found them, decides what is sent.
    pub async fn pending(&self, ids: impl Iterator<Item = DeliveryId>, now: Time) -> Result<Vec<Pending>> {
        static SQLITE: LazyLock<String> = LazyLock::new(|| {
            let of =
                |table, columns: &str| format!("{table}.{}", columns.replace(", ", &format!(", {table}.")));
            format!(
                "SELECT q.id, q.generation, q.tries, q.started_at, {}, d.id, {}
                 FROM json_each($1) AS wanted CROSS JOIN outhook.queue AS q ON q.id = wanted.value
                 CROSS JOIN outhook.events AS e ON e.id = q.event_id
                 LEFT JOIN outhook.destinations AS d ON d.id = q.destination_id
                 WHERE q.due_at <= $2",
                of("e", EVENT_COLUMNS),
                of("d", destinations::COLUMNS),
            )
        });
        let sql = self.db.either(SQLITE.as_str(), "SELECT * FROM outhook.pending($1, $2)");
        let rows: Vec<(DeliveryId, i64, u32, Time, Event, MaybeSealed)> =
            self.db.all(sql, params![Value::texts(ids), now]).await?;

        let mut opened = HashMap::new();
        let mut open = |sealed: Sealed| {
            opened.entry(sealed.id).or_insert_with(|| sealed.open(&self.vault).map(Arc::new)).clone()
        };
        let pending = |(id, generation, tries, started_at, event, MaybeSealed(sealed))| Pending {
            id,
            generation,
            tries,
            started_at,
            event,
            destination: Option::map(sealed, &mut open),
        };
        Ok(rows.into_iter().map(pending).collect())
    }
}

/// The outer side of a join: the ID once more, to tell whether the other columns hold anything.
struct MaybeSealed(Option<Sealed>);

impl FromRow for MaybeSealed {
    fn from_row(row: &mut Row) -> Result<Self> {
        row.take::<Option<DestinationId>>()?.map(|_| Sealed::from_row(row)).transpose().map(Self)
    }
}

impl FromRow for Due {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            id: row.take()?,
            team: row.take()?,
            destination: row.take()?,
            bytes: row.take()?,
            at: row.take()?,
        })
    }
}

impl FromRow for Backlog {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self { destination: row.take()?, team: row.take()?, may_drain: row.take()? })
    }
}

impl FromRow for Event {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            id: row.take()?,
            team_id: row.take()?,
            event_type: row.take()?,
            created_at: row.take()?,
            occurred_at: row.take()?,
            data: row.take()?,
            message: row.take()?,
            from_sql: row.take()?,
        })
    }
}
