//! Each destination's latest error and success. A healthy delivery is spared this write: its summary has its success.
use super::{Fate, Outcome};
use crate::model::attempt::Attempt;
use crate::model::id::DestinationId;
use crate::model::time::Time;
use crate::store::Result;
use crate::store::db::{Tx, Value, params};
use std::collections::BTreeMap;

/// Takes the destination, when it succeeded or 0, and its error, that error's code and its status, or NULLs.
const NOTE: &str = "INSERT INTO outhook.latest_attempts AS kept
    SELECT $1, $2, $3, $4, $5 WHERE EXISTS (SELECT 1 FROM outhook.destinations WHERE id = $1)
    ON CONFLICT (destination_id) DO UPDATE SET error = coalesce(excluded.error, kept.error),
        error_code = CASE WHEN excluded.error IS NULL THEN kept.error_code ELSE excluded.error_code END,
        status = CASE WHEN excluded.error IS NULL THEN kept.status ELSE excluded.status END,
        succeeded_at = CASE WHEN excluded.succeeded_at > kept.succeeded_at THEN excluded.succeeded_at ELSE kept.succeeded_at END";

fn values(destination: DestinationId, succeeded_at: Time, failed: Option<&Attempt>) -> Vec<Value> {
    let (error, code) = (failed.and_then(|it| it.error.as_ref()), failed.and_then(|it| it.error_code));
    params![destination, succeeded_at, error, code.map(<&str>::from), failed.and_then(|it| it.status)]
}

impl Outcome {
    pub(super) fn succeeded_at(&self) -> Option<Time> {
        self.attempt.as_ref().filter(|_| self.fate == Fate::Delivered).map(|attempt| attempt.started_at)
    }
}

impl Tx {
    pub(super) async fn note_latest_attempts(&mut self, mut outcomes: Vec<&Outcome>) -> Result<()> {
        outcomes.sort_by_key(|outcome| outcome.attempt.as_ref().map(|attempt| attempt.started_at));
        let mut latest = BTreeMap::<DestinationId, (Time, Option<&Attempt>)>::new();
        for outcome in outcomes {
            let Some(attempt) = outcome.attempt.as_ref().filter(|_| outcome.fate != Fate::Cancelled) else {
                continue;
            };
            let (succeeded_at, failed) = latest.entry(outcome.delivery.destination).or_default();
            *succeeded_at = outcome.succeeded_at().unwrap_or(*succeeded_at);
            *failed = Some(attempt).filter(|attempt| !attempt.succeeded()).or(*failed);
        }
        let rows = latest.into_iter().map(|(id, (succeeded_at, failed))| values(id, succeeded_at, failed));
        self.execute_each(NOTE, rows.collect()).await.map(drop)
    }

    pub(super) async fn note_success(&mut self, destination: DestinationId, now: Time) -> Result<()> {
        self.execute(NOTE, values(destination, now, None)).await.map(drop)
    }
}
