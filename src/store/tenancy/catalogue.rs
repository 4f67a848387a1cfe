//! The event types that the operator has described.
use crate::model::catalogue::EventType;
use crate::store::db::{FromRow, Row, params};
use crate::store::{Error, Result, Store};
use serde_json::value::RawValue;

const EVENT_TYPES: &str = "SELECT name, description, example, json_schema FROM outhook.event_types";

impl FromRow for EventType {
    fn from_row(row: &mut Row) -> Result<Self> {
        let json = |text| RawValue::from_string(text).map_err(|error| Error::Failed(error.to_string()));
        let (name, description, example, schema): (_, _, _, Option<String>) = FromRow::from_row(row)?;
        Ok(Self { name, description, example: json(example)?, schema: schema.map(json).transpose()? })
    }
}

impl Store {
    /// Whether the type is new. None, and nothing stored, if it would be one more than `limit`.
    pub async fn put_event_type(&self, entry: &EventType, limit: usize) -> Result<Option<bool>> {
        let mut tx = self.db.begin().await?;
        let count = "SELECT count(*) FROM outhook.event_types";
        let before: usize = tx.one(count, params![]).await?;
        let upsert = "INSERT INTO outhook.event_types (name, description, example, json_schema) VALUES ($1, $2, $3, $4)
            ON CONFLICT (name) DO UPDATE SET description = $2, example = $3, json_schema = $4";
        let known = "SELECT 1 FROM outhook.event_types WHERE name = $1";
        let is_new = tx.optional::<i64>(known, params![entry.name]).await?.is_none();
        if is_new && before >= limit {
            return Ok(None);
        }
        let schema = entry.schema.as_deref().map(RawValue::get);
        tx.execute(upsert, params![entry.name, entry.description, entry.example.get(), schema]).await?;
        tx.commit().await.map(|()| Some(is_new))
    }

    /// All of them. The limit on describing them bounds the list.
    pub async fn event_types(&self) -> Result<Vec<EventType>> {
        self.db.all(EVENT_TYPES, params![]).await
    }

    pub async fn event_type(&self, name: &str) -> Result<Option<EventType>> {
        self.db.optional(&format!("{EVENT_TYPES} WHERE name = $1"), params![name]).await
    }

    pub async fn delete_event_type(&self, name: &str) -> Result<bool> {
        Ok(self.db.execute("DELETE FROM outhook.event_types WHERE name = $1", params![name]).await? > 0)
    }
}
