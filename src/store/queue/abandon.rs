//! Failing queued deliveries in bulk: those past their expiry, and those left with no destination.
use crate::model::id::{DeliveryId, DestinationId, Id, TeamId};
use crate::model::time::Time;
use crate::store::db::{Readable, Tx, Value, params};
use crate::store::{Result, Store};

impl Store {
    /// Looks at the next `limit` deliveries created by `cutoff`, and fails those that nobody started afresh since.
    /// Returns the last one looked at, unless that was the last of all, and the team of each that it failed.
    pub async fn expire(
        &self,
        after: Option<DeliveryId>,
        cutoff: Time,
        reason: &str,
        now: Time,
        limit: usize,
    ) -> Result<(Option<DeliveryId>, Vec<TeamId>)> {
        let page =
            "SELECT id, started_at <= $3 FROM outhook.queue WHERE id > $1 AND id < $2 ORDER BY id LIMIT $4";
        let params =
            params![after.as_ref().map_or("", Id::as_str), DeliveryId::first_at(cutoff), cutoff, limit];
        let page: Vec<(DeliveryId, bool)> = self.db.all_readable(page, params).await?;
        let expired: Vec<_> =
            page.iter().filter(|(_, has_expired)| *has_expired).map(|(id, _)| *id).collect();
        let mut teams = Vec::new();
        if !expired.is_empty() {
            let mut tx = self.db.begin().await?;
            let failed = tx.fail(&expired, cutoff, reason, now).await?;
            teams.extend(failed.iter().map(|(team, _)| *team));
            tx.note_given_up(failed.into_iter(), now).await?;
            tx.commit().await?;
        }
        Ok((page.last().filter(|_| page.len() == limit).map(|(id, _)| *id), teams))
    }

    /// One of the deleted destinations that may still have pending deliveries. Until its note is filed,
    /// some of them may be in the inbox.
    pub async fn deleted_destination(&self) -> Result<Option<(DestinationId, TeamId)>> {
        let sql = "SELECT id, team_id FROM outhook.deleted_destinations AS deleted WHERE (
                SELECT 1 FROM outhook.inbox
                WHERE team_key = substr(deleted.team_id, 9) AND event_id IS NULL AND recipients = deleted.id LIMIT 1
            ) IS NULL LIMIT 1";
        self.db.optional(sql, params![]).await
    }

    /// Fails its next `limit` pending deliveries and returns the last, or forgets the destination if none is left.
    /// One that is committed later still is due at once, and a worker fails it.
    pub async fn fail_deleted(
        &self,
        (destination, team): (DestinationId, TeamId),
        after: Option<DeliveryId>,
        reason: &str,
        now: Time,
        limit: usize,
    ) -> Result<Option<DeliveryId>> {
        let sql = "SELECT id FROM outhook.queue WHERE team_id = $1 AND id > $2 AND destination_id = $3 ORDER BY id LIMIT $4";
        let after = after.as_ref().map_or("", Id::as_str);
        let pending: Vec<DeliveryId> = self.db.all(sql, params![team, after, destination, limit]).await?;
        let mut tx = self.db.begin().await?;
        if pending.is_empty() {
            for table in ["troubles", "latest_attempts"] {
                tx.execute(
                    &format!("DELETE FROM outhook.{table} WHERE destination_id = $1"),
                    params![destination],
                )
                .await?;
            }
            tx.execute("DELETE FROM outhook.deleted_destinations WHERE id = $1", params![destination])
                .await?;
        } else {
            tx.fail(&pending, Time::MAX, reason, now).await?;
        }
        tx.commit().await.map(|()| pending.last().copied())
    }
}

impl Tx {
    /// Fails those that are still pending and were started by `started_by`, and returns the destination of each.
    pub(in crate::store) async fn fail(
        &mut self,
        ids: &[DeliveryId],
        started_by: Time,
        reason: &str,
        now: Time,
    ) -> Result<Vec<(TeamId, DestinationId)>> {
        let of_deliveries = "SELECT destination_id FROM outhook.queue WHERE id = ANY($1)";
        self.lock_ordered_of(of_deliveries, Value::texts(ids.iter().copied())).await?;
        let dequeue = "DELETE FROM outhook.queue WHERE id = ANY($1) AND started_at <= $2 RETURNING id, team_id, destination_id, order_key";
        let failed: Vec<(DeliveryId, Readable<_>)> =
            self.all(dequeue, params![Value::texts(ids.iter().copied()), started_by]).await?;
        let ids = Value::texts(failed.iter().map(|(id, _)| *id));
        let mark = "UPDATE outhook.deliveries SET failed_at = $2, failure = $3 WHERE id = ANY($1)";
        self.execute(mark, params![ids, now, reason]).await?;
        let ended: Vec<_> = failed.into_iter().filter_map(|(_, Readable(ended))| ended.ok()).collect();
        self.free_successors(&ended, now).await?;
        Ok(ended.into_iter().map(|(team, destination, _)| (team, destination)).collect())
    }
}
