//! Adding destinations in bulk, for an import.
use super::destination_row::{COLUMNS, Sealed};
use super::destinations::Creation;
use crate::model::audit::{Actor, Audited};
use crate::model::destination::Destination;
use crate::model::id::{TeamId, TeamRef};
use crate::model::target::Target;
use crate::store::db::{Value, params};
use crate::store::{Result, Store};
use std::collections::HashMap;

impl Store {
    /// Those of `names` that name a team.
    pub async fn find_teams(&self, names: &[TeamRef]) -> Result<HashMap<TeamRef, TeamId>> {
        let (mut ids, mut external_ids) = (Vec::new(), Vec::new());
        for name in names {
            match name {
                TeamRef::Id(id) => ids.push(*id),
                TeamRef::External(external_id) => external_ids.push(external_id),
            }
        }
        let by_id = "SELECT id FROM outhook.teams WHERE id = ANY($1) AND deleted_at IS NULL";
        let by_id: Vec<TeamId> = self.db.by_ids(by_id, Value::texts(ids)).await?;
        let by_external = "SELECT external_id, id FROM outhook.teams WHERE external_id = ANY($1)";
        let by_external = self.db.by_ids(by_external, Value::texts(external_ids)).await?;
        let by_external =
            by_external.into_iter().map(|(external_id, id)| (TeamRef::External(external_id), id));
        Ok(by_id.into_iter().map(|id| (id.into(), id)).chain(by_external).collect())
    }

    /// Adds, in one transaction, each destination whose team has room and does not have its URL yet.
    /// The result is in the same order, and holds none where the team does have it.
    pub async fn add_new_destinations(
        &self,
        actor: &Actor,
        destinations: &[&Destination],
        limit: usize,
        dry_run: bool,
    ) -> Result<Vec<Option<Creation>>> {
        let teams = Value::texts(destinations.iter().map(|destination| destination.team_id));
        let mut tx = self.db.begin().await?;
        let lock =
            "SELECT id FROM outhook.teams WHERE id = ANY($1) AND deleted_at IS NULL ORDER BY id FOR UPDATE";
        let locked: Vec<TeamId> = tx.all(lock, params![teams]).await?;
        let mut targets: HashMap<_, Vec<Target>> =
            locked.into_iter().map(|team| (team, Vec::new())).collect();
        let existing = format!("SELECT {COLUMNS} FROM outhook.destinations WHERE team_id = ANY($1)");
        for sealed in tx.all::<Sealed>(&existing, params![teams]).await? {
            let existing = sealed.open(&self.vault)?;
            targets.entry(existing.team_id).and_modify(|targets| targets.push(existing.target));
        }

        let judge = |destination: &&Destination| match targets.get_mut(&destination.team_id) {
            None => Some(Creation::UnknownTeam),
            Some(targets) if targets.iter().any(|target| target.expose() == destination.target.expose()) => {
                None
            }
            Some(targets) if targets.len() >= limit => Some(Creation::TeamFull),
            Some(targets) => {
                targets.push(destination.target.clone());
                Some(Creation::Created)
            }
        };
        let outcomes: Vec<_> = destinations.iter().map(judge).collect();
        if !dry_run {
            let new = destinations
                .iter()
                .zip(&outcomes)
                .filter(|(_, outcome)| **outcome == Some(Creation::Created));
            let new: Vec<_> = new.map(|(destination, _)| *destination).collect();
            let entries =
                new.iter().filter_map(|new| self.entry(actor, None, Some(new.snapshot()))).collect();
            tx.insert_destinations(&self.vault, new).await?;
            tx.audit_all(entries).await?;
            tx.commit().await?;
        }
        Ok(outcomes)
    }
}
