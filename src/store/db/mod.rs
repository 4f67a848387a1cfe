//! One way to run a statement on either engine.
//!
//! Statements are written in PostgreSQL's spelling, and [`sqlite::translate`] lists what is rewritten for
//! SQLite. Parameters come from [`params!`], and rows are read by position into any [`FromRow`].
mod bulk;
mod checkpoint;
pub mod postgres;
mod row;
pub mod sqlite;
mod statistics;
pub mod step_size;
mod value;
pub mod walk;

pub use bulk::{Bounds, placeholders};
pub use row::{FromRow, Readable, Row, ToRow};
pub(super) use row::{from_row, stored};
pub use value::{Cell, FromCell, ToValue, Value, words};
pub(super) use value::{from_cell, json_texts, params, text_enums, to_value};

use super::{Error, Location, Result};
use std::time::Duration;

/// Tables here swing in size faster than their statistics, so the methods that read all of one are off. A join has to say
/// `key = ANY(ARRAY[given])`: a plain `=` lets the planner walk the whole index of a table that it takes for empty.
const BY_KEY_ALONE: &str = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
    SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off";

#[derive(Clone)]
pub enum Db {
    Sqlite(sqlite::Database),
    Postgres(postgres::Database),
}

impl Db {
    pub async fn connect(location: &Location) -> Result<Self> {
        Ok(match location {
            Location::Sqlite(path) => Self::Sqlite(sqlite::Database::open(path).await?),
            Location::Postgres { url, ca_file } => {
                Self::Postgres(postgres::Database::new(url, ca_file.as_deref())?)
            }
        })
    }

    /// The same database through connections that nobody else can use up. SQLite's one writer stays shared.
    pub fn reserve(&self, connections: usize, timeout: Duration) -> Self {
        match self {
            Self::Sqlite(database) => Self::Sqlite(database.reserve(connections)),
            Self::Postgres(database) => Self::Postgres(database.reserve(connections, timeout)),
        }
    }

    /// On PostgreSQL, fails rather than read from a standby, which may be behind.
    pub fn primary_only(mut self) -> Self {
        if let Self::Postgres(database) = &mut self {
            database.needs_primary = true;
        }
        self
    }

    /// On SQLite, goes ahead of other handles that wait for the writer.
    pub fn urgent(mut self) -> Self {
        if let Self::Sqlite(database) = &mut self {
            database.others = None;
        }
        self
    }

    /// Picks a statement's spelling, for the few that the engines cannot share.
    pub fn either<T>(&self, sqlite: T, postgres: T) -> T {
        match self {
            Self::Sqlite(_) => sqlite,
            Self::Postgres(_) => postgres,
        }
    }

    /// A connection outside any transaction, for code that reads the same way inside one.
    pub async fn read(&self) -> Result<Tx> {
        Ok(match self {
            Self::Sqlite(database) => Tx::Sqlite(database.readers.take().await?),
            Self::Postgres(database) => Tx::Postgres(database.connection().await?),
        })
    }

    /// Reads. A write that returns rows needs a transaction, since SQLite's readers cannot write.
    pub async fn all<T: FromRow>(&self, sql: &str, params: Vec<Value>) -> Result<Vec<T>> {
        self.read().await?.all(sql, params).await
    }

    /// Leaves out, with a line in the log, any row that this release cannot read. It is for work that must go on for
    /// the other rows, and never for a reply, which would pass for whole.
    pub async fn all_readable<T: FromRow>(&self, sql: &str, params: Vec<Value>) -> Result<Vec<T>> {
        self.all(sql, params).await.map(readable)
    }

    /// [`Self::all`] for a statement whose one parameter lists IDs. With none, the database is not asked.
    pub async fn by_ids<T: FromRow>(&self, sql: &str, ids: Value) -> Result<Vec<T>> {
        match &ids {
            Value::Texts(ids) if ids.is_empty() => Ok(Vec::new()),
            _ => self.all(sql, vec![ids]).await,
        }
    }

    /// The same for [`Self::all_readable`].
    pub async fn readable_by_ids<T: FromRow>(&self, sql: &str, ids: Value) -> Result<Vec<T>> {
        self.by_ids(sql, ids).await.map(readable)
    }

    pub async fn optional<T: FromRow>(&self, sql: &str, params: Vec<Value>) -> Result<Option<T>> {
        Ok(self.all(sql, params).await?.into_iter().next())
    }

    pub async fn one<T: FromRow>(&self, sql: &str, params: Vec<Value>) -> Result<T> {
        self.optional(sql, params).await?.ok_or_else(no_row)
    }

    /// A connection that can write, outside any transaction. On SQLite this waits for a turn with the writer.
    pub async fn write(&self) -> Result<Tx> {
        match self {
            Self::Sqlite(database) => database.writer().await.map(Tx::Sqlite),
            Self::Postgres(_) => self.read().await,
        }
    }

    /// Commits one write, and returns how many rows it changed.
    pub async fn execute(&self, sql: &str, params: Vec<Value>) -> Result<u64> {
        self.write().await?.execute(sql, params).await
    }

    pub async fn begin(&self) -> Result<Tx> {
        self.write().await?.begin("BEGIN IMMEDIATE", &[postgres::BEGIN]).await
    }

