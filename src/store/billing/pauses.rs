//! Telling the operator again who is paused.
use crate::model::time::Time;
use crate::store::Result;
use crate::store::db::{Tx, params};

impl Tx {
    /// Has the next spend check publish the present state of each team that has pausing on, changed or not.
    pub(in crate::store) async fn restate_pauses(&mut self, now: Time) -> Result<()> {
        let sql = "UPDATE outhook.billing
            SET must_restate = TRUE, check_at = CASE WHEN check_at < $1 THEN check_at ELSE $1 END
            WHERE team_id IN (SELECT team_id FROM outhook.billing WHERE pause_on_budget ORDER BY team_id FOR UPDATE)";
        self.execute(sql, params![now]).await.map(drop)
    }
}
