//! Fails expired deliveries.
use crate::health::{Count, Health};
use crate::model::id::TeamId;
use crate::model::retry::Schedule;
use crate::model::time::Time;
use crate::store::{Result, Store, Walks};
use std::collections::HashSet;

/// Returns whether more may be waiting.
pub async fn run_once(
    walks: &mut Walks,
    store: &Store,
    health: &Health,
    schedule: &Schedule,
    now: Time,
) -> Result<bool> {
    let suspensions = store.suspensions().await?;
    let cutoff = suspensions.holds.cutoff(schedule.expire_after, now);
    let Some(mut teams) = store.expire(walks, cutoff, schedule.abandoned(), now).await? else {
        return Ok(false);
    };
    teams.retain(|team| suspensions.affecting(*team, now).is_some());
    report_suspended(health, &teams);
    Ok(true)
}

/// Takes the team of each delivery that expired under a suspension.
fn report_suspended(health: &Health, each: &[TeamId]) {
    let Some(team) = each.first() else { return };
    health.count(Count::ExpiredWhileSuspended, each.len());
    tracing::warn!(
        deliveries = each.len(),
        %team,
        other_teams = HashSet::<_>::from_iter(each).len() - 1,
        "deliveries expired while sending is suspended; run `outhook resume`, and then recover them"
    );
}
