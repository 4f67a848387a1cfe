//! Erasing a team's events by a tag.
use super::erasure::bytes_of_event;
use super::periods::{id_bounds, union};
use super::search::of_event;
use super::summaries::{Labelled, SearchTerm};
use crate::model::audit::AuditEntry;
use crate::model::id::{EventId, TeamId};
use crate::model::time::Time;
use crate::store::db::walk::Page;
use crate::store::db::{Bounds, Tx, Value, params};
use crate::store::{Result, Store};
use std::collections::HashMap;

impl Store {
    /// Returns how many. Each step commits by itself, so after an interruption the same call does the rest.
    pub async fn erase_tagged(
        &self,
        entry: &AuditEntry,
        team: TeamId,
        tag: &str,
        is_dry_run: bool,
        now: Time,
    ) -> Result<u64> {
        let _turn = self.erasure_turns.take(TeamId::OPERATOR).await?;
        // Only then do the summaries know of every event that was published before this call.
        self.file_ahead(Some(team), now).await?;
        let occurs = self.bulk.snapshot().await?.summaries(team, vec![SearchTerm::Tag(tag.into())]).await?;
        let bounds = id_bounds(&union(occurs.into_iter().map(|summary| summary.created)));
        let read = |after, limit| self.next_tagged(team, tag, &bounds, after, limit);
        let write = async move |tx: &mut Tx, ids: Vec<EventId>| {
            let ids = Value::texts(ids);
            tx.lock_events(ids.clone()).await?;
            Ok(vec![team; tx.erase_events(ids, now).await? as usize])
        };
        self.bulk_action(entry, is_dry_run, read, write).await
    }

    /// A page has the team's other events too, so that it is short however rare the tag is.
    async fn next_tagged(
        &self,
        team: TeamId,
        tag: &str,
        bounds: &[Bounds],
        after: Option<EventId>,
        limit: usize,
    ) -> Result<Page<EventId>> {
        let from = after.map(|last| format!("{last}0")).unwrap_or_default();
        let rest = bounds.iter().filter(|(_, high)| from < *high);
        let rest = rest.map(|(low, high)| (low.max(&from).clone(), high.clone())).collect();
        let listed = format!(
            "SELECT id, type, NULL, {} FROM outhook.team_events AS listed
             WHERE team_id = $1 AND id >= :low AND id < :high ORDER BY id",
            of_event("listed.id", "tags")
        );
        let mut tx = self.bulk.snapshot().await?;
        let events: Vec<Labelled> = tx.select_between(&listed, params![team], rest, limit).await?;
        let tagged = events.iter().filter(|event| event.tags.iter().any(|own| own == tag));
        let tagged = Value::texts(tagged.map(|event| event.id));
        let sizes = format!("SELECT id, {} FROM outhook.events AS e WHERE id = ANY($1)", bytes_of_event());
        let sizes: HashMap<EventId, usize> = tx.all(&sizes, vec![tagged]).await?.into_iter().collect();
        Ok(events.iter().map(|event| (event.id, sizes.get(&event.id).copied())).collect())
    }
}
