//! Bringing stored rows to the setting: a SQL publish before it is filed, and every row after a switch.
//!
//! Each server keeps writing its own setting to the installation's row if that has the other, and so puts off the walk.
//! Only when all have agreed for a while does the walk begin, so it is made once, and nothing is written behind it.
use super::Payload;
use crate::clock;
use crate::model::attempt::ERASED_RESPONSE;
use crate::model::error_code::ErrorCode;
use crate::model::time::Time;
use crate::store::db::walk::Walks;
use crate::store::db::{Tx, Value, params};
use crate::store::inbox::Entry;
use crate::store::vault::Vault;
use crate::store::{Outage, Result, Store};
use std::time::Duration;

const LOOK_EVERY: Duration = Duration::from_secs(10);
const AGREED_AFTER: Duration = Duration::from_secs(60);
const BYTES_AT_ONCE: usize = 2 << 20;

#[derive(Clone, Copy)]
enum Table {
    Events,
    Attempts,
    Requests,
}

/// They are walked from the last to the first.
const TABLES: [Table; 3] = [Table::Requests, Table::Attempts, Table::Events];

impl Table {
    fn page(self, vault: &Vault) -> String {
        let by_delivery = |table: &str, is_to_be_switched: &str, columns: &[&str]| {
            let bytes =
                Vec::from_iter(columns.iter().map(|name| format!("coalesce(octet_length({name}), 0)")));
            format!(
                "SELECT delivery_id, CAST(sum(CASE WHEN {is_to_be_switched} THEN {} END) AS BIGINT) FROM outhook.{table}
                 WHERE delivery_id > $1 GROUP BY delivery_id ORDER BY delivery_id LIMIT $2",
                bytes.join(" + ")
            )
        };
        match self {
            Self::Events => format!(
                "SELECT id, CASE WHEN {} THEN {} END FROM outhook.events WHERE id > $1 ORDER BY id LIMIT $2",
                Payload::is_to_be_switched(vault),
                Payload::BYTES
            ),
            Self::Attempts => {
                let columns = [
                    "error",
                    "response",
                    "headers",
                    "encrypted_error",
                    "encrypted_response",
                    "encrypted_headers",
                ];
                by_delivery("attempts", &attempt_is_to_be_switched(vault), &columns)
            }
            Self::Requests => {
                let [url, body] = request_columns_to_empty(vault);
                let has_either = format!("coalesce(octet_length({url}), octet_length({body})) > 0");
                by_delivery("transformed_requests", &has_either, &[url, body])
            }
        }
    }
}

pub(super) fn attempt_is_to_be_switched(vault: &Vault) -> String {
    if !vault.encrypts_payloads {
        return "coalesce(encrypted_error, encrypted_response, encrypted_headers) IS NOT NULL".into();
    }
    let quoting = ErrorCode::QUOTING.map(|(code, _)| <&str>::from(code)).join("', '");
    format!(
        "(response NOT IN ('', '{ERASED_RESPONSE}') OR headers IS NOT NULL
            OR encrypted_error IS NULL AND error_code IN ('{quoting}'))"
    )
}

pub(in crate::store) fn request_columns_to_empty(vault: &Vault) -> [&'static str; 2] {
    if vault.encrypts_payloads { ["sealed_url", "sealed_body"] } else { ["encrypted_url", "encrypted_body"] }
}

impl Store {
    /// Before they are filed, and in transactions of their own, as they may be large and an event's lock comes first.
    pub(in crate::store) async fn encrypt_sql_publishes(&self, entries: &[Entry]) -> Result<()> {
        if !self.vault.encrypts_payloads {
            return Ok(());
        }
        let (mut steps, mut bytes) = (Vec::<Vec<_>>::new(), 0);
        for entry in entries.iter().filter(|entry| entry.from_sql) {
            bytes += entry.bytes;
            match steps.last_mut().filter(|_| bytes <= BYTES_AT_ONCE) {
                Some(step) => step.push(entry.event_id),
                None => {
                    steps.push(vec![entry.event_id]);
                    bytes = entry.bytes;
                }
            }
        }
        for ids in steps {
            let vault = self.vault.clone();
            let write = async move |tx: &mut Tx| tx.switch_events(&vault, Value::texts(ids)).await;
            self.db.write().await?.transact(write).await?;
        }
        Ok(())
    }

    /// Every server runs this for as long as it lives.
    pub async fn watch_encryption(&self) {
        let mut outage = Outage::of("comparing OUTHOOK_ENCRYPT_PAYLOADS with the database");
        loop {
            let looked = self.forget_outdated_keys().await.and(self.note_setting().await);
            outage.pause_on_error(looked).await;
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    async fn note_setting(&self) -> Result<()> {
        let (read, encrypts) =
            ("SELECT encrypts_payloads FROM outhook.installation", self.vault.encrypts_payloads);
        if self.db.one::<bool>(read, params![]).await? != encrypts {
            let note = "UPDATE outhook.installation SET encrypts_payloads = $1, switch_at = $2, tables_to_switch = $3";
            self.db.execute(note, params![encrypts, clock::now() + AGREED_AFTER, TABLES.len()]).await?;
            tracing::info!(
                "OUTHOOK_ENCRYPT_PAYLOADS is now {encrypts}; stored payloads follow once all servers have agreed for a minute"
            );
        }
        Ok(())
    }

    /// One step of the walk after a switch. Returns whether more may be waiting.
    pub async fn switch_payloads(&self, walks: &mut Walks, now: Time) -> Result<bool> {
        let due = "SELECT switch_at, tables_to_switch FROM outhook.installation
            WHERE tables_to_switch > 0 AND encrypts_payloads = $1 AND switch_at <= $2";
        let due: Option<(Time, usize)> =
            self.db.optional(due, params![self.vault.encrypts_payloads, now]).await?;
        let Some((switch_at, left)) = due else { return Ok(false) };
        let (table, vault) = (TABLES[left.min(TABLES.len()) - 1], self.vault.clone());
        let write = async move |tx: &mut Tx, ids: Vec<String>| match table {
            Table::Events => tx.switch_events(&vault, Value::texts(ids)).await,
            Table::Attempts => tx.switch_attempts(&vault, Value::texts(ids)).await,
            Table::Requests => tx.switch_requests(&vault, Value::texts(ids)).await,
        };
        let (name, page) = (format!("table {left} after the switch of {switch_at}"), table.page(&self.vault));
        if walks.step(self, name, (&page, params![]), write).await?.is_none() {
            let next = "UPDATE outhook.installation SET tables_to_switch = $2 - 1 WHERE switch_at = $1 AND tables_to_switch = $2";
            if self.db.execute(next, params![switch_at, left]).await? > 0 && left == 1 {
                tracing::info!("stored payloads have followed OUTHOOK_ENCRYPT_PAYLOADS");
            }
        }
        Ok(true)
    }
}
