//! Reading a team's deliveries.
use super::periods::{between, millisecond, overlap};
use super::search::Search;
use super::summaries::SearchTerm;
use crate::model::delivery::{Delivery, DeliveryFilter, DeliveryStatus, Wait};
use crate::model::error_code::ErrorCode;
use crate::model::id::{DeliveryId, TeamId};
use crate::model::page::{Page, Window};
use crate::model::time::{MILLISECOND, Time};
use crate::store::db::{FromRow, Row, Tx, Value, params, text_enums};
use crate::store::listing::Conditions;
use crate::store::{Result, Store};
use std::cmp::Reverse;
use std::collections::BTreeMap;

text_enums!(DeliveryStatus);

impl Store {
    pub async fn delivery(&self, team: TeamId, id: DeliveryId, now: Time) -> Result<Option<Delivery>> {
        let _turn = self.history_turns.take(team).await?;
        let created = millisecond(id.created_at());
        let mut unfiled = self
            .unfiled_deliveries(team, &DeliveryFilter::default(), |other| other == id, created, 1, now)
            .await?;
        Ok(self.history.read().await?.describe_deliveries(team, vec![id], now).await?.pop().or(unfiled.pop()))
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
        let (mut created, count) = (between(filter.since, until), window.limit + 1);
        if let Some(event) = filter.event_id {
            created = overlap(&created, &millisecond(event.created_at()));
        }
        let is_older = |id| window.after.is_none_or(|after| id < after);
        let unfiled = self.unfiled_deliveries(team, filter, is_older, created.clone(), count, now).await?;

        let (mut tx, search) = (self.history.snapshot().await?, search(team, filter, window.after));
        let mut ids = match search.table {
            BY_EVENT => search.newest_milliseconds(&mut tx, created, count).await?,
            _ => search.newest(&mut tx, created, count).await?,
        };
        ids.sort_unstable_by_key(|id| Reverse(*id));
        ids.truncate(count);
        let filed = tx.describe_deliveries(team, ids, now).await?;
        // One that was filed between the two reads is in both, and the later one knows more.
        let by_id: BTreeMap<_, _> =
            unfiled.into_iter().chain(filed).map(|delivery| (delivery.id, delivery)).collect();
        Ok(window.page(by_id.into_values().rev().collect(), |delivery| delivery.id))
    }
}

/// The table whose index has each event's type.
const BY_EVENT: &str = "team_events";

/// The table to walk as `listed`, and a condition on it. Each state but delivered has an index of its own, which is
/// of no use if the search `is_narrowed` by something that only `deliveries` has.
pub(super) fn by_status(status: Option<DeliveryStatus>, is_narrowed: bool) -> (&'static str, &'static str) {
    use DeliveryStatus::{Cancelled, Delivered, Failed, Pending};
    match status {
        Some(Pending) if !is_narrowed => ("queue", "TRUE"),
        Some(Cancelled) if !is_narrowed => ("cancelled_deliveries", "TRUE"),
        Some(Pending) => ("deliveries", "(SELECT TRUE FROM outhook.queue WHERE id = listed.id)"),
        Some(Cancelled) => {
            ("deliveries", "(SELECT TRUE FROM outhook.cancelled_deliveries WHERE id = listed.id)")
        }
        Some(Failed) => ("deliveries", "failed_at IS NOT NULL"),
        Some(Delivered) => (
            "deliveries",
            "(SELECT 1 FROM outhook.cancelled_deliveries WHERE id = listed.id) IS NULL
             AND (SELECT 1 FROM outhook.queue WHERE id = listed.id) IS NULL AND failed_at IS NULL",
        ),
        None => ("deliveries", "TRUE"),
    }
}

