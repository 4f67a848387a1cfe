//! Putting deliveries back in the queue at a person's request.
use super::db::{Value, params};
use super::{Error, Result, Store};
use crate::model::id::{DeliveryId, DestinationId, Id, TeamId};
use crate::model::time::Time;

/// Deliveries looked at, and so at most written, in one step of a recovery.
const RECOVERY_STEP: usize = 500;
const TRIES: usize = 3;

/// Which of the named deliveries are sent again.
#[derive(Clone, Copy, PartialEq)]
enum Replay {
    All,
    Undelivered,
}

impl Store {
    /// A finished delivery starts its schedule and its expiry afresh; a pending one keeps them.
    pub async fn retry(&self, delivery: DeliveryId, now: Time) -> Result<()> {
        self.requeue(&[delivery], Replay::All, now).await.map(drop)
    }

    /// Retries a destination's pending and failed deliveries created in `since..until`, and returns how many.
    /// It walks them once, oldest first, in short transactions that leave the writer to everyone else in between.
    pub async fn recover(
        &self,
        team: TeamId,
        destination: DestinationId,
        (since, until): (Time, Time),
        now: Time,
    ) -> Result<u64> {
        let sql =
            "SELECT id, failed_at IS NOT NULL OR (SELECT 1 FROM outhook.queue WHERE id = d.id) IS NOT NULL
            FROM outhook.deliveries AS d WHERE team_id = $1 AND destination_id = $2 AND id > $3 AND id < $4
            ORDER BY id LIMIT $5";
        let (mut after, mut recovered) = (DeliveryId::first_at(since), 0);
        loop {
            let params = params![team, destination, after, DeliveryId::first_at(until), RECOVERY_STEP];
            let step: Vec<(DeliveryId, bool)> = self.history.all(sql, params).await?;
            let Some(&(last, _)) = step.last() else { return Ok(recovered) };
            let undelivered: Vec<_> =
                step.iter().filter(|(_, undelivered)| *undelivered).map(|(id, _)| *id).collect();
            if !undelivered.is_empty() {
                recovered += self.requeue(&undelivered, Replay::Undelivered, now).await?;
            }
            after = last;
        }
    }

    /// The dispatcher may be locking the same rows in another order, and PostgreSQL then fails one of the two.
    async fn requeue(&self, ids: &[DeliveryId], replay: Replay, now: Time) -> Result<u64> {
        for _ in 1..TRIES {
            match self.try_requeue(ids, replay, now).await {
                Err(Error::Contended) => {}
                done => return done,
            }
        }
        self.try_requeue(ids, replay, now).await
    }

    async fn try_requeue(&self, ids: &[DeliveryId], replay: Replay, now: Time) -> Result<u64> {
        let ids = Value::texts(ids.iter().copied());
        let mut tx = self.db.begin().await?;
        // With these locks an event cannot be erased, nor a pending delivery finish, under the statements below.
        for lock in [
            "SELECT 1 FROM outhook.events WHERE id IN (SELECT event_id FROM outhook.deliveries WHERE id = ANY($1))
                ORDER BY id FOR UPDATE",
            "SELECT 1 FROM outhook.queue WHERE id = ANY($1) ORDER BY id FOR UPDATE",
        ] {
            tx.all::<i64>(lock, params![ids]).await?;
        }
        // A new row's generation is the time, which no request still in flight from an earlier row can carry.
        // A recovery is a backlog, so it starts out parked and never stands in front of new work.
        let requeue = "INSERT INTO outhook.queue AS q
                (id, event_id, team_id, destination_id, bytes, due_at, started_at, generation, parked)
            SELECT d.id, d.event_id, d.team_id, d.destination_id,
                octet_length(e.data) + coalesce(octet_length(e.message), 0), $2, $2, $2, NOT $3
            FROM outhook.deliveries AS d JOIN outhook.events AS e ON e.id = d.event_id
            WHERE d.id = ANY($1)
                AND ($3 OR d.failed_at IS NOT NULL OR (SELECT 1 FROM outhook.queue WHERE id = d.id) IS NOT NULL)
            ON CONFLICT (id) DO UPDATE SET due_at = $2, parked = NOT $3, generation = q.generation + 1";
        let requeued = tx.execute(requeue, params![ids, now, replay == Replay::All]).await?;
        let forgive = "UPDATE outhook.deliveries SET failed_at = NULL, failure = NULL WHERE id = ANY($1) AND failed_at IS NOT NULL";
        tx.execute(forgive, params![ids]).await?;
        tx.commit().await.map(|()| requeued)
    }
}
