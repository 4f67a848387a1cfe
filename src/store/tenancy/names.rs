//! Finding things by any name that they go by, which includes the IDs that they had in another service.
use crate::model::id::{DestinationId, EventId, Id, TeamId};
use crate::store::db::{Value, params};
use crate::store::{Result, Store};
use std::collections::HashMap;

pub enum FoundBy {
    /// Its own, or a former one.
    Id,
    ExternalId,
}

impl Store {
    /// By its ID, else its external ID, else its former ID.
    pub async fn team_known_as(&self, name: &str) -> Result<Option<(TeamId, FoundBy)>> {
        let sql = "SELECT id, coalesce(external_id = $1, FALSE) FROM outhook.teams WHERE deleted_at IS NULL AND id = coalesce(
            (SELECT id FROM outhook.teams WHERE id = $1 AND deleted_at IS NULL),
            (SELECT id FROM outhook.teams WHERE external_id = $1),
            (SELECT id FROM outhook.former_ids WHERE former_id = $1))";
        let found: Option<(TeamId, bool)> = self.db.optional(sql, params![name]).await?;
        Ok(found.map(|(id, is_external)| (id, if is_external { FoundBy::ExternalId } else { FoundBy::Id })))
    }

    /// In the same order. The last may name one that is deleted.
    pub async fn destination_known_as(&self, team: TeamId, name: &str) -> Result<Option<DestinationId>> {
        let sql = "SELECT coalesce(
            (SELECT id FROM outhook.destinations WHERE id = $2 AND team_id = $1),
            (SELECT id FROM outhook.destinations WHERE team_id = $1 AND external_id = $2),
            (SELECT id FROM outhook.former_ids WHERE former_id = $2 AND team_id = $1))";
        self.db.one(sql, params![team, name]).await
    }

    /// By its ID, else its dedupe key.
    pub async fn event_known_as(&self, team: TeamId, name: &str) -> Result<Option<EventId>> {
        let sql = "SELECT coalesce(
            (SELECT id FROM outhook.events WHERE id = $2 AND team_id = $1),
            (SELECT id FROM outhook.events WHERE team_id = $1 AND dedupe_key = $2))";
        self.db.one(sql, params![team, name]).await
    }

    pub async fn former_team_ids(&self, teams: &[TeamId]) -> Result<HashMap<TeamId, String>> {
        let sql = "SELECT id, former_id FROM outhook.former_ids WHERE team_id = ANY($1) AND id = team_id";
        Ok(self.db.by_ids(sql, Value::texts(teams.iter().copied())).await?.into_iter().collect())
    }

    pub async fn former_destination_ids(&self, team: TeamId) -> Result<HashMap<DestinationId, String>> {
        let sql = "SELECT id, former_id FROM outhook.former_ids WHERE team_id = $1 AND id != team_id";
        Ok(self.db.all(sql, params![team]).await?.into_iter().collect())
    }

    /// Whether the copy of this was deleted. One that is merely missing may be of an import that was cut short.
    pub async fn is_copy_deleted(&self, former_id: &str) -> Result<bool> {
        let sql =
            "SELECT EXISTS (SELECT 1 FROM outhook.audit WHERE action IN ('team.deleted', 'webhook.deleted')
            AND target = (SELECT id FROM outhook.former_ids WHERE former_id = $1))";
        self.db.one(sql, params![former_id]).await
    }

    /// Gives `id`, which is the team's own or a destination's, this one former ID. It need not exist yet.
    pub async fn set_former_id(&self, team: TeamId, id: impl Id, former_id: &str) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let clear = "DELETE FROM outhook.former_ids WHERE former_id = $3 OR team_id = $1 AND id = $2";
        for sql in [clear, "INSERT INTO outhook.former_ids (team_id, id, former_id) VALUES ($1, $2, $3)"] {
            tx.execute(sql, params![team, id, former_id]).await?;
        }
        tx.commit().await
    }
}
