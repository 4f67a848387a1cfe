//! Cutting a database off from the world, for a staging copy or after its key is lost.
use super::db::{Db, Tx, params};
use super::formats::compiled;
use super::sealed_columns::{Loss, SEALED_COLUMNS, SealedColumn};
use super::vault::Vault;
use super::{Error, Keys, Location, Result, Store, leases, migrate};
use crate::clock;
use crate::model::audit::{Actor, AuditEntry, Subject};
use crate::model::destination::Destination;
use crate::model::format::Format;
use crate::model::id::FormatId;
use crate::model::kinds::Kind;
use crate::model::secret::{KeyType, SigningSecret};
use crate::model::time::Time;
use serde_json::json;
use std::fs::File;
use std::time::Duration;

const LONGEST_STATEMENT: Duration = Duration::from_secs(3600);
const DESTINATIONS_AT_ONCE: usize = 500;

pub struct Detached {
    pub destinations: usize,
    pub cancelled: u64,
}

/// Needs no old key, and leaves the database under the current key, whatever it had before.
/// One commit takes every URL and credential away, so an interruption leaves nothing half able to send.
pub async fn detach(location: &Location, keys: Keys) -> Result<Detached> {
    let db = Db::connect(location).await?;
    migrate::prepare(&db, location, false).await?;
    let (vault, now) = (Vault::with_keys(&db, keys, true)?, clock::now());
    let store = Store::assemble(db, vault);
    // Notices a restore: before any write makes its data look newer, and so that a dump's servers do not count.
    store.read_suspensions().await?;
    let Store { db, vault, .. } = &store;
    let _no_server = refuse_servers(db).await?;
    let entry = |action| AuditEntry::of_bulk(&Actor::COMMAND, action, Subject::default(), json!({}), now);

    let mut tx = db.reserve(1, LONGEST_STATEMENT).begin().await?;
    tx.retire_other_keys(vault).await?;
    let mut destinations = 0;
    for SealedColumn { table, name, when_detached, .. } in SEALED_COLUMNS {
        let sql = match when_detached {
            Loss::Row => format!("DELETE FROM outhook.{table}"),
            Loss::Value => format!("UPDATE outhook.{table} SET {name} = NULL WHERE {name} IS NOT NULL"),
            Loss::Payloads => {
                tx.detach_payload_keys(vault).await?;
                continue;
            }
            Loss::Replaced => {
                destinations = tx.strip_destinations(vault, now).await?;
                continue;
            }
        };
        tx.execute(&sql, params![]).await?;
    }
    // An earlier format has these in the clear.
    tx.execute("UPDATE outhook.transformed_requests SET body = NULL WHERE body IS NOT NULL", params![])
        .await?;
    // Troubles were those of URLs that are gone.
    for table in ["tokens", "troubles"] {
        tx.execute(&format!("DELETE FROM outhook.{table}"), params![]).await?;
    }
    tx.release_retired_keys(vault).await?;
    tx.audit(Some(entry("database.detached"))).await?;
    tx.commit().await?;

    store.upgrade_rows().await?;
    let cancelled = store.cancel_all_pending(&entry("deliveries.cancelled"), now).await?;
    Ok(Detached { destinations, cancelled })
}

/// On SQLite none can begin to send while the file is open.
async fn refuse_servers(db: &Db) -> Result<Option<File>> {
    let fix = "a server is using this database; stop them all first";
    if let Db::Sqlite(database) = db {
        return leases::keep_from_leading(database.path(), fix).map(Some);
    }
    let live = "SELECT 1 FROM outhook.nodes WHERE expires_at > outhook.now() LIMIT 1";
    let running =
        Error::Setup(format!("{fix}. One that was killed counts until its OUTHOOK_LEASE has passed"));
    db.optional::<i64>(live, params![]).await?.map_or(Ok(None), |_| Err(running))
}

impl Tx {
    /// Each that signs gets a new secret, so that it can never send unsigned. Returns how many there are.
    async fn strip_destinations(&mut self, vault: &Vault, now: Time) -> Result<usize> {
        let read = "SELECT id, kind, format_id, (SELECT definition FROM outhook.formats WHERE id = format_id)
            FROM outhook.destinations WHERE id > $1 ORDER BY id LIMIT $2";
        // Scripts are in the clear in rows of an earlier format.
        let write = "UPDATE outhook.destinations SET sealed = $2, disabled = TRUE, disabled_reason = $3, updated_at = $4,
            token_hash = NULL, transformation = NULL, disabled_transformation = NULL,
            disabled_through = NULL, has_imported_secret = FALSE,
            held_until = NULL, failing_since = NULL, standing = NULL, version = version + 1 WHERE id = $1";
        let (sealer, mut after, mut count) = (self.sealer(vault).await?, String::new(), 0);
        loop {
            let rows: Vec<(String, Kind, Option<FormatId>, Option<String>)> =
                self.all(read, params![after, DESTINATIONS_AT_ONCE]).await?;
            let Some((last, ..)) = rows.last() else { return Ok(count) };
            (after, count) = (last.clone(), count + rows.len());
            let strip = |(id, kind, format, definition): (String, Kind, Option<FormatId>, Option<String>)| {
                let own = format.zip(definition).and_then(|(id, definition)| compiled(id, &definition).ok());
                let format = own.as_deref().unwrap_or(Format::standard());
                let secret = kind.signs().then(|| format.generate_secret(KeyType::Hmac));
                let secrets = json!({"secret": secret.as_ref().map(SigningSecret::expose)}).to_string();
                params![id, sealer.seal(&id, secrets.into()), Destination::DETACHED, now]
            };
            self.execute_each(write, rows.into_iter().map(strip).collect()).await?;
        }
    }
}
