//! Ending deliveries that are no longer wanted. Their history stays.
use super::Addressed;
use crate::model::audit::AuditEntry;
use crate::model::id::{DeliveryId, Id, TeamId};
use crate::model::selection::Selection;
use crate::model::time::Time;
use crate::store::db::walk::{Page, ids_after};
use crate::store::db::{Tx, Value, params};
use crate::store::listing::Conditions;
use crate::store::{Result, Store};

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// One destination does not want it. The team cannot recover it unless that was its own choice.
    Delivery { by_team: bool },
    /// The operator withdraws it: the team cannot send it again, nor replay its event.
    Event,
}

impl Store {
    /// Does nothing unless it is pending.
    pub async fn cancel_delivery(
        &self,
        entry: &AuditEntry,
        (id, team, _): Addressed,
        by_team: bool,
        now: Time,
    ) -> Result<()> {
        self.ensure_filed(team, id, now).await?;
        let (_turn, entry) = (self.edit_turns.take(team).await?, entry.clone());
        let write = async move |tx: &mut Tx| {
            let teams = tx.cancel(Value::texts([id]), Reach::Delivery { by_team }, now).await?;
            tx.audit(entry.counting(teams.len() as u64)).await
        };
        self.edit(team, write).await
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
        let turn = self.bulk_turns.take(TeamId::OPERATOR).await?;
        // Nor may its filter. What is still unfiled then is left out of a count, and cancelled after all the rest.
        let is_all_filed = tokio::select! {
            filed = self.file_ahead(team, now) => filed.map(|()| true)?,
            () = self.judge.until_a_costly_one_runs() => false,
        };
        let event_type = if selection.types.is_some() {
            "(SELECT type FROM outhook.events WHERE id = event_id)"
        } else {
            "''"
        };
        let read = |after: Option<DeliveryId>, limit: usize| async move {
            let (page, params) = Conditions::default()
                .and_some("team_id =", team)
                .and("id >", after.unwrap_or(DeliveryId::first_at(selection.created.start)))
                .and("id <", DeliveryId::first_at(selection.created.end))
                .first("id", limit);
            let sql = format!("SELECT id, coalesce({event_type}, '') FROM outhook.queue {page}");
            let page: Vec<(DeliveryId, String)> = self.bulk.snapshot().await?.all(&sql, params).await?;
            let weighed = |(id, event_type): (_, String)| (id, selection.takes(&event_type).then_some(0));
            Result::<Page<DeliveryId>>::Ok(page.into_iter().map(weighed).collect())
        };
        let write = async move |tx: &mut Tx, ids| tx.cancel(Value::texts(ids), Reach::Event, now).await;
        let count = self.bulk_action(entry, is_dry_run, read, write).await?;
        if is_all_filed || is_dry_run {
            return Ok(count);
        }
        drop(turn);
        self.file_ahead(team, now).await?;
        let so_far = entry.counting(count);
        Ok(count + self.bulk_action(so_far.as_ref().unwrap_or(entry), false, read, write).await?)
    }

    /// Their events can still be replayed. It is for a database that no server uses.
    pub(in crate::store) async fn cancel_all_pending(&self, entry: &AuditEntry, now: Time) -> Result<u64> {
        self.file_ahead(None, now).await?;
        let all = "SELECT id, 0 FROM outhook.queue WHERE id > $1 ORDER BY id LIMIT $2";
        let read = |after, limit| ids_after(&self.bulk, all, params![], after, limit);
        let reach = Reach::Delivery { by_team: false };
        let write = async move |tx: &mut Tx, ids| tx.cancel(Value::texts(ids), reach, now).await;
        self.bulk_action(entry, false, read, write).await
    }

    /// Those of `ids` that are cancelled.
    pub async fn cancelled(&self, ids: impl IntoIterator<Item = DeliveryId>) -> Result<Vec<DeliveryId>> {
        let sql = "SELECT id FROM outhook.cancelled_deliveries WHERE id = ANY($1)";
        self.db.by_ids(sql, Value::texts(ids)).await
    }
}

impl Tx {
    /// Gives the team of each. The leader needs no note: it soon reads again whatever it is about to send.
    async fn cancel(&mut self, ids: Value, reach: Reach, now: Time) -> Result<Vec<TeamId>> {
        let (ids, ended) = self.dequeue(ids, Time::MAX, now).await?;
        let teams = ended.iter().map(|(_, team, _)| *team).collect();
        if reach == Reach::Event {
            self.mark_withdrawn(ids, true).await?;
        }
        self.mark_cancelled(ended, reach == Reach::Delivery { by_team: true }).await.map(|()| teams)
    }

    /// For deliveries that have no row in the queue.
    pub(super) async fn mark_cancelled(&mut self, each: Vec<Addressed>, by_team: bool) -> Result<()> {
        let by = if by_team { "team" } else { "operator" };
        let rows =
            each.into_iter().map(|(id, team, destination)| params![id, team, destination, by]).collect();
        self.insert_rows("outhook.cancelled_deliveries (id, team_id, destination_id, cancelled_by)", rows, "")
            .await
    }

    /// Unlike the cancellation, this mark stays if a request in flight then gets a 2xx.
    pub(super) async fn mark_withdrawn(&mut self, deliveries: Value, is_withdrawn: bool) -> Result<()> {
        let sql = "UPDATE outhook.deliveries SET is_withdrawn = $2 WHERE id = ANY($1) AND is_withdrawn != $2";
        self.execute(sql, params![deliveries, is_withdrawn]).await.map(drop)
    }

    pub(super) async fn clear_cancellations(&mut self, deliveries: Value) -> Result<()> {
        let sql = "DELETE FROM outhook.cancelled_deliveries WHERE id = ANY($1)";
        self.execute(sql, vec![deliveries]).await.map(drop)
    }
}
