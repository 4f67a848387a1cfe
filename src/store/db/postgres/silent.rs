//! Ending the transactions of a process that has gone silent.
//!
//! A server that has read half of a statement, or cannot get rid of its answer, waits for its client with every lock
//! held. No timeout of PostgreSQL 16 or before fires there, and a cancel request is ignored. So the processes that are
//! left end such connections. The application may use the same role, so ours are known by a mark on each statement.
use crate::store::Result;
use crate::store::db::{Db, params};
use std::time::Duration;

const MARK: &str = "/* outhook */ ";

pub(super) fn marked(sql: &str) -> String {
    [MARK, sql].concat()
}

/// Ends those that have kept the server waiting for `patience`, or for half of that while someone needs their locks.
/// Returns how many.
pub async fn end_silent_transactions(db: &Db, patience: Duration) -> Result<usize> {
    // The age is that of the statement. One that only reads may have run for long before it began to answer.
    let sql = "WITH silent AS MATERIALIZED (
            SELECT pid FROM pg_stat_activity AS own
            WHERE datname = current_database() AND starts_with(query, $1) AND xact_start IS NOT NULL
                AND (wait_event = 'ClientRead' OR wait_event = 'ClientWrite' AND backend_xid IS NOT NULL)
                AND CASE CAST(floor(extract(epoch FROM clock_timestamp() - state_change) * 2000 / $2) AS BIGINT)
                    WHEN 0 THEN FALSE
                    WHEN 1 THEN EXISTS (
                        SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND own.pid = ANY(pg_blocking_pids(pid))
                    )
                    ELSE state_change < clock_timestamp()
                END
        ) SELECT count(*) FILTER (WHERE pg_terminate_backend(pid)) FROM silent";
    db.one(sql, params![MARK, patience.as_millis() as usize]).await
}
