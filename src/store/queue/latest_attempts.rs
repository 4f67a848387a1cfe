//! Each destination's latest error and success. A healthy delivery is spared this write: its summary has its success.
use super::{Fate, Outcome};
use crate::model::attempt::Attempt;
use crate::model::id::{DeliveryId, DestinationId};
use crate::model::time::Time;
use crate::store::Result;
use crate::store::db::{Tx, Value, params};
use std::collections::BTreeMap;

/// Takes the destination and when it succeeded or 0; then an error, its code, status, delivery, attempt and URL's number, or NULLs.
const NOTE: &str = "INSERT INTO outhook.latest_attempts AS kept
        (destination_id, succeeded_at, error, error_code, status, delivery_id, attempt_id)
    SELECT $1, $2, $3, $4, $5, $6, $7
    WHERE EXISTS (SELECT 1 FROM outhook.destinations WHERE id = $1 AND url_number = coalesce($8, url_number))
    ON CONFLICT (destination_id) DO UPDATE SET error = coalesce(excluded.error, kept.error),
        error_code = CASE WHEN excluded.error IS NULL THEN kept.error_code ELSE excluded.error_code END,
        status = CASE WHEN excluded.error IS NULL THEN kept.status ELSE excluded.status END,
        delivery_id = coalesce(excluded.delivery_id, kept.delivery_id),
        attempt_id = coalesce(excluded.attempt_id, kept.attempt_id),
        succeeded_at = CASE WHEN excluded.succeeded_at > kept.succeeded_at THEN excluded.succeeded_at ELSE kept.succeeded_at END";

type Failed<'a> = (DeliveryId, &'a Attempt);

/// The row outlives the event, so its error quotes nothing.
fn values(destination: DestinationId, succeeded_at: Time, failed: Option<Failed>) -> Vec<Value> {
    let (delivery, failed) = failed.unzip();
    let (error, code) = (failed.and_then(Attempt::unquoted_error), failed.and_then(|it| it.error_code));
    let (status, attempt) = (failed.and_then(|it| it.status), failed.map(|it| it.id));
    params![
        destination,
        succeeded_at,
        error,
        code,
        status,
        delivery,
        attempt,
        failed.and_then(|it| it.url_number)
    ]
}

impl Outcome {
    pub(super) fn succeeded_at(&self) -> Option<Time> {
        self.attempt.as_ref().filter(|_| self.fate == Fate::Delivered).map(|attempt| attempt.started_at)
    }
}

impl Tx {
    pub(super) async fn note_latest_attempts(&mut self, mut outcomes: Vec<&Outcome>) -> Result<()> {
        outcomes.sort_by_key(|outcome| outcome.attempt.as_ref().map(|attempt| attempt.started_at));
        let mut latest = BTreeMap::<DestinationId, (Time, Option<Failed>)>::new();
        for outcome in outcomes {
            let Some(attempt) = outcome.attempt.as_ref().filter(|_| outcome.fate != Fate::Cancelled) else {
                continue;
            };
            let (succeeded_at, failed) = latest.entry(outcome.delivery.destination).or_default();
            *succeeded_at = outcome.succeeded_at().unwrap_or(*succeeded_at);
            *failed = Some((outcome.delivery.id, attempt)).filter(|_| !attempt.succeeded()).or(*failed);
        }
        let rows = latest.into_iter().map(|(id, (succeeded_at, failed))| values(id, succeeded_at, failed));
        self.execute_each(NOTE, rows.collect()).await.map(drop)
    }

    /// For a destination that has a new URL.
    pub async fn forget_latest_errors(&mut self, destinations: Vec<DestinationId>) -> Result<()> {
        let forget = "UPDATE outhook.latest_attempts
            SET error = NULL, error_code = NULL, status = NULL, delivery_id = NULL, attempt_id = NULL WHERE destination_id = $1";
        self.execute_each(forget, destinations.into_iter().map(|id| params![id]).collect()).await.map(drop)
    }

    pub(super) async fn note_success(&mut self, destination: DestinationId, now: Time) -> Result<()> {
        self.execute(NOTE, values(destination, now, None)).await.map(drop)
    }
}
