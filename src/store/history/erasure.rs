//! Deleting events with all that hangs on them: on request, with their team, or once they are old.
use super::summaries::{Labelled, SummaryChanges, block_of};
use crate::model::audit::{Actor, Snapshot, Subject};
use crate::model::id::{DestinationId, EventId, Id, TeamId};
use crate::model::time::Time;
use crate::store::db::{Readable, Tx, Value, params};
use crate::store::inbox::Ticket;
use crate::store::{Result, Store, TeamKey};
use serde_json::json;
use std::collections::HashMap;
use std::time::Duration;

/// An application's transaction that was open when its team was deleted may still commit an event.
const SECOND_PASS_AFTER: Duration = Duration::from_secs(30 * 60);

/// Whether event `e` has no delivery that is pending, or that failed after `$1`.
/// Scalar subqueries are never turned into joins, so each is a probe by key whatever the statistics say.
const IS_SETTLED: &str = "(
    SELECT 1 FROM outhook.deliveries AS d
    WHERE d.event_id = e.id AND (d.failed_at > $1 OR (SELECT 1 FROM outhook.queue WHERE id = d.id) = 1) LIMIT 1
) IS NULL AND (SELECT 1 FROM outhook.inbox WHERE team_key = substr(e.team_id, 9) AND ticket = e.ticket) IS NULL";

/// An event, and where one of its deliveries goes.
type Sending = (EventId, (TeamId, DestinationId));

impl Store {
    pub async fn erase_event(&self, actor: &Actor, team: TeamId, id: EventId, now: Time) -> Result<bool> {
        let read = "SELECT type FROM outhook.events WHERE id = $1 AND team_id = $2";
        let Some(event_type) = self.db.optional::<String>(read, params![id, team]).await? else {
            return Ok(false);
        };
        let mut tx = self.db.begin().await?;
        if tx.erase_events(vec![id], now).await? == 0 {
            return Ok(false);
        }
        let before =
            Snapshot::new("event", Subject::new(Some(team), id, &event_type), json!({"type": event_type}));
        tx.audit(self.entry(actor, Some(before), None)).await?;
        self.commit_edit(tx, team).await.map(|()| true)
    }

    /// Looks at the next `limit` events made before `created_before` and deletes those that are settled.
    /// Returns the last one looked at, unless that was the last of all, and how many were settled.
    pub async fn delete_old_events(
        &self,
        after: Option<EventId>,
        created_before: Time,
        failed_before: Time,
        now: Time,
        limit: usize,
    ) -> Result<(Option<EventId>, usize)> {
        let page = format!(
            "SELECT id, {IS_SETTLED} FROM outhook.events AS e WHERE id > $2 AND id < $3 ORDER BY id LIMIT $4"
        );
        let after = after.as_ref().map_or("", Id::as_str);
        let page: Vec<(EventId, bool)> = self
            .db
            .all(&page, params![failed_before, after, EventId::first_at(created_before), limit])
            .await?;
        let settled: Vec<_> = page.iter().filter(|(_, is_settled)| *is_settled).map(|(id, _)| *id).collect();
        let count = settled.len();
        if count > 0 {
            let (mut tx, settled) = (self.db.begin().await?, Value::texts(settled));
            // A retry locks its event too, so what the second look sees stays so.
            tx.all::<i64>(
                "SELECT 1 FROM outhook.events WHERE id = ANY($1) ORDER BY id FOR UPDATE",
                params![settled],
            )
            .await?;
            let again = format!("SELECT id FROM outhook.events AS e WHERE id = ANY($2) AND {IS_SETTLED}");
            let settled = tx.all(&again, params![failed_before, settled]).await?;
            tx.erase_events(settled, now).await?;
            tx.commit().await?;
        }
        Ok((page.last().filter(|_| page.len() == limit).map(|(id, _)| *id), count))
    }

