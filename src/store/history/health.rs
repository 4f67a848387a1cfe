//! The destinations that an operator may need to look at.
use crate::model::health::{Condition, TroubledDestination};
use crate::store::db::{from_row, params};
use crate::store::{Result, Store};

from_row!(TroubledDestination { id, name, team_id, team_name, pending, condition });
from_row!(Condition { disabled, held_until, failing_since, is_untried });

impl Store {
    /// The `limit` largest backlogs and the `limit` latest to start failing, in no order.
    pub async fn troubled_destinations(&self, limit: usize) -> Result<Vec<TroubledDestination>> {
        // Grouping by the queue's own order needs no sort.
        let read = "WITH backlogs AS MATERIALIZED (
                SELECT substr(substr(team_id, 9, 2) || destination_id, 3) AS id, count(*) AS pending FROM outhook.queue
                WHERE destination_id IS NOT NULL GROUP BY substr(team_id, 9, 2) || destination_id
            ), listed AS (
                SELECT id FROM (SELECT id FROM backlogs ORDER BY pending DESC LIMIT $1) AS largest
                UNION SELECT id FROM (
                    SELECT id FROM outhook.destinations WHERE failing_since IS NOT NULL AND NOT disabled
                    ORDER BY failing_since DESC LIMIT $1
                ) AS latest
            )
            SELECT d.id, d.name, d.team_id, t.name, coalesce(b.pending, 0), d.disabled, d.held_until, d.failing_since,
                d.url_number > 0 AND d.standing IS NULL
            FROM listed JOIN outhook.destinations AS d ON d.id = listed.id JOIN outhook.teams AS t ON t.id = d.team_id
            LEFT JOIN backlogs AS b ON b.id = d.id";
        self.history.all(read, params![limit]).await
    }
}
