//! Moving SQLite's log into the database in the background. Left to SQLite, some unlucky commit would do it.
use super::sqlite::{Pool, query};
use crate::store::{Outage, Result};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::sync::{OwnedRwLockReadGuard, RwLock};
use tokio::time::timeout;

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// A page is copied once however often it was logged, so a longer log costs less for each commit.
const LONG_LOG_PAGES: i64 = 8192;
const VERY_LONG_LOG_PAGES: i64 = 2 * LONG_LOG_PAGES;
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A long read, such as a backup, only puts the restart off.
const PRAGMAS: &str = "PRAGMA synchronous = FULL; PRAGMA busy_timeout = 20";

/// The log can start again only between reads, and reads of history can overlap for ever. So new ones pause until
/// those under way have ended: at first only a team's that has another, and once the log is very long everyone's.
#[derive(Default)]
pub struct LongReads {
    under_way: Arc<RwLock<()>>,
    all_pause: AtomicBool,
}

impl LongReads {
    pub async fn begin(&self, is_one_of_several: bool) -> Option<OwnedRwLockReadGuard<()>> {
        if is_one_of_several || self.all_pause.load(Relaxed) {
            return Some(self.under_way.clone().read_owned().await);
        }
        self.under_way.clone().try_read_owned().ok()
    }
}

/// Ends when the database is closed.
pub async fn run(writer: Weak<Pool>, reads: Arc<LongReads>) {
    let Some(own) = writer.upgrade().map(|writer| Pool::new(writer.path(), 1, PRAGMAS)) else { return };
    let mut outage = Outage::of("checkpointing");
    while let ((), Some(writer)) = (tokio::time::sleep(LOOK_EVERY).await, writer.upgrade()) {
        outage.pause_on_error(shorten_log(&own, &writer, &reads).await).await;
    }
}

async fn shorten_log(own: &Arc<Pool>, writer: &Arc<Pool>, reads: &LongReads) -> Result<()> {
    let pages = checkpoint(own, "NOOP").await?;
    if pages < LONG_LOG_PAGES {
        return Ok(());
    }
    reads.all_pause.store(pages >= VERY_LONG_LOG_PAGES, Relaxed);
    let _pause = timeout(LONGEST_PAUSE, reads.under_way.write()).await;
    // Each pass copies what was committed during the one before, so little is left when the writer has to wait.
    checkpoint(own, "PASSIVE").await?;
    checkpoint(own, "PASSIVE").await?;
    let _turn = writer.take().await?;
    checkpoint(own, "RESTART").await.map(drop)
}

/// Overwrites the database's old pages now, and drops the log's copies of them. An application's long read leaves
/// that to a later checkpoint.
pub async fn empty_log(writer: &Pool) -> Result<()> {
    let own = Pool::new(writer.path(), 1, PRAGMAS);
    checkpoint(&own, "PASSIVE").await?;
    checkpoint(&own, "TRUNCATE").await.map(drop)
}

/// Returns how many pages the log holds, or 0 once all are copied.
async fn checkpoint(pool: &Arc<Pool>, mode: &str) -> Result<i64> {
    let sql = format!("PRAGMA wal_checkpoint({mode})");
    let rows = pool.take().await?.run(move |sqlite| query(sqlite, &sql, &[])).await?;
    let Some(mut row) = rows.into_iter().next() else { return Ok(0) };
    let (_busy, logged, copied): (bool, i64, i64) = super::FromRow::from_row(&mut row)?;
    Ok(if copied < logged { logged } else { 0 })
}
