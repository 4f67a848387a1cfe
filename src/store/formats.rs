//! The operator's own formats.
//!
//! A destination names its format by an ID that stands for one definition, and holds that row while it is saved. So
//! either the destination comes first and fixes the format, or the format's change does and the destination is refused.
use crate::clock;
use crate::model::audit::Actor;
use crate::model::destination::{Destination, Shape};
use crate::model::format::{Definition, Format, FormatName, NamedFormat, Placeholder};
use crate::model::id::{EventId, FormatId, Id};
use crate::model::time::Time;
use crate::mutex::Mutex;
use crate::store::db::{FromRow, Row, Tx, Value, params};
use crate::store::history::STILL_USED_FOR;
use crate::store::{Error, Result, Store};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

const COLUMNS: &str = "id, name, title, definition, is_used";
const MOST_COMPILED: usize = 256;
/// A search for an attempt ends after this many former destinations and deliveries of their teams.
const MOST_SEARCHED: usize = 10_000;

pub enum Deletion {
    Deleted,
    Unknown,
    HasDestination,
    HasAttempt,
    /// The search ended before it could tell.
    MayHaveAttempt,
}

/// Each is compiled once. What is kept under an ID cannot go stale.
pub(super) fn compiled(id: FormatId, definition: &str) -> Result<Arc<Format>> {
    static KEPT: Mutex<BTreeMap<FormatId, Arc<Format>>> = Mutex::new(BTreeMap::new());
    let mut kept = KEPT.lock();
    if let Some(format) = kept.get(&id) {
        return Ok(format.clone());
    }
    let format = read_definition(id, definition)?.compile().map_err(|_| damaged(id))?;
    if kept.len() >= MOST_COMPILED {
        kept.pop_first();
    }
    Ok(kept.entry(id).or_insert(Arc::new(Format { id: Some(id), ..format })).clone())
}

fn read_definition(id: FormatId, json: &str) -> Result<Definition> {
    serde_json::from_str(json).map_err(|_| damaged(id))
}

fn damaged(id: FormatId) -> Error {
    Error::Failed(format!("format {id} is damaged"))
}

impl FromRow for NamedFormat {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (id, name, title, json, fixed): (_, _, _, String, _) = FromRow::from_row(row)?;
        let definition = Definition { title, ..read_definition(id, &json)? };
        Ok(Self { name, built_in: false, fixed, definition, id: Some(id) })
    }
}

impl Store {
    pub async fn format(&self, name: FormatName) -> Result<Option<NamedFormat>> {
        let sql = format!("SELECT {COLUMNS} FROM outhook.formats WHERE name = $1");
        self.db.optional(&sql, params![name]).await
    }

    pub async fn formats(&self, after: Option<FormatName>, limit: i64) -> Result<Vec<NamedFormat>> {
        let sql = format!("SELECT {COLUMNS} FROM outhook.formats WHERE name > $1 ORDER BY name LIMIT $2");
        self.db.all(&sql, params![after.as_ref().map_or("", FormatName::as_str), limit]).await
    }

    pub async fn compiled_format(&self, name: FormatName) -> Result<Option<Arc<Format>>> {
        let sql = "SELECT id, definition FROM outhook.formats WHERE name = $1";
        let found: Option<(FormatId, String)> = self.db.optional(sql, params![name]).await?;
        found.map(|(id, definition)| compiled(id, &definition)).transpose()
    }

    /// Also those that were deleted.
    pub async fn formats_by_id(&self, ids: Vec<FormatId>) -> Result<BTreeMap<FormatId, Arc<Format>>> {
        let sql = "SELECT id, definition FROM outhook.formats WHERE id = ANY($1)";
        let rows: Vec<(FormatId, String)> = self.db.by_ids(sql, Value::texts(ids)).await?;
        rows.into_iter().map(|(id, definition)| Ok((id, compiled(id, &definition)?))).collect()
    }

    /// Gives whether it is new, and the format. None if it is fixed, and more than its title would change.
    pub async fn put_format(
        &self,
        actor: &Actor,
        name: FormatName,
        title: Option<String>,
        format: &Format,
    ) -> Result<Option<(bool, NamedFormat)>> {
        let (new_id, definition) =
            (FormatId::new(clock::now()), Definition { title, ..format.definition.clone() });
        let json = serde_json::json!(format.definition).to_string();
        let row = |id: FormatId| {
            params![id, name, definition.title, json, format.uses(Placeholder::TeamExternalId)]
        };
        let mut tx = self.db.begin().await?;
        // The update changes nothing. It waits for another request that is creating the format, and locks its row.
        let insert = format!(
            "INSERT INTO outhook.formats AS f (id, name, title, definition, uses_team_external_id, is_used)
             VALUES ($1, $2, $3, $4, $5, FALSE) ON CONFLICT (name) DO UPDATE SET title = f.title RETURNING {COLUMNS}"
        );
        let before: NamedFormat = tx.one(&insert, row(new_id)).await?;
        if before.id == Some(new_id) {
            tx.audit_change(actor, None, Some(&before)).await?;
            return tx.commit().await.map(|()| Some((true, before)));
        }
        let id = match before.id.filter(|_| before.definition.sends_as(&definition)) {
            Some(same) => same,
            None if before.fixed => return Ok(None),
            None => new_id,
        };
        let update =
            "UPDATE outhook.formats SET id = $1, title = $3, definition = $4, uses_team_external_id = $5
            WHERE name = $2";
        tx.execute(update, row(id)).await?;
        let after = NamedFormat { id: Some(id), definition, ..before.clone() };
        tx.audit_change(actor, Some(&before), Some(&after)).await?;
        tx.commit().await.map(|()| Some((false, after)))
    }

