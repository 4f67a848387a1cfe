//! The audit log.
use super::error::Result;
use super::extract::{Call, Json, Listing, Path};
use crate::model::audit::{AuditEntry, AuditFilter};
use crate::model::id::TeamRef;
use crate::model::page::{Page, Paging};

/// List every change
///
/// Operator, or a key of scope `read`. All teams' entries, and those that belong to none, such as keys and accounts.
#[utoipa::path(get, path = "/v1/audit", tag = "Audit", params(AuditFilter, Paging),
    responses((status = 200, body = Page<AuditEntry>)))]
pub async fn list_audit(
    Call(service, caller): Call,
    Listing(filter, paging): Listing<AuditFilter>,
) -> Result<Json<Page<AuditEntry>>> {
    Ok(Json(service.list_audit(&caller, &filter, &paging).await?))
}

/// List a team's changes
///
/// Owner. Only the operator also sees changes to the team's own name, external ID and metadata.
#[utoipa::path(get, path = "/v1/teams/{team}/audit", tag = "Audit", params(AuditFilter, Paging),
    responses((status = 200, body = Page<AuditEntry>)))]
pub async fn list_team_audit(
    Call(service, caller): Call,
    Path(team): Path<TeamRef>,
    Listing(filter, paging): Listing<AuditFilter>,
) -> Result<Json<Page<AuditEntry>>> {
    Ok(Json(service.list_team_audit(&caller, &team, &filter, &paging).await?))
}
