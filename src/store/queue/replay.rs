//! Putting deliveries back in the queue at a person's request. A team does one such thing at a time, in short
//! transactions that leave the writer to everyone else in between.
use super::in_order::{Listing, Placed, ids, page_of};
use crate::model::audit::AuditEntry;
use crate::model::delivery::BEHIND_ANOTHER;
use crate::model::id::{DeliveryId, DestinationId, EventId, TeamId};
use crate::model::time::Time;
use crate::store::db::{Tx, Value, params};
use crate::store::history::payload::Payload;
use crate::store::{Result, Store};
use std::collections::HashSet;
use std::ops::Range;

/// Which of the named deliveries are sent again.
#[derive(Clone, Copy)]
enum Replay {
    /// Also those that were cancelled.
    Retry { even_delivered: bool },
    /// The pending and failed ones.
    Recovery,
}

pub enum Retried {
    Due,
    /// It is delivered, or its payload is erased.
    LeftAsItIs,
    /// Its event does not match its schema.
    Forbidden,
}

impl Store {
    /// A finished delivery starts its schedule and its expiry afresh; a pending one keeps them.
    pub async fn retry(
        &self,
        (delivery, team, destination): (DeliveryId, TeamId, DestinationId),
        even_delivered: bool,
        now: Time,
    ) -> Result<Retried> {
        self.ensure_filed(team, delivery, now).await?;
        if !self.mismatching(team, Value::texts([delivery]), true).await?.is_empty() {
            return Ok(Retried::Forbidden);
        }
        let _turn = self.edit_turns.take(team).await?;
        let (ids, replay) = (Value::texts([delivery]), Replay::Retry { even_delivered });
        let write = async move |tx: &mut Tx| tx.requeue((team, destination), ids, replay, now).await;
        Ok(if self.edit(team, write).await? > 0 { Retried::Due } else { Retried::LeftAsItIs })
    }

    /// Retries a destination's pending and failed deliveries of this period, and returns how many.
    pub async fn recover(
        &self,
        entry: &AuditEntry,
        (team, destination): (TeamId, DestinationId),
        created: Range<Time>,
        failed_since: Time,
        is_dry_run: bool,
        now: Time,
    ) -> Result<u64> {
        let _turn = self.bulk_turns.take(team).await?;
        self.file_ahead(Some(team), now).await?;
        let undelivered = &format!(
            "SELECT id FROM outhook.deliveries AS d
             WHERE id = ANY($1) AND (coalesce(failed_at, -1) >= $2 OR (SELECT 1 FROM outhook.queue WHERE id = d.id) = 1)
                 AND (SELECT NOT {} FROM outhook.events WHERE id = d.event_id)",
            Payload::IS_ERASED
        );
        let created = &created;
        let read = |after, limit| async move {
            let rows = "outhook.deliveries AS listed WHERE team_id = $6 AND destination_id = $7";
            let listing = Listing { rows, params: params![team, destination], event_id: "event_id", created };
            let mut tx = self.bulk.snapshot().await?;
            let rows = tx.next_in_order(listing, after, limit).await?;
            let mut wanted: Vec<String> = tx.all(undelivered, params![ids(&rows), failed_since]).await?;
            drop(tx);
            let forbidden = self.mismatching(team, Value::texts(&wanted), true).await?.into_iter();
            let forbidden: HashSet<_> =
                forbidden.map(|event| DeliveryId::derived(event, destination).to_string()).collect();
            wanted.retain(|id| !forbidden.contains(id));
            Ok(page_of(rows, wanted))
        };
        let write = async move |tx: &mut Tx, rows: Vec<Placed>| {
            let count = tx.requeue((team, destination), ids(&rows), Replay::Recovery, now).await?;
            Ok(vec![team; count as usize])
        };
        self.bulk_action(entry, is_dry_run, read, write).await
    }
}

impl Tx {
    async fn requeue(
        &mut self,
        (team, destination): (TeamId, DestinationId),
        ids: Value,
        replay: Replay,
        now: Time,
    ) -> Result<u64> {
        // With these locks an event cannot be erased, nor a pending delivery finish, under the statements below.
        let whole = format!(
            "SELECT id FROM outhook.events
             WHERE id IN (SELECT event_id FROM outhook.deliveries WHERE id = ANY($1)) AND NOT {} ORDER BY id FOR UPDATE",
            Payload::IS_ERASED
        );
        let whole: HashSet<EventId> = self.all(&whole, params![ids]).await?.into_iter().collect();
        let events: Vec<(DeliveryId, EventId)> =
            self.all("SELECT id, event_id FROM outhook.deliveries WHERE id = ANY($1)", vec![ids]).await?;
        let ids =
            Value::texts(events.into_iter().filter(|(_, event)| whole.contains(event)).map(|(id, _)| id));
        let locked = self.lock_destinations([destination], []).await?;
        let lock = "SELECT 1 FROM outhook.queue WHERE id = ANY($1) ORDER BY id FOR UPDATE";
        self.all::<i64>(lock, params![ids]).await?;
        // A new row's generation is the time, which no request still in flight from an earlier row can carry.
        // One that is due already, or waits for an earlier one of its key, keeps its place.
        let bytes = Payload::BYTES;
        let requeue = format!("INSERT INTO outhook.queue AS q
                (id, event_id, team_id, destination_id, bytes, due_at, started_at, generation)
            SELECT d.id, d.event_id, d.team_id, d.destination_id, {bytes}, $2, $2, $2
            FROM outhook.deliveries AS d JOIN outhook.events AS e ON e.id = d.event_id
            WHERE d.id = ANY($1)
                AND ($3 OR d.failed_at IS NOT NULL OR (SELECT 1 FROM outhook.queue WHERE id = d.id) IS NOT NULL
                    OR $5 AND (SELECT 1 FROM outhook.cancelled_deliveries WHERE id = d.id) IS NOT NULL)
            ON CONFLICT (id) DO UPDATE
            SET due_at = CASE WHEN q.due_at < $2 OR q.due_at = $4 THEN q.due_at ELSE $2 END, generation = q.generation + 1");
        let (delivered, cancelled) = match replay {
            Replay::Retry { even_delivered } => (even_delivered, true),
            Replay::Recovery => (false, false),
        };
        let params = params![ids, now, delivered, BEHIND_ANOTHER, cancelled];
        let requeued = self.execute(&requeue, params).await?;
        if locked.is_ordered(destination) {
            let keys = self.put_behind(ids.clone()).await?;
            self.let_earlier_go_first(&keys, now).await?;
        }
        if cancelled {
            self.clear_cancellations(ids.clone()).await?;
            self.mark_withdrawn(ids.clone(), false).await?;
        }
        self.clear_failures(ids).await?;
        self.leave_note(team, destination).await.map(|()| requeued)
    }
}
