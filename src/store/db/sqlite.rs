//! SQLite: one writer and a few readers, each used from a blocking thread.
use super::{Cell, Row, Value, checkpoint};
use crate::mutex::Mutex;
use crate::store::{Error, Result};
use futures_util::FutureExt;
use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{ErrorCode, OpenFlags, ToSql, ffi, params_from_iter};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const READERS: usize = 4;
/// How long to wait for a connection, and then for an application that holds the write lock.
const PATIENCE: Duration = Duration::from_secs(5);
const WRITER: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -16000;
    PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = 134217728";
const READER: &str = "PRAGMA query_only = ON; PRAGMA cache_size = -2000";

#[derive(Clone)]
pub struct Database {
    writer: Arc<Pool>,
    /// Lets one of this handle's users queue for the writer, so that a crowd of them costs another handle one turn.
    queue: Arc<Semaphore>,
    /// Shared by all handles but an urgent one, which so waits for one transaction at most.
    pub(super) others: Option<Arc<Semaphore>>,
    pub(super) readers: Arc<Pool>,
    pub long_reads: Arc<checkpoint::LongReads>,
}

impl Database {
    pub async fn open(path: &Path) -> Result<Self> {
        let cannot = |cause: String| Error::Setup(format!("cannot open {}: {cause}", path.display()));
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder).map_err(|error| cannot(error.to_string()))?;
        }
        let database = Self {
            writer: Pool::new(path, 1, WRITER),
            queue: Semaphore::new(1).into(),
            others: Some(Semaphore::new(1).into()),
            readers: Pool::new(path, READERS, READER),
            long_reads: Arc::default(),
        };
        // Switching to WAL does not wait for a process that is doing the same.
        for _ in 0..100 {
            match database.writer().await {
                Ok(_) => {
                    tokio::spawn(checkpoint::run(
                        Arc::downgrade(&database.writer),
                        database.long_reads.clone(),
                    ));
                    return Ok(database);
                }
                Err(Error::Contended) => tokio::time::sleep(Duration::from_millis(50)).await,
                Err(Error::Unavailable(cause) | Error::Failed(cause)) => return Err(cannot(cause)),
                Err(error) => return Err(error),
            }
        }
        Err(Error::Contended)
    }

    /// Leaves the file and its log byte for byte as they are, which even closing an ordinary connection does not.
    pub fn read_only(path: &Path) -> Self {
        let pool = Pool::with_flags(
            path,
            READERS,
            "",
            OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX,
        );
        let queue = Semaphore::new(1).into();
        Self { writer: pool.clone(), queue, others: None, readers: pool, long_reads: Arc::default() }
    }

    pub fn path(&self) -> &Path {
        self.writer.path()
    }

    pub fn reserve(&self, readers: usize) -> Self {
        Self {
            readers: Pool::new(self.path(), readers, READER),
            queue: Semaphore::new(1).into(),
            ..self.clone()
        }
    }

    /// Runs `work` so that what it deletes or replaces is gone from the files too. SQLite would only mark it as free.
    pub async fn shredding(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        let pragma = async |sql| self.writer().await?.run(move |sqlite| query(sqlite, sql, &[])).await;
        pragma("PRAGMA secure_delete = ON").await?;
        work.await?;
        pragma("PRAGMA secure_delete = OFF").await?;
        checkpoint::empty_log(&self.writer).await
    }

    pub async fn writer(&self) -> Result<Connection> {
        let _first_in_line = turn(&self.queue).await?;
        let ahead_of_others = match &self.others {
            Some(others) => Some(turn(others).await?),
            None => None,
        };
        let mut writer = self.writer.take().await?;
        writer.loan.iter_mut().zip(ahead_of_others).for_each(|(loan, turn)| loan.turns.push(turn));
        Ok(writer)
    }
}

