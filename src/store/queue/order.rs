//! Ordered destinations. Of the queued deliveries that share a key, only the head has a due time; the rest wait
//! at the far end of their lane, so any number of them cost other keys nothing.
//!
//! Whoever ends a head frees the next, in the same transaction. The destination's row lock makes those that add
//! to a key and those that take from it see each other.
use super::{COLUMNS, Pending};
use crate::model::delivery::BEHIND_ANOTHER;
use crate::model::id::{DeliveryId, DestinationId, EventId, TeamId};
use crate::model::time::Time;
use crate::store::db::walk::Walks;
use crate::store::db::{Readable, Tx, Value, params};
use crate::store::{Result, Store};
use aws_lc_rs::digest::{SHA256, digest};
use std::collections::{BTreeSet, HashMap};

/// A hash of an `ordering_key`, which keeps the queue's rows narrow.
pub type OrderKey = i64;
/// By the head that they wait behind.
pub type Successors = HashMap<DeliveryId, Vec<Pending>>;
pub(in crate::store) type Keys = BTreeSet<(DestinationId, OrderKey)>;

/// A key's deliveries, the head first.
const OF_A_KEY: &str =
    "FROM outhook.queue WHERE destination_id = $1 AND order_key = $2 ORDER BY due_at, ticket";
const OF_EACH_KEY: &str =
    "FROM outhook.queue WHERE destination_id = destination AND order_key = key ORDER BY due_at, ticket";

/// The parameters of a statement that gives a delivery of each key this due time.
fn rows_of(keys: &Keys, due_at: Time) -> Vec<Vec<Value>> {
    keys.iter().map(|&(destination, key)| params![destination, key, due_at]).collect()
}

impl Store {
    /// For each head, up to `each` of the deliveries that wait behind it, in order.
    pub async fn successors(&self, heads: &[Pending], each: usize) -> Result<Successors> {
        let keys = heads.iter().map(|head| params![head.destination, head.order_key, each + 1]).collect();
        let for_sqlite = format!("SELECT {COLUMNS} {OF_A_KEY} LIMIT $3");
        let for_postgres = format!("SELECT {COLUMNS} FROM outhook.queued_by_key($1, $2, $3)");
        let found: Vec<Readable<Pending>> =
            self.db.read().await?.select_for_rows(&for_sqlite, &for_postgres, keys).await?;
        // Nothing may pass one that cannot be read.
        let found: Vec<_> = found.into_iter().map_while(|Readable(delivery)| delivery.ok()).collect();
        let of_a_key = found.chunk_by(|a, b| (a.destination, a.order_key) == (b.destination, b.order_key));
        let behind = |all: &[Pending]| {
            all[1..].iter().copied().take_while(|next| next.due_at == BEHIND_ANOTHER).collect()
        };
        Ok(of_a_key.map(|all| (all[0].id, behind(all))).collect())
    }

    /// Takes one step to bring a backlog in line with a switch of `ordered`. False when there is none to do.
    pub async fn reorder(&self, walks: &mut Walks, now: Time) -> Result<bool> {
        // One at random, so that a long backlog does not hold up another's switch.
        let next = "SELECT id, team_id, ordered, version FROM outhook.destinations WHERE is_reordering ORDER BY random() LIMIT 1";
        let Some::<(DestinationId, TeamId, bool, i64)>((id, team, ordered, version)) =
            self.db.optional(next, params![]).await?
        else {
            return Ok(false);
        };
        let backlog = "SELECT id, CASE WHEN (order_key IS NULL) = $5 THEN 0 END FROM outhook.queue
            WHERE team_id = $3 AND id > $1 AND destination_id = $4 ORDER BY id LIMIT $2";
        let write = async move |tx: &mut Tx, ids| {
            if tx.lock_destinations([id], []).await?.is_ordered(id) {
                let keys = tx.put_behind(Value::texts(ids)).await?;
                // An earlier step may have made a head of one that is not the earliest.
                let demote = "UPDATE outhook.queue SET due_at = $3 WHERE destination_id = $1 AND order_key = $2 AND due_at < $3";
                tx.execute_each(demote, rows_of(&keys, BEHIND_ANOTHER)).await?;
                tx.free_keys(&keys, now).await
            } else {
                let unorder = "UPDATE outhook.queue
                    SET order_key = NULL, ticket = NULL, due_at = CASE WHEN due_at = $2 THEN $3 ELSE due_at END WHERE id = ANY($1)";
                tx.execute(unorder, params![Value::texts(ids), BEHIND_ANOTHER, now]).await.map(drop)
            }
        };
        // An edit may have switched it again, so each version has a walk of its own.
        let name = format!("order of {id} at {version}");
        if walks.step(self, name, (backlog, params![team, id, ordered]), write).await?.is_none() {
            let mut tx = self.db.begin().await?;
            let done = "UPDATE outhook.destinations SET is_reordering = FALSE, version = version + 1 WHERE id = $1 AND version = $2";
            tx.execute(done, params![id, version]).await?;
            tx.leave_note(team, id).await?;
            self.commit_edit(tx, team).await?;
        }
        Ok(true)
    }
}

