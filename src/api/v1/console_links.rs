//! Links that sign a platform's user in to the console.
use super::error::ApiError;
use super::extract::{Json, Path};
use crate::model::id::TeamRef;
use crate::service::sessions::{ConsoleLink, NewConsoleLink};
use crate::service::{Caller, Service, Written};
use axum::extract::State;
use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new().routes(routes!(create_console_link))
}

/// Create a console link
///
/// Operator, or a key of scope `console` for any team but `ext:outhook`. Makes the account, verified, and sets its role in the team. The link works once, within 10 minutes.
#[utoipa::path(post, path = "/v1/teams/{team}/console-links", tag = "Teams", request_body = NewConsoleLink,
    responses((status = 201, body = ConsoleLink)))]
async fn create_console_link(
    State(service): State<Service>,
    caller: Caller,
    Path(team): Path<TeamRef>,
    Json(new): Json<NewConsoleLink>,
) -> Result<Written<ConsoleLink>, ApiError> {
    Ok(Written::Created(service.create_console_link(&caller, &team, new).await?))
}