    /// Erases up to `limit` rows of each kind of one deleted team. False when no team is waiting for that.
    pub async fn erase_deleted_team(&self, now: Time, limit: usize) -> Result<bool> {
        let next =
            "SELECT id, is_emptied FROM outhook.teams WHERE deleted_at <= $1 ORDER BY deleted_at LIMIT 1";
        let Some((team, is_second_pass)) = self.db.optional::<(TeamId, bool)>(next, params![now]).await?
        else {
            return Ok(false);
        };
        let mut tx = self.db.begin().await?;
        let events = "SELECT id FROM outhook.team_events WHERE team_id = $1 ORDER BY id LIMIT $2";
        let events: Vec<EventId> = tx.all(events, params![team, limit]).await?;
        let mut erased = tx.erase_events(events, now).await?;
        for (table, key) in [
            ("usage", "id"),
            ("usage_days", "day"),
            ("billing_periods", "starts_at"),
            ("spend_alerts", "period_start"),
            ("past_urls", "events_before"),
            ("audit", "id"),
            ("former_ids", "id"),
            ("replies", "request_key"),
        ] {
            let sql = format!(
                "DELETE FROM outhook.{table} WHERE team_id = $1
                 AND {key} IN (SELECT {key} FROM outhook.{table} WHERE team_id = $1 ORDER BY {key} LIMIT $2)"
            );
            erased += tx.execute(&sql, params![team, limit]).await?;
        }
        tx.execute("DELETE FROM outhook.billing WHERE team_id = $1", params![team]).await?;
        tx.forget_suspension(team).await?;
        if erased == 0 && is_second_pass {
            tx.execute("DELETE FROM outhook.teams WHERE id = $1", params![team]).await?;
        } else if erased == 0 {
            let wait = "UPDATE outhook.teams SET is_emptied = TRUE, name = '', metadata = NULL, deleted_at = $2 WHERE id = $1";
            tx.execute(wait, params![team, now + SECOND_PASS_AFTER]).await?;
        }
        tx.commit().await.map(|()| true)
    }
}

impl Tx {
    /// Returns how many there were.
    async fn erase_events(&mut self, events: Vec<EventId>, now: Time) -> Result<u64> {
        let events = Value::texts(events);
        let erase = format!(
            "DELETE FROM outhook.events WHERE id = ANY($1) RETURNING team_id, ticket, {}",
            Labelled::COLUMNS
        );
        let erased: Vec<(TeamId, Ticket, Labelled)> = self.all(&erase, params![events]).await?;
        // The entry's row lock makes a filing that has begun land before the statements below.
        let entries: Vec<_> = erased.iter().map(|&(team, ticket, _)| (TeamKey::of(team), ticket)).collect();
        let taken = self.take_entries(entries.iter().copied()).await?;
        let unfiled: Vec<_> =
            entries.iter().zip(taken).filter_map(|((_, ticket), taken)| taken.then_some(*ticket)).collect();
        if let Self::Sqlite(_) = self {
            let listed = erased.iter().map(|(team, _, event)| params![*team, event.id]).collect();
            self.execute_each("DELETE FROM outhook.team_events WHERE team_id = $1 AND id = $2", listed)
                .await?;
        }
        let of_events = "SELECT destination_id FROM outhook.deliveries WHERE event_id = ANY($1)";
        self.lock_ordered_of(of_events, events.clone()).await?;
        let deliveries = "DELETE FROM outhook.deliveries WHERE event_id = ANY($1) RETURNING id, event_id, team_id, destination_id";
        let deleted: Vec<(String, Readable<Sending>)> = self.all(deliveries, params![events]).await?;
        let deliveries = Value::texts(deleted.iter().map(|(id, _)| id));
        // The queue's row lock makes an attempt that is being recorded land before the next statement, or never.
        let dequeue =
            "DELETE FROM outhook.queue WHERE id = ANY($1) RETURNING team_id, destination_id, order_key";
        let ended = self.all(dequeue, params![deliveries]).await?;
        self.free_successors(&ended, now).await?;
        self.clear_cancellations(deliveries.clone()).await?;
        self.execute("DELETE FROM outhook.attempts WHERE delivery_id = ANY($1)", params![deliveries]).await?;
        self.execute(
            "DELETE FROM outhook.transformed_requests WHERE delivery_id = ANY($1)",
            params![deliveries],
        )
        .await?;

        let (count, mut changes) = (erased.len() as u64, SummaryChanges::default());
        let blocks: HashMap<_, _> =
            erased.iter().map(|(_, ticket, event)| (event.id, block_of(*ticket))).collect();
        for (event, to) in deleted.into_iter().filter_map(|(_, Readable(delivery))| delivery.ok()) {
            if let Some(block) = blocks.get(&event) {
                changes.count_delivery(*block, to, event, -1);
            }
        }
        for (team, ticket, event) in erased.into_iter().filter(|(_, ticket, _)| !unfiled.contains(ticket)) {
            changes.count_event(block_of(ticket), team, event, -1);
        }
        self.summarise(changes).await.map(|()| count)
    }
}
