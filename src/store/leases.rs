//! Who may send: the holder of a lease row on PostgreSQL, or of a file lock on SQLite.
use super::db::postgres::silent::end_silent_transactions;
use super::db::{Db, Value, from_cell, from_row, params};
use super::{Error, Result, Store};
use crate::model::leader::Leader;
use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Its own process has given up on a statement by then.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);

/// One leader's time over one partition. A partition's terms are numbered upwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub partition: u32,
    pub partitions: u32,
    pub number: i64,
}

pub struct Lease {
    pub term: Term,
    /// None for a file lock, which lasts as long as the process.
    pub remaining: Option<Duration>,
    /// Another process has less than its share, and should be left this one.
    pub is_surplus: bool,
}

/// One process's standing in the election.
pub struct Candidate {
    db: Db,
    node: String,
    lease: Duration,
    partitions: u32,
    lock: Option<(File, Term)>,
}

impl Store {
    pub fn candidate(&self, node: &str, lease: Duration, partitions: u32) -> Result<Candidate> {
        if partitions > self.db.either(1, u32::MAX) {
            return Err(Error::Setup("OUTHOOK_PARTITIONS above 1 needs PostgreSQL; unset it".into()));
        }
        // A renewal that hangs has to leave time for another.
        let db = self.db.reserve(1, (lease / 4).max(Duration::from_millis(500)));
        Ok(Candidate { db, node: node.into(), lease, partitions, lock: None })
    }

    pub async fn leaders(&self) -> Result<Vec<Leader>> {
        match &self.db {
            Db::Sqlite(database) => Ok(last_leader(&lock_file(database.path())?).into_iter().collect()),
            Db::Postgres(_) => {
                let sql = "SELECT partition, node, term FROM outhook.leases WHERE expires_at > outhook.now() ORDER BY 1";
                self.db.all(sql, params![]).await
            }
        }
    }
}

impl Candidate {
    /// Renews `held`, gives up whatever else this node has, and takes its share of what is free if it `wants_more`.
    pub async fn stand(&mut self, held: &[Term], wants_more: bool) -> Result<Vec<Lease>> {
        let Db::Sqlite(database) = &self.db else {
            let sql = "SELECT * FROM outhook.stand_for_election($1, $2, $3, $4, $5, $6)";
            let partitions = Value::ints(held.iter().map(|term| term.partition));
            let terms = Value::ints(held.iter().map(|term| term.number));
            let lease = self.lease.as_millis() as usize;
            return self
                .db
                .all(sql, params![self.node, lease, self.partitions, partitions, terms, wants_more])
                .await;
        };
        if self.lock.is_none() && wants_more {
            let path = lock_file(database.path())?;
            self.lock = begin_term(&path, &self.node).map_err(|error| cannot_lock(&path, &error))?;
        }
        Ok(self.lock.iter().map(|&(_, term)| Lease { term, remaining: None, is_surplus: false }).collect())
    }

    /// Frees whatever locks are held for a process, or a connection of this one, that has gone silent.
    pub async fn end_silent_transactions(&self) -> Result<usize> {
        match self.db {
            Db::Sqlite(_) => Ok(0),
            Db::Postgres(_) => end_silent_transactions(&self.db, self.lease.min(LONGEST_SILENCE)).await,
        }
    }

    /// Whether stepping down can help. On SQLite a successor would fail on the same file, and send again.
    pub fn has_lease(&self) -> bool {
        self.db.either(false, true)
    }

    /// Lets the others take over at once.
    pub async fn withdraw(&mut self) -> Result<()> {
        self.lock = None;
        if let Db::Postgres(_) = self.db {
            let sql = "WITH gone AS (DELETE FROM outhook.nodes WHERE name = $1)
                UPDATE outhook.leases SET expires_at = 0 WHERE node = $1";
            self.db.execute(sql, params![self.node]).await?;
        }
        Ok(())
    }
}

/// For as long as the file is open. Fails with `fix` if a process leads, as one does whenever any is running.
pub(super) fn keep_from_leading(database: &Path, fix: &str) -> Result<File> {
    let path = lock_file(database)?;
    lock(&path).map_err(|error| cannot_lock(&path, &error))?.ok_or(Error::Setup(fix.into()))
}

fn cannot_lock(path: &Path, error: &std::io::Error) -> Error {
    Error::Unavailable(format!("cannot lock {}: {error}", path.display()))
}

/// Beside the real file, so that processes which reach it by different links take one lock.
fn lock_file(database: &Path) -> Result<PathBuf> {
    let cannot = |error| Error::Unavailable(format!("cannot find {}: {error}", database.display()));
    Ok(database.canonicalize().map_err(cannot)?.with_added_extension("lock"))
}

fn lock(path: &Path) -> std::io::Result<Option<File>> {
    let file = File::options().create(true).append(true).open(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

fn begin_term(path: &Path, node: &str) -> std::io::Result<Option<(File, Term)>> {
    let Some(mut file) = lock(path)? else { return Ok(None) };
    let leader =
        Leader { partition: 0, node: node.into(), term: last_leader(path).map_or(1, |last| last.term + 1) };
    file.set_len(0)?;
    file.write_all(&serde_json::to_vec(&leader)?)?;
    Ok(Some((file, Term { partition: 0, partitions: 1, number: leader.term })))
}

fn last_leader(lock_file: &Path) -> Option<Leader> {
    serde_json::from_slice(&std::fs::read(lock_file).ok()?).ok()
}

from_row!(Leader { partition, node, term });
from_row!(Term { partition, partitions, number });
from_row!(Lease { term, remaining, is_surplus });
from_cell!(Duration => u64: |millis| Some(Duration::from_millis(millis)));
