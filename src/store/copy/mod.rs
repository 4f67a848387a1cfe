//! Moving an installation from SQLite to PostgreSQL, in one transaction there.
mod catalogue;
mod rows;
mod source;
mod target;

pub(super) use target::refuse_unfinished;

use super::db::Tx;
use super::vault::Vault;
use super::{Error, Keys, Location, Result};
use catalogue::Table;
use rows::Tally;
use source::Source;
use std::path::Path;
use target::Target;

pub enum CopyProgress<'a> {
    Upgrading,
    Copying { table: &'a str, done: u64, total: u64 },
    Comparing,
}

pub struct Copied {
    pub tables: Vec<(String, Tally)>,
    pub is_held: bool,
}

/// `may_migrate` is about the target. The source is never migrated.
pub async fn copy(
    from: &Path,
    to: &Location,
    keys: Keys,
    may_migrate: bool,
    holds_restored: bool,
    mut report: impl FnMut(CopyProgress),
) -> Result<Copied> {
    let mut source = Source::open(from).await?;
    let target = Target::connect(to, may_migrate, source.key_check().await?).await?;
    if source.is_up_to_date().await? {
        Vault::open(&source.db, keys).await?;
        target.mark_unfinished().await?;
    } else {
        target.mark_unfinished().await?;
        report(CopyProgress::Upgrading);
        source.upgrade_privately(keys, holds_restored).await?;
    }

    let mut tx = target.begin().await?;
    let tables = catalogue::matched(source.rows(), &mut tx).await?;
    let enable_triggers = target::make_room(&mut tx, &tables).await?;
    let mut total = 0;
    for table in &tables {
        total += source.count(table).await?;
    }
    let (mut tallies, mut done) = (Vec::new(), 0);
    for table in &tables {
        let advance = |rows| {
            done += rows;
            report(CopyProgress::Copying { table: &table.name, done, total });
        };
        let tally = copy_table(&mut source, &mut tx, table, advance).await;
        let tally = tally.map_err(|error| Error::Setup(format!("table {}: {error}", table.name)))?;
        tallies.push((table.name.clone(), tally));
    }
    target::finish(&mut tx, &enable_triggers, source.last_ticket().await?).await?;

    report(CopyProgress::Comparing);
    for (table, (name, sent)) in tables.iter().zip(&tallies) {
        let (rows, checksum) = rows::tally_stored(&mut tx, table).await?;
        if (rows, checksum) != (source.count(table).await?, sent.checksum) {
            return Err(Error::Setup(format!("table {name} is not the same on both sides after copying")));
        }
    }
    let is_held = target::is_held(&mut tx).await?;
    source.refuse_if_changed().await?;
    tx.commit().await?;
    if source.has_new_events().await? {
        let fix = "an event was published into the SQLite file as the copy ended, and the copy lacks it; \
            stop that publisher, run DROP SCHEMA outhook CASCADE on the target, and copy again";
        return Err(Error::Setup(fix.into()));
    }
    Ok(Copied { tables: tallies, is_held })
}

/// The next batch is read while PostgreSQL takes the one before.
async fn copy_table(
    source: &mut Source,
    tx: &mut Tx,
    table: &Table,
    mut advance: impl FnMut(u64),
) -> Result<Tally> {
    let (Tx::Sqlite(from), Tx::Postgres(to)) = (source.rows(), tx) else {
        return Err(Error::Setup("only SQLite can be copied, and only to PostgreSQL".into()));
    };
    let (sender, mut batches) = tokio::sync::mpsc::channel(1);
    let statement =
        format!("COPY {} ({}) FROM STDIN (FORMAT binary, FREEZE)", table.in_postgres(), table.column_list());
    let table = table.clone();
    let read =
        from.run(move |sqlite| rows::read(sqlite, &table, |batch| sender.blocking_send(batch).is_ok()));
    let write = async move {
        while let Some(rows::Batch { rows, bytes }) = batches.recv().await {
            to.copy_in(&statement, bytes.into()).await?;
            advance(rows);
        }
        Result::<()>::Ok(())
    };
    let (tally, written) = tokio::join!(read, write);
    written.and(tally)
}
