//! Trying a destination's filter and script.
use super::error::Result;
use super::extract::{Call, Json, Path};
use crate::model::id::{DestinationRef, TeamRef};
use crate::service::destinations::transformations::{Preview, PreviewRequest};

/// Preview what a destination would be sent
///
/// Verified owner or billing. Runs its filter and its transformation, or those given here, on a stored or made-up
/// event. Nothing is sent or stored.
#[utoipa::path(post, path = "/v1/teams/{team}/webhooks/{id}/preview", tag = "Destinations",
    request_body = Option<PreviewRequest>,
    responses((status = 200, description = "The request, or why there would be none", body = Preview)))]
pub async fn preview_webhook(
    Call(service, caller): Call,
    Path((team, id)): Path<(TeamRef, DestinationRef)>,
    Json(request): Json<PreviewRequest>,
) -> Result<Json<Preview>> {
    Ok(Json(service.preview(&caller, &team, &id, request).await?))
}
