//! Reading a team's deliveries.
use super::payload::StoredError;
use super::search::{Search, of_event};
use crate::model::delivery::{Delivery, DeliveryStatus, Wait};
use crate::model::error_code::ErrorCode;
use crate::model::history::HistoryQuery;
use crate::model::id::{DeliveryId, TeamId};
use crate::model::page::{Page, Scan};
use crate::model::time::{MILLISECOND, Time};
use crate::store::db::{Tx, Value, from_row, params, text_enums};
use crate::store::listing::{Conditions, direction};
use crate::store::queue::{Pending, is_paced, is_pulled};
use crate::store::{Result, Store};

text_enums!(DeliveryStatus);

impl Store {
    pub async fn delivery(&self, team: TeamId, id: DeliveryId, now: Time) -> Result<Option<Delivery>> {
        let (mut tx, _turn) = self.read_history(team).await?;
        if let Some(filed) = self.describe_deliveries(&mut tx, team, vec![id], now).await?.pop() {
            return Ok(Some(filed));
        }
        let at = id.created_at();
        let query = HistoryQuery { since: Some(at), until: Some(at + MILLISECOND), ..Default::default() };
        let mut unfiled = tx.unfiled(team, &query, false, Some(at), 1).await?;
        unfiled.retain(|pending| pending.id == id);
        Ok(tx.describe_unfiled(&unfiled, now).await?.pop())
    }

    pub async fn deliveries(
        &self,
        team: TeamId,
        query: &HistoryQuery,
        scan @ Scan { window, ascending }: Scan<DeliveryId>,
        now: Time,
    ) -> Result<Page<Delivery>> {
        let (mut tx, _turn) = self.read_history(team).await?;
        let (cursor, count) = (window.after.map(DeliveryId::created_at), window.limit + 1);
        let search = search(&tx, team, query, scan);
        let filed = match search.table {
            BY_EVENT => search.whole_milliseconds(&mut tx, query.created(), cursor, count).await?,
            _ => search.first(&mut tx, search.onward(query.created(), cursor), count).await?,
        };
        let mut unfiled = tx.unfiled(team, query, ascending, cursor, count).await?;
        let page = scan.pick(filed.into_iter().chain(unfiled.iter().map(|it| it.id)).collect(), |id| *id);
        unfiled.retain(|pending| page.items.contains(&pending.id));

        let mut described = self.describe_deliveries(&mut tx, team, page.items, now).await?;
        described.extend(tx.describe_unfiled(&unfiled, now).await?);
        Ok(Page { next_cursor: page.next_cursor, ..scan.pick(described, |delivery| delivery.id) })
    }
}

/// The table whose index has each event's type.
const BY_EVENT: &str = "team_events";

