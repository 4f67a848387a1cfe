//! Trying a destination's script.
use super::error::ApiError;
use super::extract::{Json, Path};
use crate::model::id::{DestinationRef, TeamRef};
use crate::service::transformations::{Preview, PreviewRequest};
use crate::service::{Caller, Service};
use axum::extract::State;
use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new().routes(routes!(preview_webhook))
}

/// Preview what a destination would be sent
///
/// Verified owner or billing. Runs its transformation, or one given here, on a stored or made-up event. Nothing is
/// sent or stored.
#[utoipa::path(post, path = "/v1/teams/{team}/webhooks/{id}/preview", tag = "Destinations",
    request_body = Option<PreviewRequest>,
    responses((status = 200, description = "The request, or why there would be none", body = Preview)))]
async fn preview_webhook(
    State(service): State<Service>,
    caller: Caller,
    Path((team, id)): Path<(TeamRef, DestinationRef)>,
    Json(request): Json<PreviewRequest>,
) -> Result<Json<Preview>, ApiError> {
    Ok(Json(service.preview(&caller, &team, &id, request).await?))
}
