//! Applications, which are teams.
use super::Routes;
use super::error::{Error, Result, refuse_if_given};
use super::extract::{Body, Call, check_uid};
use super::idempotency::About;
use super::query::{List, Query};
use crate::model::id::TeamId;
use crate::model::id::TeamRef;
use crate::model::invalid::ensure;
use crate::model::labels::Metadata;
use crate::model::team::Team;
use crate::model::time::Time;
use crate::service::FormerIds;
use crate::service::nullable;
use crate::service::tenancy::teams::{NewTeam, TeamChange};
use crate::service::{self, Need, Written};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};

const HOSTED_FILTERS: [&str; 3] = [
    "exclude_apps_with_no_endpoints",
    "exclude_apps_with_disabled_endpoints",
    "exclude_apps_with_svix_play_endpoints",
];

pub fn routes() -> Routes {
    vec![("/app", get(list).post(create)), ("/app/{app}", get(read).put(upsert).patch(patch).delete(delete))]
}

/// A whole application, or a patch.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ApplicationIn {
    name: Option<String>,
    #[serde(default, deserialize_with = "nullable")]
    uid: Option<Option<String>>,
    #[serde(default, deserialize_with = "nullable")]
    metadata: Option<Option<Metadata>>,
    throttle_rate: Option<u32>,
    rate_limit: Option<u32>,
}

impl ApplicationIn {
    fn into_change(self) -> Result<TeamChange> {
        let why = "Outhook limits the rate of each endpoint, not of an application";
        refuse_if_given(self.throttle_rate.is_some(), "throttleRate", why)?;
        refuse_if_given(self.rate_limit.is_some(), "rateLimit", why)?;
        check_uid("uid", self.uid.as_ref().and_then(Option::as_deref), "app_")?;
        let metadata = self.metadata.map(|given| given.filter(|metadata| !metadata.is_empty()));
        Ok(TeamChange { name: self.name, external_id: self.uid, metadata, ..TeamChange::default() })
    }

    fn into_new(self) -> Result<NewTeam> {
        let TeamChange { name, external_id, metadata, .. } = self.into_change()?;
        let name = name.ok_or_else(|| Error::invalid("name", "give name; it is required"))?;
        let (external_id, metadata) = (external_id.flatten(), metadata.flatten());
        Ok(NewTeam { name, external_id, metadata, ..NewTeam::default() })
    }

    /// For a message or a portal link that brings the application which its path names.
    pub async fn create_for(self, call: &Call) -> Result<()> {
        let new = self.into_new()?;
        let fix = "give application.uid as the path has it";
        ensure(new.external_id.as_deref() == Some(call.named("app")), "application.uid", "malformed", fix)?;
        get_or_create(call, new).await.map(drop)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ApplicationOut {
    id: String,
    uid: Option<String>,
    name: String,
    metadata: Metadata,
    created_at: Time,
    updated_at: Time,
}

impl ApplicationOut {
    fn new(team: Team, former_ids: &FormerIds<TeamId>) -> Self {
        let Team { id, name, external_id: uid, metadata, created_at, updated_at, .. } = team;
        let id = former_ids.shown(id);
        Self { id, uid, name, metadata: metadata.unwrap_or_default(), created_at, updated_at }
    }
}

async fn reply(call: &Call, written: Written<Team>) -> Result<Response> {
    let (status, team) = match written {
        Written::Created(team) => (StatusCode::CREATED, team),
        Written::Updated(team) => (StatusCode::OK, team),
    };
    let former_ids = call.service.former_team_ids(&[team.id]).await?;
    Ok((status, Extension(About(team.id)), Json(ApplicationOut::new(team, &former_ids))).into_response())
}

async fn list(call: Call, mut query: Query) -> Result<Json<List<ApplicationOut>>> {
    for filter in HOSTED_FILTERS {
        if query.flag(filter, false)? {
            return Err(Error::unsupported(filter, "Outhook lacks this filter").in_query());
        }
    }
    let pages = query.pages(true)?;
    query.finish()?;
    let page = call.service.scan_teams(&call.caller, pages.scan).await?;
    let ids: Vec<_> = page.items.iter().map(|team| team.id).collect();
    let former_ids = call.service.former_team_ids(&ids).await?;
    Ok(Json(pages.list(page, |team| team.id, |team| ApplicationOut::new(team, &former_ids))))
}

async fn create(call: Call, mut query: Query, Body(application): Body<ApplicationIn>) -> Result<Response> {
    let (may_exist, new) = (query.flag("get_if_exists", false)?, application.into_new()?);
    query.finish()?;
    let written = match may_exist {
        true => get_or_create(&call, new).await?,
        false => Written::Created(call.service.create_team(&call.caller, new).await?),
    };
    reply(&call, written).await
}

async fn get_or_create(call: &Call, new: NewTeam) -> Result<Written<Team>> {
    let Call { service, caller, .. } = call;
    let team = new.external_id.clone().map(TeamRef::External).filter(|team| !team.is_operator());
    match (service.create_team(caller, new).await, team) {
        (Err(service::Error::Conflict(_)), Some(team)) => {
            Ok(Written::Updated(service.team(caller, &team).await?))
        }
        (created, _) => Ok(Written::Created(created?)),
    }
}

async fn read(call: Call) -> Result<Response> {
    reply(&call, Written::Updated(call.service.team(&call.caller, &call.team().await?).await?)).await
}

async fn upsert(call: Call, Body(application): Body<ApplicationIn>) -> Result<Response> {
    let (Call { service, caller, .. }, new) = (&call, application.into_new()?);
    let change = TeamChange::replacing(new.name.clone(), new.external_id.clone(), new.metadata.clone());
    let written = match service.change_team(caller, &call.team().await?, change).await {
        Err(service::Error::NotFound(_)) if caller.may(Need::Operate) => {
            Written::Created(service.create_team(caller, new).await?)
        }
        changed => Written::Updated(changed?),
    };
    reply(&call, written).await
}

async fn patch(call: Call, Body(patch): Body<ApplicationIn>) -> Result<Response> {
    let team = call.service.change_team(&call.caller, &call.team().await?, patch.into_change()?).await?;
    reply(&call, Written::Updated(team)).await
}

async fn delete(call: Call) -> Result<StatusCode> {
    call.service.delete_team(&call.caller, &call.team().await?).await?;
    Ok(StatusCode::NO_CONTENT)
}
