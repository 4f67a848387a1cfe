//! Deleting old events, audit entries and usage, and whatever deleted teams left.
use super::Settings;
use super::walk::Walk;
use crate::model::id::EventId;
use crate::model::time::Time;
use crate::model::usage::USAGE_KEPT_FOR;
use crate::store::{Result, Store};

const BATCH: usize = 250;

/// Returns whether more may be waiting.
pub async fn delete_once(
    walk: &mut Walk<EventId>,
    store: &Store,
    settings: &Settings,
    now: Time,
) -> Result<bool> {
    let (created_before, failed_before) = (now - settings.retain_for, now - settings.show_failed_for);
    let has_more_urls = store.delete_past_urls(created_before, BATCH).await?;
    let has_more_ids = store.forget_external_ids(created_before, BATCH).await? == BATCH;
    let step = walk
        .step(BATCH, now, |after| store.delete_old_events(after, created_before, failed_before, now, BATCH));
    Ok(step.await? || has_more_urls || has_more_ids)
}

/// Returns whether more may be waiting.
pub async fn delete_audit_once(store: &Store, settings: &Settings, now: Time) -> Result<bool> {
    Ok(store.delete_old_audit_entries(now - settings.audit_for, BATCH).await? == BATCH)
}

/// Returns whether more may be waiting.
pub async fn delete_usage_once(store: &Store, now: Time) -> Result<bool> {
    Ok(store.delete_old_usage(now - USAGE_KEPT_FOR, BATCH).await? == BATCH)
}

/// Returns whether more may be waiting.
pub async fn erase_teams_once(store: &Store, now: Time) -> Result<bool> {
    store.erase_deleted_team(now, BATCH).await
}
