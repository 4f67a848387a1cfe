//! Copying teams, destinations and event types from another service, as often as it takes.
//!
//! Each goes by the ID that it had there, which is stored first: a run that is cut short leaves no copy without one.
use super::teams::{NewTeam, TeamChange, external_id_taken};
use crate::model::audit::Audited;
use crate::model::catalogue::{EventType, Saved};
use crate::model::destination::{Destination, DisabledThrough};
use crate::model::id::{TeamId, TeamRef};
use crate::model::secret::SigningSecret;
use crate::model::team::Team;
use crate::service::destinations::NewDestination;
use crate::service::destinations::rotation::DEFAULT_OVERLAP;
use crate::service::{Caller, Error, Result, Service};
use crate::store::tenancy::names::FoundBy;

/// Where a copy differs from its original because of what was done to it here, which an import does not undo.
#[derive(Default)]
pub struct Kept {
    pub disabled: bool,
    pub secret: bool,
}

impl Service {
    /// A team that has the external ID and was not itself copied is taken to be the same one.
    /// In a dry run, a new team's ID names none.
    pub async fn move_team(&self, former_id: &str, new: NewTeam, dry_run: bool) -> Result<(TeamId, Saved)> {
        let draft = Team::new(&new.name, new.external_id, new.metadata, self.now())?;
        let copied = match self.store.team_known_as(former_id).await? {
            Some((_, FoundBy::ExternalId)) => {
                let fix = "a team has this ID as its external_id; remove that, or delete the team";
                return Err(Error::conflict("external_id", "external-id-taken", fix));
            }
            Some((id, FoundBy::Id)) => self.store.team(&id.into()).await?,
            None => None,
        };
        let is_linked = copied.is_some();
        let before = if is_linked { copied } else { self.namesake(&draft).await? };
        let same = |old: &Team| {
            (&old.name, &old.external_id, &old.metadata) == (&draft.name, &draft.external_id, &draft.metadata)
        };
        let (id, saved) = match &before {
            None => self.check_not_deleted(former_id).await.map(|()| (draft.id, Saved::Created))?,
            Some(old) if is_linked && same(old) => (old.id, Saved::Unchanged),
            Some(old) => (old.id, Saved::Updated),
        };
        if dry_run || saved == Saved::Unchanged {
            return Ok((id, saved));
        }
        self.store.set_former_id(id, id, former_id).await?;
        if before.is_some() {
            let change = TeamChange::replacing(draft.name, draft.external_id, draft.metadata);
            self.change_team(&Caller::OPERATOR, &id.into(), change).await?;
        } else if !self.store.insert_team(&Caller::OPERATOR.actor(), &draft).await? {
            return Err(external_id_taken());
        }
        Ok((id, saved))
    }

    async fn check_not_deleted(&self, former_id: &str) -> Result<()> {
        let refusal =
            Error::conflict("", "deleted-here", "it was deleted here; create it by hand if it is wanted");
        if self.store.is_copy_deleted(former_id).await? { Err(refusal) } else { Ok(()) }
    }

    async fn namesake(&self, draft: &Team) -> Result<Option<Team>> {
        let Some(external_id) = draft.external_id.clone() else { return Ok(None) };
        let Some(team) = self.store.team(&TeamRef::External(external_id)).await? else { return Ok(None) };
        let is_free = team.id != TeamId::OPERATOR && self.store.former_team_ids(&[team.id]).await?.is_empty();
        if is_free { Ok(Some(team)) } else { Err(external_id_taken()) }
    }

    /// The copy that an earlier run made.
    pub async fn moved_destination(&self, team: TeamId, former_id: &str) -> Result<Option<Destination>> {
        let Some(id) = self.store.destination_known_as(team, former_id).await? else { return Ok(None) };
        Ok(self.store.destination(team, id).await?)
    }

    /// The limit on a team's destinations does not apply, since leaving one out would cut off its receiver.
    pub async fn move_destination(
        &self,
        (team, former_id): (TeamId, &str),
        before: Option<&Destination>,
        mut new: NewDestination,
        dry_run: bool,
    ) -> Result<(Saved, Kept)> {
        new.disabled_through = Some(DisabledThrough::Import);
        let draft = self.draft_destination(team, new.clone()).await?;
        let Some(before) = before else {
            self.check_not_deleted(former_id).await?;
            if !dry_run {
                self.store.set_former_id(team, draft.id, former_id).await?;
                let copy = Destination { has_imported_secret: true, ..draft };
                self.store_destination(&Caller::OPERATOR, copy, None).await?;
            }
            return Ok((Saved::Created, Kept::default()));
        };
        let update = |copy: &mut Destination| {
            copy.retarget(draft.target.clone());
            self.update_copy(copy, new.clone())
        };
        let mut after = before.clone();
        let mut kept = update(&mut after)?;
        let is_same = before.is_like(&after);
        if !dry_run && (!is_same || after.has_imported_secret != before.has_imported_secret) {
            // Decided again under the row's lock, as someone may have disabled it meanwhile.
            let edit = |copy: &mut Destination| update(copy).map(|now_kept| kept = now_kept);
            self.edit_destination(&Caller::OPERATOR, before, edit).await?;
        }
        Ok((if is_same { Saved::Unchanged } else { Saved::Updated }, kept))
    }

    pub(super) fn update_copy(&self, copy: &mut Destination, mut original: NewDestination) -> Result<Kept> {
        let mut kept = Kept::default();
        if let Some(secret) = original.secret.take() {
            let differs = copy.secret.as_ref().map(SigningSecret::expose) != Some(secret.expose());
            kept.secret = differs && !copy.has_imported_secret;
            if differs && !kept.secret {
                copy.rotate(secret, DEFAULT_OVERLAP, self.now()).map_err(Error::Conflict)?;
            }
            copy.has_imported_secret = !kept.secret;
        }
        if kept.secret {
            // A secret of its own may fit no other format.
            original.format = None;
        }
        if copy.disabled && copy.disabled_through != Some(DisabledThrough::Import) {
            kept.disabled = original.disabled.take() == Some(false);
        }
        self.apply(original.into_change(), copy).map(|()| kept)
    }

    pub async fn move_event_type(&self, mut event_type: EventType, dry_run: bool) -> Result<Saved> {
        event_type.check()?;
        event_type.enforce = self.store.enforced_event_types().await?.contains(&event_type.name);
        let (event_type, _) = super::catalogue::reviewed(event_type).await?;
        self.save_event_type(&Caller::OPERATOR, &event_type, dry_run).await
    }
}
