//! Deleting usage that no period needs any more.
use crate::model::time::Time;
use crate::store::db::walk::Walks;
use crate::store::db::{Tx, Value, params};
use crate::store::{Result, Store};
use std::collections::BTreeSet;

impl Store {
    /// One step of deleting the records kept from before `before`, with their teams' daily totals, periods and
    /// noted alerts of that age. Returns whether more may be waiting.
    pub async fn delete_old_usage(&self, walks: &mut Walks, before: Time) -> Result<bool> {
        let oldest = "SELECT team_id || ' ' || id, 0 FROM outhook.usage WHERE kept_from < $3 ORDER BY kept_from LIMIT $2";
        let write = async move |tx: &mut Tx, old: Vec<String>| {
            let old: Vec<_> = old.iter().filter_map(|key| key.split_once(' ')).collect();
            // The ID may have been reported anew since it was read. The `+ 0` keeps the planner to the primary key.
            let delete = "DELETE FROM outhook.usage WHERE team_id = $1 AND id = $2 AND kept_from + 0 < $3";
            tx.execute_each(delete, old.iter().map(|&(team, id)| params![team, id, before]).collect())
                .await?;
            let teams = Value::texts(BTreeSet::from_iter(old.iter().map(|(team, _)| *team)));
            for (table, time) in
                [("usage_days", "day"), ("spend_alerts", "period_start"), ("billing_periods", "ends_at")]
            {
                let delete = format!("DELETE FROM outhook.{table} WHERE team_id = ANY($1) AND {time} < $2");
                tx.execute(&delete, params![teams, before]).await?;
            }
            Ok(())
        };
        Ok(walks.step(self, "usage", (oldest, params![before]), write).await?.is_some())
    }
}
