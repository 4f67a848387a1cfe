//! The queue: deliveries that were still pending when their entry was filed, or that a person sent again.
//! It has one order, by destination and then by due time. Reading claims nothing, so a crash undoes nothing.
mod abandon;
mod backlog;
mod cancel;
mod effects;
mod filing;
mod filing_ahead;
mod in_order;
mod latest_attempts;
mod locks;
mod order;
mod pull;
mod record;
mod replay;
mod replay_missing;

pub use effects::Effects;
pub use order::{OrderKey, Successors};
pub use pull::{PullQueue, page_length};
pub use record::{Batch, Fate, Outcome, Recording};
pub use replay::{Cancels, Resendable, Retried};

use super::db::{Db, Readable, ToRow, Value, from_row, log_unreadable, params, stored};
use super::inbox::Ticket;
use super::leases::Term;
use super::partition::{LANE, lane};
use super::{Result, Store};
use crate::model::id::{DeliveryId, DestinationId, EventId, Id, TeamId};
use crate::model::kinds::{Field, Kind};
use crate::model::time::Time;
use std::sync::LazyLock;
use strum::VariantArray;

const COLUMNS: &str = Pending::COLUMNS;

/// A delivery and whose it is.
type Addressed = (DeliveryId, TeamId, DestinationId);

/// A place among one destination's deliveries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor {
    pub due_at: Time,
    pub id: DeliveryId,
}

impl Cursor {
    pub fn before(due_at: Time) -> Self {
        Self { due_at, id: DeliveryId::first_at(Time::EPOCH) }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Pending {
    pub id: DeliveryId,
    pub event_id: EventId,
    pub team: TeamId,
    pub destination: DestinationId,
    /// The size of its event, known before that is read.
    pub bytes: usize,
    pub due_at: Time,
    /// The event's creation, or the manual retry, from which expiry counts.
    pub started_at: Time,
    pub tries: u32,
    /// Changes with every write to its row, so that a stale or repeated outcome changes nothing.
    pub generation: i64,
    /// Only in the queue, and for an ordered destination.
    pub order_key: Option<OrderKey>,
    /// Its entry's, if it was read from the inbox.
    pub ticket: Option<Ticket>,
}

impl Pending {
    /// An event's delivery as it is before anything has come of it.
    pub(super) fn new(
        event_id: EventId,
        ticket: Ticket,
        bytes: usize,
        (team, destination): (TeamId, DestinationId),
        due_at: Time,
    ) -> Self {
        Self {
            id: DeliveryId::derived(event_id, destination),
            event_id,
            team,
            destination,
            bytes,
            due_at,
            started_at: event_id.created_at(),
            tries: 0,
            generation: 0,
            order_key: None,
            ticket: Some(ticket),
        }
    }

    pub fn lane(&self) -> (TeamId, DestinationId) {
        (self.team, self.destination)
    }

    pub fn cursor(&self) -> Cursor {
        Cursor { due_at: self.due_at, id: self.id }
    }
}

/// Up to `count` of a destination's deliveries, due or not.
#[derive(Clone, Copy, Debug)]
pub struct QueueRange {
    pub team: TeamId,
    pub destination: DestinationId,
    pub from: Cursor,
    pub count: usize,
}

/// The earliest of a destination's deliveries.
pub struct Head {
    pub team: TeamId,
    pub destination: DestinationId,
    pub due_at: Time,
}

/// The condition that a row of `destinations` is of a kind that passes `test`.
fn has_kind(test: fn(&Kind) -> bool) -> String {
    let names = Kind::VARIANTS.iter().copied().filter(test).map(<&str>::from);
    format!("kind IN ('{}')", Vec::from_iter(names).join("', '"))
}

/// The condition that its consumer fetches its deliveries. The leader asks this often.
pub(super) fn is_pulled() -> &'static str {
    static CONDITION: LazyLock<String> = LazyLock::new(|| has_kind(|kind| !kind.takes(Field::Url)));
    &CONDITION
}

/// The condition that it has a pace, its own or its kind's.
pub(super) fn is_paced() -> String {
    format!("(rate_limit IS NOT NULL OR {})", has_kind(|kind| kind.row().pace.is_some()))
}

/// Names `heads`: the first delivery of up to `$3` destinations between `$1` and `$2`, at one probe for each.
fn with_heads(db: &Db) -> String {
    let rows = db.either(
        "CROSS JOIN outhook.queue AS queue WHERE id = head",
        "CROSS JOIN LATERAL (SELECT * FROM outhook.queue WHERE id = head OFFSET 0) AS queue",
    );
    let first_after = |bound| {
        format!(
            "SELECT id FROM outhook.queue WHERE {LANE} > {bound} AND {LANE} < $2 ORDER BY {LANE}, due_at LIMIT 1"
        )
    };
    format!(
        "WITH RECURSIVE walk (head, place) AS (
             SELECT ({}), 1
             UNION ALL
             SELECT ({}), place + 1 FROM walk WHERE head IS NOT NULL AND place < $3
         ), heads AS (SELECT queue.*, place FROM walk {rows})",
        first_after("$1"),
        first_after(&format!("(SELECT {LANE} FROM outhook.queue WHERE id = head)")),
    )
}

impl Store {
    /// A page of the term's destinations that have queued deliveries.
    pub async fn heads(&self, term: Term, after: Option<&Head>, limit: usize) -> Result<Vec<Head>> {
        let [from, to] = term.bounds();
        let from = after.map_or(from, |last| lane(last.team, last.destination));
        let sql = format!(
            "{} SELECT team_id, destination_id, due_at FROM heads ORDER BY place",
            with_heads(&self.db)
        );
        self.db.all_readable(&sql, params![from, to, limit]).await
    }

    /// The deliveries of one range after another. One that cannot be read has only its place.
    pub async fn queued(
        &self,
        ranges: &[QueueRange],
    ) -> Result<Vec<(DestinationId, Cursor, Option<Pending>)>> {
        let for_sqlite = format!(
            "SELECT destination_id, due_at, id, {COLUMNS} FROM outhook.queue
             WHERE {LANE} = $1 AND (due_at, id) >= ($2, $3) ORDER BY due_at, id LIMIT $4"
        );
        let for_postgres =
            format!("SELECT destination_id, due_at, id, {COLUMNS} FROM outhook.queued($1, $2, $3, $4)");
        let rows = ranges
            .iter()
            .map(|it| params![lane(it.team, it.destination), it.from.due_at, it.from.id, it.count]);
        let found = self.db.read().await?.select_for_rows(&for_sqlite, &for_postgres, rows.collect()).await?;
        let placed = |Readable(row): Readable<_>| {
            let (destination, due_at, id, Readable(pending)) = row.inspect_err(log_unreadable).ok()?;
            Some((destination, Cursor { due_at, id }, pending.inspect_err(log_unreadable).ok()))
        };
        Ok(found.into_iter().filter_map(placed).collect())
    }

    /// Those of `ids` that are still in the queue, as they are now.
    pub async fn still_queued(&self, ids: impl IntoIterator<Item = DeliveryId>) -> Result<Vec<Pending>> {
        let sql = format!("SELECT {COLUMNS} FROM outhook.queue WHERE id = ANY($1)");
        self.db.readable_by_ids(&sql, Value::texts(ids)).await
    }
}

stored!(Pending {
    id, event_id, team as team_id, destination as destination_id, bytes, due_at, started_at, tries, generation, order_key;
    ticket: None
});

from_row!(Head { team, destination, due_at });
