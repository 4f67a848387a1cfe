//! Teams and their members, which only the operator manages.
use crate::model::id::{AccountId, TeamId, TeamRef};
use crate::model::invalid::check_no_nul;
use crate::model::labels::{Metadata, check_metadata};
use crate::model::page::{Page, Paging, Scan};
use crate::model::team::{
    Member, Role, Team, check_external_id, check_max_destinations, check_retain_for, parse_name,
};
use crate::model::time_span::TimeSpan;
use crate::service::{Caller, Error, Need, Result, Service, Written, found, nullable};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTeam {
    #[schema(min_length = 1, max_length = 255)]
    pub name: String,
    /// The platform's own ID for the team, unique among teams
    #[schema(min_length = 1, max_length = 255)]
    pub external_id: Option<String>,
    /// Up to 50 texts by name. A `PUT` that leaves it out keeps what the team has
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub metadata: Option<Metadata>,
    /// Takes the place of `OUTHOOK_RETAIN_FOR`, up or down. A `PUT` keeps it if it is left out, and null removes it
    #[serde(default, deserialize_with = "nullable")]
    pub retain_for: Option<Option<TimeSpan>>,
    /// Takes the place of `OUTHOOK_MAX_DESTINATIONS`. A `PUT` keeps it if it is left out, and null removes it
    #[serde(default, deserialize_with = "nullable")]
    #[schema(minimum = 1, maximum = 1000)]
    pub max_destinations: Option<Option<u32>>,
}

/// Fields that are left out stay as they are.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TeamChange {
    #[schema(min_length = 1, max_length = 255)]
    pub name: Option<String>,
    /// Null removes it
    #[serde(deserialize_with = "nullable")]
    #[schema(min_length = 1, max_length = 255)]
    pub external_id: Option<Option<String>>,
    /// Replaces all of it, and null removes it
    #[serde(deserialize_with = "nullable")]
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub metadata: Option<Option<Metadata>>,
    /// Takes the place of `OUTHOOK_RETAIN_FOR`, up or down. Null removes it
    #[serde(deserialize_with = "nullable")]
    pub retain_for: Option<Option<TimeSpan>>,
    /// Takes the place of `OUTHOOK_MAX_DESTINATIONS`. Null removes it; destinations beyond it stay
    #[serde(deserialize_with = "nullable")]
    #[schema(minimum = 1, maximum = 1000)]
    pub max_destinations: Option<Option<u32>>,
}

impl From<NewTeam> for TeamChange {
    fn from(NewTeam { name, external_id, metadata, retain_for, max_destinations }: NewTeam) -> Self {
        let (external_id, metadata) = (external_id.map(Some), metadata.map(Some));
        Self { name: Some(name), external_id, metadata, retain_for, max_destinations }
    }
}

impl TeamChange {
    /// Unlike a `PUT`, it removes an external ID or metadata that is not given.
    pub fn replacing(name: String, external_id: Option<String>, metadata: Option<Metadata>) -> Self {
        Self { name: Some(name), external_id: Some(external_id), metadata: Some(metadata), ..Self::default() }
    }

    fn checked(mut self) -> Result<Self> {
        self.name = self.name.as_deref().map(parse_name).transpose()?;
        check_external_id(self.external_id.as_ref().and_then(Option::as_deref))?;
        self.metadata.iter().flatten().try_for_each(check_metadata)?;
        self.retain_for.iter().flatten().try_for_each(check_retain_for)?;
        self.max_destinations.flatten().map(check_max_destinations).transpose()?;
        Ok(self)
    }

    fn copy_to(&self, team: &mut Team) {
        self.name.iter().for_each(|name| team.name.clone_from(name));
        self.external_id.iter().for_each(|external_id| team.external_id.clone_from(external_id));
        self.metadata.iter().for_each(|metadata| team.metadata.clone_from(metadata));
        self.retain_for.iter().for_each(|span| team.retain_for.clone_from(span));
        team.max_destinations = self.max_destinations.unwrap_or(team.max_destinations);
    }
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct TeamFilter {
    pub paused: Option<bool>,
    /// A part of the name, in any letter case
    #[param(pattern = r"^[^\x00]*$")]
    pub name: Option<String>,
}

pub(super) fn external_id_taken() -> Error {
    Error::conflict(
        "external_id",
        "external-id-taken",
        "another team has this external_id; use that team or another ID",
    )
}

pub(in crate::service) fn check_same_external_id(in_body: Option<String>, in_path: &str) -> Result<()> {
    let refusal = Error::invalid("external_id", "mismatch", "leave out external_id; the path gives it");
    if in_body.is_some_and(|other| other != in_path) { Err(refusal) } else { Ok(()) }
}

fn built_in_team(field: &str) -> Error {
    Error::conflict(
        field,
        "built-in-team",
        "ext:outhook is built in; only its name, members and destinations can change",
    )
}

impl Service {
    /// All but the built-in one.
    pub async fn scan_teams(&self, caller: &Caller, scan: Scan<TeamId>) -> Result<Page<Team>> {
        caller.require(Need::Oversee)?;
        Ok(self.store.scan_teams(scan).await?)
    }

