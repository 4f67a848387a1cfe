//! Registering, changing and deleting a team's destinations.
mod credentials;
mod filters;
mod requests;
pub(super) mod rotation;
pub mod test_sends;
pub mod transformations;

use crate::model::credential::{Credential, MASK};
use crate::model::destination::{Destination, Field, Kind};
use crate::model::format::FormatName;
use crate::model::id::{DestinationId, DestinationRef, TeamId, TeamRef};
use crate::model::invalid::ensure;
use crate::model::page::{Page, Paging, Scan};
use crate::model::secret::{KeyType, SigningSecret};
use crate::model::target::Target;
use crate::model::token::Token;
use crate::model::version::Precondition;
use crate::service::access::TeamAccess;
use crate::service::tenancy::teams::check_same_external_id;
use crate::service::{Caller, Error, Need, Result, Service, Written, ensure_state, found};
use crate::store::{self, tenancy::destinations::Creation};
pub use requests::{DestinationChange, Loss, NewDestination, Rotation};
use std::time::Duration;

/// A destination that was just written, with the token that it was given then, if any.
#[derive(Debug)]
pub struct Issued {
    pub destination: Destination,
    pub token: Option<Token>,
}

impl TeamAccess {
    pub(super) fn view(&self, mut destination: Destination) -> Destination {
        if !self.may(Need::ReadKeys) {
            destination.conceal();
        }
        destination
    }
}

/// The one unique index that a destination's fields can hit is on its external ID.
fn explain_duplicate(error: Error) -> Error {
    match error {
        Error::Internal(store::Error::Duplicate) => {
            let fix =
                "the team has a destination with this external_id already; change that one or use another ID";
            Error::conflict("external_id", "external-id-taken", fix)
        }
        other => other,
    }
}

impl Service {
    pub async fn create_destination(
        &self,
        caller: &Caller,
        team: &TeamRef,
        new: NewDestination,
    ) -> Result<Issued> {
        let need = new.clone().into_change().need(caller);
        self.add_destination(caller, self.team_id(caller, team, need).await?, new).await
    }

    async fn add_destination(
        &self,
        caller: &Caller,
        team: TeamId,
        mut new: NewDestination,
    ) -> Result<Issued> {
        if caller.is_in_svix_portal() && new.kind.takes(Field::Format) && team != TeamId::OPERATOR {
            new.format.get_or_insert(Some(self.settings.portal_format));
        }
        let brings_secret = new.secret.is_some();
        let destination = self.draft_destination(team, new).await?;
        self.check_timeout(caller, None, &destination)?;
        if brings_secret {
            destination.check_brought_secret()?;
        }
        self.store_destination(caller, destination, Some(self.settings.max_destinations)).await
    }

    /// Checked, and not stored.
    pub(super) async fn draft_destination(
        &self,
        team: TeamId,
        mut new: NewDestination,
    ) -> Result<Destination> {
        let target = match &new.url {
            Some(url) => self.target(new.kind, url)?,
            None if !new.kind.takes(Field::Url) => Target::stored(new.kind, None),
            None => return Err(Error::invalid("url", "missing", "give url; it is required")),
        };
        let mut destination = Destination::new(team, &new.name, target, self.now());
        destination.ordered = destination.target.keeps_order();
        let (secret, key_type) = (new.secret.take(), new.key_type);
        let mut change = new.into_change();
        change.format.get_or_insert(None);
        self.look_up_format(&mut change, &destination).await?;
        destination.set_format(change.format.take().flatten(), change.own_format.take());
        if destination.kind().signs() {
            destination.secret = Some(destination.format().choose_secret(secret, key_type, KeyType::Hmac)?);
        } else if key_type.is_some() {
            return Err(destination.kind().refuse("key_type").into());
        } else {
            destination.secret = secret;
        }
        self.vet_auth(team, &change).await?;
        self.apply(change, &mut destination)?;
        self.sender.vet(&destination).await?;
        if let Some(script) = &destination.transformation {
            self.vet_transformation(&destination, script).await?;
        }
        Ok(destination)
    }

    pub(super) async fn store_destination(
        &self,
        caller: &Caller,
        mut destination: Destination,
        limit: Option<usize>,
    ) -> Result<Issued> {
        let token = destination.issue_token();
        let creation = self.store.create_destination(&caller.actor(), &destination, limit).await;
        match creation.map_err(|error| explain_duplicate(error.into()))? {
            Creation::Created => Ok(Issued { destination, token }),
            Creation::UnknownTeam => Err(Error::NotFound("team")),
            Creation::TeamFull { limit } => {
                let fix = format!("a team has at most {limit} destinations; delete one first");
                Err(Error::conflict("", "limit-reached", fix))
            }
        }
    }

