//! Finding the newest rows that pass a filter, without reading the history that lies between them.
use super::periods::{Period, id_bounds, intersection, millisecond, overlap, union};
use super::summaries::SearchTerm;
use crate::model::id::{EventId, Id, TeamId};
use crate::model::time::Time;
use crate::store::Result;
use crate::store::db::{FromRow, Tx, Value, params};

/// The team's newest rows are read without asking the summaries. That is all of a small team's, and a page of most
/// filters, so only a search for something rare pays a probe for each block.
const READ_DIRECTLY: usize = 2000;

pub struct Search<T> {
    pub team: TeamId,
    /// It reads the IDs from `:low` up to `:high`, newest first, and has no `LIMIT`.
    pub select: String,
    pub params: Vec<Value>,
    /// The one whose index by team and ID it walks.
    pub table: &'static str,
    /// Every row that it selects has all of these.
    pub subjects: Vec<SearchTerm>,
    pub created_at: fn(&T) -> Time,
}

impl<T: FromRow> Search<T> {
    pub async fn newest(&self, tx: &mut Tx, created: Period, count: usize) -> Result<Vec<T>> {
        let older = created.start..self.start_of_recent(tx, &created).await?.unwrap_or(created.start);
        let mut found = self.within(tx, &[Period { start: older.end, end: created.end }], count).await?;
        if found.len() < count && !older.is_empty() {
            let mut periods = vec![older];
            for subject in &self.subjects {
                let occurs =
                    tx.summaries(self.team, subject).await?.into_iter().map(|summary| summary.created);
                periods = intersection(&periods, &union(occurs));
            }
            found.extend(self.within(tx, &periods, count - found.len()).await?);
        }
        Ok(found)
    }

    /// The same and the rest of the millisecond that they end in, for a list that has its own order within one.
    pub async fn newest_milliseconds(&self, tx: &mut Tx, created: Period, count: usize) -> Result<Vec<T>> {
        let mut found = self.newest(tx, created.clone(), count).await?;
        if let Some(last) = found.get(count - 1).map(self.created_at) {
            found.retain(|row| (self.created_at)(row) != last);
            found.extend(self.all(tx, overlap(&created, &millisecond(last))).await?);
        }
        Ok(found)
    }

    pub async fn all(&self, tx: &mut Tx, created: Period) -> Result<Vec<T>> {
        self.within(tx, &[created], usize::MAX).await
    }

    async fn within(&self, tx: &mut Tx, periods: &[Period], count: usize) -> Result<Vec<T>> {
        tx.select_between(&self.select, self.params.clone(), id_bounds(periods), count).await
    }

    /// None if all of the period is to be read directly.
    async fn start_of_recent(&self, tx: &mut Tx, created: &Period) -> Result<Option<Time>> {
        if self.subjects.is_empty() {
            return Ok(None);
        }
        let sql = format!(
            "SELECT id FROM outhook.{} WHERE team_id = $1 AND id >= $2 AND id < $3 ORDER BY id DESC LIMIT 1 OFFSET $4",
            self.table
        );
        let (first, after) = (EventId::first_at(created.start), EventId::first_at(created.end));
        Ok(tx.optional(&sql, params![self.team, first, after, READ_DIRECTLY]).await?.map(EventId::created_at))
    }
}
