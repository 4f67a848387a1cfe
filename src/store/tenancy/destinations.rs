//! Creating, reading, changing and deleting destinations.
use super::alerts::FORGET_UNREPORTED_FAILURES;
use super::destination_row::{COLUMNS, Sealed, WRITTEN, placeholders, store_alike, values};
use crate::model::audit::{Actor, Audited, Snapshot, Subject};
use crate::model::destination::Destination;
use crate::model::id::{DestinationId, DestinationRef, TeamId};
use crate::model::time::Time;
use crate::model::version::Precondition;
use crate::store::db::{Readable, Tx, params};
use crate::store::vault::Vault;
use crate::store::{Error, Result, Store, audit};
use serde_json::json;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Creation {
    Created,
    UnknownTeam,
    TeamFull { limit: usize },
}

impl Store {
    /// An `external_id` that the team already uses is [`Error::Duplicate`].
    /// `limit` is the installation's, which the team's own replaces. With None, neither applies.
    pub async fn create_destination(
        &self,
        actor: &Actor,
        destination: &Destination,
        limit: Option<usize>,
    ) -> Result<Creation> {
        let team = destination.team_id;
        let _turn = self.edit_turns.take(team).await?;
        let mut tx = self.db.begin().await?;
        // The team's row lock makes concurrent creates count one after another.
        let lock =
            "SELECT max_destinations FROM outhook.teams WHERE id = $1 AND deleted_at IS NULL FOR UPDATE";
        let Some(own) = tx.optional::<Option<usize>>(lock, params![team]).await? else {
            return Ok(Creation::UnknownTeam);
        };
        let limit = limit.map_or(usize::MAX, |limit| own.unwrap_or(limit));
        tx.insert_destinations(&self.vault, [destination]).await?;
        let count = "SELECT count(*) FROM outhook.destinations WHERE team_id = $1";
        if tx.one::<usize>(count, params![team]).await? > limit {
            return Ok(Creation::TeamFull { limit });
        }
        tx.audit_change(actor, None, Some(destination)).await?;
        tx.commit().await.map(|()| Creation::Created)
    }

    pub async fn destination(
        &self,
        team: TeamId,
        name: impl Into<DestinationRef>,
    ) -> Result<Option<Destination>> {
        let (column, name) = match name.into() {
            DestinationRef::Id(id) => ("id", id.to_string()),
            DestinationRef::External(external_id) => ("external_id", external_id),
        };
        let sql = format!("SELECT {COLUMNS} FROM outhook.destinations WHERE {column} = $1 AND team_id = $2");
        let sealed: Option<Sealed> = self.db.optional(&sql, params![name, team]).await?;
        sealed.map(|sealed| sealed.open(&self.vault)).transpose()
    }

    /// All of a team's, newest first. The limit on creating them bounds the list.
    pub async fn destinations(&self, team: TeamId) -> Result<Vec<Destination>> {
        let sql = format!("SELECT {COLUMNS} FROM outhook.destinations WHERE team_id = $1 ORDER BY id DESC");
        let sealed: Vec<Sealed> = self.db.all(&sql, params![team]).await?;
        sealed.into_iter().map(|sealed| sealed.open(&self.vault)).collect()
    }

    /// Applies `change` under the row's lock, and stores nothing if it fails or changes nothing.
    /// None for an unknown destination.
    pub async fn change_destination<E: From<Error>>(
        &self,
        actor: &Actor,
        team: TeamId,
        id: DestinationId,
        now: Time,
        change: impl FnOnce(&mut Destination) -> Result<(), E>,
    ) -> Result<Option<Destination>, E> {
        let _turn = self.edit_turns.take(team).await?;
        let mut tx = self.db.begin().await?;
        let read =
            format!("SELECT {COLUMNS} FROM outhook.destinations WHERE id = $1 AND team_id = $2 FOR UPDATE");
        let Some(sealed) = tx.optional::<Sealed>(&read, params![id, team]).await? else { return Ok(None) };
        let before = sealed.open(&self.vault)?;
        let mut destination = before.clone();
        change(&mut destination)?;
        if store_alike(&before, &destination) {
            return Ok(Some(destination));
        }
        destination.updated_at = now;
        tx.update_destinations(&self.vault, &[(&before, &destination)], now).await?;
        tx.audit_change(actor, Some(&before), Some(&destination)).await?;
        self.commit_edit(tx, team).await?;
        Ok(Some(destination))
    }

