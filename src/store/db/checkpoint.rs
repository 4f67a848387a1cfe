//! Moving SQLite's log into the database in the background. Left to SQLite, some unlucky commit would do it.
use super::sqlite::{Pool, query};
use crate::store::{Outage, Result};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::sync::{OwnedRwLockReadGuard, RwLock};
use tokio::time::{Instant, timeout_at};

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// A page is copied once however often it was logged, so a longer log costs less for each commit.
const LONG_LOG_PAGES: i64 = 8192;
const VERY_LONG_LOG_PAGES: i64 = 2 * LONG_LOG_PAGES;
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const TRY_AGAIN_AFTER: Duration = Duration::from_millis(50);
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
    let log = checkpoint(own, "NOOP").await?;
    if log.pages < LONG_LOG_PAGES || !log.has_uncopied_pages {
        return Ok(());
    }
    reads.all_pause.store(log.pages >= VERY_LONG_LOG_PAGES, Relaxed);
    let give_up_at = Instant::now() + LONGEST_PAUSE;
    let _pause = timeout_at(give_up_at, reads.under_way.write()).await;
    // An application's commit makes a checkpoint of its own, and SQLite lets no other wait for that. So the pause is
    // kept until the commit has passed. Only a reader leaves pages uncopied, and that may be a backup of an hour.
    loop {
        let log = restart(own, writer).await?;
        if !log.was_blocked || log.has_uncopied_pages || Instant::now() >= give_up_at {
            return Ok(());
        }
        tokio::time::sleep(TRY_AGAIN_AFTER).await;
    }
}

async fn restart(own: &Arc<Pool>, writer: &Arc<Pool>) -> Result<Log> {
    // Each pass copies what was committed during the one before, so little is left when the writer has to wait.
    for _ in 0..2 {
        let log = checkpoint(own, "PASSIVE").await?;
        if log.was_blocked {
            return Ok(log);
        }
    }
    let _turn = writer.take().await?;
    checkpoint(own, "RESTART").await
}

/// Overwrites the database's old pages now, and drops the log's copies of them. An application's long read leaves
/// that to a later checkpoint.
pub async fn empty_log(writer: &Pool) -> Result<()> {
    let own = Pool::new(writer.path(), 1, PRAGMAS);
    checkpoint(&own, "PASSIVE").await?;
    checkpoint(&own, "TRUNCATE").await.map(drop)
}

/// As a checkpoint left it. One that met another checkpoint knows only that it was blocked.
#[derive(Default)]
struct Log {
    was_blocked: bool,
    pages: i64,
    has_uncopied_pages: bool,
}

async fn checkpoint(pool: &Arc<Pool>, mode: &str) -> Result<Log> {
    let sql = format!("PRAGMA wal_checkpoint({mode})");
    let rows = pool.take().await?.run(move |sqlite| query(sqlite, &sql, &[])).await?;
    let Some(mut row) = rows.into_iter().next() else { return Ok(Log::default()) };
    let (was_blocked, pages, copied): (bool, i64, i64) = super::FromRow::from_row(&mut row)?;
    Ok(Log { was_blocked, pages, has_uncopied_pages: copied < pages })
}

#[cfg(test)]
mod tests {
    use super::*;
    use rusqlite::Connection;
    use tokio::sync::Notify;

    #[tokio::test]
    async fn reads_stay_paused_until_an_applications_own_checkpoint_has_passed() {
        static IS_WAITING: Notify = Notify::const_new();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("shared.db");
        let open = || Connection::open(&path).unwrap();
        let (writing, mut checkpointing) = (open(), open());
        let long_log = "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; PRAGMA synchronous = OFF;
            CREATE TABLE files AS SELECT zeroblob(40 << 20); BEGIN IMMEDIATE";
        writing.execute_batch(long_log).unwrap();
        let wait = |_| {
            IS_WAITING.notify_one();
            std::thread::yield_now();
            true
        };
        checkpointing.busy_handler(Some(wait)).unwrap();
        std::thread::spawn(move || checkpointing.execute_batch("PRAGMA wal_checkpoint(FULL)"));
        IS_WAITING.notified().await;

        let (own, writer) = (Pool::new(&path, 1, PRAGMAS), Pool::new(&path, 1, ""));
        let reads = LongReads::default();
        let mut shortening = std::pin::pin!(shorten_log(&own, &writer, &reads));
        assert!(tokio::time::timeout(LOOK_EVERY, &mut shortening).await.is_err(), "it gave up");
        writing.execute_batch("ROLLBACK").unwrap();
        shortening.await.unwrap();

        writing.execute_batch("INSERT INTO files VALUES (1)").unwrap();
        assert!(checkpoint(&own, "NOOP").await.unwrap().pages < 10);
    }
}
