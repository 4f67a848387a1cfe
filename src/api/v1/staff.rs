//! Links that sign the platform's staff in to the console, and the sessions that come of them.
use super::error::Result;
use super::extract::{Call, Json, Listing, Query};
use crate::model::page::{Page, Paging};
use crate::model::staff::StaffSession;
use crate::service::Written;
use crate::service::tenancy::sessions::ConsoleLink;
use crate::service::tenancy::staff::{NewStaffLink, StaffFilter};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

/// Create a staff link
///
/// Operator only. It opens every team's console in this role, and makes no account. The link works once, within 10 minutes.
#[utoipa::path(post, path = "/v1/staff-links", tag = "Staff", request_body = NewStaffLink,
    responses((status = 201, body = ConsoleLink)))]
pub async fn create_staff_link(
    Call(service, caller): Call,
    Json(new): Json<NewStaffLink>,
) -> Result<Written<ConsoleLink>> {
    Ok(Written::Created(service.create_staff_link(&caller, new).await?))
}

/// List staff sessions
///
/// Operator, or a key of scope `read`.
#[utoipa::path(get, path = "/v1/staff-sessions", tag = "Staff", params(StaffFilter, Paging),
    responses((status = 200, body = Page<StaffSession>)))]
pub async fn list_staff_sessions(
    Call(service, caller): Call,
    Listing(filter, paging): Listing<StaffFilter>,
) -> Result<Json<Page<StaffSession>>> {
    Ok(Json(service.list_staff_sessions(&caller, &filter, &paging).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Whose {
    /// In any letter case
    #[param(format = Email, max_length = 254)]
    email: String,
}

#[derive(Serialize, ToSchema)]
pub struct Ended {
    /// How many sessions and unused links there were
    ended: u64,
}

/// End a person's staff sessions
///
/// Operator only. Their unused links go too. It holds at once on every process.
#[utoipa::path(delete, path = "/v1/staff-sessions", tag = "Staff", params(Whose),
    responses((status = 200, body = Ended)))]
pub async fn end_staff_sessions(
    Call(service, caller): Call,
    Query(whose): Query<Whose>,
) -> Result<Json<Ended>> {
    Ok(Json(Ended { ended: service.end_staff_sessions(&caller, &whose.email).await? }))
}
