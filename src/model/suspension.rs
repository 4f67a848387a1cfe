//! The operator's stop on sending, for all teams or for one.
use super::hold::{Holds, Restored};
use super::id::TeamId;
use super::time::Time;
use serde::Serialize;
use std::collections::HashMap;
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
pub struct Suspension {
    /// Null for the suspension of all teams
    #[schema(required)]
    pub team_id: Option<TeamId>,
    pub created_at: Time,
    /// When sending resumes by itself; null if it waits for the operator
    #[schema(required)]
    pub until: Option<Time>,
    /// Set while the database is held because it came from a backup. That stops `ext:outhook` too
    #[schema(required)]
    pub restored: Option<Restored>,
}

impl Suspension {
    pub fn ends_at(&self) -> Time {
        self.until.unwrap_or(Time::MAX)
    }

    /// Only a hold stops the operator's team, so that alerts still arrive.
    pub fn stops(&self, team: TeamId) -> bool {
        self.team_id.is_none_or(|only| only == team) && (team != TeamId::OPERATOR || self.restored.is_some())
    }
}

/// Those that had not ended when they were read.
#[derive(Debug)]
pub struct Suspensions {
    /// Rises with every change to them.
    pub version: i64,
    pub holds: Holds,
    by_team: HashMap<Option<TeamId>, Suspension>,
}

impl Suspensions {
    pub fn new(version: i64, all: Vec<Suspension>, holds: Holds) -> Self {
        Self { version, holds, by_team: all.into_iter().map(|one| (one.team_id, one)).collect() }
    }

    /// The team's own, or with no team the one of all teams.
    pub fn of(&self, team: Option<TeamId>, now: Time) -> Option<Suspension> {
        self.by_team.get(&team).copied().filter(|one| now < one.ends_at())
    }

    /// The one that stops the team for longest.
    pub fn affecting(&self, team: TeamId, now: Time) -> Option<Suspension> {
        let both = self.of(Some(team), now).into_iter().chain(self.of(None, now));
        both.filter(|one| one.stops(team)).max_by_key(Suspension::ends_at)
    }

    pub fn in_force(&self, now: Time) -> impl Iterator<Item = Suspension> {
        self.by_team.values().copied().filter(move |one| now < one.ends_at())
    }
}
