//! Stopping and resuming sending. With no team, each operation is about the suspension of all teams.
use crate::model::id::{TeamId, TeamRef};
use crate::model::invalid::ensure;
use crate::model::suspension::Suspension;
use crate::model::time::Time;
use crate::service::{Caller, Need, Result, Service, Written, ensure_state};
use serde::Deserialize;
use std::cmp::Reverse;
use utoipa::ToSchema;

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSuspension {
    /// When sending resumes by itself; by default, not until the suspension is deleted
    pub until: Option<Time>,
}

impl Service {
    pub async fn suspend(
        &self,
        caller: &Caller,
        team: Option<&TeamRef>,
        NewSuspension { until }: NewSuspension,
    ) -> Result<Written<Suspension>> {
        let (team, now) = (self.team_or_all(caller, team, Need::Operate).await?, self.now());
        let fix = "ext:outhook is always served, so that alerts arrive; disable its destinations instead";
        ensure_state(team != Some(TeamId::OPERATOR), "", "always-served", fix)?;
        let fix = "give an until that is in the future, or none";
        ensure(until.is_none_or(|until| now < until), "until", "until-passed", fix)?;
        let (is_new, suspension) = self.store.suspend(&caller.actor(), team, until, now).await?;
        let fix = "this database was restored, and its hold cannot end by itself; resume when it is ready";
        ensure_state(suspension.restored.is_none() || until.is_none(), "until", "held", fix)?;
        Ok(Written::new(is_new, suspension))
    }

    /// A team's own suspension and that of all teams end apart.
    pub async fn resume(&self, caller: &Caller, team: Option<&TeamRef>) -> Result<()> {
        Ok(self
            .store
            .resume(&caller.actor(), self.team_or_all(caller, team, Need::Operate).await?, self.now())
            .await?)
    }

    pub async fn suspension(&self, caller: &Caller, team: Option<&TeamRef>) -> Result<Option<Suspension>> {
        let team = self.team_or_all(caller, team, Need::Oversee).await?;
        Ok(self.store.read_suspensions().await?.of(team, self.now()))
    }

    /// Those in force, newest first.
    pub async fn suspensions(&self, caller: &Caller) -> Result<Vec<Suspension>> {
        caller.require(Need::Oversee)?;
        let mut all = Vec::from_iter(self.store.read_suspensions().await?.in_force(self.now()));
        all.sort_by_key(|one| Reverse(one.created_at));
        Ok(all)
    }

    /// What stops a team's deliveries, which its members may know.
    pub async fn team_suspension(&self, caller: &Caller, team: &TeamRef) -> Result<Option<Suspension>> {
        self.suspension_affecting(self.team_id(caller, team, Need::Read).await?).await
    }

    /// The team's own or that of all teams, as it stands now on whichever process it was changed.
    pub(in crate::service) async fn suspension_affecting(&self, team: TeamId) -> Result<Option<Suspension>> {
        Ok(self.store.read_suspensions().await?.affecting(team, self.now()))
    }

    async fn team_or_all(
        &self,
        caller: &Caller,
        team: Option<&TeamRef>,
        need: Need,
    ) -> Result<Option<TeamId>> {
        match team {
            Some(team) => self.team_id(caller, team, need).await.map(Some),
            None => caller.require(need).map(|()| None),
        }
    }
}
