//! Reading and writing many teams with their destinations at once, for an import.
use super::destination_row::{COLUMNS, Sealed};
use super::teams;
use crate::clock;
use crate::model::audit::{Actor, ActorKind, Audited, Change, Snapshot};
use crate::model::destination::Destination;
use crate::model::id::{DestinationId, TeamId, TeamRef};
use crate::model::team::Team;
use crate::store::contention::NO_LONG_WAIT;
use crate::store::db::step_size::StepSize;
use crate::store::db::{Db, Tx, Value, params};
use crate::store::{Error, Result, Store, audit};
use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

/// The teams of one step, as they are stored.
#[derive(Default)]
pub struct Stored {
    pub teams: HashMap<TeamRef, Team>,
    /// The external IDs of those that were deleted lately.
    pub deleted: Vec<String>,
    pub destinations: HashMap<TeamId, Vec<Destination>>,
    pub imported: HashMap<TeamId, BTreeMap<DestinationId, Imported>>,
}

/// What the audit log knows of a destination that an import wrote, which may be gone by now.
#[derive(Default)]
pub struct Imported {
    /// Concealed, as in the log.
    pub url: Option<String>,
    pub external_id: Option<String>,
    /// Someone has given it another URL since.
    pub has_moved: bool,
}

/// Each pair is a thing as it is stored, and as it is to be.
#[derive(Default)]
pub struct Writes {
    pub new_teams: Vec<Team>,
    pub teams: Vec<(Team, Team)>,
    pub new_destinations: Vec<Destination>,
    pub destinations: Vec<(Destination, Destination)>,
}

impl Store {
    /// Those of `names` that name a team.
    pub async fn find_teams(&self, names: &[TeamRef]) -> Result<HashMap<TeamRef, TeamId>> {
        let (ids, external_ids) = by_kind(names);
        let by_id = "SELECT id FROM outhook.teams WHERE id = ANY($1) AND deleted_at IS NULL";
        let by_id: Vec<TeamId> = self.db.by_ids(by_id, Value::texts(ids)).await?;
        let by_external = "SELECT external_id, id FROM outhook.teams WHERE external_id = ANY($1)";
        let by_external = self.db.by_ids(by_external, external_ids).await?;
        let by_external =
            by_external.into_iter().map(|(external_id, id)| (TeamRef::External(external_id), id));
        Ok(by_id.into_iter().map(|id| (id.into(), id)).chain(by_external).collect())
    }

    /// One transaction, in which `plan` decides what to write while the teams are locked. It may be asked again.
    /// `step_size` learns how long these `rows` took.
    pub async fn import_step<T>(
        &self,
        names: &[&TeamRef],
        (step_size, rows): (&mut StepSize, usize),
        dry_run: bool,
        plan: impl Fn(Stored) -> (Writes, T),
    ) -> Result<T> {
        let plan = &plan;
        let step = |db: Db| async move {
            let mut tx = if dry_run { db.snapshot().await? } else { db.begin_by_key().await? };
            let started = Instant::now();
            let (writes, outcome) = plan(self.read_for_import(&mut tx, names, dry_run).await?);
            if !dry_run {
                self.write_import(&mut tx, writes).await?;
                tx.commit().await?;
            }
            Ok((outcome, started.elapsed()))
        };
        let (outcome, took) = self.contention.outlast(&self.bulk, step).await?;
        step_size.adjust(rows, took, &Ok(()));
        if matches!(self.db, Db::Sqlite(_)) && !dry_run {
            // A server and an application poll for the writer, and would seldom find it free.
            tokio::time::sleep(took / 3).await;
        }
        Ok(outcome)
    }

