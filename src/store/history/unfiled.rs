//! Deliveries that exist only as recipients of an entry in the inbox.
use crate::model::delivery::{Delivery, DeliveryFilter, DeliveryStatus, Wait};
use crate::model::id::{DeliveryId, DestinationId, EventId, Id, TeamId};
use crate::model::time::{MILLISECOND, Time};
use crate::store::db::{Value, params};
use crate::store::inbox::Entry;
use crate::store::listing::Conditions;
use crate::store::queue::Pending;
use crate::store::{Result, Store, TeamKey};
use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

impl Store {
    /// The newest `count` that match. Call this before reading the history, or one that is filed in between is missed.
    pub(super) async fn unfiled_deliveries(
        &self,
        team: TeamId,
        filter: &DeliveryFilter,
        is_wanted: impl Fn(DeliveryId) -> bool,
        created: Range<Time>,
        count: usize,
        now: Time,
    ) -> Result<Vec<Delivery>> {
        if filter.failed_since.is_some()
            || filter.status.is_some_and(|status| status != DeliveryStatus::Pending)
        {
            return Ok(Vec::new());
        }
        // Within a millisecond, deliveries do not sort as their events do. So this reads the range's last one
        // whole, and before it `count` entries and the rest of the millisecond that they end in.
        let last = created.end - MILLISECOND;
        let (matching, mut params) = Conditions::default()
            .and("team_key =", TeamKey::of(team))
            .and("event_id >=", EventId::first_at(created.start))
            .and("event_id <", EventId::first_at(created.end))
            .and("recipients LIKE", filter.webhook_id.map_or("_%".into(), |id| format!("%{id}%")))
            .and_some("event_id =", filter.event_id)
            .and_some("(SELECT type FROM outhook.events WHERE id = event_id) =", filter.event_type.as_ref())
            .into_clause();
        params.extend(params![EventId::first_at(last), count]);
        let sql = format!(
            "SELECT {} FROM outhook.inbox WHERE {matching} AND event_id >= coalesce((
                 SELECT substr(event_id, 1, 8) FROM outhook.inbox WHERE {matching} AND event_id < ${}
                 ORDER BY event_id DESC LIMIT 1 OFFSET ${}
             ), '')",
            Entry::COLUMNS,
            params.len() - 1,
            params.len(),
        );
        let entries: Vec<Entry> = self.history.all(&sql, params).await?;
        let mut pending: Vec<_> = entries
            .iter()
            .flat_map(Entry::deliveries)
            .filter(|pending| {
                is_wanted(pending.id) && filter.webhook_id.is_none_or(|id| id == pending.destination)
            })
            .collect();
        pending.sort_unstable_by_key(|pending| Reverse(pending.id));
        pending.truncate(count);
        self.describe_unfiled(team, &pending, now).await
    }

    pub(super) async fn describe_unfiled(
        &self,
        team: TeamId,
        pending: &[Pending],
        now: Time,
    ) -> Result<Vec<Delivery>> {
        if pending.is_empty() {
            return Ok(Vec::new());
        }

        let types = "SELECT id, type FROM outhook.events WHERE id = ANY($1)";
        let events = Value::texts(pending.iter().map(|pending| pending.event_id));
        let types: HashMap<EventId, String> =
            self.history.all(types, vec![events]).await?.into_iter().collect();
        let holds = "SELECT id, disabled, held_until, rate_limit IS NOT NULL, kind = 'pull'
            FROM outhook.destinations WHERE team_id = $1";
        let holds: HashMap<DestinationId, _> =
            self.history.all(holds, params![team]).await?.into_iter().collect();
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
