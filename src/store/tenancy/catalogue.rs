//! The event types that the operator has described.
use crate::clock;
use crate::model::audit::{Actor, Audited};
use crate::model::catalogue::{EventType, Saved};
use crate::store::db::{ToRow, Value, json_texts, params, stored};
use crate::store::{Result, Store, audit};
use serde_json::value::RawValue;
use std::collections::HashMap;

const COLUMNS: &str = EventType::COLUMNS;

json_texts!(Box<RawValue>);
stored!(EventType { name, description, example, schema as json_schema, archived, enforce });

fn named() -> String {
    format!("SELECT {COLUMNS} FROM outhook.event_types WHERE name = ANY($1)")
}

impl Store {
    /// Stores together what `revise` makes of each of these different names, given its place and its type as it is now.
    /// Says what became of each. None, and nothing stored, if they would take the catalogue beyond `limit`.
    pub async fn revise_event_types(
        &self,
        actor: &Actor,
        names: &[String],
        limit: usize,
        dry_run: bool,
        mut revise: impl FnMut(usize, Option<&EventType>) -> Option<EventType>,
    ) -> Result<Option<Vec<Saved>>> {
        let mut tx = self.db.begin().await?;
        // Writers take turns, so the count and what they replace stay true.
        tx.lock_installation().await?;
        let count: usize = tx.one("SELECT count(*) FROM outhook.event_types", params![]).await?;
        let old: Vec<EventType> =
            tx.all(&format!("{} FOR UPDATE", named()), vec![Value::texts(names)]).await?;
        if count + names.len() - old.len() > limit.max(count) {
            return Ok(None);
        }
        let old: HashMap<_, _> = old.into_iter().map(|old| (old.name.clone(), old)).collect();
        let (mut outcomes, mut rows, mut entries) = (Vec::new(), Vec::new(), Vec::new());
        let mut schemas = Vec::new();
        let revised =
            Vec::from_iter(names.iter().enumerate().map(|(place, name)| revise(place, old.get(name))));
        for (name, new) in names.iter().zip(&revised) {
            let old = old.get(name);
            let entry =
                |new: &EventType| audit::entry(actor, old.map(Audited::snapshot), Some(new.snapshot()));
            let (Some(new), Some(entry)) = (new, new.as_ref().and_then(entry)) else {
                outcomes.push(Saved::Unchanged);
                continue;
            };
            if old.and_then(EventType::enforced_schema) != new.enforced_schema() {
                schemas.push((new.name.as_str(), new.enforced_schema()));
            }
            rows.push(params![..*new]);
            outcomes.push(if old.is_some() { Saved::Updated } else { Saved::Created });
            entries.push(entry);
        }
        if !dry_run {
            let upsert = format!(
                "INSERT INTO outhook.event_types ({COLUMNS}) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (name)
                 DO UPDATE SET description = $2, example = $3, json_schema = $4, archived = $5, enforce = $6"
            );
            tx.execute_each(&upsert, rows).await?;
            tx.enforce(schemas, clock::now()).await?;
            tx.audit_all(entries).await?;
            tx.commit().await?;
        }
        Ok(Some(outcomes))
    }

    /// The name and size in bytes of the first `limit` types whose names follow `after`. No long text is read.
    pub async fn event_type_sizes(
        &self,
        include_archived: bool,
        after: &str,
        limit: usize,
    ) -> Result<Vec<(String, usize)>> {
        let sql = "SELECT name, CAST(octet_length(description) AS BIGINT)
                + coalesce(octet_length(example), 0) + coalesce(octet_length(json_schema), 0)
            FROM outhook.event_types WHERE name > $1 AND ($2 OR NOT archived) ORDER BY name LIMIT $3";
        self.db.all(sql, params![after, include_archived, limit]).await
    }

    /// The name and description of those of `names` that are described, in no order.
    pub async fn event_type_descriptions(&self, names: &[String]) -> Result<Vec<(String, String)>> {
        let sql = "SELECT name, description FROM outhook.event_types WHERE name = ANY($1)";
        self.db.by_ids(sql, Value::texts(names)).await
    }

    /// Those of `names` that are described, in no order.
    pub async fn event_types(&self, names: &[String]) -> Result<Vec<EventType>> {
        self.db.by_ids(&named(), Value::texts(names)).await
    }

    pub async fn enforced_event_types(&self) -> Result<Vec<String>> {
        self.db.all("SELECT name FROM outhook.event_types WHERE enforce", params![]).await
    }

    pub async fn delete_event_type(&self, actor: &Actor, name: &str) -> Result<bool> {
        let sql = format!("DELETE FROM outhook.event_types WHERE name = $1 RETURNING {COLUMNS}");
        let mut tx = self.db.begin().await?;
        tx.lock_installation().await?;
        let Some(deleted) = tx.optional::<EventType>(&sql, params![name]).await? else { return Ok(false) };
        tx.enforce(Vec::from_iter(deleted.enforce.then_some((name, None))), clock::now()).await?;
        tx.audit_change(actor, Some(&deleted), None).await?;
        tx.commit().await.map(|()| true)
    }
}
