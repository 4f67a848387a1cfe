//! Reading another program's database, for an import.
use super::db::{Db, params};
use super::{Location, Result};
use std::collections::HashMap;

/// The JSON of each endpoint's headers, by its ID. Svix's API hides the values of the sensitive ones.
pub async fn svix_headers(location: &Location) -> Result<HashMap<String, String>> {
    let sql = "SELECT id::text, headers::text FROM endpoint
        WHERE id > $1::text AND headers IS NOT NULL AND NOT deleted ORDER BY id LIMIT 1000";
    let (db, mut all, mut after) = (Db::connect(location).await?, HashMap::new(), String::new());
    loop {
        let rows: Vec<(String, String)> = db.all(sql, params![after]).await?;
        let Some((last, _)) = rows.last() else { return Ok(all) };
        after = last.clone();
        all.extend(rows);
    }
}