async fn turn(of: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit> {
    let turn = tokio::time::timeout(PATIENCE, of.clone().acquire_owned()).await;
    turn.ok().and_then(Result::ok).ok_or(Error::Overloaded)
}

pub(super) struct Pool {
    path: Box<Path>,
    pragmas: &'static str,
    flags: OpenFlags,
    idle: Mutex<Vec<rusqlite::Connection>>,
    turns: Arc<Semaphore>,
}

impl Pool {
    pub fn new(path: &Path, size: usize, pragmas: &'static str) -> Arc<Self> {
        Self::with_flags(path, size, pragmas, OpenFlags::default())
    }

    fn with_flags(path: &Path, size: usize, pragmas: &'static str, flags: OpenFlags) -> Arc<Self> {
        Arc::new(Self {
            path: path.into(),
            pragmas,
            flags,
            idle: Mutex::default(),
            turns: Semaphore::new(size).into(),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub async fn take(self: &Arc<Self>) -> Result<Connection> {
        let turn = turn(&self.turns).await?;
        let idle = self.idle.lock().pop();
        let pool = self.clone();
        let sqlite = match idle {
            Some(sqlite) => sqlite,
            None => blocking(move || pool.connect()).await??,
        };
        let loan = Loan { sqlite: Some(sqlite), pool: self.clone(), turns: vec![turn] };
        Ok(Connection { loan: Some(loan), may_block: false })
    }

    fn connect(&self) -> Result<rusqlite::Connection> {
        let mut sqlite = rusqlite::Connection::open_with_flags(&self.path, self.flags)?;
        sqlite.busy_handler(Some(wait_for_lock))?;
        // Otherwise a statement with a bound LIMIT is compiled again each time it runs.
        sqlite.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        sqlite.set_prepared_statement_cache_capacity(64);
        sqlite.execute_batch(self.pragmas)?;
        Ok(sqlite)
    }
}

/// Goes back to its pool with no transaction open, on whichever thread it is dropped.
struct Loan {
    sqlite: Option<rusqlite::Connection>,
    pool: Arc<Pool>,
    /// In the order in which they are given back.
    turns: Vec<OwnedSemaphorePermit>,
}

impl Drop for Loan {
    fn drop(&mut self) {
        let is_clean = |sqlite: &rusqlite::Connection| {
            sqlite.is_autocommit() || sqlite.execute_batch("ROLLBACK").is_ok()
        };
        self.pool.idle.lock().extend(self.sqlite.take().filter(is_clean));
    }
}

pub struct Connection {
    loan: Option<Loan>,
    /// It is on a blocking thread already.
    may_block: bool,
}

impl Connection {
    /// Runs all of `work` in one trip to a blocking thread, so that the write lock never waits on the runtime.
    /// It may await nothing but this connection.
    pub async fn in_one_trip<T: Send + 'static, F: Future<Output = Result<T>>>(
        self,
        work: impl FnOnce(Self) -> F + Send + 'static,
    ) -> Result<T> {
        let done = blocking(move || work(Self { may_block: true, ..self }).now_or_never()).await?;
        done.expect("statements on a blocking thread finish at once")
    }

    pub async fn run<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&rusqlite::Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let loan =
            self.loan.take().ok_or_else(|| Error::Failed("an earlier statement was cancelled".into()))?;
        let work = move || (work(loan.sqlite.as_ref().expect("lent until dropped")), loan);
        let (result, loan) = if self.may_block { work() } else { blocking(work).await? };
        self.loan = Some(loan);
        result
    }
}

/// SQLite's own handler sleeps ever longer, and so loses the lock again and again to an application that writes often.
fn wait_for_lock(tries: i32) -> bool {
    std::thread::sleep(Duration::from_millis(1));
    Duration::from_millis(tries.unsigned_abs().into()) < PATIENCE
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Failed(error.to_string()))
}

/// Respells a PostgreSQL statement. Row locks go, because a transaction here holds the only writer.
pub fn translate(sql: &str) -> String {
    let respellings = [("outhook.", "outhook_"), ("$", "?"), (" FOR UPDATE", ""), (" SKIP LOCKED", "")];
    let mut sql = respellings.iter().fold(sql.to_owned(), |sql, (from, to)| sql.replace(from, to));
    while let Some((before, rest)) = sql.split_once("= ANY(")
        && let Some((array, after)) = rest.split_once(')')
    {
        sql = format!("{before}IN (SELECT value FROM json_each({array})){after}");
    }
    sql
}

pub fn query(sqlite: &rusqlite::Connection, sql: &str, params: &[Value]) -> Result<Vec<Row>> {
    rows(&mut *sqlite.prepare_cached(sql)?, params_from_iter(params))
}

pub fn rows(statement: &mut rusqlite::Statement, params: impl rusqlite::Params) -> Result<Vec<Row>> {
    let columns = statement.column_count();
    let read = |row: &rusqlite::Row| (0..columns).map(|column| row.get_ref(column).map(cell)).collect();
    let rows = statement.query_map(params, read)?;
    Ok(rows.map(|cells| cells.map(Row::new)).collect::<Result<_, _>>()?)
}

pub fn execute_each(sqlite: &rusqlite::Connection, sql: &str, sets: &[Vec<Value>]) -> Result<Vec<u64>> {
    let mut statement = sqlite.prepare_cached(sql)?;
    sets.iter().map(|set| Ok(statement.execute(params_from_iter(set))? as u64)).collect()
}

fn cell(value: ValueRef) -> Cell {
    match value {
        ValueRef::Null => Cell::Null,
        ValueRef::Integer(int) => Cell::Int(int),
        ValueRef::Real(real) => Cell::Bytes(real.to_string().into()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Cell::Bytes(bytes.into()),
    }
}

impl ToSql for Value {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        let json = match self {
            Self::Bool(value) => return value.to_sql(slot),
            Self::Int(value) => return value.to_sql(slot),
            Self::Text(value) => return value.to_sql(slot),
            Self::Bytes(value) => return value.to_sql(slot),
            Self::Ints(values) => serde_json::to_string(values),
            Self::Texts(values) => serde_json::to_string(values),
            Self::Blobs(values) => serde_json::to_string(values),
        };
        json.expect("numbers and strings are JSON").to_sql(slot)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let Some(failure) = error.sqlite_error() else { return Self::Failed(error.to_string()) };
        match (failure.code, failure.extended_code.get()) {
            (_, ffi::SQLITE_CONSTRAINT_UNIQUE | ffi::SQLITE_CONSTRAINT_PRIMARYKEY) => Self::Duplicate,
            (
                ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked | ErrorCode::FileLockingProtocolFailed,
                _,
            ) => Self::Contended,
            (
                ErrorCode::DiskFull
                | ErrorCode::SystemIoFailure
                | ErrorCode::OutOfMemory
                | ErrorCode::CannotOpen
                | ErrorCode::NotADatabase
                | ErrorCode::ReadOnly,
                _,
            ) => Self::Unavailable(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The leader sets aside whatever fails for a cause of its own.
    #[test]
    fn a_fault_of_the_whole_database_is_not_blamed_on_a_statement() {
        for code in [ffi::SQLITE_NOMEM, ffi::SQLITE_NOTADB, ffi::SQLITE_FULL, ffi::SQLITE_IOERR] {
            let error = rusqlite::Error::SqliteFailure(ffi::Error::new(code), None);
            assert!(matches!(Error::from(error), Error::Unavailable(_)), "{code}");
        }
    }

    #[test]
    fn respells_names_parameters_arrays_and_locks() {
        assert_eq!(
            translate("SELECT id FROM outhook.teams WHERE id = ANY($1) AND name = $2 FOR UPDATE"),
            "SELECT id FROM outhook_teams WHERE id IN (SELECT value FROM json_each(?1)) AND name = ?2",
        );
    }
}
