//! Fails expired deliveries, and those of deleted destinations.
use super::walk::Walk;
use crate::model::id::{DeliveryId, DestinationId, TeamId};
use crate::model::retry::{DESTINATION_DELETED, Schedule};
use crate::model::time::Time;
use crate::store::{Result, Store};

const BATCH: usize = 250;

/// Returns whether more may be waiting.
pub async fn expire_once(
    walk: &mut Walk<DeliveryId>,
    store: &Store,
    schedule: &Schedule,
    now: Time,
) -> Result<bool> {
    let (cutoff, reason) = (now - schedule.expire_after, schedule.abandoned());
    walk.step(BATCH, now, |after| store.expire(after, cutoff, &reason, now, BATCH)).await
}

/// Fails the pending deliveries of deleted destinations, one destination after another.
#[derive(Default)]
pub struct Orphans {
    place: Option<((DestinationId, TeamId), DeliveryId)>,
}

impl Orphans {
    /// Returns whether more may be waiting.
    pub async fn run_once(&mut self, store: &Store, now: Time) -> Result<bool> {
        let (deleted, after) = match self.place {
            Some((deleted, after)) => (deleted, Some(after)),
            None if let Some(deleted) = store.deleted_destination().await? => (deleted, None),
            None => return Ok(false),
        };
        let last = store.fail_deleted(deleted, after, DESTINATION_DELETED, now, BATCH).await?;
        self.place = last.map(|last| (deleted, last));
        Ok(true)
    }
}
