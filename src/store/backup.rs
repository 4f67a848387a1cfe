//! A consistent copy of a SQLite database that is in use.
use super::{Error, Result};
use crate::model::time::Time;
use rusqlite::{Connection, OpenFlags};
use std::path::Path;

/// Writers carry on meanwhile. The copy appears whole, durable and with mode 0600, and never replaces a file.
/// Returns whether it is marked as a backup, which one of an earlier format cannot be.
pub fn backup(database: &Path, copy: &Path, now: Time) -> Result<bool> {
    let cannot = |error: std::io::Error| Error::Setup(format!("cannot write {}: {error}", copy.display()));
    let path = std::path::absolute(copy).map_err(cannot)?;
    let folder = path.parent().unwrap_or(&path);
    let partial = tempfile::NamedTempFile::new_in(folder).map_err(cannot)?;
    let source = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    source.execute("VACUUM INTO CAST(?1 AS TEXT)", [partial.path().as_os_str().as_encoded_bytes()])?;
    let is_marked = mark(partial.path(), now)?;
    partial.as_file().sync_all().map_err(cannot)?;
    partial.persist_noclobber(&path).map_err(|refusal| cannot(refusal.error))?;
    std::fs::File::open(folder).and_then(|folder| folder.sync_all()).map_err(cannot)?;
    Ok(is_marked)
}

fn mark(copy: &Path, now: Time) -> Result<bool> {
    let copy = Connection::open(copy)?;
    let columns =
        "SELECT count(*) FROM pragma_table_info('outhook_installation') WHERE name = 'backed_up_at'";
    let has_place = copy.query_row(columns, [], |row| row.get(0))?;
    if has_place {
        // A copy of a backup is as old as that.
        let mark = "UPDATE outhook_installation SET backed_up_at = coalesce(backed_up_at, ?1)";
        copy.execute(mark, [now.millis()])?;
    }
    Ok(has_place)
}
