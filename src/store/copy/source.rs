//! The SQLite side of a copy, which is only ever opened for reading.
use super::catalogue::{Table, quoted};
use crate::store::db::{Db, Tx, params, sqlite};
use crate::store::inbox::Ticket;
use crate::store::{Error, Keys, Location, Result, Store, leases, migrate, migration_sql};
use rusqlite::types::ValueRef;
use std::fs::{DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

pub struct Source {
    pub db: Db,
    path: PathBuf,
    version: usize,
    /// The file as it was at the start.
    snapshot: Tx,
    /// The file as it is now, and its `data_version` at the start.
    watcher: (Tx, i64),
    upgraded: Option<Tx>,
    _no_server: File,
}

impl Source {
    pub async fn open(path: &Path) -> Result<Self> {
        let fix = "a server is using the SQLite database; stop them all first";
        let _no_server = leases::keep_from_leading(path, fix)?;
        let db = Db::Sqlite(sqlite::Database::read_only(path));
        let mut watcher = db.read().await?;
        let data_version = watcher.one("PRAGMA data_version", params![]).await?;
        let mut snapshot = db.snapshot().await?;
        let version = migrate::version(&db, &mut snapshot).await?;
        if version == 0 {
            let fix = "Outhook has never used this SQLite database; check OUTHOOK_DATABASE_URL";
            return Err(Error::Setup(fix.into()));
        }
        let watcher = (watcher, data_version);
        let source = Self { db, path: path.into(), version, snapshot, watcher, upgraded: None, _no_server };
        // A run that was killed may have left one.
        source.remove_private_copy();
        Ok(source)
    }

    /// No two installations have the same.
    pub async fn key_check(&mut self) -> Result<Option<Vec<u8>>> {
        self.snapshot.one("SELECT key_check FROM outhook.installation", params![]).await
    }

    /// Whether a server would start on it without changing anything.
    pub async fn is_up_to_date(&mut self) -> Result<bool> {
        let rows = "SELECT rows_format >= $1 AND key_check IS NOT NULL AND backed_up_at IS NULL FROM outhook.installation";
        let is_migrated = migration_sql(&Location::Sqlite(self.path.clone()), self.version).is_empty();
        Ok(is_migrated && self.snapshot.one(rows, params![self.version]).await?)
    }

    /// Does to a copy of the file what a server's start would, and reads that from now on.
    pub async fn upgrade_privately(&mut self, keys: Keys, holds_restored: bool) -> Result<()> {
        let folder = self.private_folder();
        let cannot = |error| Error::Setup(format!("cannot make {}: {error}", folder.display()));
        DirBuilder::new().mode(0o700).create(&folder).map_err(cannot)?;
        let file = folder.join("outhook.db");
        let name = file.as_os_str().as_encoded_bytes();
        self.db.read().await?.execute("VACUUM INTO CAST($1 AS TEXT)", params![name]).await?;
        let store = Store::open(&Location::Sqlite(file), keys, true, holds_restored).await?;
        self.upgraded = Some(store.db.snapshot().await?);
        Ok(())
    }

    /// Where the rows to copy are.
    pub fn rows(&mut self) -> &mut Tx {
        self.upgraded.as_mut().unwrap_or(&mut self.snapshot)
    }

    pub async fn count(&mut self, table: &Table) -> Result<u64> {
        self.rows().one(&format!("SELECT count(*) FROM {}", table.in_sqlite()), params![]).await
    }

    pub async fn last_ticket(&mut self) -> Result<Option<Ticket>> {
        self.rows().optional("SELECT seq FROM sqlite_sequence WHERE name = 'outhook_inbox'", params![]).await
    }

    /// An application that shares the file may go on writing to its own tables.
    pub async fn refuse_if_changed(&mut self) -> Result<()> {
        let (watcher, at_start) = &mut self.watcher;
        if watcher.one::<i64>("PRAGMA data_version", params![]).await? == *at_start {
            return Ok(());
        }
        let is_changed = digest(&mut self.snapshot).await? != digest(watcher).await?;
        let fix = if self.has_new_events().await? {
            "events were published into the SQLite file during the copy; stop the application's publishing, and copy again"
        } else if is_changed {
            "Outhook's tables in the SQLite file changed during the copy; stop whatever writes to them, and copy again"
        } else {
            return Ok(());
        };
        Err(Error::Setup(fix.into()))
    }

    pub async fn has_new_events(&mut self) -> Result<bool> {
        let count = "SELECT count(*) FROM outhook.events";
        Ok(self.snapshot.one::<u64>(count, params![]).await? < self.watcher.0.one(count, params![]).await?)
    }

    /// Beside the file, where its contents are as safe as they were.
    fn private_folder(&self) -> PathBuf {
        self.path.with_added_extension("copying")
    }

    fn remove_private_copy(&self) {
        std::fs::remove_dir_all(self.private_folder()).ok();
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        self.remove_private_copy();
    }
}

/// Of all that is in Outhook's tables, whatever their format.
async fn digest(tx: &mut Tx) -> Result<u64> {
    let tables =
        "SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB 'outhook_*' ORDER BY name";
    let tables: Vec<String> = tx.all(tables, params![]).await?;
    let Tx::Sqlite(connection) = tx else { unreachable!("the source is SQLite") };
    let hash_rows = move |sqlite: &rusqlite::Connection| {
        let mut hasher = DefaultHasher::new();
        for table in tables {
            let mut statement = sqlite.prepare(&format!("SELECT * FROM {} NOT INDEXED", quoted(&table)))?;
            let columns = statement.column_count();
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                for column in 0..columns {
                    match row.get_ref(column)? {
                        ValueRef::Null => 0u8.hash(&mut hasher),
                        ValueRef::Integer(int) => (1u8, int).hash(&mut hasher),
                        ValueRef::Real(real) => (2u8, real.to_bits()).hash(&mut hasher),
                        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => (3u8, bytes).hash(&mut hasher),
                    }
                }
            }
            table.hash(&mut hasher);
        }
        Ok(hasher.finish())
    };
    connection.run(hash_rows).await
}
