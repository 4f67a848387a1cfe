//! Which teams are paused, as the operator is told it.
use crate::model::id::TeamId;
use crate::model::time::Time;
use crate::store::Result;
use crate::store::db::{Tx, Value, params};

impl Tx {
    /// Gives each team's new sequence. That follows the clock, since a restore would set a mere count back.
    pub(super) async fn state_pause(
        &mut self,
        teams: Vec<TeamId>,
        paused: bool,
        now: Time,
    ) -> Result<Vec<(TeamId, i64)>> {
        if teams.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "UPDATE outhook.billing SET paused = $2, must_restate = FALSE,
                pause_sequence = CASE WHEN pause_sequence < $3 THEN $3 ELSE pause_sequence + 1 END
            WHERE team_id = ANY($1) RETURNING team_id, pause_sequence";
        self.all(sql, params![Value::texts(teams), paused, now]).await
    }

    /// Has the next spend check publish the present state of each team that has pausing on, changed or not.
    pub async fn restate_pauses(&mut self, now: Time) -> Result<()> {
        let sql = "UPDATE outhook.billing
            SET must_restate = TRUE, check_at = CASE WHEN check_at < $1 THEN check_at ELSE $1 END
            WHERE team_id IN (SELECT team_id FROM outhook.billing WHERE pause_on_budget ORDER BY team_id FOR UPDATE)";
        self.execute(sql, params![now]).await.map(drop)
    }
}
