//! Fails expired deliveries, and those of deleted destinations.
use super::walk::Walk;
use crate::health::Health;
use crate::model::id::{DeliveryId, DestinationId, TeamId};
use crate::model::retry::{DESTINATION_DELETED, Schedule};
use crate::model::time::Time;
use crate::store::{Result, Store};
use std::collections::HashSet;

const BATCH: usize = 250;

/// Returns whether more may be waiting.
pub async fn expire_once(
    walk: &mut Walk<DeliveryId>,
    store: &Store,
    health: &Health,
    schedule: &Schedule,
    now: Time,
) -> Result<bool> {
    let suspensions = store.suspensions().await?;
    let (cutoff, reason) = (suspensions.holds.cutoff(schedule.expire_after, now), schedule.abandoned());
    let expire = |after| async move {
        let (last, mut teams) = store.expire(after, cutoff, &reason, now, BATCH).await?;
        let expired = teams.len();
        teams.retain(|team| suspensions.affecting(*team, now).is_some());
        report_suspended(health, &teams);
        Ok((last, expired))
    };
    walk.step(BATCH, now, expire).await
}

/// Takes the team of each delivery that expired under a suspension.
fn report_suspended(health: &Health, each: &[TeamId]) {
    let Some(team) = each.first() else { return };
    health.note_expired_while_suspended(each.len());
    tracing::warn!(
        deliveries = each.len(),
        %team,
        other_teams = HashSet::<_>::from_iter(each).len() - 1,
        "deliveries expired while sending is suspended; run `outhook resume`, and then recover them"
    );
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
