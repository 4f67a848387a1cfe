//! Encrypting everything afresh under the current key, while servers run.
use super::db::{Db, ToValue, Value, params};
use super::queue::retry_on_deadlock;
use super::sealed_columns::{Loss, Owner, SEALED_COLUMNS, SealedColumn};
use super::vault::Vault;
use super::{Error, Keys, Location, Result, Store, migrate};
use crate::clock::Clock;

/// Few, since a script's body may be large.
const ROWS_IN_A_COMMIT: usize = 100;

/// A row's owner, its number or 0, and what is sealed.
type SealedRow = (Vec<u8>, i64, Option<Vec<u8>>);

/// Returns how many destinations there were. After an interruption both keys are still needed, and it is run again.
pub async fn rekey(location: &Location, keys: Keys, clock: Clock) -> Result<usize> {
    let db = Db::connect(location).await?;
    migrate::prepare(&db, location, false).await?;
    let vault = Vault::open(&db, keys).await?;
    let store = Store::assemble(db, vault, clock);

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
    async fn reseal(&self, column: &SealedColumn) -> Result<()> {
        let SealedColumn { table, name, owner: Owner::Text(owner) | Owner::Bytes(owner), number, .. } =
            column;
        let (key, given) = match number {
            Some(number) => (format!("{owner}, {number}"), "$3, $4"),
            None => (owner.to_string(), "$3"),
        };
        let read = format!(
            "SELECT {owner}, {}, {name} FROM outhook.{table} WHERE ({key}) > ({})
             ORDER BY {key} LIMIT {ROWS_IN_A_COMMIT}",
            number.unwrap_or("0"),
            if number.is_some() { "$1, $2" } else { "$1" },
        );
        // A value that has changed since it was read is erased, or under the current key.
        let write =
            format!("UPDATE outhook.{table} SET {name} = $1 WHERE {name} = $2 AND ({key}) = ({given})");
        let mut after = key_of(column, &[], 0);
        loop {
            let rows: Vec<SealedRow> = self.bulk.all(&read, after).await?;
            let Some((owner, number, _)) = rows.last() else { return Ok(()) };
            after = key_of(column, owner, *number);
            retry_on_deadlock(|| self.reseal_rows(column, &write, &rows)).await?;
        }
    }

    async fn reseal_rows(&self, column: &SealedColumn, write: &str, rows: &[SealedRow]) -> Result<()> {
        let mut tx = self.bulk.begin().await?;
        let (sealer, mut sets) = (tx.sealer(&self.vault).await?, Vec::new());
        for (owner, number, sealed) in rows {
            let Some(sealed) = sealed else { continue };
            let bound_to = match column.owner {
                Owner::Text(_) => String::from_utf8_lossy(owner).into_owned(),
                Owner::Bytes(_) => hex::encode(owner),
            };
            match self.vault.unseal(&bound_to, sealed) {
                Some(plain) => {
                    let values = params![sealer.seal(&bound_to, plain), *sealed];
                    sets.push([values, key_of(column, owner, *number)].concat());
                }
                None if column.when_detached == Loss::Replaced => {
                    let fix = "delete it, or give its key as OUTHOOK_PREVIOUS_SECRET_KEY, and run this again";
                    return Err(Error::Setup(format!("no key opens destination {bound_to}; {fix}")));
                }
                // It was lost before, and nobody could delete it to let this go on.
                None => {}
            }
        }
        tx.execute_each(write, sets).await?;
        tx.commit().await
    }
}

fn key_of(column: &SealedColumn, owner: &[u8], number: i64) -> Vec<Value> {
    let owner = match column.owner {
        Owner::Text(_) => String::from_utf8_lossy(owner).into_owned().to_value(),
        Owner::Bytes(_) => owner.to_value(),
    };
    std::iter::once(owner).chain(column.number.map(|_| number.to_value())).collect()
}
