//! Credentials of every kind, and every place where one must not turn up.
mod marker;
mod payloads;
mod upgrade;

use crate::harness::*;

/// Every row of every table, with bytes in hexadecimal.
async fn all_rows(site: &Site) -> String {
    let (sql, mut rows) = (site.sql().await, String::new());
    let tables = match site.engine {
        Engine::Sqlite => "SELECT name FROM sqlite_schema WHERE type = 'table'",
        Engine::Postgres => "SELECT 'outhook.' || tablename FROM pg_tables WHERE schemaname = 'outhook'",
    };
    for table in sql.rows(tables).await.concat() {
        for row in sql.rows(&format!("SELECT * FROM {table}")).await {
            rows += &format!("{table}: {}\n", row.join(" "));
        }
    }
    rows
}

#[track_caller]
fn assert_nowhere(text: &str, credentials: &[&str]) {
    for credential in credentials {
        let leak =
            text.lines().find(|line| line.contains(credential) || line.contains(&hex::encode(credential)));
        assert_eq!(leak, None, "{credential}");
    }
}
