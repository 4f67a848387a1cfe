//! How much is waiting to be sent.
use super::db::params;
use super::queue::PARKED_DESTINATIONS;
use super::{Result, Store};
use crate::model::time::Time;

const MOST_BACKLOGS: usize = 10_000;

pub struct Backlog {
    pub pending: u64,
    /// When the longest-waiting delivery that nothing holds back fell due.
    pub oldest_due_at: Option<Time>,
}

impl Store {
    /// A delivery that is parked behind a disabled, held, paced or failing destination is not free to go.
    pub async fn backlog(&self, now: Time) -> Result<Backlog> {
        let sql = format!(
            "{PARKED_DESTINATIONS}
             SELECT (SELECT count(*) FROM outhook.queue), min(due_at) FROM (
                 SELECT min(due_at) AS due_at FROM outhook.queue WHERE NOT parked AND due_at <= $3
                 UNION ALL
                 SELECT (SELECT due_at FROM outhook.queue WHERE parked AND destination_id = parked_for.id
                     ORDER BY started_at LIMIT 1)
                 FROM parked_for WHERE (
                     SELECT NOT disabled AND coalesce(held_until, 0) <= $3 AND rate_limit IS NULL AND failing_since IS NULL
                     FROM outhook.destinations WHERE id = parked_for.id
                 )
             ) AS free"
        );
        let (pending, oldest_due_at) = self.db.one(&sql, params!["", MOST_BACKLOGS, now]).await?;
        Ok(Backlog { pending, oldest_due_at })
    }
}