/// The table to walk as `listed`, and a condition on it. Each state but delivered has an index of its own, which is
/// of no use if the search `is_narrowed` by something that only `deliveries` has.
fn by_status(status: Option<DeliveryStatus>, is_narrowed: bool) -> (&'static str, &'static str) {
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

/// The narrowest index that the query allows, and what a row of it must pass as `listed`.
pub(super) fn matching(tx: &Tx, team: TeamId, query: &HistoryQuery) -> (&'static str, Conditions) {
    let is_narrowed = query.event.is_some() || query.failed_since.is_some();
    let (mut table, has_status) = by_status(query.status, is_narrowed);
    let is_any_or_delivered = matches!(query.status, None | Some(DeliveryStatus::Delivered));
    if !query.types.is_empty() && query.destination.is_none() && is_any_or_delivered && !is_narrowed {
        table = BY_EVENT;
    }
    let has_team = match table {
        BY_EVENT => "listed.event_id = walked.id AND walked.team_id =",
        // With `coalesce`, no other index can stand in for the one by event.
        _ if query.event.is_some() => "coalesce(team_id, '') =",
        _ => "team_id =",
    };
    let column = |name: &str| match (table, name) {
        (BY_EVENT, "type") => "walked.type".into(),
        ("cancelled_deliveries", _) => {
            format!(
                "(SELECT {} FROM outhook.deliveries AS d WHERE d.id = listed.id)",
                of_event("d.event_id", name)
            )
        }
        _ => of_event("listed.event_id", name),
    };
    let conditions = Conditions::default()
        .and(has_team, team)
        .and_some("destination_id =", query.destination)
        .and_some("event_id =", query.event)
        .and_some("failed_at >=", query.failed_since)
        .labelled(tx, query, column)
        .always(has_status);
    (table, conditions)
}

/// What follows `FROM` for a table that [`matching`] chose, and the ID that is walked.
pub(super) fn source(table: &str) -> (String, &'static str) {
    match table {
        BY_EVENT => {
            (format!("outhook.{table} AS walked CROSS JOIN outhook.deliveries AS listed"), "walked.id")
        }
        _ => (format!("outhook.{table} AS listed"), "listed.id"),
    }
}

fn search(
    tx: &Tx,
    team: TeamId,
    query: &HistoryQuery,
    Scan { window, ascending }: Scan<DeliveryId>,
) -> Search<DeliveryId> {
    let (table, matching) = matching(tx, team, query);
    let ((from, key), (_, beyond)) = (source(table), direction(ascending));
    // With `coalesce`, the cursor does not take the place of the walk's own bounds.
    let matching = matching.and_some(&format!("coalesce(listed.id, '') {beyond}"), window.after);
    let select = matching.walk(&format!("SELECT listed.id FROM {from}"), key, ascending);
    Search { team, ascending, select, table, subjects: query.subjects(), created_at: |id| id.created_at() }
}

impl Store {
    /// The state of those of a few deliveries that are filed and are the team's.
    async fn describe_deliveries(
        &self,
        tx: &mut Tx,
        team: TeamId,
        ids: Vec<DeliveryId>,
        now: Time,
    ) -> Result<Vec<Delivery>> {
        let sql = format!("SELECT d.id, d.event_id, e.type, e.dedupe_key, e.created_at, d.destination_id,
                CASE WHEN d.failed_at IS NOT NULL THEN 'failed' ELSE coalesce(
                    (SELECT 'cancelled' FROM outhook.cancelled_deliveries WHERE id = d.id), 'delivered'
                ) END,
                (SELECT count(*) FROM outhook.attempts WHERE delivery_id = d.id), a.started_at, a.status,
                a.error_code, d.is_withdrawn, d.failure, q.id IS NOT NULL, coalesce(q.started_at, 0), coalesce(q.due_at, 0), {},
                a.id, a.error, a.encrypted_error
            FROM outhook.deliveries AS d
            JOIN outhook.events AS e ON e.id = d.event_id
            LEFT JOIN outhook.queue AS q ON q.id = d.id
            LEFT JOIN outhook.destinations AS w ON w.id = d.destination_id
            LEFT JOIN outhook.attempts AS a
                ON a.delivery_id = d.id AND a.id = (SELECT max(id) FROM outhook.attempts WHERE delivery_id = d.id)
            WHERE d.id = ANY($1) AND coalesce(d.team_id, '') = $2", holds());
        let rows: Vec<(Described, StoredError)> = tx.all(&sql, params![Value::texts(ids), team]).await?;
        let key = self.key_to_read(team, rows.iter().any(|(_, error)| error.is_encrypted())).await?;
        let whole = |(mut row, error): (Described, StoredError)| {
            row.0.last_error = error.open(key.as_ref());
            describe(row, now)
        };
        Ok(rows.into_iter().map(whole).collect())
    }
}

impl Tx {
    /// The same for those that are not filed, and so have no attempts.
    async fn describe_unfiled(&mut self, pending: &[Pending], now: Time) -> Result<Vec<Delivery>> {
        let sql = format!(
            "SELECT $1, e.id, e.type, e.dedupe_key, $4, $3, 'pending', 0, NULL, NULL, NULL, FALSE, NULL, TRUE, $4, $5, {}
             FROM outhook.events AS e LEFT JOIN outhook.destinations AS w ON w.id = $3 WHERE e.id = $2",
            holds()
        );
        let rows =
            pending.iter().map(|it| params![it.id, it.event_id, it.destination, it.started_at, it.due_at]);
        let rows = self.look_up(&sql, rows.collect()).await?;
        Ok(rows.into_iter().map(|row| describe(row, now)).collect())
    }
}

/// What may keep a delivery to the destination `w` waiting. That may be deleted.
fn holds() -> String {
    format!(
        "coalesce(disabled, FALSE), held_until, coalesce({}, FALSE), coalesce({}, FALSE)",
        is_paced(),
        is_pulled()
    )
}

from_row!(Delivery {
    id, event_id, event_type, dedupe_key, created_at, webhook_id, status,
    attempts, last_attempt_at, last_status, last_error_code, is_withdrawn;
    last_error: None, next_attempt_at: None, waiting_for: None, started_at: None, error_before: None
});
from_row!(Wait { started_at, due_at, disabled, held_until, rate_limited, pulled });

/// A delivery as its last attempt left it, why it was given up, and its wait, which counts only if it is queued.
type Described = (Delivery, Option<String>, bool, Wait);

fn describe((mut delivery, failure, is_queued, wait): Described, now: Time) -> Delivery {
    if let Some(failure) = failure {
        let code = delivery.last_error_code.replace(ErrorCode::of_giving_up(&failure));
        delivery.error_before = delivery.last_error.replace(failure).map(|error| (code, error));
    }
    delivery.waiting(is_queued.then_some(wait), now)
}
