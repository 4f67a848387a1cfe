//! The destinations that are doing worst.
use crate::model::health::{FailingDestination, MAX_COUNTED};
use crate::store::db::params;
use crate::store::{Result, Store};

impl Store {
    /// Those that have been failing longest.
    pub async fn failing_destinations(&self, limit: usize) -> Result<Vec<FailingDestination>> {
        let read = "SELECT d.id, d.name, d.team_id, t.name, d.failing_since,
                (SELECT count(*) FROM (SELECT 1 FROM outhook.queue q
                    WHERE q.team_id = d.team_id AND q.destination_id = d.id LIMIT $2) pending)
            FROM (SELECT id, name, team_id, failing_since FROM outhook.destinations
                WHERE failing_since IS NOT NULL AND NOT disabled ORDER BY failing_since LIMIT $1) d
            JOIN outhook.teams t ON t.id = d.team_id
            ORDER BY d.failing_since";
        let rows: Vec<_> = self.db.all(read, params![limit, MAX_COUNTED]).await?;
        let named = |(id, name, team_id, team_name, failing_since, pending)| FailingDestination {
            id,
            name,
            team_id,
            team_name,
            failing_since,
            pending,
        };
        Ok(rows.into_iter().map(named).collect())
    }
}
