//! The URLs that attempts went to. An attempt holds only its URL's number, which costs it a byte or two. The URL stays
//! in its destination's row until it is replaced or deleted, and is then kept here, masked as ever and encrypted.
use crate::model::destination::Destination;
use crate::model::id::{DestinationId, EventId, Id};
use crate::model::time::Time;
use crate::store::db::walk::{Rows, Walks};
use crate::store::db::{Tx, Value, params};
use crate::store::vault::Vault;
use crate::store::{Result, Store};
use std::collections::HashMap;
use std::time::Duration;

/// Other processes may go on using a URL for a moment, and their clocks may differ.
pub(in crate::store) const STILL_USED_FOR: Duration = Duration::from_secs(60);

impl Store {
    pub async fn past_urls(
        &self,
        destination: DestinationId,
        numbers: impl IntoIterator<Item = u32>,
    ) -> Result<HashMap<u32, String>> {
        let sql =
            "SELECT number, sealed_url FROM outhook.past_urls WHERE destination_id = $1 AND number = ANY($2)";
        let rows: Vec<(u32, Vec<u8>)> = self.db.all(sql, params![destination, Value::ints(numbers)]).await?;
        let open = |(number, sealed): (u32, Vec<u8>)| {
            Some((number, String::from_utf8(self.vault.unseal(destination.as_str(), &sealed)?).ok()?))
        };
        Ok(rows.into_iter().filter_map(open).collect())
    }

    /// One step of deleting those that were given up before `before`, and whose team has no event left that is as old.
    /// Past formats go with them.
    pub async fn delete_past_urls(&self, walks: &mut Walks, before: Time) -> Result<bool> {
        let condition = "events_before < $3 AND (
                SELECT id FROM outhook.team_events WHERE team_id = old.team_id AND id < old.events_before ORDER BY id LIMIT 1
            ) IS NULL";
        let mut more = false;
        for (table, key) in
            [("past_urls", "destination_id, number"), ("past_formats", "format_id, destination_id")]
        {
            let rows = Rows { table, key, condition, order: "events_before", bytes: "0" };
            more |= walks.delete(self, rows, params![EventId::first_at(before)]).await?;
        }
        Ok(more)
    }
}

impl Tx {
    /// For destinations that are about to lose their URLs.
    pub async fn keep_past_urls(&mut self, vault: &Vault, of: &[&Destination], now: Time) -> Result<()> {
        if of.iter().all(|of| of.target.expose().is_none()) {
            return Ok(());
        }
        let sql = "INSERT INTO outhook.past_urls (destination_id, number, team_id, events_before, sealed_url)
            VALUES ($1, $2, $3, $4, $5)";
        let (events_before, sealer) = (EventId::first_at(now + STILL_USED_FOR), self.sealer(vault).await?);
        let set = |of: &&Destination| {
            let sealed = sealer.seal(of.id.as_str(), of.shown_url()?.into());
            Some(params![of.id, of.url_number, of.team_id, events_before, sealed])
        };
        self.execute_each(sql, of.iter().filter_map(set).collect()).await.map(drop)
    }
}
