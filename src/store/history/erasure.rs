//! Deleting events with all that hangs on them: on request, or with their team.
use super::payload::Payload;
use super::summaries::{Labelled, SummaryChanges, block_of};
use crate::model::audit::{Actor, Snapshot, Subject};
use crate::model::id::{EventId, TeamId};
use crate::model::time::Time;
use crate::store::db::walk::{ROW_BYTES, Rows, Walks};
use crate::store::db::{Tx, Value, params};
use crate::store::inbox::Ticket;
use crate::store::{Result, Store, TeamKey, audit};
use serde_json::json;
use std::time::Duration;

/// An application's transaction that was open when its team was deleted may still commit an event.
const SECOND_PASS_AFTER: Duration = Duration::from_secs(30 * 60);

impl Store {
    pub async fn erase_event(&self, actor: &Actor, team: TeamId, id: EventId, now: Time) -> Result<bool> {
        let read = "SELECT type FROM outhook.events WHERE id = $1 AND team_id = $2";
        let Some(event_type) = self.db.optional::<String>(read, params![id, team]).await? else {
            return Ok(false);
        };
        let before =
            Snapshot::new("event", Subject::new(Some(team), id, &event_type), json!({"type": event_type}));
        let entry = audit::entry(actor, Some(before), None);
        let write = async move |tx: &mut Tx| {
            let is_erased = tx.erase_events(Value::texts([id]), now).await? > 0;
            tx.audit(entry.filter(|_| is_erased)).await.map(|()| is_erased)
        };
        self.edit(team, write).await
    }

    /// One step of erasing a deleted team. False when no team is waiting for that.
    pub async fn erase_deleted_team(&self, walks: &mut Walks, now: Time) -> Result<bool> {
        let next =
            "SELECT id, is_emptied FROM outhook.teams WHERE deleted_at <= $1 ORDER BY deleted_at LIMIT 1";
        let Some((team, is_second_pass)) = self.db.optional::<(TeamId, bool)>(next, params![now]).await?
        else {
            return Ok(false);
        };
        let events = format!(
            "SELECT id, (SELECT {} FROM outhook.events AS e WHERE id = listed.id) FROM outhook.team_events AS listed
             WHERE team_id = $3 AND id > $1 ORDER BY id LIMIT $2",
            bytes_of_event()
        );
        let write = async move |tx: &mut Tx, ids| tx.erase_events(Value::texts(ids), now).await;
        if walks.step(self, format!("events of {team}"), (&events, params![team]), write).await?.is_some() {
            return Ok(true);
        }
        for (table, key, bytes) in [
            ("usage", "id", "0"),
            ("usage_days", "day", "0"),
            ("billing_periods", "starts_at", "0"),
            ("spend_alerts", "period_start", "0"),
            ("past_urls", "events_before", "0"),
            ("past_filters", "id", "octet_length(filter)"),
            ("audit", "id", "bytes"),
            ("former_ids", "id", "0"),
            ("replies", "request_key", "octet_length(sealed)"),
        ] {
            // The team's own former ID stays, so that no import brings it back.
            let condition =
                if table == "former_ids" { "team_id = $3 AND id != team_id" } else { "team_id = $3" };
            let rows = Rows { table, key, condition, order: key, bytes };
            if walks.delete(self, rows, params![team]).await? {
                return Ok(true);
            }
        }
        let mut tx = self.db.begin().await?;
        // This may lock the installation's row, which the end of a hold takes before teams' billing.
        tx.forget_suspension(team).await?;
        tx.execute("DELETE FROM outhook.billing WHERE team_id = $1", params![team]).await?;
        if is_second_pass {
            tx.execute("DELETE FROM outhook.teams WHERE id = $1", params![team]).await?;
        } else {
            let wait = "UPDATE outhook.teams SET is_emptied = TRUE, name = '', metadata = NULL, deleted_at = $2 WHERE id = $1";
            tx.execute(wait, params![team, now + SECOND_PASS_AFTER]).await?;
        }
        tx.commit().await.map(|()| true)
    }
}

/// What event `e` weighs, with all that hangs on it.
pub(super) fn bytes_of_event() -> String {
    let sum = |bytes: &str, rows: &str| {
        format!("(SELECT coalesce(sum({ROW_BYTES} + {bytes}), 0) FROM outhook.{rows})")
    };
    let attempts = sum(
        "coalesce(octet_length(encrypted_response), octet_length(response), 0)
            + coalesce(octet_length(encrypted_headers), octet_length(headers), 0)",
        "attempts WHERE delivery_id = d.id",
    );
    let requests = sum(
        "coalesce(octet_length(encrypted_body), octet_length(sealed_body), 0)",
        "transformed_requests WHERE delivery_id = d.id",
    );
    let deliveries = sum(&format!("{attempts} + {requests}"), "deliveries AS d WHERE event_id = e.id");
    format!("CAST({} + {deliveries} AS BIGINT)", Payload::BYTES)
}

impl Tx {
    /// Returns how many there were.
    pub(super) async fn erase_events(&mut self, events: Value, now: Time) -> Result<u64> {
        let erase = format!(
            "DELETE FROM outhook.events WHERE id = ANY($1) RETURNING team_id, ticket, {}",
            Labelled::COLUMNS
        );
        let erased: Vec<(TeamId, Ticket, Labelled)> = self.all(&erase, params![events]).await?;
        // The entry's row lock makes a filing that has begun land before the statements below.
        let unfiled =
            self.take_entries(erased.iter().map(|&(team, ticket, _)| (TeamKey::of(team), ticket))).await?;
        if let Self::Sqlite(_) = self {
            let listed = erased.iter().map(|(team, _, event)| params![*team, event.id]).collect();
            self.execute_each("DELETE FROM outhook.team_events WHERE team_id = $1 AND id = $2", listed)
                .await?;
        }
        let (count, mut changes) = (erased.len() as u64, SummaryChanges::default());
        let blocks = erased.iter().map(|(_, ticket, event)| (event.id, block_of(*ticket))).collect();
        let deliveries = self.count_deliveries(&blocks, &mut changes, -1).await?;
        // These rows' locks make an attempt that is being recorded land before the statements below, or never.
        self.dequeue(deliveries.clone(), Time::MAX, now).await?;
        for rows in [
            "deliveries WHERE id",
            "cancelled_deliveries WHERE id",
            "attempts WHERE delivery_id",
            "transformed_requests WHERE delivery_id",
        ] {
            self.execute(&format!("DELETE FROM outhook.{rows} = ANY($1)"), params![deliveries]).await?;
        }
        for (team, ticket, event) in erased.into_iter().filter(|(_, ticket, _)| !unfiled.contains(ticket)) {
            changes.count_event(block_of(ticket), team, event, -1);
        }
        self.summarise(changes).await.map(|()| count)
    }
}