    async fn read_for_import(&self, tx: &mut Tx, names: &[&TeamRef], dry_run: bool) -> Result<Stored> {
        let lock = if dry_run { "ORDER BY id" } else { "ORDER BY id FOR UPDATE" };
        let (mut stored, (mut ids, external_ids)) = (Stored::default(), by_kind(names.iter().copied()));
        let named = "SELECT id FROM outhook.teams WHERE external_id = ANY($1)";
        ids.extend(tx.all::<TeamId>(named, params![external_ids]).await?);
        let deleted = "SELECT external_id FROM outhook.deleted_external_ids WHERE external_id = ANY($1)";
        stored.deleted = tx.all(deleted, params![external_ids]).await?;
        if ids.is_empty() {
            return Ok(stored);
        }
        let (ids, columns) = (Value::texts(ids), teams::COLUMNS);
        let teams = format!(
            "SELECT {columns} FROM outhook.teams AS t WHERE id = ANY($1) AND deleted_at IS NULL {lock}"
        );
        for team in tx.all::<Team>(&teams, params![ids]).await? {
            stored.teams.extend(team.external_id.clone().map(|id| (TeamRef::External(id), team.clone())));
            stored.teams.insert(team.id.into(), team);
        }
        let destinations =
            format!("SELECT {COLUMNS} FROM outhook.destinations WHERE team_id = ANY($1) {lock}");
        for sealed in tx.all::<Sealed>(&destinations, params![ids]).await? {
            let destination = sealed.open(&self.vault)?;
            stored.destinations.entry(destination.team_id).or_default().push(destination);
        }
        let log = "SELECT team_id, target, actor_kind, changes FROM outhook.audit WHERE team_id = ANY($1)
            AND action IN ('webhook.created', 'webhook.updated')
            AND (actor_kind = 'command' OR changes LIKE '%\"url\":%') ORDER BY team_id, id";
        let log: Vec<(TeamId, DestinationId, ActorKind, BTreeMap<String, Change>)> =
            tx.all(log, params![ids]).await?;
        for (team, id, actor, changes) in log {
            let imported = stored.imported.entry(team).or_default();
            if actor == ActorKind::Command {
                let given = |field: &str| changes.get(field)?.to.as_str().map(String::from);
                let imported = imported.entry(id).or_default();
                imported.external_id = given("external_id").or(imported.external_id.take());
                if let Some(url) = given("url") {
                    (imported.url, imported.has_moved) = (Some(url), false);
                }
            } else if let Some((imported, url)) = imported.get_mut(&id).zip(changes.get("url")) {
                imported.url = imported.url.take().or(url.from.as_str().map(String::from));
                imported.has_moved = true;
            }
        }
        Ok(stored)
    }

    async fn write_import(&self, tx: &mut Tx, writes: Writes) -> Result<()> {
        if let Tx::Postgres(_) = tx {
            // An application's open transaction may be creating one of these teams, and come to wait for another.
            tx.script(NO_LONG_WAIT).await?;
        }
        match tx.execute_each(teams::INSERT, writes.new_teams.iter().map(teams::values).collect()).await {
            // The next try finds it.
            Err(Error::Duplicate) => return Err(Error::Contended),
            inserted => inserted?,
        };
        tx.update_teams(writes.teams.iter().map(|(_, after)| after)).await?;
        tx.insert_destinations(&self.vault, &writes.new_destinations).await?;
        let changes = Vec::from_iter(writes.destinations.iter().map(|(before, after)| (before, after)));
        tx.update_destinations(&self.vault, &changes, clock::now()).await?;

        let teams = snapshots(&writes.new_teams, &writes.teams);
        let changes = teams.chain(snapshots(&writes.new_destinations, &writes.destinations));
        tx.audit_all(
            changes
                .filter_map(|(before, after)| audit::entry(&Actor::COMMAND, before, Some(after)))
                .collect(),
        )
        .await
    }
}

fn by_kind<'a>(names: impl IntoIterator<Item = &'a TeamRef>) -> (Vec<TeamId>, Value) {
    let (mut ids, mut external_ids) = (Vec::new(), Vec::new());
    for name in names {
        match name {
            TeamRef::Id(id) => ids.push(*id),
            TeamRef::External(external_id) => external_ids.push(external_id),
        }
    }
    (ids, Value::texts(external_ids))
}

fn snapshots<T: Audited>(
    new: &[T],
    changed: &[(T, T)],
) -> impl Iterator<Item = (Option<Snapshot>, Snapshot)> {
    let changed = changed.iter().map(|(before, after)| (Some(before.snapshot()), after.snapshot()));
    new.iter().map(|new| (None, new.snapshot())).chain(changed)
}
