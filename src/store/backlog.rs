//! How much is waiting to be sent.
use super::db::params;
use super::{Result, Store};
use crate::model::time::Time;

pub struct Backlog {
    pub pending: u64,
    /// When the longest-waiting delivery that nothing holds back fell due.
    pub oldest_due_at: Option<Time>,
}

impl Store {
    /// Parked deliveries wait for their own destination, so their age says nothing of the dispatcher.
    pub async fn backlog(&self, now: Time) -> Result<Backlog> {
        let sql = "SELECT (SELECT count(*) FROM outhook.queue),
            (SELECT min(due_at) FROM outhook.queue WHERE NOT parked AND due_at <= $1)";
        let (pending, oldest_due_at) = self.db.one(sql, params![now]).await?;
        Ok(Backlog { pending, oldest_due_at })
    }
}
