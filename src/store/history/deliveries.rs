//! Reading a team's deliveries.
use super::attempts::KnownCode;
use crate::model::delivery::{Delivery, DeliveryFilter, DeliveryStatus, Wait};
use crate::model::error_code::ErrorCode;
use crate::model::id::{DeliveryId, TeamId};
use crate::model::page::{Page, Window};
use crate::model::time::Time;
use crate::store::db::{FromRow, Row, Value, params};
use crate::store::listing::Conditions;
use crate::store::{Result, Store};
use std::collections::BTreeMap;
use std::time::Duration;

const MILLISECOND: Duration = Duration::from_millis(1);

impl Store {
    pub async fn delivery(&self, team: TeamId, id: DeliveryId, now: Time) -> Result<Option<Delivery>> {
        let _turn = self.history_turns.take(team).await?;
        let created = id.created_at()..id.created_at() + MILLISECOND;
        let mut unfiled = self
            .unfiled_deliveries(team, &DeliveryFilter::default(), |other| other == id, created, 1, now)
            .await?;
        let one = "SELECT id FROM outhook.deliveries WHERE id = $1 AND team_id = $2";
        Ok(self.describe_deliveries(one, params![id, team], now).await?.pop().or(unfiled.pop()))
    }

    pub async fn deliveries(
        &self,
        team: TeamId,
        filter: &DeliveryFilter,
        window: Window<DeliveryId>,
        now: Time,
    ) -> Result<Page<Delivery>> {
        let _turn = self.history_turns.take(team).await?;
        let until =
            filter.until.into_iter().chain(window.after.map(|after| after.created_at() + MILLISECOND)).min();
        let created = filter.since.unwrap_or(Time::EPOCH)..until.unwrap_or(Time::MAX);
        let is_older = |id| window.after.is_none_or(|after| id < after);
        let unfiled = self.unfiled_deliveries(team, filter, is_older, created, window.limit + 1, now).await?;

        let conditions = Conditions::default()
            .and("team_id =", team)
            .and_some("destination_id =", filter.webhook_id)
            .and_some("failed_at >=", filter.failed_since);
        // Pending and failed deliveries each have an index of their own, so a long history does not hide them.
        let is_narrowed = filter.event_id.is_some() || filter.failed_since.is_some();
        let (table, conditions) = match filter.status {
            Some(DeliveryStatus::Pending) if !is_narrowed => ("queue", conditions),
            Some(DeliveryStatus::Pending) => {
                ("deliveries", conditions.always("EXISTS (SELECT 1 FROM outhook.queue WHERE id = listed.id)"))
            }
            Some(DeliveryStatus::Failed) => ("deliveries", conditions.always("failed_at IS NOT NULL")),
            Some(DeliveryStatus::Delivered) => (
                "deliveries",
                conditions.always(
                    "failed_at IS NULL AND NOT EXISTS (SELECT 1 FROM outhook.queue WHERE id = listed.id)",
                ),
            ),
            None => ("deliveries", conditions),
        };
        let (page, params) = conditions.and_some("event_id =", filter.event_id).page_between(
            window,
            filter.since,
            filter.until,
        );
        let ids = format!("SELECT id FROM outhook.{table} AS listed {page}");
        let filed = self.describe_deliveries(&ids, params, now).await?;
        // One that was filed between the two reads is in both, and the later one knows more.
        let by_id: BTreeMap<_, _> =
            unfiled.into_iter().chain(filed).map(|delivery| (delivery.id, delivery)).collect();
        Ok(window.page(by_id.into_values().rev().collect(), |delivery| delivery.id))
    }

    /// Gathers the state of the few deliveries that the statement `ids` selects.
    async fn describe_deliveries(&self, ids: &str, params: Vec<Value>, now: Time) -> Result<Vec<Delivery>> {
        let sql = format!(
            "SELECT d.id, d.event_id, e.type, e.created_at, d.destination_id, d.failed_at IS NOT NULL, d.failure,
                (SELECT count(*) FROM outhook.attempts WHERE delivery_id = d.id), a.started_at, a.status, a.error,
                a.error_code, q.due_at, coalesce(w.disabled, FALSE), w.held_until, w.rate_limit IS NOT NULL,
                coalesce(w.kind = 'pull', FALSE)
            FROM ({ids}) AS page
            JOIN outhook.deliveries AS d ON d.id = page.id
            JOIN outhook.events AS e ON e.id = d.event_id
            LEFT JOIN outhook.queue AS q ON q.id = d.id
            LEFT JOIN outhook.destinations AS w ON w.id = d.destination_id
            LEFT JOIN outhook.attempts AS a
                ON a.delivery_id = d.id AND a.id = (SELECT max(id) FROM outhook.attempts WHERE delivery_id = d.id)
            ORDER BY page.id DESC"
        );
        let rows: Vec<Described> = self.history.all_readable(&sql, params).await?;
        Ok(rows.into_iter().map(|Described(delivery, wait)| delivery.waiting(wait, now)).collect())
    }
}

/// A delivery as if it were finished, and its wait if it is not.
struct Described(Delivery, Option<Wait>);

impl FromRow for Described {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (id, event_id, event_type, created_at, webhook_id, failed) = FromRow::from_row(row)?;
        let failure: Option<String> = row.take()?;
        let (attempts, last_attempt_at, last_status, error, KnownCode(code)) = FromRow::from_row(row)?;
        let due_at: Option<Time> = row.take()?;
        let (disabled, held_until, rate_limited, pulled) = FromRow::from_row(row)?;
        let delivery = Delivery {
            id,
            event_id,
            event_type,
            webhook_id,
            status: if failed { DeliveryStatus::Failed } else { DeliveryStatus::Delivered },
            attempts,
            created_at,
            last_attempt_at,
            next_attempt_at: None,
            last_status,
            last_error_code: failure.as_deref().map(ErrorCode::of_giving_up).or(code),
            last_error: failure.or(error),
            waiting_for: None,
        };
        Ok(Self(delivery, due_at.map(|due_at| Wait { due_at, disabled, held_until, rate_limited, pulled })))
    }
}
