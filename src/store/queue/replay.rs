//! Putting deliveries back in the queue at a person's request. A team does one such thing at a time, in short
//! transactions that leave the writer to everyone else in between.
use crate::model::audit::AuditEntry;
use crate::model::delivery::BEHIND_ANOTHER;
use crate::model::id::{DeliveryId, DestinationId, EventId, Id, TeamId};
use crate::model::time::Time;
use crate::store::db::{Db, Value, params};
use crate::store::history::payload::Payload;
use crate::store::{Error, Result, Store};
use std::collections::HashSet;
use std::ops::Range;
use std::time::Duration;

/// Deliveries looked at, and so at most written, in one step.
const STEP: usize = 250;
pub(super) const MOST_IN_A_MILLISECOND: usize = 4000;
const TRIES: usize = 3;

/// Which of the named deliveries are sent again.
#[derive(Clone, Copy)]
enum Replay<'a> {
    /// Also those that were cancelled.
    Retry { even_delivered: bool },
    /// The pending and failed ones: a step of a recovery, with the count of the steps before.
    Recovery { entry: &'a AuditEntry, before: u64 },
}

impl Store {
    /// A finished delivery starts its schedule and its expiry afresh; a pending one keeps them.
    /// False if it was left as it is, as one whose payload is erased always is.
    pub async fn retry(
        &self,
        (delivery, team, destination): (DeliveryId, TeamId, DestinationId),
        even_delivered: bool,
        now: Time,
    ) -> Result<bool> {
        self.ensure_filed(team, delivery, now).await?;
        let (_turn, ids) = (self.edit_turns.take(team).await?, [delivery]);
        let replay = Replay::Retry { even_delivered };
        Ok(retry_on_deadlock(|| self.requeue(&self.db, (team, destination), &ids, replay, now)).await? > 0)
    }

    /// Retries a destination's pending and failed deliveries created in `since..until`, and returns how many.
    pub async fn recover(
        &self,
        entry: &AuditEntry,
        (team, destination): (TeamId, DestinationId),
        Range { start: since, end: until }: Range<Time>,
        failed_since: Time,
        is_dry_run: bool,
        now: Time,
    ) -> Result<u64> {
        let _turn = self.bulk_turns.take(team).await?;
        self.file_ahead(Some(team), now).await?;
        let sql = &format!(
            "SELECT id, CASE
                 WHEN failed_at >= $6 OR (SELECT 1 FROM outhook.queue WHERE id = d.id) IS NOT NULL
                 THEN coalesce((SELECT NOT {} FROM outhook.events WHERE id = d.event_id), FALSE) ELSE FALSE
             END
             FROM outhook.deliveries AS d WHERE team_id = $1 AND destination_id = $2 AND id > $3 AND id < $4
             ORDER BY id LIMIT $5",
            Payload::IS_ERASED
        );
        let is_ordered = "SELECT 1 FROM outhook.destinations WHERE id = $1 AND ordered";
        let is_ordered = self.bulk.optional::<i64>(is_ordered, params![destination]).await?.is_some();
        let (mut after, mut recovered) = (DeliveryId::first_at(since), 0);
        loop {
            let params = params![team, destination, after, DeliveryId::first_at(until), STEP, failed_since];
            let mut step: Vec<(DeliveryId, bool)> = self.bulk.all(sql, params).await?;
            let Some(&(last, _)) = step.last() else { return Ok(recovered) };
            if is_ordered {
                // IDs within a millisecond are in no order, and a step's earliest of each key is due at once.
                let end = DeliveryId::first_at(last.created_at() + Duration::from_millis(1));
                step.extend(
                    self.bulk
                        .all::<(DeliveryId, bool)>(
                            sql,
                            params![team, destination, last, end, MOST_IN_A_MILLISECOND, failed_since],
                        )
                        .await?,
                );
            }
            let last = step.last().map_or(last, |(last, _)| *last);
            let ids: Vec<_> =
                step.iter().filter(|(_, undelivered)| *undelivered).map(|(id, _)| *id).collect();
            if is_dry_run {
                recovered += ids.len() as u64;
            } else if !ids.is_empty() {
                let replay = Replay::Recovery { entry, before: recovered };
                let requeue = || self.requeue(&self.bulk, (team, destination), &ids, replay, now);
                recovered += retry_on_deadlock(requeue).await?;
            }
            after = last;
        }
    }

    async fn requeue(
        &self,
        db: &Db,
        (team, destination): (TeamId, DestinationId),
        ids: &[DeliveryId],
        replay: Replay<'_>,
        now: Time,
    ) -> Result<u64> {
        let ids = Value::texts(ids.iter().copied());
        let mut tx = db.begin().await?;
        let is_ordered = !tx.lock_ordered([destination]).await?.is_empty();
        // With these locks an event cannot be erased, nor a pending delivery finish, under the statements below.
        let whole = format!(
            "SELECT id FROM outhook.events
             WHERE id IN (SELECT event_id FROM outhook.deliveries WHERE id = ANY($1)) AND NOT {} ORDER BY id FOR UPDATE",
            Payload::IS_ERASED
        );
        let whole: HashSet<EventId> = tx.all(&whole, params![ids]).await?.into_iter().collect();
        let events: Vec<(DeliveryId, EventId)> =
            tx.all("SELECT id, event_id FROM outhook.deliveries WHERE id = ANY($1)", vec![ids]).await?;
        let ids =
            Value::texts(events.into_iter().filter(|(_, event)| whole.contains(event)).map(|(id, _)| id));
        let lock = "SELECT 1 FROM outhook.queue WHERE id = ANY($1) ORDER BY id FOR UPDATE";
        tx.all::<i64>(lock, params![ids]).await?;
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
            Replay::Recovery { .. } => (false, false),
        };
        let params = params![ids, now, delivered, BEHIND_ANOTHER, cancelled];
        let requeued = tx.execute(&requeue, params).await?;
        if let Replay::Recovery { entry, before } = replay {
            tx.audit(entry.counting(before + requeued)).await?;
        }
        if is_ordered {
            let keys = tx.put_behind(ids.clone()).await?;
            tx.let_earlier_go_first(&keys, now).await?;
        }
        if cancelled {
            tx.clear_cancellations(ids.clone()).await?;
            tx.mark_withdrawn(ids.clone(), false).await?;
        }
        tx.clear_failures(ids).await?;
        tx.leave_note(team, destination).await?;
        self.commit_edit(tx, team).await.map(|()| requeued)
    }
}

/// The leader may be locking the same rows in another order, and PostgreSQL then fails one of the two.
pub(in crate::store) async fn retry_on_deadlock<T, F: Future<Output = Result<T>>>(
    write: impl Fn() -> F,
) -> Result<T> {
    for _ in 1..TRIES {
        match write().await {
            Err(Error::Contended) => {}
            done => return done,
        }
    }
    write().await
}