    /// Its pending deliveries are failed by a chore, however many there are.
    pub async fn delete_destination(
        &self,
        actor: &Actor,
        team: TeamId,
        id: DestinationId,
        precondition: &Precondition,
        now: Time,
    ) -> Result<bool> {
        let _turn = self.edit_turns.take(team).await?;
        let mut tx = self.db.begin().await?;
        let delete = format!(
            "DELETE FROM outhook.destinations WHERE id = $1 AND team_id = $2 RETURNING name, {COLUMNS}"
        );
        let deleted: Option<(String, Readable<Sealed>)> = tx.optional(&delete, params![id, team]).await?;
        let Some((name, Readable(sealed))) = deleted else { return Ok(false) };
        // One that cannot be read can still be deleted.
        let before = match sealed.and_then(|sealed| sealed.open(&self.vault)) {
            Ok(deleted) => {
                self.require(precondition, &deleted)?;
                tx.keep_past_urls(&self.vault, &[&deleted], now).await?;
                tx.keep_past_formats(&[&deleted], now).await?;
                tx.keep_past_filter(&deleted, now).await?;
                deleted.snapshot()
            }
            Err(_) if !precondition.is_none() => return Err(Error::Stale { setting: "" }),
            Err(_) => Snapshot::new("webhook", Subject::new(Some(team), id, &name), json!({"name": name})),
        };
        tx.audit(audit::entry(actor, Some(before), None)).await?;
        tx.insert("outhook.deleted_destinations (id, team_id)", params![id, team]).await?;
        tx.leave_note(team, id).await?;
        self.commit_edit(tx, team).await.map(|()| true)
    }
}

impl Tx {
    /// Each pair is a locked destination as it is stored, and as it is to be.
    pub(super) async fn update_destinations(
        &mut self,
        vault: &Vault,
        changes: &[(&Destination, &Destination)],
        now: Time,
    ) -> Result<()> {
        let differing = |differ: fn(&Destination, &Destination) -> bool| -> (Vec<_>, Vec<_>) {
            changes.iter().copied().filter(|(before, after)| differ(before, after)).unzip()
        };
        let (moved, _) = differing(|before, after| before.url_number != after.url_number);
        let (old_formats, new_formats) = differing(|before, after| before.format().id != after.format().id);
        self.keep_past_urls(vault, &moved, now).await?;
        self.forget_latest_errors(moved.iter().map(|moved| moved.id).collect()).await?;
        let sealer = self.sealer(vault).await?;
        self.hold_formats(&new_formats).await?;
        self.keep_past_formats(&old_formats, now).await?;
        for refiltered in differing(|before, after| before.filter != after.filter).0 {
            self.keep_past_filter(refiltered, now).await?;
        }
        let count = WRITTEN.split(',').count();
        let write = format!(
            "UPDATE outhook.destinations SET ({WRITTEN}) = ({}), standing = CASE WHEN ${} THEN standing END,
                 is_reordering = is_reordering OR ${}, version = version + 1 WHERE id = $1",
            placeholders(),
            count + 1,
            count + 2,
        );
        let set = |(before, after): &(&Destination, &Destination)| {
            [values(&sealer, after), params![after.target == before.target, after.ordered != before.ordered]]
                .concat()
        };
        self.execute_each(&write, changes.iter().map(set).collect()).await?;
        let (enabled, _) =
            differing(|before, after| before.disabled && !after.disabled && after.failing_since.is_some());
        self.execute_each(FORGET_UNREPORTED_FAILURES, enabled.iter().map(|it| params![it.id]).collect())
            .await?;
        self.leave_notes(changes.iter().map(|(before, _)| (before.team_id, before.id)).collect()).await
    }

    /// The caller holds the teams' row locks and keeps the limit.
    pub(super) async fn insert_destinations<'a>(
        &mut self,
        vault: &Vault,
        destinations: impl IntoIterator<Item = &'a Destination>,
    ) -> Result<()> {
        let sql = format!("INSERT INTO outhook.destinations ({WRITTEN}) VALUES ({})", placeholders());
        let sealer = self.sealer(vault).await?;
        let destinations = Vec::from_iter(destinations);
        self.hold_formats(&destinations).await?;
        let sets = destinations.into_iter().map(|new| values(&sealer, new)).collect();
        self.execute_each(&sql, sets).await.map(drop)
    }
}
