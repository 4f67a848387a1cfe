//! Encrypting everything afresh under the current key, while servers run.
use super::db::{Db, Tx, Value, params};
use super::sealed_columns::{Loss, SEALED_COLUMNS, SealedColumn, TableKey};
use super::vault::Vault;
use super::{Error, Keys, Location, Result, Store, migrate};

/// A row's owner, and its number or 0.
type RowKey = (Vec<u8>, i64);

/// Returns how many destinations there were. After an interruption both keys are still needed, and it is run again.
pub async fn rekey(location: &Location, keys: Keys) -> Result<usize> {
    let db = Db::connect(location).await?;
    migrate::prepare(&db, location, false).await?;
    let vault = Vault::open(&db, keys).await?;
    let store = Store::assemble(db, vault);

    // First, so that nothing is written under the old key behind the walk.
    let mut tx = store.bulk.begin().await?;
    tx.retire_other_keys(&store.vault).await?;
    tx.commit().await?;
    store.upgrade_rows().await?;
    for column in &SEALED_COLUMNS {
        store.reseal(column).await?;
    }
    let mut tx = store.bulk.begin().await?;
    tx.release_retired_keys(&store.vault).await?;
    tx.commit().await?;
    store.bulk.one("SELECT count(*) FROM outhook.destinations", params![]).await
}

impl Store {
    async fn reseal(&self, column: &'static SealedColumn) -> Result<()> {
        let SealedColumn { table, name, .. } = column;
        let (key, padding, first, second) = match column.key {
            TableKey::TextAndNumber(owner, number) => (format!("{owner}, {number}"), "", "$1, $2", "$3, $4"),
            TableKey::Text(owner) | TableKey::Bytes(owner) => (owner.into(), ", 0", "$1", "$2"),
        };
        let select = |what: &str| format!("SELECT {key}{padding}, {what} FROM outhook.{table}");
        let page =
            &format!("{} WHERE ({key}) > ({first}) ORDER BY {key}", select(&format!("octet_length({name})")));
        let read = |after: Option<RowKey>, limit: usize| async move {
            self.bulk.all(&format!("{page} LIMIT {limit}"), key_of(column, &after.unwrap_or_default())).await
        };
        let lock = format!(
            "{} WHERE ({key}) >= ({first}) AND ({key}) <= ({second}) AND {name} IS NOT NULL ORDER BY {key} FOR UPDATE",
            select(name)
        );
        let change =
            format!("UPDATE outhook.{table} SET {name} = {} WHERE ({key}) = ({first})", &second[..2]);
        let vault = self.vault.clone();
        let write = async move |tx: &mut Tx, keys: Vec<RowKey>| {
            let ends = [&keys[0], &keys[keys.len() - 1]].map(|key| key_of(column, key)).concat();
            let rows: Vec<(RowKey, Vec<u8>)> = tx.all(&lock, ends).await?;
            let (sealer, mut sets) = (tx.sealer(&vault).await?, Vec::new());
            for (key @ (owner, _), sealed) in &rows {
                let bound_to = match column.key {
                    TableKey::Bytes(_) => hex::encode(owner),
                    _ => String::from_utf8_lossy(owner).into_owned(),
                };
                match vault.unseal(&bound_to, sealed) {
                    Some(plain) => {
                        sets.push([key_of(column, key), params![sealer.seal(&bound_to, plain)]].concat())
                    }
                    None if column.when_detached == Loss::Replaced => {
                        let fix =
                            "delete it, or give its key as OUTHOOK_PREVIOUS_SECRET_KEY, and run this again";
                        return Err(Error::Setup(format!("no key opens destination {bound_to}; {fix}")));
                    }
                    // It was lost before, and nobody could delete it to let this go on.
                    None => {}
                }
            }
            tx.execute_each(&change, sets).await.map(drop)
        };
        self.walk().finish(read, write).await
    }
}

fn key_of(column: &SealedColumn, (owner, number): &RowKey) -> Vec<Value> {
    match column.key {
        TableKey::Text(_) => params![*String::from_utf8_lossy(owner)],
        TableKey::TextAndNumber(..) => params![*String::from_utf8_lossy(owner), *number],
        TableKey::Bytes(_) => params![*owner],
    }
}
