//! Deleting usage that no period needs any more.
use crate::model::id::TeamId;
use crate::model::time::Time;
use crate::store::db::{Value, params};
use crate::store::{Result, Store};
use std::collections::BTreeSet;

impl Store {
    /// Deletes up to `limit` records kept from before `before`, with their teams' daily totals, periods and
    /// noted alerts of that age. Returns how many records.
    pub async fn delete_old_usage(&self, before: Time, limit: usize) -> Result<usize> {
        let oldest = "SELECT team_id, id FROM outhook.usage WHERE kept_from < $1 ORDER BY kept_from LIMIT $2";
        let old: Vec<(TeamId, String)> = self.db.all(oldest, params![before, limit]).await?;
        if old.is_empty() {
            return Ok(0);
        }
        let records = old.iter().map(|(team, id)| params![*team, id, before]).collect();
        let teams = Value::texts(BTreeSet::from_iter(old.iter().map(|(team, _)| *team)));
        let mut tx = self.db.begin().await?;
        // The ID may have been reported anew since the read above. The `+ 0` keeps the planner to the primary key.
        let delete = "DELETE FROM outhook.usage WHERE team_id = $1 AND id = $2 AND kept_from + 0 < $3";
        tx.execute_each(delete, records).await?;
        for (table, time) in
            [("usage_days", "day"), ("spend_alerts", "period_start"), ("billing_periods", "ends_at")]
        {
            let delete = format!("DELETE FROM outhook.{table} WHERE team_id = ANY($1) AND {time} < $2");
            tx.execute(&delete, params![teams, before]).await?;
        }
        tx.commit().await.map(|()| old.len())
    }
}
