//! Teams. A deleted one is hidden here, and stays until the chores have erased its data. Its external ID is remembered
//! for longer, so that a late SQL publish does not make the team again.
use crate::clock;
use crate::model::audit::{Actor, Snapshot, Subject};
use crate::model::id::{TeamId, TeamRef};
use crate::model::page::{Page, Scan, Window};
use crate::model::team::Team;
use crate::model::time::Time;
use crate::store::contention::NO_LONG_WAIT;
use crate::store::db::walk::{Rows, Walks};
use crate::store::db::{Db, Tx, Value, from_row, params};
use crate::store::listing::Conditions;
use crate::store::{Result, Store, audit, unless_duplicate};
use serde_json::json;

/// Of `outhook.teams AS t`.
pub(super) const COLUMNS: &str =
    "t.id, t.name, t.external_id, t.metadata, t.retain_for, t.max_destinations, t.created_at,
    coalesce(t.updated_at, t.created_at), coalesce((SELECT paused FROM outhook.billing WHERE team_id = t.id), FALSE)";

pub(super) const INSERT: &str = "INSERT INTO outhook.teams AS t (id, name, external_id, metadata, retain_for, max_destinations, created_at)
    VALUES ($1, $2, $3, $4, $5, $6, $7)";

pub(super) fn values(team: &Team) -> Vec<Value> {
    params![
        team.id,
        team.name,
        team.external_id,
        team.metadata,
        team.retain_for,
        team.max_destinations,
        team.created_at
    ]
}

from_row!(Team {
    id,
    name,
    external_id,
    metadata,
    retain_for,
    max_destinations,
    created_at,
    updated_at,
    paused
});

/// A condition on `outhook.teams AS t` for the live team that `team` names, and the value of its `$1`.
pub fn named(team: &TeamRef) -> (&'static str, String) {
    match team {
        TeamRef::Id(id) => ("t.id = $1 AND t.deleted_at IS NULL", id.to_string()),
        TeamRef::External(external_id) => ("t.external_id = $1", external_id.clone()),
    }
}

