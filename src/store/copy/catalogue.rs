//! What there is to copy, as the two databases themselves list it.
use crate::store::db::{Tx, params};
use crate::store::{Error, Result};
use std::collections::{BTreeMap, BTreeSet};

/// All that is not copied to something of the same name. Anything else without a counterpart stops the copy.
const NOT_COPIED: [&str; 9] = [
    // Each side keeps the record of its own schema.
    "migrations",
    // On PostgreSQL it is a view of `events`.
    "team_events",
    // Unused since formats 2 and 3. SQLite could not drop them.
    "queue.parked",
    "installation.usage_dated_at",
    // A backup's mark, which has become a hold by now.
    "installation.backed_up_at",
    // Who leads. SQLite has a lock file for that, and no row holds a term.
    "leases",
    "nodes",
    // The target's own identity, which is noted afresh.
    "origin",
    // A sequence, which goes on from SQLite's.
    "tickets",
];

const IN_SQLITE: &str =
    "SELECT substr(t.name, 9), c.name FROM sqlite_schema AS t, pragma_table_info(t.name) AS c
    WHERE t.type = 'table' AND t.name GLOB 'outhook_*'";
const IN_POSTGRES: &str = "SELECT relname::text, attname::text, typname::text
    FROM pg_class AS t JOIN pg_attribute ON attrelid = t.oid JOIN pg_type ON pg_type.oid = atttypid
    WHERE relnamespace = 'outhook'::regnamespace AND relkind IN ('r', 'p', 'S') AND attnum > 0 AND attgenerated = ''
    ORDER BY relname, attnum";

#[derive(Clone)]
pub struct Table {
    pub name: String,
    pub columns: Vec<(String, ColumnType)>,
}

/// By PostgreSQL's names and numbers for them.
#[derive(Clone, Copy, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum ColumnType {
    Bool = 16,
    Bytea = 17,
    Int8 = 20,
    Int4 = 23,
    Text = 25,
}

impl Table {
    pub fn in_sqlite(&self) -> String {
        quoted(&format!("outhook_{}", self.name))
    }

    pub fn in_postgres(&self) -> String {
        format!("outhook.{}", quoted(&self.name))
    }

    pub fn column_list(&self) -> String {
        Vec::from_iter(self.columns.iter().map(|(name, _)| quoted(name))).join(", ")
    }
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub async fn matched(source: &mut Tx, target: &mut Tx) -> Result<Vec<Table>> {
    let is_copied = |table: &str, column: &str| {
        !NOT_COPIED.contains(&table) && !NOT_COPIED.contains(&&*format!("{table}.{column}"))
    };
    let mut unmatched = BTreeSet::from_iter(source.all::<(String, String)>(IN_SQLITE, params![]).await?);
    unmatched.retain(|(table, column)| is_copied(table, column));
    let (mut tables, mut faults) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for (table, column, kind) in target.all::<(String, String, String)>(IN_POSTGRES, params![]).await? {
        match (unmatched.remove(&(table.clone(), column.clone())), kind.parse()) {
            _ if !is_copied(&table, &column) => {}
            (true, Ok(kind)) => tables.entry(table).or_default().push((column, kind)),
            (true, Err(_)) => faults.push(format!("{table}.{column} has the unknown type {kind}")),
            (false, _) => faults.push(format!("{table}.{column} is only in PostgreSQL")),
        }
    }
    faults.extend(unmatched.iter().map(|(table, column)| format!("{table}.{column} is only in SQLite")));
    if !faults.is_empty() {
        return Err(Error::Setup(format!(
            "the two schemas do not match: {}. Use the release that made them, and move out what is not Outhook's",
            faults.join("; ")
        )));
    }
    Ok(tables.into_iter().map(|(name, columns)| Table { name, columns }).collect())
}
