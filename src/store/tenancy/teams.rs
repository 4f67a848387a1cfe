//! Teams. A deleted one is hidden here, and stays until the chores have erased its data.
use crate::model::id::{TeamId, TeamRef};
use crate::model::page::{Page, Window};
use crate::model::team::Team;
use crate::model::time::Time;
use crate::store::db::{FromRow, Row, params};
use crate::store::listing::Conditions;
use crate::store::{Result, Store, unless_duplicate};

/// Of `outhook.teams AS t`.
pub(super) const COLUMNS: &str = "t.id, t.name, t.external_id, t.created_at,
    coalesce((SELECT paused FROM outhook.billing WHERE team_id = t.id), FALSE)";

impl FromRow for Team {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (id, name, external_id, created_at, paused) = FromRow::from_row(row)?;
        Ok(Self { id, name, external_id, created_at, paused })
    }
}

/// A condition on `outhook.teams AS t` for the live team that `team` names, and the value of its `$1`.
pub(super) fn named(team: &TeamRef) -> (&'static str, String) {
    match team {
        TeamRef::Id(id) => ("t.id = $1 AND t.deleted_at IS NULL", id.to_string()),
        TeamRef::External(external_id) => ("t.external_id = $1", external_id.clone()),
    }
}

impl Store {
    /// False if another team has its external ID.
    pub async fn insert_team(&self, team: &Team) -> Result<bool> {
        let sql = "INSERT INTO outhook.teams (id, name, external_id, created_at) VALUES ($1, $2, $3, $4)";
        unless_duplicate(
            self.db.execute(sql, params![team.id, team.name, team.external_id, team.created_at]).await,
        )
    }

    /// Inserts the team, or gives its name to the one that has its external ID, and returns what is stored.
    pub async fn upsert_team(&self, team: &Team) -> Result<Team> {
        let mut tx = self.db.begin().await?;
        let upsert = "INSERT INTO outhook.teams (id, name, external_id, created_at) VALUES ($1, $2, $3, $4)
            ON CONFLICT (external_id) DO UPDATE SET name = excluded.name";
        tx.execute(upsert, params![team.id, team.name, team.external_id, team.created_at]).await?;
        let read = format!("SELECT {COLUMNS} FROM outhook.teams AS t WHERE t.external_id = $1");
        let stored = tx.one(&read, params![team.external_id]).await?;
        tx.commit().await.map(|()| stored)
    }

    pub async fn team(&self, team: &TeamRef) -> Result<Option<Team>> {
        let (is_named, name) = named(team);
        self.db
            .optional(&format!("SELECT {COLUMNS} FROM outhook.teams AS t WHERE {is_named}"), params![name])
            .await
    }

    pub async fn teams(&self, paused: Option<bool>, window: Window<TeamId>) -> Result<Page<Team>> {
        let live = Conditions::default().always("deleted_at IS NULL");
        let (page, params) = match paused {
            Some(true) => live.always("id IN (SELECT team_id FROM outhook.billing WHERE paused)"),
            Some(false) => {
                live.always("NOT EXISTS (SELECT 1 FROM outhook.billing WHERE team_id = t.id AND paused)")
            }
            None => live,
        }
        .page(window);
        let teams = self.db.all(&format!("SELECT {COLUMNS} FROM outhook.teams AS t {page}"), params).await?;
        Ok(window.page(teams, |team: &Team| team.id))
    }

    /// Changes what is given. False if another team has the external ID.
    pub async fn update_team(
        &self,
        id: TeamId,
        name: Option<String>,
        external_id: Option<Option<String>>,
    ) -> Result<bool> {
        let sql = "UPDATE outhook.teams
            SET name = coalesce($2, name), external_id = CASE WHEN $3 THEN $4 ELSE external_id END
            WHERE id = $1 AND deleted_at IS NULL";
        unless_duplicate(
            self.db.execute(sql, params![id, name, external_id.is_some(), external_id.flatten()]).await,
        )
    }

    pub async fn delete_team(&self, id: TeamId, now: Time) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let hide = "UPDATE outhook.teams SET deleted_at = $2, external_id = NULL WHERE id = $1";
        tx.execute(hide, params![id, now]).await?;
        for sql in [
            "INSERT INTO outhook.deleted_destinations (id, team_id)
                SELECT id, team_id FROM outhook.destinations WHERE team_id = $1 FOR UPDATE",
            "DELETE FROM outhook.members WHERE team_id = $1",
            "DELETE FROM outhook.sessions WHERE team_id = $1",
        ] {
            tx.execute(sql, params![id]).await?;
        }
        let delete = "DELETE FROM outhook.destinations WHERE team_id = $1 RETURNING id";
        for destination in tx.all(delete, params![id]).await? {
            tx.leave_note(id, destination).await?;
        }
        self.commit_edit(tx, id).await
    }
}
