//! Destinations' filters: the present ones, and past ones for as long as an entry of the inbox may name them.
mod judge;

pub(super) use judge::{Case, Data, Judge};

use super::db::walk::{Rows, Walks};
use super::db::{Readable, Tx, Value, from_cell, params, to_value};
use super::{Result, Store};
use crate::model::destination::Destination;
use crate::model::filter::{Filter, FilterId, Pattern};
use crate::model::id::TeamId;
use crate::model::time::Time;
use crate::mutex::Mutex;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// Of filters' text.
const CACHED_BYTES: usize = 4 << 20;
const OVERHEAD: usize = 64;

to_value!(Filter => Text(|filter: &Filter| filter.as_str().into()), FilterId => Text(FilterId::to_string));
from_cell!(Filter => String: |text| text.parse().ok(), FilterId => String: |text| text.parse().ok());

pub(super) type Patterns = HashMap<FilterId, Arc<Pattern>>;

/// Compiled filters, and their bytes. It begins again when it is full.
#[derive(Default)]
pub(super) struct Compiled(Mutex<(Patterns, usize)>);

impl Compiled {
    fn keep(&self, id: FilterId, pattern: Arc<Pattern>, bytes: usize) {
        let mut kept = self.0.lock();
        let _freed_once_unlocked = (kept.1 > CACHED_BYTES).then(|| std::mem::take(&mut *kept));
        if kept.0.insert(id, pattern).is_none() {
            kept.1 += bytes + OVERHEAD;
        }
        drop(kept);
    }
}

impl Store {
    /// Those of the team's filters that are there and can be read.
    pub(super) async fn patterns(&self, team: TeamId, mut wanted: HashSet<FilterId>) -> Result<Patterns> {
        let mut patterns = Patterns::new();
        wanted.retain(|id| {
            let kept = self.compiled.0.lock().0.get(id).cloned();
            kept.map(|pattern| patterns.insert(*id, pattern)).is_none()
        });
        if wanted.is_empty() {
            return Ok(patterns);
        }
        let read = "SELECT filter FROM outhook.destinations WHERE team_id = $1 AND filter_id = ANY($2)
            UNION SELECT filter FROM outhook.past_filters WHERE team_id = $1 AND id = ANY($2)";
        let found: Vec<Readable<Filter>> = self.bulk.all(read, params![team, Value::texts(wanted)]).await?;
        for filter in found.into_iter().filter_map(|Readable(filter)| filter.ok()) {
            if let Ok(pattern) = filter.compile().map(Arc::new) {
                self.compiled.keep(filter.id(), pattern.clone(), filter.as_str().len());
                patterns.insert(filter.id(), pattern);
            }
            tokio::task::yield_now().await;
        }
        Ok(patterns)
    }

    /// One step of deleting those that were replaced before then. An application's transaction that is still open may
    /// name one that no entry does yet, which is why they are not deleted sooner.
    pub async fn delete_past_filters(&self, walks: &mut Walks, before: Time) -> Result<bool> {
        let condition = "replaced_at < $3 AND (
            SELECT 1 FROM outhook.inbox
            WHERE team_key = substr(old.team_id, 9) AND candidates LIKE '%' || old.id || '%' LIMIT 1
        ) IS NULL";
        let rows = Rows {
            table: "past_filters",
            key: "team_id, id",
            condition,
            order: "replaced_at",
            bytes: "octet_length(filter)",
        };
        walks.delete(self, rows, params![before]).await
    }
}

impl Tx {
    /// For a destination that is about to lose its filter.
    pub(super) async fn keep_past_filter(&mut self, of: &Destination, now: Time) -> Result<()> {
        let Some(filter) = &of.filter else { return Ok(()) };
        let keep =
            "INSERT INTO outhook.past_filters (team_id, id, filter, replaced_at) VALUES ($1, $2, $3, $4)
            ON CONFLICT (team_id, id) DO UPDATE SET replaced_at = excluded.replaced_at";
        self.execute(keep, params![of.team_id, filter.id(), *filter, now]).await.map(drop)
    }
}
