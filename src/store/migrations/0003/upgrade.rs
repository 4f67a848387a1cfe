//! What format 3 does to stored rows that needs the key or walks a large table. The first process to open the store
//! does it before it serves. Each step may be done twice, so one that is cut short is simply begun again.
use crate::model::error_code::ErrorCode;
use crate::model::id::{EventId, TeamId};
use crate::model::kinds::Kind;
use crate::model::target::{Target, conceal_url};
use crate::model::time::Time;
use crate::store::db::walk::ids_after;
use crate::store::db::{self, Db, FromRow, Tx, params};
use crate::store::key_use::Sealer;
use crate::store::vault::Vault;
use crate::store::{Result, Store};
use serde_json::Value;

const FORMAT: usize = 3;

/// Gives the parameters of a row's update, if it needs one.
type Change<T> = fn(&Vault, &Sealer, &str, T) -> Result<Option<Vec<db::Value>>>;

impl Store {
    pub(super) async fn upgrade_rows(&self) -> Result<()> {
        if self.db.one::<usize>("SELECT rows_format FROM outhook.installation", params![]).await? >= FORMAT {
            return Ok(());
        }
        let steps = async {
            self.upgrade_destinations().await?;
            self.list_old_secrets().await?;
            self.seal_scripts_bodies().await?;
            self.conceal_audited_urls().await?;
            self.clean_alerts().await?;
            self.finish_erasures().await
        };
        match &self.db {
            Db::Sqlite(database) => database.shredding(steps).await?,
            Db::Postgres(_) => steps.await?,
        }
        self.db.execute("UPDATE outhook.installation SET rows_format = $1", params![FORMAT]).await.map(drop)
    }

    /// Seals scripts, and orders what goes to a FIFO queue.
    async fn upgrade_destinations(&self) -> Result<()> {
        let read =
            "SELECT id, kind, sealed, transformation, disabled_transformation FROM outhook.destinations
            WHERE kind = 'sqs' OR coalesce(transformation, disabled_transformation) IS NOT NULL";
        let write = "UPDATE outhook.destinations SET sealed = $2, transformation = NULL, disabled_transformation = NULL,
            is_reordering = is_reordering OR $3 AND NOT ordered, ordered = ordered OR $3 WHERE id = $1";
        self.rewrite(
            (read, "coalesce(transformation, disabled_transformation, '')"),
            write,
            |vault, sealer, id, (kind, sealed, on, off): (Kind, Vec<u8>, Option<String>, Option<String>)| {
                let plain = vault.unseal_destination(id, &sealed)?;
                let mut secrets: Value = serde_json::from_slice(&plain).unwrap_or_default();
                for (name, script) in [("transformation", on), ("disabled_transformation", off)] {
                    script.into_iter().for_each(|script| secrets[name] = script.into());
                }
                let target = Target::stored(kind, secrets["url"].as_str().and_then(|url| url.parse().ok()));
                Ok(Some(params![id, sealer.seal(id, secrets.to_string().into()), target.keeps_order()]))
            },
        )
        .await
    }

    /// The one old secret becomes a list. A row that cannot be opened signs nothing, and must not stop the start.
    async fn list_old_secrets(&self) -> Result<()> {
        let read = "SELECT id, sealed FROM outhook.destinations";
        let write = "UPDATE outhook.destinations SET sealed = $2 WHERE id = $1";
        self.rewrite((read, "sealed"), write, |vault, sealer, id, sealed: Vec<u8>| {
            let plain = vault.unseal_destination(id, &sealed).unwrap_or_default();
            let mut secrets: Value = serde_json::from_slice(&plain).unwrap_or_default();
            let old = secrets.as_object_mut().and_then(|secrets| secrets.remove("previous_secret"));
            Ok(old.map(|old| {
                secrets["old_secrets"] = vec![old].into();
                params![id, sealer.seal(id, secrets.to_string().into())]
            }))
        })
        .await
    }

    async fn seal_scripts_bodies(&self) -> Result<()> {
        let read = "SELECT delivery_id AS id, request_digest, body FROM outhook.transformed_requests
            WHERE body IS NOT NULL";
        let write = "UPDATE outhook.transformed_requests SET body = NULL, sealed_body = $3
            WHERE delivery_id = $1 AND request_digest = $2";
        self.rewrite((read, "body"), write, |_, sealer, id, (digest, body): (i64, Vec<u8>)| {
            Ok(Some(params![id, digest, sealer.seal(id, body)]))
        })
        .await
    }

