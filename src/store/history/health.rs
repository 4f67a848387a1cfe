//! Counts of how destinations have been doing.
use crate::model::health::{DayTally, FailingDestination, MAX_COUNTED};
use crate::model::id::{DeliveryId, DestinationId, Id, TeamId};
use crate::model::time::Time;
use crate::store::db::params;
use crate::store::{Result, Store};

impl Store {
    /// Of the destination's newest deliveries from `start` up to `end`.
    pub async fn tally(
        &self,
        team: TeamId,
        destination: DestinationId,
        start: Time,
        end: Time,
    ) -> Result<DayTally> {
        let _turn = self.history_turns.take(team).await?;
        let count =
            "SELECT count(*), count(*) FILTER (WHERE pending), count(*) FILTER (WHERE failed AND NOT pending)
            FROM (SELECT failed_at IS NOT NULL AS failed,
                    (SELECT 1 FROM outhook.queue q WHERE q.id = d.id) IS NOT NULL AS pending
                FROM outhook.deliveries d
                WHERE team_id = $1 AND destination_id = $2 AND id >= $3 AND id < $4
                ORDER BY id DESC LIMIT $5) newest";
        let (first, after) = (DeliveryId::first_at(start), DeliveryId::first_at(end));
        let (total, pending, failed): (u32, u32, u32) =
            self.history.one(count, params![team, destination, first, after, MAX_COUNTED]).await?;
        Ok(DayTally { start, delivered: total - pending - failed, pending, failed })
    }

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