    pub async fn delete_format(&self, actor: &Actor, name: FormatName) -> Result<Deletion> {
        let obstacle = match self.format(name).await?.and_then(|format| format.id) {
            Some(id) => self.search_attempts(id).await?,
            None => return Ok(Deletion::Unknown),
        };
        let mut tx = self.db.begin().await?;
        let lock = format!("SELECT {COLUMNS} FROM outhook.formats WHERE name = $1 FOR UPDATE");
        let Some(format) = tx.optional::<NamedFormat>(&lock, params![name]).await? else {
            return Ok(Deletion::Unknown);
        };
        let user = "SELECT 1 FROM outhook.destinations WHERE format_id = $1 LIMIT 1";
        if tx.optional::<i64>(user, params![format.id]).await?.is_some() {
            return Ok(Deletion::HasDestination);
        }
        if let Some(obstacle) = obstacle {
            return Ok(obstacle);
        }
        let hide = "UPDATE outhook.formats SET name = NULL WHERE id = $1";
        let remove = if format.fixed { hide } else { "DELETE FROM outhook.formats WHERE id = $1" };
        tx.execute(remove, params![format.id]).await?;
        tx.audit_change(actor, Some(&format), None).await?;
        tx.commit().await.map(|()| Deletion::Deleted)
    }

    /// Looks only at what the teams of its former destinations were sent until then. None if it has no attempt.
    async fn search_attempts(&self, id: FormatId) -> Result<Option<Deletion>> {
        let sql = "SELECT count(*), count(CASE WHEN is_its THEN (
                SELECT 1 FROM outhook.attempts WHERE delivery_id = searched.id AND substr(shape, 1, length($3)) = $3 LIMIT 1
            ) END) FROM (
                SELECT d.id, d.destination_id = past.destination_id AS is_its FROM outhook.past_formats AS past
                LEFT JOIN outhook.deliveries AS d ON d.team_id = past.team_id AND d.id < past.events_before
                WHERE past.format_id = $1 LIMIT $2
            ) AS searched";
        let (searched, found): (usize, usize) =
            self.db.snapshot().await?.one(sql, params![id, MOST_SEARCHED, Shape::Own(id, None)]).await?;
        Ok(match (found, searched) {
            (1.., _) => Some(Deletion::HasAttempt),
            (_, MOST_SEARCHED) => Some(Deletion::MayHaveAttempt),
            _ => None,
        })
    }
}

impl Tx {
    /// Fixes the formats of destinations that are being saved, and keeps them from deletion until the commit.
    pub(super) async fn hold_formats(&mut self, destinations: &[&Destination]) -> Result<()> {
        let shared = if let Self::Postgres(_) = self { "FOR KEY SHARE" } else { "" };
        for id in BTreeSet::from_iter(destinations.iter().filter_map(|it| it.format().id)) {
            let fix = "UPDATE outhook.formats SET is_used = TRUE WHERE id = $1 AND NOT is_used";
            self.execute(fix, params![id]).await?;
            let hold = format!("SELECT 1 FROM outhook.formats WHERE id = $1 AND name IS NOT NULL {shared}");
            self.optional::<i64>(&hold, params![id]).await?.ok_or(Error::FormatChanged)?;
        }
        Ok(())
    }

    /// For destinations that are about to lose their formats.
    pub(super) async fn keep_past_formats(&mut self, of: &[&Destination], now: Time) -> Result<()> {
        let sql = "INSERT INTO outhook.past_formats (format_id, destination_id, team_id, events_before)
            VALUES ($1, $2, $3, $4) ON CONFLICT (format_id, destination_id) DO UPDATE SET events_before = $4";
        let events_before = EventId::first_at(now + STILL_USED_FOR);
        let set = |of: &&Destination| Some(params![of.format().id?, of.id, of.team_id, events_before]);
        self.execute_each(sql, of.iter().filter_map(set).collect()).await.map(drop)
    }
}
