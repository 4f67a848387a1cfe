//! A visit to the pages of a team that the visitor may read.
use super::problem::Problem;
use super::visit::Visit;
use crate::model::alert::is_notice;
use crate::model::billing::Billing;
use crate::model::catalogue::{EventType, resource_of};
use crate::model::destination::Destination;
use crate::model::id::{TeamId, TeamRef};
use crate::model::suspension::Suspension;
use crate::model::team::{Membership, Team};
use crate::service::{self, Caller, Need, TeamAccess};
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use std::ops::Deref;
use std::str::FromStr;

pub struct TeamVisit {
    visit: Visit,
    pub caller: Caller,
    pub team: Team,
    /// The team as operations take it.
    pub at: TeamRef,
    pub access: TeamAccess,
    pub billing: Billing,
    /// By its budget and spend as they are now. The team's own mark follows a change a moment later.
    pub is_paused: bool,
    pub suspension: Option<Suspension>,
    /// What the team switcher offers.
    pub memberships: Vec<Membership>,
    item: Option<String>,
}

#[derive(serde::Deserialize)]
struct TeamPath {
    team: String,
    id: Option<String>,
}

impl<S: Send + Sync> FromRequestParts<S> for TeamVisit {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let visit = Visit::from_request_parts(parts, state).await?;
        let caller = visit.caller()?.clone();
        let Path(path) =
            Path::<TeamPath>::from_request_parts(parts, state).await.or(Err(Problem::NotFound))?;
        let at = path.team.parse().or(Err(Problem::NotFound))?;
        // The operations check this too. Here it also comes before any complaint about a form's fields.
        let need = if visit.method.is_safe() { Need::Read } else { Need::Act };
        let access = visit.service.authorize(&caller, &at, need).await?;
        let memberships = visit.service.memberships(&caller).await?;
        let billing = visit.service.billing(&caller, &at).await?;
        let is_paused = billing.budget.pause_on_budget
            && billing.pauses_at(visit.service.spend(&caller, &at).await?.spend_minor);
        Ok(Self {
            billing,
            is_paused,
            suspension: visit.service.team_suspension(&caller, &at).await?,
            memberships,
            at: access.team.id.into(),
            team: access.team.clone(),
            access,
            item: path.id,
            caller,
            visit,
        })
    }
}

impl TeamVisit {
    pub fn may(&self, need: Need) -> bool {
        self.access.may(need)
    }

    /// The operation checks this too. Here it comes before any complaint about a form's fields.
    pub fn require(&self, need: Need) -> service::Result<()> {
        self.access.require(&self.caller, need)
    }

    /// The address of one of the team's pages.
    pub fn path(&self, page: impl std::fmt::Display) -> String {
        self.team_url(self.team.id, page)
    }

    pub async fn destinations(&self) -> Result<Vec<Destination>, Problem> {
        Ok(self.service.destinations(&self.caller, &self.at).await?)
    }

    /// Whether events of this type are ever sent to such a team.
    pub fn can_get(&self, event_type: &str) -> bool {
        match event_type {
            "outhook.test" => true,
            "billing.spend.threshold_reached" => self.billing.has_plan,
            _ => {
                resource_of(event_type) != "outhook"
                    || is_notice(event_type)
                    || self.team.id == TeamId::OPERATOR
            }
        }
    }

    /// The types to choose from. There are none until the operator has described its own.
    pub async fn offered_types(&self) -> Result<Vec<String>, Problem> {
        let (mut names, built_in) =
            (self.service.event_type_names(&self.caller).await?, EventType::built_in());
        let is_described = names.iter().any(|name| built_in.iter().all(|ours| ours.name != *name));
        names.retain(|name| is_described && name != "outhook.test" && self.can_get(name));
        // No pattern of a customer's matches these, and they have boxes of their own.
        names.retain(|name| !is_notice(name) || self.team.id == TeamId::OPERATOR);
        Ok(names)
    }

    /// The `{id}` in the request's path.
    pub fn id<T: FromStr>(&self) -> Result<T, Problem> {
        self.item.as_deref().and_then(|id| id.parse().ok()).ok_or(Problem::NotFound)
    }
}

impl Deref for TeamVisit {
    type Target = Visit;

    fn deref(&self) -> &Visit {
        &self.visit
    }
}
