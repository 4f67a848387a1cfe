//! Teams and their members.
use super::error::Result;
use super::extract::{Call, Json, Listing, Path};
use crate::model::id::{AccountId, TeamRef};
use crate::model::page::{Page, Paging};
use crate::model::team::{Member, Role, Team};
use crate::service::Written;
use crate::service::tenancy::teams::{NewTeam, TeamChange, TeamFilter};
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::ToSchema;

/// Create a team
///
/// Operator only.
#[utoipa::path(post, path = "/v1/teams", tag = "Teams", request_body = NewTeam, responses((status = 201, body = Team)))]
pub async fn create_team(Call(service, caller): Call, Json(new): Json<NewTeam>) -> Result<Written<Team>> {
    Ok(Written::Created(service.create_team(&caller, new).await?))
}

/// List teams
///
/// Operator, or a key of scope `read`. The built-in team `ext:outhook` comes last.
#[utoipa::path(get, path = "/v1/teams", tag = "Teams", params(TeamFilter, Paging),
    responses((status = 200, body = Page<Team>)))]
pub async fn list_teams(
    Call(service, caller): Call,
    Listing(filter, paging): Listing<TeamFilter>,
) -> Result<Json<Page<Team>>> {
    Ok(Json(service.list_teams(&caller, &filter, &paging).await?))
}

/// Read a team
///
/// Operator, or a key of scope `read`.
#[utoipa::path(get, path = "/v1/teams/{team}", tag = "Teams", responses((status = 200, body = Team)))]
pub async fn get_team(Call(service, caller): Call, Path(team): Path<TeamRef>) -> Result<Json<Team>> {
    Ok(Json(service.team(&caller, &team).await?))
}

/// Create or update a team
///
/// Operator only. Creates the team when `ext:` and an external ID name none yet.
#[utoipa::path(put, path = "/v1/teams/{team}", tag = "Teams", request_body = NewTeam,
    responses((status = 200, body = Team), (status = 201, body = Team)))]
pub async fn put_team(
    Call(service, caller): Call,
    Path(team): Path<TeamRef>,
    Json(new): Json<NewTeam>,
) -> Result<Written<Team>> {
    Ok(service.put_team(&caller, &team, new).await?)
}

/// Change a team
///
/// Operator only.
#[utoipa::path(patch, path = "/v1/teams/{team}", tag = "Teams", request_body = TeamChange,
    responses((status = 200, body = Team)))]
pub async fn update_team(
    Call(service, caller): Call,
    Path(team): Path<TeamRef>,
    Json(change): Json<TeamChange>,
) -> Result<Json<Team>> {
    Ok(Json(service.change_team(&caller, &team, change).await?))
}

/// Delete a team
///
/// Operator only. Sending stops at once, and all the team's data is erased within the hour.
#[utoipa::path(delete, path = "/v1/teams/{team}", tag = "Teams", responses((status = 204)))]
pub async fn delete_team(Call(service, caller): Call, Path(team): Path<TeamRef>) -> Result<StatusCode> {
    service.delete_team(&caller, &team).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List a team's members
///
/// Operator, or a key of scope `read`.
#[utoipa::path(get, path = "/v1/teams/{team}/members", tag = "Teams", params(Paging),
    responses((status = 200, body = Page<Member>)))]
pub async fn list_members(
    Call(service, caller): Call,
    Path(team): Path<TeamRef>,
    Listing(_, paging): Listing,
) -> Result<Json<Page<Member>>> {
    Ok(Json(service.list_members(&caller, &team, &paging).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMember {
    role: Role,
}

/// Add a member, or change one's role
///
/// Operator only.
#[utoipa::path(put, path = "/v1/teams/{team}/members/{account}", tag = "Teams", request_body = NewMember,
    responses((status = 200, body = Member), (status = 201, body = Member)))]
pub async fn put_member(
    Call(service, caller): Call,
    Path((team, account)): Path<(TeamRef, AccountId)>,
    Json(new): Json<NewMember>,
) -> Result<Written<Member>> {
    Ok(service.put_member(&caller, &team, account, new.role).await?)
}

/// Remove a member
///
/// Operator only.
#[utoipa::path(delete, path = "/v1/teams/{team}/members/{account}", tag = "Teams", responses((status = 204)))]
pub async fn delete_member(
    Call(service, caller): Call,
    Path((team, account)): Path<(TeamRef, AccountId)>,
) -> Result<StatusCode> {
    service.delete_member(&caller, &team, account).await?;
    Ok(StatusCode::NO_CONTENT)
}
