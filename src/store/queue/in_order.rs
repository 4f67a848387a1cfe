//! Reading events, or their deliveries, in the order of publishing. The earliest of a key that a step queues is due at
//! once, so no later step may bring an earlier one. IDs within a millisecond are in no order: there the tickets decide.
use crate::model::id::{EventId, Id, TIME_DIGITS};
use crate::model::time::Time;
use crate::store::Result;
use crate::store::db::walk::Page;
use crate::store::db::{Tx, Value, params};
use crate::store::inbox::Ticket;
use std::collections::HashSet;
use std::ops::Range;

/// Each page sorts all of the milliseconds that it touches, so it takes as much of them as memory allows.
const MOST_IN_A_PAGE: usize = 25_000;

/// A row's ID, and its event's ticket.
pub(super) type Placed = (String, Ticket);

/// Rows whose IDs begin with their events' time.
pub(super) struct Listing<'a> {
    /// A table named `listed`, and a condition whose parameters begin at `$6`.
    pub rows: &'a str,
    pub params: Vec<Value>,
    pub event_id: &'a str,
    pub created: &'a Range<Time>,
}

impl Tx {
    /// The next `limit` rows, and the rest of the last one's millisecond.
    pub(super) async fn next_in_order(
        &mut self,
        Listing { rows, params, event_id, created }: Listing<'_>,
        after: Option<Placed>,
        limit: usize,
    ) -> Result<Vec<Placed>> {
        let (last, ticket) = after.unwrap_or((EventId::first_at(created.start).to_string(), Ticket::MIN));
        let millisecond = format!("substr(id, 1, {TIME_DIGITS})");
        // The inner limit has each ticket looked up once.
        let sql = format!(
            "SELECT id, ticket FROM (
                 SELECT id, (SELECT ticket FROM outhook.events WHERE id = listed.{event_id}) AS ticket
                 FROM {rows} AND id > $1 AND id < coalesce(
                     (SELECT {millisecond} || '~' FROM {rows} AND id > $2 AND id < $3 ORDER BY id LIMIT 1 OFFSET $5), $3
                 ) ORDER BY id LIMIT {}
             ) AS page
             WHERE ticket IS NOT NULL AND (id > $2 OR ticket > $4) ORDER BY {millisecond}, ticket LIMIT {MOST_IN_A_PAGE}",
            i64::MAX
        );
        let begun = String::from_iter(last.chars().take(TIME_DIGITS));
        let own = params![begun, format!("{begun}~"), EventId::first_at(created.end), ticket, limit];
        self.all(&sql, [own, params].concat()).await
    }
}

pub(super) fn ids(rows: &[Placed]) -> Value {
    Value::texts(rows.iter().map(|(id, _)| id))
}

/// A page in which all but the `wanted` are left alone.
pub(super) fn page_of(rows: Vec<Placed>, wanted: Vec<String>) -> Page<Placed> {
    let wanted = HashSet::<_>::from_iter(wanted);
    let bytes: Vec<_> = rows.iter().map(|(id, _)| wanted.contains(id).then_some(0)).collect();
    rows.into_iter().zip(bytes).collect()
}
