//! An empty database for one scenario, and plain SQL on it.
use crate::distance::relay_to;
use crate::node::CLOCK_TICKS_PER_SECOND;
use anyhow::{Context, Result};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tempfile::TempDir;
use tokio::task::spawn_blocking;
use url::Url;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, strum::Display)]
pub enum Engine {
    #[strum(to_string = "SQLite")]
    Sqlite,
    #[strum(to_string = "PostgreSQL")]
    Postgres,
}

pub enum Database {
    Sqlite(TempDir),
    /// The benchmark's own way to it, and Outhook's.
    Postgres(Url, Url),
}

pub struct Size {
    pub data: f64,
    pub wal: f64,
}

impl Database {
    /// On PostgreSQL this replaces the last one made.
    pub async fn create(engine: Engine, server: Option<&Url>, distance: Option<Duration>) -> Result<Self> {
        if engine == Engine::Sqlite {
            // The system's temporary folder may be in memory, where a sync is free.
            return Ok(Self::Sqlite(TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?));
        }
        let mut url = server.context("name a server with --postgres, or run scripts/bench")?.clone();
        let admin = Self::Postgres(url.clone(), url.clone()).connect().await?;
        admin.execute("DROP DATABASE IF EXISTS outhook_load WITH (FORCE)").await?;
        admin.execute("CREATE DATABASE outhook_load").await?;
        url.set_path("outhook_load");
        let for_outhook = distance.map_or(Ok(url.clone()), |delay| relay_to(&url, delay))?;
        Ok(Self::Postgres(url, for_outhook))
    }

    pub fn url(&self) -> String {
        match self {
            Self::Sqlite(folder) => format!("sqlite://{}", sqlite_file(folder, "").display()),
            Self::Postgres(_, url) => url.to_string(),
        }
    }

    pub async fn connect(&self) -> Result<Connection> {
        match self {
            Self::Sqlite(folder) => {
                let connection = rusqlite::Connection::open(sqlite_file(folder, ""))?;
                connection.busy_timeout(Duration::from_secs(600))?;
                connection.pragma_update(None, "cache_size", -256_000)?;
                Ok(Connection::Sqlite(Arc::new(Mutex::new(connection))))
            }
            Self::Postgres(url, _) => {
                let (client, driver) = tokio_postgres::connect(url.as_str(), tokio_postgres::NoTls).await?;
                tokio::spawn(driver);
                Ok(Connection::Postgres(client))
            }
        }
    }

    /// Does now the upkeep that a bulk write would otherwise cause during a measurement.
    pub async fn settle(&self) -> Result<()> {
        let connection = self.connect().await?;
        match self {
            Self::Sqlite(_) => connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").await,
            Self::Postgres(..) => {
                connection.execute("VACUUM ANALYZE").await?;
                connection.execute("CHECKPOINT").await
            }
        }
    }

    /// What the server's processes have used, those that ended included. SQLite's work is Outhook's own.
    pub async fn cpu_seconds(&self) -> Result<f64> {
        if let Self::Sqlite(_) = self {
            return Ok(0.0);
        }
        let ticks = "SELECT sum(ticks::bigint)::bigint FROM (
                SELECT pid::text FROM pg_stat_activity
                UNION SELECT split_part(pg_read_file('postmaster.pid'), chr(10), 1)
            ) AS process,
            unnest((string_to_array(pg_read_file('/proc/' || pid || '/stat', 0, 1000, TRUE), ' '))[14:17]) AS ticks";
        Ok(self.connect().await?.number(ticks).await? as f64 / CLOCK_TICKS_PER_SECOND)
    }

    pub async fn size(&self) -> Result<Size> {
        match self {
            Self::Sqlite(folder) => {
                let bytes =
                    |suffix| sqlite_file(folder, suffix).metadata().map_or(0.0, |file| file.len() as f64);
                Ok(Size { data: bytes(""), wal: bytes("-wal") })
            }
            Self::Postgres(..) => {
                let connection = self.connect().await?;
                let data = connection.number("SELECT pg_database_size(current_database())").await?;
                let wal = connection.number("SELECT sum(size)::bigint FROM pg_ls_waldir()").await?;
                Ok(Size { data: data as f64, wal: wal as f64 })
            }
        }
    }
}

fn sqlite_file(folder: &TempDir, suffix: &str) -> PathBuf {
    folder.path().join(format!("outhook.db{suffix}"))
}

/// Takes Outhook's tables by their PostgreSQL names on either engine.
pub enum Connection {
    Sqlite(Arc<Mutex<rusqlite::Connection>>),
    Postgres(tokio_postgres::Client),
}

impl Connection {
    pub async fn execute(&self, sql: &str) -> Result<()> {
        match self {
            Self::Sqlite(connection) => on_sqlite(connection, sql, |db, sql| db.execute_batch(sql)).await,
            Self::Postgres(client) => Ok(client.batch_execute(sql).await?),
        }
    }

    pub async fn number(&self, sql: &str) -> Result<i64> {
        match self {
            Self::Sqlite(connection) => {
                on_sqlite(connection, sql, |db, sql| db.query_one(sql, [], |row| row.get(0))).await
            }
            Self::Postgres(client) => Ok(client.query_one(sql, &[]).await?.try_get(0)?),
        }
    }
}

/// Off the thread that receives deliveries.
async fn on_sqlite<T: Send + 'static>(
    connection: &Arc<Mutex<rusqlite::Connection>>,
    sql: &str,
    work: fn(&rusqlite::Connection, &str) -> rusqlite::Result<T>,
) -> Result<T> {
    let (connection, sql) = (connection.clone(), sql.replace("outhook.", "outhook_"));
    Ok(spawn_blocking(move || work(&connection.lock().unwrap(), &sql)).await??)
}