impl Tx {
    /// Each event's key, and its place among those that share it.
    pub(super) async fn places(
        &mut self,
        events: BTreeSet<EventId>,
    ) -> Result<HashMap<EventId, (OrderKey, i64)>> {
        if events.is_empty() {
            return Ok(HashMap::new());
        }
        let sql = "SELECT id, coalesce(ordering_key, ''), ticket FROM outhook.events WHERE id = ANY($1)";
        let events: Vec<(EventId, Vec<u8>, i64)> = self.all(sql, vec![Value::texts(events)]).await?;
        let hash = |key: &[u8]| {
            i64::from_be_bytes(*digest(&SHA256, key).as_ref().first_chunk().expect("a hash has 32 bytes"))
        };
        Ok(events.into_iter().map(|(id, key, place)| (id, (hash(&key), place))).collect())
    }

    /// Those of `keys` that have a delivery in the queue.
    pub(super) async fn keys_with_a_head(&mut self, keys: &Keys) -> Result<Keys> {
        let head = format!("SELECT destination_id, order_key {OF_A_KEY} LIMIT 1");
        let rows = keys.iter().map(|&(destination, key)| params![destination, key]).collect();
        Ok(self.look_up(&head, rows).await?.into_iter().collect())
    }

    /// Gives those of these queued deliveries that have none their key, and has them wait. Returns the keys.
    pub(super) async fn put_behind(&mut self, deliveries: Value) -> Result<Keys> {
        let unordered =
            "SELECT id, event_id, destination_id FROM outhook.queue WHERE id = ANY($1) AND order_key IS NULL";
        let unordered: Vec<(DeliveryId, EventId, DestinationId)> =
            self.all(unordered, vec![deliveries]).await?;
        let places = self.places(unordered.iter().map(|(_, event, _)| *event).collect()).await?;
        let (mut keys, mut changes) = (Keys::new(), Vec::new());
        for (id, event, destination) in unordered {
            let (key, ticket) = places.get(&event).copied().unwrap_or_default();
            keys.insert((destination, key));
            changes.push(params![id, key, ticket, BEHIND_ANOTHER]);
        }
        self.change_rows(
            "UPDATE outhook.queue SET order_key = $2, ticket = $3, due_at = $4, generation = generation + 1 WHERE id = $1",
            "UPDATE outhook.queue SET order_key = key, ticket = number, due_at = behind, generation = generation + 1
             FROM unnest($1, $2, $3, $4) AS given (delivery, key, number, behind)
             WHERE id = ANY(ARRAY[delivery])",
            changes,
        ).await.map(|()| keys)
    }

    /// After deliveries of earlier events were added to these keys: a head that was never tried gives way to them.
    /// It may be in flight all the same. The leader then keeps its key busy, and only a 2xx ends it.
    pub(super) async fn let_earlier_go_first(&mut self, keys: &Keys, now: Time) -> Result<()> {
        let demote = "UPDATE outhook.queue SET due_at = $3, generation = generation + 1
            WHERE destination_id = $1 AND order_key = $2 AND due_at < $3 AND tries = 0 AND ticket > (
                SELECT ticket FROM outhook.queue WHERE destination_id = $1 AND order_key = $2 AND due_at = $3
                ORDER BY ticket LIMIT 1
            )";
        self.execute_each(demote, rows_of(keys, BEHIND_ANOTHER)).await?;
        self.free_keys(keys, now).await
    }

    /// Makes the earliest delivery due of each key that has no head. The caller holds their destinations' locks.
    pub(super) async fn free_keys(&mut self, keys: &Keys, now: Time) -> Result<()> {
        let behind = BEHIND_ANOTHER.millis();
        let for_sqlite = format!(
            "UPDATE outhook.queue SET due_at = $3 WHERE id = (SELECT id {OF_A_KEY} LIMIT 1) AND due_at = {behind}"
        );
        let for_postgres = format!(
            "UPDATE outhook.queue SET due_at = freed_at
             FROM unnest($1, $2, $3) AS given (destination, key, freed_at),
                 LATERAL (SELECT id AS head, due_at AS head_due_at {OF_EACH_KEY} LIMIT 1) AS first
             WHERE id = ANY(ARRAY[head]) AND head_due_at = {behind}"
        );
        self.change_rows(&for_sqlite, &for_postgres, rows_of(keys, now)).await
    }
}