/// Walks the narrowest index that the filter allows.
fn search(team: TeamId, filter: &DeliveryFilter, after: Option<DeliveryId>) -> Search<DeliveryId> {
    let is_narrowed = filter.event_id.is_some() || filter.failed_since.is_some();
    let (table, has_status) = by_status(filter.status, is_narrowed);
    let is_by_event = filter.event_type.is_some()
        && filter.webhook_id.is_none()
        && matches!(filter.status, None | Some(DeliveryStatus::Delivered))
        && !is_narrowed;
    let has_type = match table {
        _ if is_by_event => "walked.type =",
        "cancelled_deliveries" => {
            "(SELECT (SELECT type FROM outhook.events WHERE id = d.event_id) FROM outhook.deliveries AS d WHERE d.id = listed.id) ="
        }
        _ => "(SELECT type FROM outhook.events WHERE id = listed.event_id) =",
    };
    // With `coalesce`, no other index can stand in for the one by event.
    let (from, walked, has_team, is_older) = match filter.event_id {
        _ if is_by_event => (
            format!("outhook.{BY_EVENT} AS walked CROSS JOIN outhook.deliveries AS listed"),
            "walked",
            "listed.event_id = walked.id AND walked.team_id =",
            "coalesce(listed.id, '') <",
        ),
        Some(_) => (format!("outhook.{table} AS listed"), "listed", "coalesce(team_id, '') =", "id <"),
        None => (format!("outhook.{table} AS listed"), "listed", "team_id =", "coalesce(id, '') <"),
    };
    let (matching, params) = Conditions::default()
        .and(has_team, team)
        .and_some(is_older, after)
        .and_some("destination_id =", filter.webhook_id)
        .and_some("event_id =", filter.event_id)
        .and_some("failed_at >=", filter.failed_since)
        .and_some(has_type, filter.event_type.as_ref())
        .always(has_status)
        .into_clause();
    let subjects =
        [filter.webhook_id.map(SearchTerm::Destination), filter.event_type.clone().map(SearchTerm::Type)];
    Search {
        team,
        select: format!(
            "SELECT listed.id FROM {from} WHERE {matching} AND {walked}.id >= :low AND {walked}.id < :high
             ORDER BY {walked}.id DESC"
        ),
        params,
        table: if is_by_event { BY_EVENT } else { table },
        subjects: subjects.into_iter().flatten().collect(),
        created_at: |id| id.created_at(),
    }
}

impl Tx {
    /// The state of those of a few deliveries that are filed and are the team's.
    pub(super) async fn describe_deliveries(
        &mut self,
        team: TeamId,
        ids: Vec<DeliveryId>,
        now: Time,
    ) -> Result<Vec<Delivery>> {
        let sql = "SELECT d.id, d.event_id, e.type, e.created_at, d.destination_id,
                CASE WHEN d.failed_at IS NOT NULL THEN 'failed' ELSE coalesce(
                    (SELECT 'cancelled' FROM outhook.cancelled_deliveries WHERE id = d.id), 'delivered'
                ) END, d.failure,
                (SELECT count(*) FROM outhook.attempts WHERE delivery_id = d.id), a.started_at, a.status, a.error,
                a.error_code, q.started_at, q.due_at, coalesce(w.disabled, FALSE), w.held_until, w.rate_limit IS NOT NULL,
                coalesce(w.kind = 'pull', FALSE)
            FROM outhook.deliveries AS d
            JOIN outhook.events AS e ON e.id = d.event_id
            LEFT JOIN outhook.queue AS q ON q.id = d.id
            LEFT JOIN outhook.destinations AS w ON w.id = d.destination_id
            LEFT JOIN outhook.attempts AS a
                ON a.delivery_id = d.id AND a.id = (SELECT max(id) FROM outhook.attempts WHERE delivery_id = d.id)
            WHERE d.id = ANY($1) AND coalesce(d.team_id, '') = $2";
        let rows = self.all(sql, params![Value::texts(ids), team]).await?;
        Ok(rows.into_iter().map(|Described(delivery, wait)| delivery.waiting(wait, now)).collect())
    }
}

/// A delivery as if it were finished, and its wait if it is not.
struct Described(Delivery, Option<Wait>);

impl FromRow for Described {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (id, event_id, event_type, created_at, webhook_id, status) = FromRow::from_row(row)?;
        let failure: Option<String> = row.take()?;
        let (attempts, last_attempt_at, last_status) = FromRow::from_row(row)?;
        let (error, code): (Option<String>, _) = FromRow::from_row(row)?;
        let (started_at, due_at): (Option<Time>, Option<Time>) = FromRow::from_row(row)?;
        let (disabled, held_until, rate_limited, pulled) = FromRow::from_row(row)?;
        let delivery = Delivery {
            id,
            event_id,
            event_type,
            webhook_id,
            status,
            attempts,
            created_at,
            last_attempt_at,
            next_attempt_at: None,
            last_status,
            last_error_code: failure.as_deref().map(ErrorCode::of_giving_up).or(code),
            error_before: error.clone().filter(|_| failure.is_some()).map(|error| (code, error)),
            last_error: failure.or(error),
            waiting_for: None,
            started_at: None,
        };
        let wait =
            |(started_at, due_at)| Wait { started_at, due_at, disabled, held_until, rate_limited, pulled };
        Ok(Self(delivery, started_at.zip(due_at).map(wait)))
    }
}
