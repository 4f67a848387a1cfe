//! What was erased or deleted stays so.
mod overrides;
mod payloads;
mod tags;
mod teams;
mod upgrade;

use crate::harness::*;

/// Stands for what has to go.
const CARD: &str = "card-4242";

/// The tables that have `text` in some row, as text or as bytes.
async fn tables_with(site: &Site, text: &str) -> Vec<String> {
    let (sql, bytes, mut found) = (site.sql().await, hex::encode(text), Vec::new());
    for table in sql.tables().await {
        let cells = sql.rows(&format!("SELECT * FROM {table}")).await.concat();
        if cells.iter().any(|cell| cell.contains(text) || cell.contains(&bytes)) {
            found.push(table["outhook.".len()..].to_owned());
        }
    }
    found
}

async fn assert_gone(site: &Site) {
    assert_eq!(tables_with(site, CARD).await, [""; 0]);
}