impl Store {
    /// A transaction that gives a team an external ID, which an application's SQL publish may have just taken.
    async fn naming_team<T, F>(&self, work: impl Fn(Tx) -> F + Sync) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let work = &work;
        let write = |db: Db| async move {
            let mut tx = db.begin().await?;
            if let Db::Postgres(_) = db {
                tx.script(NO_LONG_WAIT).await?;
            }
            work(tx).await
        };
        self.contention.outlast(&self.db, write).await
    }

    /// False if another team has its external ID.
    pub async fn insert_team(&self, actor: &Actor, team: &Team) -> Result<bool> {
        let insert = |mut tx: Tx| async move {
            tx.execute(INSERT, values(team)).await?;
            tx.commit_team(actor, None, team).await
        };
        unless_duplicate(self.naming_team(insert).await)
    }

    /// Inserts the team, or applies `edit` to the one that has its external ID. Returns what is stored.
    pub async fn upsert_team(
        &self,
        actor: &Actor,
        team: &Team,
        edit: &(impl Fn(&mut Team) + Sync),
    ) -> Result<Team> {
        self.naming_team(|mut tx| async move {
            // The update changes nothing. It waits for another request that is creating the team, and locks its row.
            let insert =
                format!("{INSERT} ON CONFLICT (external_id) DO UPDATE SET name = t.name WHERE FALSE");
            if tx.execute(&insert, values(team)).await? > 0 {
                return tx.commit_team(actor, None, team).await.map(|()| team.clone());
            }
            let read =
                format!("SELECT {COLUMNS} FROM outhook.teams AS t WHERE t.external_id = $1 FOR UPDATE");
            let before: Team = tx.one(&read, params![team.external_id]).await?;
            tx.replace_team(actor, before, edit).await
        })
        .await
    }

    pub async fn team(&self, team: &TeamRef) -> Result<Option<Team>> {
        let (is_named, name) = named(team);
        let sql = format!("SELECT {COLUMNS} FROM outhook.teams AS t WHERE {is_named}");
        self.db.optional(&sql, params![name]).await
    }

    pub async fn teams(
        &self,
        paused: Option<bool>,
        name: Option<&str>,
        window: Window<TeamId>,
    ) -> Result<Page<Team>> {
        let live = Conditions::default().always("deleted_at IS NULL").containing(&self.db, "name", name);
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

    /// All but the built-in one.
    pub async fn scan_teams(&self, scan: Scan<TeamId>) -> Result<Page<Team>> {
        let live = Conditions::default().always("deleted_at IS NULL").and("id !=", TeamId::OPERATOR);
        let (page, params) = live.scan(scan);
        let teams = self.db.all(&format!("SELECT {COLUMNS} FROM outhook.teams AS t {page}"), params).await?;
        Ok(scan.window.page(teams, |team: &Team| team.id))
    }

    /// Applies `edit` under the row's lock. False if another team has the external ID that it gives.
    pub async fn update_team(
        &self,
        actor: &Actor,
        id: TeamId,
        edit: &(impl Fn(&mut Team) + Sync),
    ) -> Result<bool> {
        let update = |mut tx: Tx| async move {
            let Some(before) = tx.lock_team(id).await? else { return Ok(()) };
            tx.replace_team(actor, before, edit).await.map(drop)
        };
        unless_duplicate(self.naming_team(update).await)
    }

    pub async fn delete_team(&self, actor: &Actor, id: TeamId, now: Time) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let Some(team) = tx.lock_team(id).await? else { return Ok(()) };
        // This entry outlives the team, so it belongs to no team and holds nothing but its IDs.
        let subject = Subject { team_id: None, ..Subject::team(id) };
        let before = Snapshot::new("team", subject, json!({"external_id": team.external_id}));
        tx.audit(audit::entry(actor, Some(before), None)).await?;
        let hide = "UPDATE outhook.teams SET deleted_at = $2, external_id = NULL, metadata = NULL,
            payload_key = NULL, payload_key_id = NULL WHERE id = $1";
        tx.execute(hide, params![id, now]).await?;
        if let Some(external_id) = &team.external_id {
            let remember =
                "INSERT INTO outhook.deleted_external_ids (external_id, deleted_at) VALUES ($1, $2)
                ON CONFLICT (external_id) DO UPDATE SET deleted_at = $2";
            tx.execute(remember, params![external_id, now]).await?;
        }
        for sql in [
            "INSERT INTO outhook.deleted_destinations (id, team_id)
                SELECT id, team_id FROM outhook.destinations WHERE team_id = $1 ORDER BY id FOR UPDATE",
            "DELETE FROM outhook.members WHERE team_id = $1",
            "DELETE FROM outhook.sessions WHERE team_id = $1",
        ] {
            tx.execute(sql, params![id]).await?;
        }
        let delete = "DELETE FROM outhook.destinations WHERE team_id = $1 RETURNING id";
        for destination in tx.all(delete, params![id]).await? {
            tx.leave_note(id, destination).await?;
        }
        self.commit_edit(tx, id).await.inspect(|()| self.keyring.forget(id))
    }

    /// One step of forgetting the external IDs of teams deleted before `before`.
    pub async fn forget_external_ids(&self, walks: &mut Walks, before: Time) -> Result<bool> {
        let (table, key) = ("deleted_external_ids", "external_id");
        let rows = Rows { table, key, condition: "deleted_at < $3", order: "deleted_at", bytes: "0" };
        walks.delete(self, rows, params![before]).await
    }
}

impl Tx {
    /// Writes nothing if `edit` changes nothing. Returns what is stored.
    async fn replace_team(
        mut self,
        actor: &Actor,
        before: Team,
        edit: &(impl Fn(&mut Team) + Sync),
    ) -> Result<Team> {
        let mut after = before.clone();
        edit(&mut after);
        if values(&before) == values(&after) {
            return self.commit().await.map(|()| before);
        }
        after.updated_at = clock::now();
        self.update_teams([&after]).await?;
        self.commit_team(actor, Some(&before), &after).await.map(|()| after)
    }

    /// After `team` has taken its external ID, for which it waited until any deletion of the last holder was committed.
    async fn commit_team(mut self, actor: &Actor, before: Option<&Team>, team: &Team) -> Result<()> {
        if let Some(external_id) = &team.external_id {
            let free = "DELETE FROM outhook.deleted_external_ids WHERE external_id = $1";
            self.execute(free, params![external_id]).await?;
        }
        self.audit_change(actor, before, Some(team)).await?;
        self.commit().await
    }

    pub(super) async fn update_teams<'a>(&mut self, teams: impl IntoIterator<Item = &'a Team>) -> Result<()> {
        let write = "UPDATE outhook.teams SET name = $2, external_id = $3, metadata = $4, retain_for = $5,
            max_destinations = $6, updated_at = $8 WHERE id = $1";
        let set = |team: &Team| [values(team), params![team.updated_at]].concat();
        self.execute_each(write, teams.into_iter().map(set).collect()).await.map(drop)
    }

    async fn lock_team(&mut self, id: TeamId) -> Result<Option<Team>> {
        let (is_named, name) = named(&id.into());
        let sql = format!("SELECT {COLUMNS} FROM outhook.teams AS t WHERE {is_named} FOR UPDATE");
        self.optional(&sql, params![name]).await
    }
}
