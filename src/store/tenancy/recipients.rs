//! Destinations as the dispatcher keeps them: decrypted once, and read again only when their version changes.
use super::destination_row::{COLUMNS, Sealed};
use crate::model::destination::Destination;
use crate::model::id::DestinationId;
use crate::model::standing::Standing;
use crate::model::time::Time;
use crate::store::db::{Readable, Value};
use crate::store::{Result, Store};

type Row = (i64, Option<Standing>, Option<Time>, bool, Option<String>, Sealed);

pub struct Recipient {
    pub destination: Destination,
    /// Rises with every write to its row.
    pub version: i64,
    pub standing: Standing,
    pub tried_at: Option<Time>,
    /// Its backlog is being brought in line with a switch of `ordered`.
    pub is_reordering: bool,
    /// The test that the next pull gets.
    pub waiting_test: Option<String>,
    /// About what it takes in memory, and adds to each request.
    pub bytes: usize,
}

impl Store {
    /// Of those that have not been deleted.
    pub async fn versions(
        &self,
        ids: impl IntoIterator<Item = DestinationId>,
    ) -> Result<Vec<(DestinationId, i64)>> {
        let sql = "SELECT id, version FROM outhook.destinations WHERE id = ANY($1)";
        self.db.readable_by_ids(sql, Value::texts(ids)).await
    }

    /// Those that have not been deleted. One that cannot be read or decrypted fails alone.
    pub async fn recipients(
        &self,
        ids: impl IntoIterator<Item = DestinationId>,
    ) -> Result<Vec<(DestinationId, Result<Recipient>)>> {
        let sql = format!(
            "SELECT id, version, standing, tried_at, is_reordering, waiting_test, {COLUMNS}
             FROM outhook.destinations WHERE id = ANY($1)"
        );
        let open = |(version, standing, tried_at, is_reordering, waiting_test, sealed): Row| {
            let (bytes, standing) = (sealed.bytes(), standing.unwrap_or(Standing::Unproven));
            Ok(Recipient {
                destination: sealed.open(&self.vault)?,
                version,
                standing,
                tried_at,
                is_reordering,
                waiting_test,
                bytes,
            })
        };
        let rows = self.db.by_ids(&sql, Value::texts(ids)).await?;
        Ok(rows.into_iter().map(|(id, Readable(row))| (id, row.and_then(open))).collect())
    }
}
