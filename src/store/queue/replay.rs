//! Putting deliveries back in the queue at a person's request. A team does one such thing at a time, in short
//! transactions that leave the writer to everyone else in between.
use super::in_order::{Listing, Placed, ids, page_of};
use crate::model::audit::AuditEntry;
use crate::model::delivery::BEHIND_ANOTHER;
use crate::model::delivery::DeliveryStatus::{self, Cancelled, Delivered, Failed, Pending};
use crate::model::id::{DeliveryId, DestinationId, EventId, Id, TeamId};
use crate::model::selection::Selection;
use crate::model::time::Time;
use crate::store::db::{Tx, Value, params};
use crate::store::history::payload::Payload;
use crate::store::{Result, Store};
use std::collections::HashSet;

/// Which deliveries may be sent again, by how they stand.
#[derive(Clone)]
pub struct Resendable {
    pub statuses: Vec<DeliveryStatus>,
    pub undoes: Cancels,
    /// Leaves out those that failed earlier, and delivered and cancelled ones that were created earlier.
    pub ended_since: Time,
}

/// Which cancels may be undone. Each includes those above it.
#[derive(Clone, Copy, PartialEq)]
pub enum Cancels {
    OfTheTeam,
    /// The operator's of one delivery, which is how a platform's own pages cancel for a customer.
    Single,
    All,
}

impl Resendable {
    /// On a row `d` of `deliveries`, with the parameters `$2` to `$4` from [`Self::params`].
    fn condition(&self) -> String {
        let [pending, failed, cancelled, delivered] =
            [Pending, Failed, Cancelled, Delivered].map(|status| self.statuses.contains(&status));
        let by_anyone = self.undoes != Cancels::OfTheTeam;
        // One that the operator cancelled in flight may have been delivered, and is still withdrawn.
        format!(
            "($2 OR NOT d.is_withdrawn) AND CASE
                WHEN d.failed_at IS NOT NULL THEN {failed} AND d.failed_at >= $3
                WHEN (SELECT 1 FROM outhook.queue WHERE id = d.id) IS NOT NULL THEN {pending}
                ELSE d.id >= $4 AND coalesce((
                    SELECT {cancelled} AND ({by_anyone} OR cancelled_by = 'team') FROM outhook.cancelled_deliveries WHERE id = d.id
                ), {delivered})
            END"
        )
    }

    /// The deliveries' IDs are `$1`.
    fn params(&self, ids: Value) -> Vec<Value> {
        params![ids, self.undoes == Cancels::All, self.ended_since, DeliveryId::first_at(self.ended_since)]
    }
}

pub enum Retried {
    Due,
    /// It is not resendable, or its payload is erased.
    LeftAsItIs,
    /// Its event does not match its schema.
    Forbidden,
}

impl Store {
    /// A finished delivery starts its schedule and its expiry afresh; a pending one keeps them.
    pub async fn retry(
        &self,
        (delivery, team, destination): (DeliveryId, TeamId, DestinationId),
        which: Resendable,
        now: Time,
    ) -> Result<Retried> {
        self.ensure_filed(team, delivery, now).await?;
        if !self.mismatching(team, Value::texts([delivery]), true).await?.is_empty() {
            return Ok(Retried::Forbidden);
        }
        let _turn = self.edit_turns.take(team).await?;
        let ids = Value::texts([delivery]);
        let write = async move |tx: &mut Tx| tx.requeue((team, destination), ids, &which, now).await;
        Ok(if self.edit(team, write).await? > 0 { Retried::Due } else { Retried::LeftAsItIs })
    }

    /// Retries a destination's deliveries of the selected events, and returns how many.
    pub async fn recover(
        &self,
        entry: &AuditEntry,
        (team, destination): (TeamId, DestinationId),
        selection: &Selection,
        which: Resendable,
        is_dry_run: bool,
        now: Time,
    ) -> Result<u64> {
        let _turn = self.bulk_turns.take(team).await?;
        self.file_ahead(Some(team), now).await?;
        let resendable = &format!(
            "SELECT id, (SELECT type FROM outhook.events WHERE id = d.event_id AND NOT {})
             FROM outhook.deliveries AS d WHERE id = ANY($1) AND {}",
            Payload::IS_ERASED,
            which.condition()
        );
        let (created, which) = (&selection.created, &which);
        let read = |after, limit| async move {
            let rows = "outhook.deliveries AS listed WHERE team_id = $6 AND destination_id = $7";
            let listing = Listing { rows, params: params![team, destination], event_id: "event_id", created };
            let mut tx = self.bulk.snapshot().await?;
            let rows = tx.next_in_order(listing, after, limit).await?;
            let found: Vec<(String, Option<String>)> = tx.all(resendable, which.params(ids(&rows))).await?;
            drop(tx);
            let is_selected = |event_type: &String| selection.takes(event_type);
            let mut wanted = Vec::from_iter(
                found.into_iter().filter_map(|(id, event_type)| event_type.filter(is_selected).map(|_| id)),
            );
            let forbidden = self.mismatching(team, Value::texts(&wanted), true).await?.into_iter();
            let forbidden: HashSet<_> =
                forbidden.map(|event| DeliveryId::derived(event, destination).to_string()).collect();
            wanted.retain(|id| !forbidden.contains(id));
            Ok(page_of(rows, wanted))
        };
        let which = which.clone();
        let write = async move |tx: &mut Tx, rows: Vec<Placed>| {
            Ok(vec![team; tx.requeue((team, destination), ids(&rows), &which, now).await?])
        };
        self.bulk_action(entry, is_dry_run, read, write).await
    }
}

impl Tx {
    async fn requeue(
        &mut self,
        (team, destination): (TeamId, DestinationId),
        ids: Value,
        which: &Resendable,
        now: Time,
    ) -> Result<usize> {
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
        let (bytes, is_resendable) = (Payload::BYTES, which.condition());
        let requeue = format!("INSERT INTO outhook.queue AS q
                (id, event_id, team_id, destination_id, bytes, due_at, started_at, generation)
            SELECT d.id, d.event_id, d.team_id, d.destination_id, {bytes}, $5, $5, $5
            FROM outhook.deliveries AS d JOIN outhook.events AS e ON e.id = d.event_id
            WHERE d.id = ANY($1) AND {is_resendable}
            ON CONFLICT (id) DO UPDATE
            SET due_at = CASE WHEN q.due_at < $5 OR q.due_at = $6 THEN q.due_at ELSE $5 END, generation = q.generation + 1
            RETURNING id");
        let requeued: Vec<String> =
            self.all(&requeue, [which.params(ids), params![now, BEHIND_ANOTHER]].concat()).await?;
        let ids = Value::texts(&requeued);
        if locked.is_ordered(destination) {
            let keys = self.put_behind(ids.clone()).await?;
            self.let_earlier_go_first(&keys, now).await?;
        }
        if which.statuses.iter().any(|status| matches!(status, Cancelled | Delivered)) {
            self.clear_cancellations(ids.clone()).await?;
            self.mark_withdrawn(ids.clone(), false).await?;
        }
        self.clear_failures(ids).await?;
        self.leave_note(team, destination).await.map(|()| requeued.len())
    }
}
