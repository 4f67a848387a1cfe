//! Reading attempts.
use super::deliveries;
use super::payload::{ATTEMPT_COLUMNS, HEADER_COLUMNS, Quote, StoredAttempt};
use super::search::Search;
use super::transformed::{REQUEST_COLUMNS, StoredRequest};
use crate::model::attempt::Attempt;
use crate::model::history::{AttemptKey, HistoryQuery, PlacedAttempt};
use crate::model::id::{AttemptId, DeliveryId, DestinationId, EventId, Id, TeamId};
use crate::model::page::{Page, Scan, Window};
use crate::store::db::params;
use crate::store::listing::{Conditions, direction};
use crate::store::{Result, Store};

type Whole = (StoredAttempt, Quote, StoredRequest);
type Placed = (DeliveryId, EventId, DestinationId, StoredAttempt);

impl Store {
    pub async fn attempts(&self, delivery: DeliveryId, window: Window<AttemptId>) -> Result<Page<Attempt>> {
        let (page, params) = Conditions::default().and("delivery_id =", delivery).page(window);
        let sql = format!(
            "SELECT {ATTEMPT_COLUMNS}, {HEADER_COLUMNS}, {REQUEST_COLUMNS}
             FROM (SELECT * FROM outhook.attempts {page}) AS page
             LEFT JOIN outhook.transformed_requests USING (delivery_id, request_digest) ORDER BY id {}",
            direction(window.backward).0
        );
        let rows: Vec<Whole> = self.db.all(&sql, params).await?;
        let (team, mut key) = ("SELECT team_id FROM outhook.deliveries WHERE id = $1", None);
        let is_encrypted = |(attempt, headers, request): &Whole| {
            attempt.is_encrypted() || headers.is_encrypted() || request.is_encrypted()
        };
        if rows.iter().any(is_encrypted)
            && let Some(team) = self.db.optional(team, params![delivery]).await?
        {
            key = self.key_to_read(team, true).await?;
        }
        let whole = |(attempt, headers, request): Whole| {
            let attempt = attempt.open(key.as_ref());
            Attempt {
                headers: headers.open_headers(key.as_ref(), attempt.id),
                transformed: request.open(&self.vault, key.as_ref(), delivery),
                ..attempt
            }
        };
        Ok(window.page(rows.into_iter().map(whole).collect(), |attempt| attempt.id))
    }

    /// An event's attempts run by their time. A destination's run by delivery first, as no index has their times.
    pub async fn find_attempts(
        &self,
        team: TeamId,
        query: &HistoryQuery,
        Scan { window, ascending }: Scan<AttemptKey>,
    ) -> Result<Page<PlacedAttempt>> {
        let (mut tx, _turn) = self.read_history(team).await?;
        let ((direction, beyond), (table, matching)) =
            (direction(ascending), deliveries::matching(&tx, team, query));
        let (from, key) = deliveries::source(table);
        let (order, cursor) = match query.event {
            Some(_) => ("''", None),
            None => ("listed.id", window.after.map(|AttemptKey(delivery, _)| delivery)),
        };
        let after = window.after.map(|AttemptKey(_, id)| params![cursor.as_ref().map_or("", Id::as_str), id]);
        let statuses = query.http_statuses.as_ref().map(|range| params![range.start, range.end]);
        let (matching, params) = matching
            .and_each(&format!("({order}, a.id) {beyond} ({{}}, {{}})"), after)
            .and_some("a.id >=", query.since.map(AttemptId::first_at))
            .and_some("a.id <", query.until.map(AttemptId::first_at))
            .and_some("a.id =", query.attempt)
            .and_some("(error IS NULL) =", query.succeeded)
            .and_each("coalesce(status, 0) >= {} AND coalesce(status, 0) < {}", statuses)
            .into_clause();
        let by_delivery =
            if query.event.is_none() { format!("listed.id {direction},") } else { String::new() };
        let select = format!(
            "SELECT listed.id, event_id, destination_id, a.{ATTEMPT_COLUMNS} FROM {from} CROSS JOIN outhook.attempts AS a
             WHERE delivery_id = listed.id AND {matching} AND {key} >= :low AND {key} < :high
             ORDER BY {by_delivery} a.id {direction}"
        );
        let created_at = |(delivery, ..): &Placed| delivery.created_at();
        let search = Search {
            team,
            ascending,
            select: (select, params),
            table,
            subjects: query.subjects(),
            created_at,
        };
        // A delivery may be tried long after it was made.
        let created = HistoryQuery { since: None, ..query.clone() }.created();
        let created = search.onward(created, cursor.map(DeliveryId::created_at));
        let rows = search.first(&mut tx, created, window.limit + 1).await?;
        let key = self.key_to_read(team, rows.iter().any(|(.., attempt)| attempt.is_encrypted())).await?;
        let open = |(delivery, event, destination, attempt): Placed| PlacedAttempt {
            delivery,
            event,
            destination,
            attempt: attempt.open(key.as_ref()),
            url: None,
        };
        Ok(window.page(rows.into_iter().map(open).collect(), PlacedAttempt::key))
    }
}
