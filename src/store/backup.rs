//! A consistent copy of a SQLite database that is in use.
use super::{Error, Result};
use rusqlite::{Connection, OpenFlags};
use std::path::Path;

/// Writers carry on meanwhile. The copy appears whole, durable and with mode 0600, and never replaces a file.
pub fn backup(database: &Path, copy: &Path) -> Result<()> {
    let cannot = |error: std::io::Error| Error::Setup(format!("cannot write {}: {error}", copy.display()));
    let path = std::path::absolute(copy).map_err(cannot)?;
    let folder = path.parent().unwrap_or(&path);
    let partial = tempfile::NamedTempFile::new_in(folder).map_err(cannot)?;
    let source = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    source.execute("VACUUM INTO CAST(?1 AS TEXT)", [partial.path().as_os_str().as_encoded_bytes()])?;
    partial.as_file().sync_all().map_err(cannot)?;
    partial.persist_noclobber(&path).map_err(|refusal| cannot(refusal.error))?;
    std::fs::File::open(folder).and_then(|folder| folder.sync_all()).map_err(cannot)
}
