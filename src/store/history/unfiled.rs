//! Deliveries that exist only as recipients of an entry in the inbox.
use super::search::{Search, of_event};
use crate::model::delivery::{Delivery, DeliveryStatus, Wait};
use crate::model::history::HistoryQuery;
use crate::model::id::{DestinationId, EventId, TeamId};
use crate::model::time::Time;
use crate::store::db::{Tx, Value, params};
use crate::store::inbox::Entry;
use crate::store::listing::Conditions;
use crate::store::queue::Pending;
use crate::store::{Result, TeamKey};
use std::collections::HashMap;

/// What an entry of the inbox must pass as `listed`.
pub(super) fn matching(tx: &Tx, team: TeamId, query: &HistoryQuery) -> Conditions {
    Conditions::default()
        .and("team_key =", TeamKey::of(team))
        .and("recipients LIKE", query.destination.map_or("_%".into(), |id| format!("%{id}%")))
        .and_some("event_id =", query.event)
        .labelled(tx, query, |column| of_event("listed.event_id", column))
}

impl Tx {
    /// In no order: those of the cursor's millisecond, and at least `count` beyond it.
    pub(super) async fn unfiled(
        &mut self,
        team: TeamId,
        query: &HistoryQuery,
        ascending: bool,
        cursor: Option<Time>,
        count: usize,
    ) -> Result<Vec<Pending>> {
        if query.failed_since.is_some()
            || query.status.is_some_and(|status| status != DeliveryStatus::Pending)
        {
            return Ok(Vec::new());
        }
        // An entry may name a thousand recipients, of which only one matters.
        let recipients = query.destination.map_or("recipients".into(), |id| format!("'{id}'"));
        let select = format!(
            "SELECT {} FROM outhook.inbox AS listed",
            Entry::COLUMNS.replace("recipients", &recipients)
        );
        let select = matching(self, team, query).walk(&select, "event_id", ascending);
        let created_at = |entry: &Entry| entry.event_id.map_or(Time::EPOCH, EventId::created_at);
        let search = Search { team, ascending, select, table: "inbox", subjects: Vec::new(), created_at };
        let entries = search.whole_milliseconds(self, query.created(), cursor, count).await?;
        Ok(entries.iter().flat_map(Entry::deliveries).collect())
    }

    pub(super) async fn describe_unfiled(
        &mut self,
        team: TeamId,
        pending: &[Pending],
        now: Time,
    ) -> Result<Vec<Delivery>> {
        if pending.is_empty() {
            return Ok(Vec::new());
        }

        let types = "SELECT id, type FROM outhook.events WHERE id = ANY($1)";
        let events = Value::texts(pending.iter().map(|pending| pending.event_id));
        let types: HashMap<EventId, String> = self.all(types, vec![events]).await?.into_iter().collect();
        let holds = "SELECT id, disabled, held_until, rate_limit IS NOT NULL, kind = 'pull'
            FROM outhook.destinations WHERE team_id = $1";
        let holds: HashMap<DestinationId, _> = self.all(holds, params![team]).await?.into_iter().collect();
        let describe = |pending: &Pending| {
            let (disabled, held_until, rate_limited, pulled) =
                holds.get(&pending.destination).copied().unwrap_or_default();
            let delivery = Delivery {
                id: pending.id,
                event_id: pending.event_id,
                event_type: types.get(&pending.event_id)?.clone(),
                webhook_id: pending.destination,
                status: DeliveryStatus::Pending,
                attempts: 0,
                created_at: pending.started_at,
                last_attempt_at: None,
                next_attempt_at: None,
                last_status: None,
                last_error: None,
                last_error_code: None,
                waiting_for: None,
                started_at: None,
                error_before: None,
            };
            Some(delivery.waiting(
                Some(Wait {
                    started_at: pending.started_at,
                    due_at: pending.due_at,
                    disabled,
                    held_until,
                    rate_limited,
                    pulled,
                }),
                now,
            ))
        };
        Ok(pending.iter().filter_map(describe).collect())
    }
}
