//! Failing deliveries that no worker will come to: parked past their expiry, or left with no destination.
use super::PARKED_DESTINATIONS;
use crate::model::id::{DeliveryId, DestinationId, Id, TeamId};
use crate::model::time::Time;
use crate::model::trouble::Trouble;
use crate::store::db::{Tx, Value, params};
use crate::store::{Result, Store, troubles};

impl Store {
    /// A page of the destinations with parked deliveries, each with when its oldest was started.
    pub async fn oldest_parked(
        &self,
        after: Option<DestinationId>,
        limit: usize,
    ) -> Result<Vec<(DestinationId, Time)>> {
        let sql = format!(
            "{PARKED_DESTINATIONS}
             SELECT id, (SELECT started_at FROM outhook.queue WHERE parked AND destination_id = parked_for.id
                 ORDER BY started_at LIMIT 1)
             FROM parked_for WHERE id IS NOT NULL ORDER BY id"
        );
        self.db.all(&sql, params![after.as_ref().map_or("", Id::as_str), limit]).await
    }

    /// Fails up to `limit` parked deliveries started by `cutoff`, and returns how many.
    pub async fn expire_parked(
        &self,
        destination: DestinationId,
        cutoff: Time,
        reason: &str,
        now: Time,
        limit: usize,
    ) -> Result<usize> {
        let mut tx = self.db.begin().await?;
        let sql =
            "SELECT id, team_id FROM outhook.queue WHERE parked AND destination_id = $1 AND started_at <= $2
            ORDER BY started_at LIMIT $3 FOR UPDATE SKIP LOCKED";
        let expired: Vec<(DeliveryId, TeamId)> = tx.all(sql, params![destination, cutoff, limit]).await?;
        let Some(&(_, team)) = expired.first() else { return Ok(0) };
        tx.fail(expired.iter().map(|(id, _)| *id), reason, now).await?;
        tx.execute(troubles::NOTE, params![destination, Trouble::Failed, team, expired.len(), now]).await?;
        tx.commit().await.map(|()| expired.len())
    }

    /// One of the deleted destinations that may still have pending deliveries.
    pub async fn deleted_destination(&self) -> Result<Option<(DestinationId, TeamId)>> {
        self.db.optional("SELECT id, team_id FROM outhook.deleted_destinations LIMIT 1", params![]).await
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
            tx.execute("DELETE FROM outhook.troubles WHERE destination_id = $1", params![destination])
                .await?;
            tx.execute("DELETE FROM outhook.deleted_destinations WHERE id = $1", params![destination])
                .await?;
        } else {
            tx.fail(pending.iter().copied(), reason, now).await?;
        }
        tx.commit().await.map(|()| pending.last().copied())
    }
}

impl Tx {
    async fn fail(&mut self, ids: impl Iterator<Item = DeliveryId>, reason: &str, now: Time) -> Result<()> {
        let dequeue = "DELETE FROM outhook.queue WHERE id = ANY($1) RETURNING id";
        let still_pending: Vec<DeliveryId> = self.all(dequeue, vec![Value::texts(ids)]).await?;
        let mark = "UPDATE outhook.deliveries SET failed_at = $2, failure = $3 WHERE id = ANY($1)";
        self.execute(mark, params![Value::texts(still_pending), now, reason]).await.map(drop)
    }
}