    /// Changes what `new` gives, or creates the destination when an external ID names none yet.
    pub async fn put_destination(
        &self,
        caller: &Caller,
        team: &TeamRef,
        name: &DestinationRef,
        mut new: NewDestination,
        precondition: Precondition,
    ) -> Result<Written<Issued>> {
        let team = self.team_id(caller, team, Need::Write).await?;
        let mut found = self.store.destination(team, name.clone()).await?;
        if let DestinationRef::External(external_id) = name {
            check_same_external_id(new.external_id.flatten(), external_id)?;
            new.external_id = Some(Some(external_id.clone()));
            if found.is_none() {
                if !precondition.is_none() {
                    return Err(store::Error::Stale { setting: "" }.into());
                }
                match self.add_destination(caller, team, new.clone()).await {
                    // The same request, sent twice at once, has created it.
                    Err(Error::Conflict(fault)) if fault.field == "external_id" => {
                        found = self.store.destination(team, name.clone()).await?;
                    }
                    created => return created.map(Written::Created),
                }
            }
        }
        let before = found.ok_or(Error::NotFound("destination"))?;
        self.require(&precondition, &before)?;
        let fix = "a destination keeps its kind; delete it first, or use another external_id";
        ensure_state(new.kind == before.kind(), "kind", "kind-fixed", fix)?;
        let stored = before.secret.as_ref().map(SigningSecret::expose);
        let given = new.secret.as_ref().map(SigningSecret::expose).filter(|given| *given != MASK);
        let fix = "leave out secret, or change it through rotate-secret first";
        ensure_state(given.is_none() || given == stored, "secret", "secret-differs", fix)?;
        let fix = "leave out key_type, or change it through rotate-secret first";
        ensure_state(
            new.key_type.is_none_or(|it| it == before.key_type()),
            "key_type",
            "secret-differs",
            fix,
        )?;
        let destination =
            self.change(caller, &before, DestinationChange { precondition, ..new.into_change() }).await?;
        Ok(Written::Updated(Issued { destination, token: None }))
    }

    /// All of a team's, newest first.
    pub async fn destinations(&self, caller: &Caller, team: &TeamRef) -> Result<Vec<Destination>> {
        let access = self.authorize(caller, team, Need::Read).await?;
        let destinations = self.store.destinations(access.team.id).await?;
        Ok(destinations.into_iter().map(|destination| access.view(destination)).collect())
    }

    pub async fn list_destinations(
        &self,
        caller: &Caller,
        team: &TeamRef,
        paging: &Paging,
    ) -> Result<Page<Destination>> {
        let destinations = self.destinations(caller, team).await?;
        Ok(Scan::newest_first(paging.window()?).pick(destinations, |destination| destination.id))
    }

    pub async fn destination(
        &self,
        caller: &Caller,
        team: &TeamRef,
        name: &DestinationRef,
    ) -> Result<Destination> {
        self.find_destination(caller, team, name, Need::Read).await
    }

    pub async fn change_destination(
        &self,
        caller: &Caller,
        team: &TeamRef,
        name: &DestinationRef,
        change: DestinationChange,
    ) -> Result<Destination> {
        self.change(caller, &self.find_destination(caller, team, name, change.need(caller)).await?, change)
            .await
    }

    async fn change(
        &self,
        caller: &Caller,
        before: &Destination,
        mut change: DestinationChange,
    ) -> Result<Destination> {
        // Before any complaint about a change that was meant for other settings.
        self.require(&change.precondition, before)?;
        let target = self.vet_change(&mut change, before).await?;
        self.edit_destination(caller, before, |destination| {
            self.require(&change.precondition, destination)?;
            if let Some(target) = target {
                destination.retarget(target);
            }
            let timeout = destination.own_timeout();
            self.apply(change, destination)?;
            self.check_timeout(caller, timeout, destination)
        })
        .await
    }

    /// The checks that are too slow to be made under the row's lock. Gives the new URL, if any.
    async fn vet_change(
        &self,
        change: &mut DestinationChange,
        before: &Destination,
    ) -> Result<Option<Target>> {
        change.unmask(before);
        self.look_up_format(change, before).await?;
        let target = change.url.as_ref().map(|url| self.target(before.kind(), url)).transpose()?;
        if let Some(target) = target.clone() {
            self.sender.vet(&Destination { target, ..before.clone() }).await?;
        }
        self.vet_auth(before.team_id, change).await?;
        if let Some(Some(script)) =
            change.transformation.as_ref().filter(|new| **new != before.transformation)
        {
            self.vet_transformation(before, script).await?;
        }
        Ok(target)
    }

    /// Anyone may keep what the operator has granted, since callers send back what they have read.
    fn check_timeout(&self, caller: &Caller, before: Option<Duration>, after: &Destination) -> Result<()> {
        let (timeout, longest) = (after.own_timeout(), self.settings.request_timeout);
        let is_allowed = timeout == before || timeout <= Some(longest) || caller.may(Need::Operate);
        let longest = humantime::format_duration(longest);
        let fix = format!("set timeout to at most {longest}; only the operator may go above that");
        Ok(ensure(is_allowed, "timeout", "timeout-for-operator", fix)?)
    }