    /// [`Self::begin`] for one that finds every row by an index.
    pub async fn begin_by_key(&self) -> Result<Tx> {
        self.write().await?.begin("BEGIN IMMEDIATE", &[postgres::BEGIN, BY_KEY_ALONE]).await
    }

    /// For several reads that must agree, each by way of an index. It ends when it is dropped.
    pub async fn snapshot(&self) -> Result<Tx> {
        self.read().await?.begin("BEGIN", &[postgres::BEGIN_SNAPSHOT, BY_KEY_ALONE]).await
    }
}

/// A writing transaction, rolled back unless committed. On SQLite it holds the only writer: keep it short.
pub enum Tx {
    Sqlite(sqlite::Connection),
    Postgres(postgres::Connection),
}

impl Tx {
    async fn begin(mut self, for_sqlite: &str, for_postgres: &[&str]) -> Result<Self> {
        let Self::Postgres(connection) = &mut self else {
            return self.script(for_sqlite).await.map(|()| self);
        };
        connection.in_transaction = true;
        connection.script(&for_postgres.join("; ")).await.map(|()| self)
    }

    /// A whole transaction on a connection from [`Db::write`], which finds every row by an index. `work` may await
    /// nothing but the transaction.
    pub async fn transact<T: Send + 'static>(self, work: impl Work<T>) -> Result<T> {
        let transaction = move |writer: Self| async move {
            let mut tx = writer.begin("BEGIN IMMEDIATE", &[postgres::BEGIN, BY_KEY_ALONE]).await?;
            let result = work(&mut tx).await?;
            tx.commit().await.map(|()| result)
        };
        match self {
            Self::Sqlite(writer) => writer.in_one_trip(|writer| transaction(Self::Sqlite(writer))).await,
            Self::Postgres(_) => transaction(self).await,
        }
    }

    pub async fn all<T: FromRow>(&mut self, sql: &str, params: Vec<Value>) -> Result<Vec<T>> {
        let rows = match self {
            Self::Sqlite(connection) => {
                let sql = sqlite::translate(sql);
                connection.run(move |sqlite| sqlite::query(sqlite, &sql, &params)).await?
            }
            Self::Postgres(connection) => connection.query(sql, &params).await?,
        };
        rows.into_iter().map(|mut row| T::from_row(&mut row)).collect()
    }

    /// As [`Db::all_readable`].
    pub async fn all_readable<T: FromRow>(&mut self, sql: &str, params: Vec<Value>) -> Result<Vec<T>> {
        self.all(sql, params).await.map(readable)
    }

    pub async fn optional<T: FromRow>(&mut self, sql: &str, params: Vec<Value>) -> Result<Option<T>> {
        Ok(self.all(sql, params).await?.into_iter().next())
    }

    pub async fn one<T: FromRow>(&mut self, sql: &str, params: Vec<Value>) -> Result<T> {
        self.optional(sql, params).await?.ok_or_else(no_row)
    }

    /// Returns how many rows changed.
    pub async fn execute(&mut self, sql: &str, params: Vec<Value>) -> Result<u64> {
        match self {
            Self::Sqlite(_) => Ok(self.execute_each(sql, vec![params]).await?.into_iter().sum()),
            Self::Postgres(connection) => connection.execute(sql, &params).await,
        }
    }

    /// Runs one statement for each set of parameters, with no round trip between them.
    pub async fn execute_each(&mut self, sql: &str, sets: Vec<Vec<Value>>) -> Result<Vec<u64>> {
        match self {
            _ if sets.is_empty() => Ok(Vec::new()),
            Self::Sqlite(connection) => {
                let sql = sqlite::translate(sql);
                connection.run(move |sqlite| sqlite::execute_each(sqlite, &sql, &sets)).await
            }
            Self::Postgres(connection) => connection.execute_each(sql, &sets).await,
        }
    }

    /// Runs several statements exactly as written.
    pub async fn script(&mut self, sql: &str) -> Result<()> {
        match self {
            Self::Sqlite(connection) => {
                let sql = sql.to_owned();
                connection.run(move |sqlite| Ok(sqlite.execute_batch(&sql)?)).await
            }
            Self::Postgres(connection) => connection.script(sql).await,
        }
    }

    pub async fn commit(mut self) -> Result<()> {
        match self {
            Self::Sqlite(_) => self.script("COMMIT").await,
            Self::Postgres(connection) => connection.commit().await,
        }
    }
}

/// What [`Tx::transact`] runs. On SQLite it moves to another thread.
pub trait Work<T>: AsyncFnOnce(&mut Tx) -> Result<T> + Send + 'static {}

impl<T, F: AsyncFnOnce(&mut Tx) -> Result<T> + Send + 'static> Work<T> for F {}

fn readable<T>(rows: Vec<Readable<T>>) -> Vec<T> {
    rows.into_iter().filter_map(|Readable(row)| row.inspect_err(log_unreadable).ok()).collect()
}

pub fn log_unreadable(error: &Error) {
    tracing::error!(%error, "left out a row that cannot be read");
}

fn no_row() -> Error {
    Error::Failed("a statement returned no row".into())
}