    pub async fn create_team(&self, caller: &Caller, new: NewTeam) -> Result<Team> {
        caller.require(Need::Operate)?;
        let (team, _) = self.draft_team(new)?;
        self.store.insert_team(&caller.actor(), &team).await?.then_some(team).ok_or_else(external_id_taken)
    }

    /// The team to create, and the change that makes one which is there like it.
    fn draft_team(&self, new: NewTeam) -> Result<(Team, TeamChange)> {
        let mut team = Team::new(&new.name, None, None, self.now())?;
        let change = TeamChange::from(new).checked()?;
        change.copy_to(&mut team);
        Ok((team, change))
    }

    /// Changes the team, or creates it when an external ID names none yet.
    pub async fn put_team(&self, caller: &Caller, team: &TeamRef, new: NewTeam) -> Result<Written<Team>> {
        let (TeamRef::External(external_id), true) = (team, caller.may(Need::Operate)) else {
            return self.change_team(caller, team, new.into()).await.map(Written::Updated);
        };
        check_same_external_id(new.external_id, external_id)?;
        let (proposed, change) =
            self.draft_team(NewTeam { external_id: Some(external_id.clone()), ..new })?;
        let edit = |team: &mut Team| change.copy_to(team);
        let stored = self.store.upsert_team(&caller.actor(), &proposed, &edit).await?;
        Ok(Written::new(stored.id == proposed.id, stored))
    }

    pub async fn list_teams(
        &self,
        caller: &Caller,
        filter: &TeamFilter,
        paging: &Paging,
    ) -> Result<Page<Team>> {
        caller.require(Need::Oversee)?;
        check_no_nul("name", filter.name.as_deref().unwrap_or_default())?;
        Ok(self.store.teams(filter.paused, filter.name.as_deref(), paging.window()?).await?)
    }

    pub async fn team(&self, caller: &Caller, team: &TeamRef) -> Result<Team> {
        Ok(self.authorize(caller, team, Need::Oversee).await?.team)
    }

    pub async fn change_team(&self, caller: &Caller, team: &TeamRef, mut change: TeamChange) -> Result<Team> {
        let team = self.authorize(caller, team, Need::Operate).await?.team;
        change.external_id.take_if(|external_id| *external_id == team.external_id);
        let change = change.checked()?;
        if change.external_id.is_some() && team.id == TeamId::OPERATOR {
            return Err(built_in_team("external_id"));
        }
        let edit = |team: &mut Team| change.copy_to(team);
        if !self.store.update_team(&caller.actor(), team.id, &edit).await? {
            return Err(external_id_taken());
        }
        self.team(caller, &team.id.into()).await
    }

    /// Sending stops at once; the chores erase the team's data afterwards.
    pub async fn delete_team(&self, caller: &Caller, team: &TeamRef) -> Result<()> {
        match self.team_id(caller, team, Need::Operate).await? {
            TeamId::OPERATOR => Err(built_in_team("")),
            team => Ok(self.store.delete_team(&caller.actor(), team, self.now()).await?),
        }
    }

    pub async fn put_member(
        &self,
        caller: &Caller,
        team: &TeamRef,
        account: AccountId,
        role: Role,
    ) -> Result<Written<Member>> {
        let team = self.team_id(caller, team, Need::Operate).await?;
        let stored = self.store.put_member(&caller.actor(), team, account, role, self.now()).await?;
        stored.map(|(is_new, member)| Written::new(is_new, member)).ok_or(Error::NotFound("account"))
    }

    pub async fn list_members(
        &self,
        caller: &Caller,
        team: &TeamRef,
        paging: &Paging,
    ) -> Result<Page<Member>> {
        let team = self.team_id(caller, team, Need::Oversee).await?;
        Ok(self.store.members(team, paging.window()?).await?)
    }

    pub async fn delete_member(&self, caller: &Caller, team: &TeamRef, account: AccountId) -> Result<()> {
        let team = self.team_id(caller, team, Need::Operate).await?;
        found(self.store.delete_member(&caller.actor(), team, account).await?, "member")
    }
}
