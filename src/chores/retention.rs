//! Deleting old events, and whatever deleted teams left.
use crate::model::id::EventId;
use crate::model::time::Time;
use crate::store::{Result, Store};
use std::time::Duration;

const BATCH: usize = 250;
/// Events that have to be kept are stepped over in every round, so rounds grow rarer as there are more of them.
const REST_FOR_EACH_BATCH: Duration = Duration::from_millis(50);
const LONGEST_REST: Duration = Duration::from_secs(600);

pub struct Retention {
    retain_for: Duration,
    keep_failed_for: Duration,
    after: Option<EventId>,
    batches: u32,
    next_round: Time,
}

impl Retention {
    pub fn new(retain_for: Duration, keep_failed_for: Duration) -> Self {
        Self { retain_for, keep_failed_for, after: None, batches: 0, next_round: Time::EPOCH }
    }

    /// Returns whether more may be waiting.
    pub async fn run_once(&mut self, store: &Store, now: Time) -> Result<bool> {
        if now < self.next_round {
            return Ok(false);
        }
        let (last, deleted) = store
            .delete_old_events(self.after, now - self.retain_for, now - self.keep_failed_for, BATCH)
            .await?;
        self.after = last;
        self.batches += u32::from(deleted < BATCH / 2);
        if last.is_none() {
            self.next_round =
                now + (REST_FOR_EACH_BATCH * std::mem::take(&mut self.batches)).min(LONGEST_REST);
        }
        Ok(last.is_some())
    }
}

/// Returns whether more may be waiting.
pub async fn erase_teams_once(store: &Store, now: Time) -> Result<bool> {
    store.erase_deleted_team(now, BATCH).await
}