    /// What the change would take away without naming it. One that would be refused gives its error instead.
    pub async fn losses(&self, change: &mut DestinationChange, before: &Destination) -> Result<Vec<Loss>> {
        self.look_up_format(change, before).await?;
        let losses = change.losses(before, self.now());
        if !losses.is_empty() {
            let (mut change, mut after) = (change.clone(), before.clone());
            if let Some(target) = self.vet_change(&mut change, before).await? {
                after.retarget(target);
            }
            self.apply(change, &mut after)?;
        }
        Ok(losses)
    }

    /// Null stands for the default.
    pub(super) async fn look_up_format(
        &self,
        change: &mut DestinationChange,
        of: &Destination,
    ) -> Result<()> {
        change.format = change.format.map(|format| format.or(self.default_format(of)));
        change.own_format = self.own_format(change.format.flatten()).await?;
        Ok(())
    }

    /// Applies all but the URL, and checks the result. A format of the operator's own has been looked up.
    pub(super) fn apply(&self, mut change: DestinationChange, destination: &mut Destination) -> Result<()> {
        if let Some(disabled) = change.disabled {
            destination.set_disabled(disabled, change.disabled_through, self.now());
        }
        if let Some(format) = change.format.take().filter(|format| *format != destination.format) {
            let key_type = destination.key_type();
            destination.set_format(format, change.own_format.take());
            let keeps_key_type = destination.key_type() == key_type;
            let fix =
                "only formats standard and svix sign with ed25519; give format to rotate-secret instead";
            ensure(keeps_key_type || key_type != KeyType::Ed25519, "format", "no-key-pairs", fix)?;
            let fix = "this format would take the shared secret for a private key; give format to rotate-secret instead";
            ensure(keeps_key_type, "secret", "secret-malformed", fix)?;
        }
        // A stored list may outlast an expiry that was shortened since, which then ends its deliveries first.
        if let Some(Some(retry)) = change.retry.as_ref().filter(|retry| **retry != destination.retry) {
            retry.check(self.settings.schedule.expire_after)?;
        }
        self.apply_tls(&mut change, destination)?;
        change.copy_to(destination);
        destination.filter.take_if(|filter| filter.is_empty());
        Ok(destination.check(&self.settings.header_prefix)?)
    }

    pub async fn delete_destination(
        &self,
        caller: &Caller,
        team: &TeamRef,
        name: &DestinationRef,
        precondition: &Precondition,
    ) -> Result<()> {
        let team = self.team_id(caller, team, Need::EditDestinations).await?;
        let id = self.destination_id(team, name).await?.ok_or(Error::NotFound("destination"))?;
        found(
            self.store.delete_destination(&caller.actor(), team, id, precondition, self.now()).await?,
            "destination",
        )
    }

    /// An ID is taken as it is, so that it also names a destination that is deleted or cannot be read.
    pub(super) async fn destination_id(
        &self,
        team: TeamId,
        name: &DestinationRef,
    ) -> Result<Option<DestinationId>> {
        Ok(match name {
            DestinationRef::Id(id) => Some(*id),
            DestinationRef::External(_) => {
                self.store.destination(team, name.clone()).await?.map(|found| found.id)
            }
        })
    }

    pub(super) async fn find_destination(
        &self,
        caller: &Caller,
        team: &TeamRef,
        name: &DestinationRef,
        need: Need,
    ) -> Result<Destination> {
        let access = self.authorize(caller, team, need).await?;
        let found = self.store.destination(access.team.id, name.clone()).await?;
        let found = found.ok_or(Error::NotFound("destination"))?;
        Ok(if need == Need::Read { access.view(found) } else { found })
    }

    /// Applies `edit` to the destination as it is now, which may no longer be as `found` has it.
    pub(super) async fn edit_destination(
        &self,
        caller: &Caller,
        found: &Destination,
        edit: impl FnOnce(&mut Destination) -> Result<()>,
    ) -> Result<Destination> {
        let edited =
            self.store.change_destination(&caller.actor(), found.team_id, found.id, self.now(), edit).await;
        edited.map_err(explain_duplicate)?.ok_or(Error::NotFound("destination"))
    }

    fn target(&self, kind: Kind, url: &Credential) -> Result<Target> {
        Ok(Target::parse(kind, url.expose(), self.settings.allow_http)?)
    }

    /// What a destination that this caller adds gets unless it names another.
    pub fn offered_format(&self, caller: &Caller) -> FormatName {
        if caller.is_in_svix_portal() { self.settings.portal_format } else { self.settings.default_format }
    }

    /// Written at creation, so that changing the setting breaks no receiver. Unset already means `standard`.
    /// The setting is for customers' receivers: in format `svix` the operator's alerts would not say their own type.
    fn default_format(&self, destination: &Destination) -> Option<FormatName> {
        let applies = destination.kind().takes(Field::Format) && destination.team_id != TeamId::OPERATOR;
        Some(self.settings.default_format).filter(|format| applies && *format != FormatName::STANDARD)
    }
}
