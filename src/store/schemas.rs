//! The schemas of enforced types.
use super::Result;
use super::db::{Tx, params};
use crate::model::time::Time;

impl Tx {
    /// Has each of these types held to its schema from now on, or to none. The caller has locked the installation.
    pub(super) async fn enforce(&mut self, changes: Vec<(&str, Option<&str>)>, now: Time) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        // A count could come round again after a restore.
        let fresh = || rand::random_range(1..i64::MAX);
        let replace = "UPDATE outhook.enforced_schemas SET replaced_at = $2 WHERE event_type = $1 AND replaced_at IS NULL";
        self.execute_each(replace, changes.iter().map(|&(name, _)| params![name, now]).collect()).await?;
        let add = "INSERT INTO outhook.enforced_schemas (id, event_type, json_schema) VALUES ($1, $2, $3)";
        let rows = changes.iter().filter_map(|&(name, schema)| Some(params![fresh(), name, schema?]));
        self.execute_each(add, rows.collect()).await?;
        self.execute("UPDATE outhook.installation SET schemas_version = $1", params![fresh()]).await.map(drop)
    }
}
