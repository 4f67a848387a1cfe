//! Keeping SQLite's plans free of statistics. An application's `ANALYZE` also covers Outhook's tables, whose sizes swing
//! from nothing to millions, and plans made for an empty queue then read all of a full one for each delivery. Without
//! statistics, SQLite takes every table for large and goes by its keys. It has no way to ignore them.
use super::{Db, params};
use crate::store::{Result, Store};

const OURS: &str = "FROM sqlite_stat1 WHERE tbl GLOB 'outhook_*'";

impl Store {
    /// Leaves the statistics of the application's own tables as they are.
    pub async fn forget_statistics(&self) -> Result<()> {
        let Db::Sqlite(_) = self.db else { return Ok(()) };
        for found in ["FROM sqlite_schema WHERE name = 'sqlite_stat1'", OURS] {
            if self.db.optional::<i64>(&format!("SELECT 1 {found} LIMIT 1"), params![]).await?.is_none() {
                return Ok(());
            }
        }
        // A change of the schema has every other connection read the statistics again, and the reset has this one.
        let forget = format!(
            "BEGIN IMMEDIATE; DELETE {OURS}; CREATE VIEW outhook_replan AS SELECT 1; DROP VIEW outhook_replan; COMMIT;
             PRAGMA writable_schema = RESET"
        );
        self.db.write().await?.script(&forget).await
    }
}
