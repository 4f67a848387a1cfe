//! Finding the first rows that pass a query, from either end, without reading the history that lies between them.
use super::periods::{Period, between, id_bounds, intersection, millisecond, overlap, union};
use super::summaries::SearchTerm;
use crate::model::history::HistoryQuery;
use crate::model::id::{EventId, Id, TeamId};
use crate::model::time::{MILLISECOND, Time};
use crate::store::Result;
use crate::store::db::{FromRow, Tx, Value, params};
use crate::store::listing::{Conditions, direction};

/// The team's nearest rows are read without asking the summaries. That is all of a small team's, and a page of most
/// filters, so only a search for something rare pays a probe for each block.
const READ_DIRECTLY: usize = 2000;
/// More types than this are not worth a probe each in every block.
const MOST_TYPES_PROBED: usize = 16;

pub struct Search<T> {
    pub team: TeamId,
    pub ascending: bool,
    /// It reads the IDs from `:low` up to `:high` in that direction, and has no `LIMIT`.
    pub select: (String, Vec<Value>),
    /// The one whose index by team and ID it walks.
    pub table: &'static str,
    /// Every row that it selects has one subject of each list.
    pub subjects: Vec<Vec<SearchTerm>>,
    pub created_at: fn(&T) -> Time,
}

impl<T: FromRow> Search<T> {
    pub async fn first(&self, tx: &mut Tx, created: Period, count: usize) -> Result<Vec<T>> {
        let Some(edge) = self.edge_of_nearest(tx, &created).await? else {
            return self.within(tx, &[created], count).await;
        };
        let (nearest, rest) = self.split(&created, edge);
        let mut found = self.within(tx, &[nearest], count).await?;
        if found.len() < count && !rest.is_empty() {
            let mut periods = vec![rest];
            for any_of in &self.subjects {
                let occurs =
                    tx.summaries(self.team, any_of.clone()).await?.into_iter().map(|summary| summary.created);
                periods = intersection(&periods, &union(occurs));
            }
            found.extend(self.within(tx, &periods, count - found.len()).await?);
        }
        Ok(found)
    }

    /// For a list that has its own order within a millisecond: the cursor's millisecond whole, and beyond it `count`
    /// rows and the rest of the millisecond that those end in.
    pub async fn whole_milliseconds(
        &self,
        tx: &mut Tx,
        mut created: Period,
        cursor: Option<Time>,
        count: usize,
    ) -> Result<Vec<T>> {
        let mut found = Vec::new();
        if let Some(cursor) = cursor {
            found = self.within(tx, &[overlap(&created, &millisecond(cursor))], usize::MAX).await?;
            created = self.split(&created, cursor).1;
        }
        let mut beyond = self.first(tx, created.clone(), count).await?;
        if let Some(last) = beyond.get(count - 1).map(self.created_at) {
            beyond.retain(|row| (self.created_at)(row) != last);
            beyond.extend(self.within(tx, &[overlap(&created, &millisecond(last))], usize::MAX).await?);
        }
        found.append(&mut beyond);
        Ok(found)
    }

    /// What is left of `created` from the cursor's millisecond on.
    pub fn onward(&self, created: Period, cursor: Option<Time>) -> Period {
        let until = cursor.map(|at| at + MILLISECOND);
        overlap(&created, &if self.ascending { between(cursor, None) } else { between(None, until) })
    }

    /// The part that is read first, which ends with the millisecond `at`, and the other.
    fn split(&self, created: &Period, at: Time) -> (Period, Period) {
        let cut = Some(if self.ascending { at + MILLISECOND } else { at });
        let (early, late) = (overlap(created, &between(None, cut)), overlap(created, &between(cut, None)));
        if self.ascending { (early, late) } else { (late, early) }
    }

    async fn within(&self, tx: &mut Tx, periods: &[Period], count: usize) -> Result<Vec<T>> {
        let mut bounds = id_bounds(periods);
        if !self.ascending {
            bounds.reverse();
        }
        tx.select_between(&self.select.0, self.select.1.clone(), bounds, count).await
    }

    /// None if all of the period is to be read directly.
    async fn edge_of_nearest(&self, tx: &mut Tx, created: &Period) -> Result<Option<Time>> {
        if self.subjects.is_empty() {
            return Ok(None);
        }
        let sql = format!(
            "SELECT id FROM outhook.{} WHERE team_id = $1 AND id >= $2 AND id < $3 ORDER BY id {} LIMIT 1 OFFSET $4",
            self.table,
            direction(self.ascending).0
        );
        let (first, after) = (EventId::first_at(created.start), EventId::first_at(created.end));
        Ok(tx.optional(&sql, params![self.team, first, after, READ_DIRECTLY]).await?.map(EventId::created_at))
    }
}

impl HistoryQuery {
    /// When its events were created. Deliveries share their event's time.
    pub(super) fn created(&self) -> Period {
        let period = between(self.since, self.until);
        self.event.map_or(period.clone(), |event| overlap(&period, &millisecond(event.created_at())))
    }

    pub(super) fn subjects(&self) -> Vec<Vec<SearchTerm>> {
        let types = self.types.iter().filter(|_| self.types.len() <= MOST_TYPES_PROBED);
        let mut subjects = vec![
            Vec::from_iter(self.destination.map(SearchTerm::Destination)),
            Vec::from_iter(types.cloned().map(SearchTerm::Type)),
            Vec::from_iter(self.channel.clone().map(SearchTerm::Channel)),
            Vec::from_iter(self.tag.clone().map(SearchTerm::Tag)),
        ];
        subjects.retain(|any_of| !any_of.is_empty() && self.event.is_none());
        subjects
    }
}

/// A column of the event whose ID is `event`.
pub fn of_event(event: &str, column: &str) -> String {
    format!("(SELECT {column} FROM outhook.events WHERE id = {event})")
}

impl Conditions {
    /// Takes the rows whose event has the query's type and labels. `column` spells each column of that event.
    pub(super) fn labelled(self, tx: &Tx, query: &HistoryQuery, column: impl Fn(&str) -> String) -> Self {
        let holds = |list| match tx {
            // Unlike `=`, GLOB reads half an emoji as U+FFFD, which is how such a tag is shown.
            Tx::Sqlite(_) => format!(
                "EXISTS (SELECT 1 FROM json_each({})
                    WHERE value GLOB replace(replace(replace({{}}, '[', '[[]'), '*', '[*]'), '?', '[?]'))",
                column(list)
            ),
            Tx::Postgres(_) => format!("{}::jsonb ? {{}}", column(list)),
        };
        match &query.types[..] {
            [] => self,
            [name] => self.and(&format!("{} =", column("type")), name),
            names => self.and_filled(&format!("{} = ANY({{}})", column("type")), Some(Value::texts(names))),
        }
        .and_filled(&holds("channels"), query.channel.as_ref())
        .and_filled(&holds("tags"), query.tag.as_ref())
    }

    /// A statement for [`Search`], which walks `key`.
    pub(super) fn walk(self, select: &str, key: &str, ascending: bool) -> (String, Vec<Value>) {
        let ((matching, params), (direction, _)) = (self.into_clause(), direction(ascending));
        (
            format!(
                "{select} WHERE {matching} AND {key} >= :low AND {key} < :high ORDER BY {key} {direction}"
            ),
            params,
        )
    }
}
