//! Things by a bare name, with no `ext:` to tell an external ID from an ID or from a former ID.
//!
//! Looking a team up checks no right. A name that finds none gives a reference to none, so that the operation which
//! follows refuses each caller as it always does. The built-in team goes by no bare name, or a customer who is
//! called `outhook` could be handed it.
use crate::model::destination::Destination;
use crate::model::event::KeyedEvent;
use crate::model::id::{DestinationId, TeamId, TeamRef};
use crate::mutex::Mutex;
use crate::service::{Caller, Error, Need, Result, Service};
use crate::store::tenancy::names::FoundBy;
use std::collections::HashMap;
use std::fmt::Display;
use std::hash::Hash;
use std::time::Duration;

const MOST_REMEMBERED: usize = 100_000;

/// Where a publish finds its team without a read. An entry that has gone stale names no team.
#[derive(Default)]
pub struct TeamGuesses(Mutex<HashMap<String, TeamRef>>);

impl TeamGuesses {
    pub(in crate::service) fn get(&self, name: &str) -> Result<TeamRef> {
        let known = self.0.lock().get(name).cloned();
        known.or_else(|| name.parse().ok().map(TeamRef::Id)).map_or_else(|| external(name), Ok)
    }

    pub(in crate::service) fn put(&self, name: &str, team: TeamRef) {
        let mut guesses = self.0.lock();
        if guesses.len() >= MOST_REMEMBERED {
            guesses.clear();
        }
        guesses.insert(name.into(), team);
    }
}

/// The IDs that things had in the service that they were imported from.
#[derive(Debug)]
pub struct FormerIds<I>(pub HashMap<I, String>);

impl<I: Eq + Hash + Display> FormerIds<I> {
    /// Its former ID, else its own.
    pub fn shown(&self, id: I) -> String {
        self.0.get(&id).cloned().unwrap_or_else(|| id.to_string())
    }
}

fn external(name: &str) -> Result<TeamRef> {
    format!("ext:{name}").parse().map_err(|_| Error::NotFound("team"))
}

impl Service {
    /// An external ID stays one, as it may pass to another team.
    pub async fn team_known_as(&self, name: &str) -> Result<TeamRef> {
        let external = external(name)?;
        match self.store.team_known_as(name).await? {
            Some((TeamId::OPERATOR, _)) => Err(Error::NotFound("team")),
            Some((id, FoundBy::Id)) => Ok(id.into()),
            Some((_, FoundBy::ExternalId)) | None => Ok(external),
        }
    }

    /// How long a new event of the team of this name would be kept.
    pub async fn retention_of(&self, name: &str) -> Result<Duration> {
        let team = self.store.team(&self.team_known_as(name).await?).await?;
        Ok(team.and_then(|team| team.retain_for).map_or(self.settings.retain_for, |own| own.duration()))
    }

    pub async fn destination_known_as(
        &self,
        caller: &Caller,
        team: &TeamRef,
        name: &str,
    ) -> Result<Destination> {
        let access = self.authorize(caller, team, Need::Read).await?;
        if !name.contains('\0')
            && let Some(id) = self.store.destination_known_as(access.team.id, name).await?
            && let Some(destination) = self.store.destination(access.team.id, id).await?
        {
            return Ok(access.view(destination));
        }
        Err(Error::NotFound("destination"))
    }

    pub async fn event_known_as(&self, caller: &Caller, team: &TeamRef, name: &str) -> Result<KeyedEvent> {
        let team = self.team_id(caller, team, Need::BrowsePayloads).await?;
        if !name.contains('\0')
            && let Some(id) = self.store.event_known_as(team, name).await?
            && let Some(event) = self.store.event(team, id).await?
        {
            return Ok(event);
        }
        Err(Error::NotFound("event"))
    }

    /// For teams that the caller has just been given.
    pub async fn former_team_ids(&self, teams: &[TeamId]) -> Result<FormerIds<TeamId>> {
        Ok(FormerIds(self.store.former_team_ids(teams).await?))
    }

    /// For a team whose destinations or history the caller has just been given.
    pub async fn former_destination_ids(&self, team: TeamId) -> Result<FormerIds<DestinationId>> {
        Ok(FormerIds(self.store.former_destination_ids(team).await?))
    }
}
