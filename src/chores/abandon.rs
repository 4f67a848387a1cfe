//! Ending the deliveries that workers do not come to.
use crate::model::id::{DeliveryId, DestinationId, TeamId};
use crate::model::retry::{DESTINATION_DELETED, Schedule};
use crate::model::time::Time;
use crate::store::{Result, Store};

const BATCH: usize = 500;

/// Expires parked deliveries. Any other falls due by its expiry at the latest, and a worker ends it.
#[derive(Default)]
pub struct Expiry {
    after: Option<DestinationId>,
}

impl Expiry {
    /// Returns whether more may be waiting.
    pub async fn run_once(&mut self, store: &Store, schedule: &Schedule, now: Time) -> Result<bool> {
        let cutoff = now - schedule.expire_after;
        let page = store.oldest_parked(self.after, BATCH).await?;
        for &(destination, oldest) in &page {
            if oldest <= cutoff
                && store.expire_parked(destination, cutoff, &schedule.abandoned(), now, BATCH).await? == BATCH
            {
                return Ok(true);
            }
            self.after = Some(destination);
        }
        self.after = self.after.filter(|_| page.len() == BATCH);
        Ok(self.after.is_some())
    }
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
