//! Ending deliveries that are no longer wanted. Their history stays.
use super::OrderKey;
use super::replay::retry_on_deadlock;
use crate::model::audit::AuditEntry;
use crate::model::id::{DeliveryId, DestinationId, Id, TeamId};
use crate::model::selection::Selection;
use crate::model::time::Time;
use crate::store::db::{Db, Tx, Value, params};
use crate::store::listing::Conditions;
use crate::store::{Result, Store};

/// Deliveries looked at, and so at most cancelled, in one step.
const STEP: usize = 500;

/// A delivery and whose it is.
type Addressed = (DeliveryId, TeamId, DestinationId);

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// One destination does not want it.
    Delivery,
    /// The operator wants it sent to nobody, and so also not replayed.
    Event,
}

impl Store {
    /// Does nothing unless it is pending.
    pub async fn cancel_delivery(
        &self,
        entry: &AuditEntry,
        delivery @ (id, team, _): Addressed,
        now: Time,
    ) -> Result<()> {
        self.ensure_filed(team, id, now).await?;
        let (_turn, one) = (self.edit_turns.take(team).await?, [delivery]);
        retry_on_deadlock(|| self.cancel(&self.db, &one, Reach::Delivery, (entry, 0), now)).await.map(drop)
    }

    /// Cancels the selected pending deliveries of one team or of all, and returns how many. Each step commits by
    /// itself, so after an interruption the same call does the rest.
    pub async fn cancel_deliveries(
        &self,
        entry: &AuditEntry,
        team: Option<TeamId>,
        selection: &Selection,
        is_dry_run: bool,
        now: Time,
    ) -> Result<u64> {
        // The operator's turn, so that a team's own bulk work cannot hold this up.
        let _turn = self.bulk_turns.take(TeamId::OPERATOR).await?;
        self.file_ahead(team, now).await?;
        let event_type = if selection.types.is_some() {
            "(SELECT type FROM outhook.events WHERE id = event_id)"
        } else {
            "''"
        };
        let (mut after, mut count) = (DeliveryId::first_at(selection.created.start), 0);
        loop {
            let (matching, params) = Conditions::default()
                .and_some("team_id =", team)
                .and("id >", after)
                .and("id <", DeliveryId::first_at(selection.created.end))
                .into_clause();
            let sql = format!(
                "SELECT id, team_id, destination_id, coalesce({event_type}, '') FROM outhook.queue WHERE {matching}
                 ORDER BY id LIMIT {STEP}"
            );
            let step: Vec<(Addressed, String)> = self.bulk.snapshot().await?.all(&sql, params).await?;
            let Some(&((last, ..), _)) = step.last() else { return Ok(count) };
            let selected = step.into_iter().filter(|(_, event_type)| selection.takes(event_type));
            let selected: Vec<_> = selected.map(|(delivery, _)| delivery).collect();
            count += if is_dry_run || selected.is_empty() {
                selected.len() as u64
            } else {
                retry_on_deadlock(|| self.cancel(&self.bulk, &selected, Reach::Event, (entry, count), now))
                    .await?
            };
            after = last;
        }
    }

    /// Their events can still be replayed. It is for a database that no server uses.
    pub(in crate::store) async fn cancel_all_pending(&self, entry: &AuditEntry, now: Time) -> Result<u64> {
        self.file_ahead(None, now).await?;
        let next = "SELECT id, team_id, destination_id FROM outhook.queue WHERE id > $1 ORDER BY id LIMIT $2";
        let (mut after, mut count) = (String::new(), 0);
        loop {
            let step: Vec<Addressed> = self.bulk.all(next, params![after, STEP]).await?;
            let Some((last, ..)) = step.last() else { return Ok(count) };
            after = last.to_string();
            count +=
                retry_on_deadlock(|| self.cancel(&self.bulk, &step, Reach::Delivery, (entry, count), now))
                    .await?;
        }
    }

    /// Those of `ids` that are cancelled.
    pub async fn cancelled(&self, ids: impl IntoIterator<Item = DeliveryId>) -> Result<Vec<DeliveryId>> {
        self.db
            .by_ids("SELECT id FROM outhook.cancelled_deliveries WHERE id = ANY($1)", Value::texts(ids))
            .await
    }

    /// Returns how many were still pending. The leader needs no note: it soon reads again whatever it is about to send.
    async fn cancel(
        &self,
        db: &Db,
        deliveries: &[Addressed],
        reach: Reach,
        (entry, before): (&AuditEntry, u64),
        now: Time,
    ) -> Result<u64> {
        let entry = entry.clone();
        let ids = Value::texts(deliveries.iter().map(|(id, ..)| *id));
        let destinations: Vec<_> = deliveries.iter().map(|(.., destination)| *destination).collect();
        let write = move |mut tx: Tx| async move {
            tx.find_by_key_alone().await?;
            tx.lock_ordered(destinations).await?;
            let dequeue = "DELETE FROM outhook.queue WHERE id = ANY($1) RETURNING id, team_id, destination_id, order_key";
            let ended: Vec<(Addressed, Option<OrderKey>)> = tx.all(dequeue, vec![ids]).await?;
            tx.mark_cancelled(ended.iter().map(|(delivery, _)| *delivery).collect()).await?;
            if reach == Reach::Event {
                tx.mark_withdrawn(Value::texts(ended.iter().map(|((id, ..), _)| *id)), true).await?;
            }
            let ended: Vec<_> =
                ended.into_iter().map(|((_, team, destination), key)| (team, destination, key)).collect();
            tx.free_successors(&ended, now).await?;
            tx.audit(entry.counting(before + ended.len() as u64)).await?;
            Ok((tx, ended.len() as u64))
        };
        let cancelled = db.write().await?.transact(write).await;
        self.edits.note(deliveries.iter().map(|(_, team, _)| *team));
        cancelled
    }
}

impl Tx {
    /// For deliveries that have no row in the queue.
    pub(super) async fn mark_cancelled(&mut self, each: Vec<Addressed>) -> Result<()> {
        let rows = each.into_iter().map(|(id, team, destination)| params![id, team, destination]).collect();
        self.insert_rows("outhook.cancelled_deliveries (id, team_id, destination_id)", rows, false).await
    }

    /// Unlike the cancellation, this mark stays if a request in flight then gets a 2xx.
    pub(super) async fn mark_withdrawn(&mut self, deliveries: Value, is_withdrawn: bool) -> Result<()> {
        let sql = "UPDATE outhook.deliveries SET is_withdrawn = $2 WHERE id = ANY($1) AND is_withdrawn != $2";
        self.execute(sql, params![deliveries, is_withdrawn]).await.map(drop)
    }

    pub(in crate::store) async fn clear_cancellations(&mut self, deliveries: Value) -> Result<()> {
        self.execute("DELETE FROM outhook.cancelled_deliveries WHERE id = ANY($1)", vec![deliveries])
            .await
            .map(drop)
    }
}