    async fn conceal_audited_urls(&self) -> Result<()> {
        let read = "SELECT id, changes FROM outhook.audit WHERE action LIKE 'webhook.%'";
        let write = "UPDATE outhook.audit SET changes = $2 WHERE id = $1";
        self.rewrite((read, "changes"), write, |_, _, id, changes: String| {
            let concealed = conceal_at(&changes, &["/url/from", "/url/to"]);
            Ok((concealed != changes).then(|| params![id, concealed]))
        })
        .await
    }

    /// Takes out the queries of URLs, and what scripts said.
    async fn clean_alerts(&self) -> Result<()> {
        let read =
            format!("SELECT id, data, message FROM outhook.events WHERE team_id = '{}'", TeamId::OPERATOR);
        let write = "UPDATE outhook.events SET data = $2, message = $3 WHERE id = $1";
        self.rewrite((&read, "data"), write, |_, _, id, (data, message): (String, Option<String>)| {
            let concealed = conceal_at(&data, &["/webhook_url"]);
            let message = message.map(|message| conceal_at(&message, &["/fields/2/value"]));
            let cleaned = unquote_at(&concealed, &["/last_error"]);
            let message =
                message.map(|message| unquote_at(&message, &["/fields/2/value", "/fields/3/value"]));
            Ok((cleaned != data).then(|| params![id, cleaned, message]))
        })
        .await
    }

    /// Erasing a payload used to leave what quotes it, and its deliveries pending. The audit log says which they were.
    async fn finish_erasures(&self) -> Result<()> {
        let erased = "SELECT id, 0 FROM outhook.audit WHERE action = 'event.payload_erased' AND id > $1 ORDER BY id LIMIT $2";
        let read = |after, limit| ids_after(&self.bulk, erased, params![], after, limit);
        let write = async move |tx: &mut Tx, ids| {
            // Each erasure takes its locks in order, but several do not. So processes that start together take turns.
            tx.lock_installation().await?;
            let entries = "SELECT team_id, target, created_at FROM outhook.audit WHERE id = ANY($1)";
            let entries: Vec<(TeamId, EventId, Time)> = tx.all(entries, vec![db::Value::texts(ids)]).await?;
            for (team, event, erased_at) in entries {
                tx.erase_payload(team, event, None, erased_at).await?;
            }
            Ok(())
        };
        self.walk().finish(read, write).await
    }

    /// `rows` selects an ID and the rest of a row, which weighs what its `largest` column does.
    async fn rewrite<T: FromRow + Send + 'static>(
        &self,
        (rows, largest): (&str, &str),
        update: &'static str,
        change: Change<T>,
    ) -> Result<()> {
        let page = &format!(
            "SELECT id, octet_length({largest}) FROM ({rows}) AS found WHERE id > $1 ORDER BY id LIMIT $2"
        );
        let read = |after, limit| ids_after(&self.bulk, page, params![], after, limit);
        let lock = format!("SELECT * FROM ({rows}) AS found WHERE id = ANY($1) ORDER BY id FOR UPDATE");
        let vault = self.vault.clone();
        let write = async move |tx: &mut Tx, ids| {
            let rows: Vec<(String, T)> = tx.all(&lock, vec![db::Value::texts(ids)]).await?;
            let sealer = tx.sealer(&vault).await?;
            let sets = rows.into_iter().filter_map(|(id, row)| change(&vault, &sealer, &id, row).transpose());
            tx.execute_each(update, sets.collect::<Result<_>>()?).await.map(drop)
        };
        self.walk().finish(read, write).await
    }
}

fn conceal_at(json: &str, pointers: &[&str]) -> String {
    replace_at(json, pointers, conceal_url)
}

fn unquote_at(json: &str, pointers: &[&str]) -> String {
    let unquoted = ErrorCode::QUOTING.map(|(_, words)| words);
    replace_at(json, pointers, |error| {
        unquoted.into_iter().find(|words| error.starts_with(words)).unwrap_or(error).into()
    })
}

/// Changes the texts at these JSON pointers, and leaves every other byte as it is.
fn replace_at(json: &str, pointers: &[&str], change: impl Fn(&str) -> String) -> String {
    let parsed: Value = serde_json::from_str(json).unwrap_or_default();
    let texts = pointers.iter().filter_map(|pointer| parsed.pointer(pointer)?.as_str());
    let quoted = |text: &str| Value::from(text).to_string();
    texts.fold(json.into(), |json, text| json.replace(&quoted(text), &quoted(&change(text))))
}
