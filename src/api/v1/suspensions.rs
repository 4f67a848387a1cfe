//! Stopping and resuming sending, for all teams or for one.
use super::error::{ApiError, Code, Result};
use super::extract::{Call, Json, Path};
use crate::model::id::TeamRef;
use crate::model::suspension::Suspension;
use crate::service::Written;
use crate::service::queue::suspensions::NewSuspension;
use axum::http::StatusCode;

fn found(suspension: Option<Suspension>) -> Result<Json<Suspension>> {
    suspension.map(Json).ok_or_else(|| ApiError::new(Code::NotFound, "no such suspension is in force"))
}

/// Suspend sending for all teams
///
/// Operator only. Within a second no process starts a request or gives out a pulled item. Publishing goes on, and `ext:outhook` is still served. A repeat sets `until` anew, except that the hold on a restored database takes none: 409.
#[utoipa::path(put, path = "/v1/suspension", tag = "Operations", request_body = NewSuspension,
    responses((status = 200, body = Suspension), (status = 201, body = Suspension)))]
pub async fn suspend_all(
    Call(service, caller): Call,
    Json(new): Json<NewSuspension>,
) -> Result<Written<Suspension>> {
    Ok(service.suspend(&caller, None, new).await?)
}

/// Read the suspension of all teams
///
/// Operator, or a key of scope `read`. 404 while there is none.
#[utoipa::path(get, path = "/v1/suspension", tag = "Operations",
    responses((status = 200, body = Suspension), (status = 404, body = ApiError)))]
pub async fn get_suspension(Call(service, caller): Call) -> Result<Json<Suspension>> {
    found(service.suspension(&caller, None).await?)
}

/// Resume sending
///
/// Operator only. It also ends the hold on a restored database. Teams that have a suspension of their own keep it. 204 also if nothing was suspended.
#[utoipa::path(delete, path = "/v1/suspension", tag = "Operations", responses((status = 204)))]
pub async fn resume_all(Call(service, caller): Call) -> Result<StatusCode> {
    service.resume(&caller, None).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Suspend sending for one team
///
/// Operator only. It works as the suspension of all teams does. 409 for `ext:outhook`.
#[utoipa::path(put, path = "/v1/teams/{team}/suspension", tag = "Operations", request_body = NewSuspension,
    responses((status = 200, body = Suspension), (status = 201, body = Suspension)))]
pub async fn suspend_team(
    Call(service, caller): Call,
    Path(team): Path<TeamRef>,
    Json(new): Json<NewSuspension>,
) -> Result<Written<Suspension>> {
    Ok(service.suspend(&caller, Some(&team), new).await?)
}

/// Read a team's own suspension
///
/// Operator, or a key of scope `read`. 404 while it has none.
#[utoipa::path(get, path = "/v1/teams/{team}/suspension", tag = "Operations", responses((status = 200, body = Suspension)))]
pub async fn get_team_suspension(
    Call(service, caller): Call,
    Path(team): Path<TeamRef>,
) -> Result<Json<Suspension>> {
    found(service.suspension(&caller, Some(&team)).await?)
}

/// End a team's own suspension
///
/// Operator only. A suspension of all teams still holds for it. 204 also if it had none.
#[utoipa::path(delete, path = "/v1/teams/{team}/suspension", tag = "Operations", responses((status = 204)))]
pub async fn resume_team(Call(service, caller): Call, Path(team): Path<TeamRef>) -> Result<StatusCode> {
    service.resume(&caller, Some(&team)).await?;
    Ok(StatusCode::NO_CONTENT)
}
