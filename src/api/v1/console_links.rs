//! Links that sign a platform's user in to the console.
use super::error::Result;
use super::extract::{Call, Json, Path};
use crate::model::id::TeamRef;
use crate::service::Written;
use crate::service::tenancy::sessions::{ConsoleLink, NewConsoleLink};

/// Create a console link
///
/// Operator, or a key of scope `console` for any team but `ext:outhook`. Makes the account, verified, and sets its role in the team. The link works once, within 10 minutes.
#[utoipa::path(post, path = "/v1/teams/{team}/console-links", tag = "Teams", request_body = NewConsoleLink,
    responses((status = 201, body = ConsoleLink)))]
pub async fn create_console_link(
    Call(service, caller): Call,
    Path(team): Path<TeamRef>,
    Json(new): Json<NewConsoleLink>,
) -> Result<Written<ConsoleLink>> {
    Ok(Written::Created(service.create_console_link(&caller, &team, new).await?))
}
