//! Outlasting an application's open transaction, which may hold a dedupe key or a new team's external ID.
//!
//! A write that needs one gives up its wait for the lock at once, and is tried again on connections set aside for that.
use super::db::Db;
use super::{Error, Result};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout_at};

/// As in `outhook.accept`.
pub const NO_LONG_WAIT: &str = "SET LOCAL lock_timeout = '20ms'";
const PATIENCE: Duration = Duration::from_secs(5);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Contention {
    pub aside: Db,
    /// Repeats go one at a time, which leaves a connection for writes that were only in a blocked one's group.
    repeating: Arc<Mutex<()>>,
}

impl Contention {
    pub fn new(db: &Db) -> Self {
        Self { aside: db.reserve(2, STATEMENT_TIMEOUT), repeating: Arc::default() }
    }

    /// Tries `write` on `first`, and then aside for as long as it meets a lock.
    pub async fn outlast<T, F>(&self, first: &Db, write: impl Fn(Db) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (deadline, mut pause) = (Instant::now() + PATIENCE, Duration::from_millis(20));
        let mut result = write(first.clone()).await;
        while matches!(result, Err(Error::Contended)) && Instant::now() < deadline {
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(500));
            let Ok(_turn) = timeout_at(deadline, self.repeating.lock()).await else { break };
            result = write(self.aside.clone()).await;
        }
        result
    }
}
