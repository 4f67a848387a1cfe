//! Ending queued deliveries in bulk: those past their expiry, and those left with no destination.
use super::{Addressed, OrderKey};
use crate::model::id::{DeliveryId, DestinationId, Id, TeamId};
use crate::model::retry::DESTINATION_DELETED;
use crate::model::time::Time;
use crate::store::db::walk::Walks;
use crate::store::db::{Readable, Tx, Value, params};
use crate::store::{Result, Store};

impl Store {
    /// One step of failing the deliveries created by `cutoff` that nobody started afresh since. Gives the team of
    /// each, or None at the end.
    pub async fn expire(
        &self,
        walks: &mut Walks,
        cutoff: Time,
        reason: String,
        now: Time,
    ) -> Result<Option<Vec<TeamId>>> {
        let old = "SELECT id, CASE WHEN started_at <= $4 THEN 0 END FROM outhook.queue
            WHERE id > $1 AND id < $3 ORDER BY id LIMIT $2";
        let write = async move |tx: &mut Tx, ids| {
            let failed = tx.fail(Value::texts(ids), cutoff, &reason, now).await?;
            tx.note_given_up(failed.iter().copied(), now).await?;
            Ok(Vec::from_iter(failed.into_iter().map(|(team, _)| team)))
        };
        let teams =
            walks.step(self, "expiry", (old, params![DeliveryId::first_at(cutoff), cutoff]), write).await?;
        self.edits.mark(teams.iter().flatten().copied());
        Ok(teams)
    }

    /// One step of failing a deleted destination's pending deliveries, after which it is forgotten. One that is
    /// committed later still is due at once, and a worker fails it. Returns whether more may be waiting.
    pub async fn fail_orphans(&self, walks: &mut Walks, now: Time) -> Result<bool> {
        // Until its note is filed, some of them may be in the inbox.
        let next = "SELECT id, team_id FROM outhook.deleted_destinations AS deleted WHERE (
                SELECT 1 FROM outhook.inbox
                WHERE team_key = substr(deleted.team_id, 9) AND event_id IS NULL AND recipients = deleted.id LIMIT 1
            ) IS NULL ORDER BY id LIMIT 1";
        let Some((id, team)) = self.db.optional::<(DestinationId, TeamId)>(next, params![]).await? else {
            return Ok(false);
        };
        let pending = "SELECT id, 0 FROM outhook.queue WHERE team_id = $3 AND id > $1 AND destination_id = $4
            ORDER BY id LIMIT $2";
        let write = async move |tx: &mut Tx, ids| {
            tx.fail(Value::texts(ids), Time::MAX, DESTINATION_DELETED, now).await
        };
        if walks.step(self, format!("orphans of {id}"), (pending, params![team, id]), write).await?.is_none()
        {
            let mut tx = self.db.begin().await?;
            for rows in [
                "deleted_destinations WHERE id",
                "troubles WHERE destination_id",
                "latest_attempts WHERE destination_id",
            ] {
                tx.execute(&format!("DELETE FROM outhook.{rows} = $1"), params![id]).await?;
            }
            tx.commit().await?;
        }
        Ok(true)
    }
}

impl Tx {
    /// Fails those that are still pending and were started by `started_by`, and returns the destination of each.
    pub async fn fail(
        &mut self,
        ids: Value,
        started_by: Time,
        reason: &str,
        now: Time,
    ) -> Result<Vec<(TeamId, DestinationId)>> {
        let (ids, ended) = self.dequeue(ids, started_by, now).await?;
        let mark = "UPDATE outhook.deliveries SET failed_at = $2, failure = $3 WHERE id = ANY($1)";
        self.execute(mark, params![ids, now, reason]).await?;
        Ok(ended.into_iter().map(|(_, team, destination)| (team, destination)).collect())
    }

    /// How anyone but the leader and a consumer ends deliveries: takes those that were started by `started_by` out of
    /// the queue, and frees their successors. Returns their IDs, and those of them that can be read.
    pub async fn dequeue(
        &mut self,
        ids: Value,
        started_by: Time,
        now: Time,
    ) -> Result<(Value, Vec<Addressed>)> {
        let theirs = "SELECT DISTINCT destination_id FROM outhook.queue WHERE id = ANY($1)";
        let theirs: Vec<Readable<DestinationId>> = self.all(theirs, params![ids]).await?;
        if theirs.is_empty() {
            return Ok((Value::Texts(Vec::new()), Vec::new()));
        }
        self.lock_destinations(theirs.into_iter().filter_map(|Readable(id)| id.ok()), []).await?;
        let dequeue = "DELETE FROM outhook.queue WHERE id = ANY($1) AND started_at <= $2
            RETURNING id, id, team_id, destination_id, order_key";
        let rows: Vec<(String, Readable<_>)> = self.all(dequeue, params![ids, started_by]).await?;
        let ids = Value::texts(rows.iter().map(|(id, _)| id));
        let ended: Vec<(Addressed, Option<OrderKey>)> =
            rows.into_iter().filter_map(|(_, Readable(ended))| ended.ok()).collect();
        let keyed = || ended.iter().filter_map(|&((_, team, to), key)| Some((team, to, key?)));
        self.free_keys(&keyed().map(|(_, to, key)| (to, key)).collect(), now).await?;
        self.leave_notes(keyed().map(|(team, to, _)| (team, to)).collect()).await?;
        Ok((ids, ended.into_iter().map(|(delivery, _)| delivery).collect()))
    }
}
