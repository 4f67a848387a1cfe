//! Pulling a destination's deliveries, and acknowledging them.
use super::error::Result;
use super::extract::{Call, Json, Path};
use crate::http::Leaving;
use crate::model::delivery::PulledItem;
use crate::model::id::{DestinationRef, TeamRef};
use crate::model::token::TokenHash;
use crate::service::queue::pull::{Acknowledgement, Consumer, Pull};
use crate::service::tab::Tab;
use axum::Extension;
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub struct Pulled {
    /// Oldest first
    items: Vec<PulledItem>,
}

/// Take a pull destination's deliveries
///
/// The destination's own token, or a verified owner or billing. An item that is not acknowledged within `hide_for`
/// is given again. A page ends early once it reaches 4 MiB.
#[utoipa::path(post, path = "/v1/teams/{team}/webhooks/{id}/pull", tag = "Deliveries", request_body = Pull,
    responses((status = 200, body = Pulled)))]
pub async fn pull_webhook(
    Call(service, caller): Call,
    token: TokenHash,
    Extension(Leaving(leaving)): Extension<Leaving>,
    Extension(tab): Extension<Tab>,
    Path((team, id)): Path<(TeamRef, DestinationRef)>,
    Json(pull): Json<Pull>,
) -> Result<Json<Pulled>> {
    let items = service.pull(Consumer { caller, token, leaving, tab }, &team, &id, pull).await?;
    Ok(Json(Pulled { items }))
}

#[derive(Serialize, ToSchema)]
pub struct Acknowledged {
    /// How many deliveries this made delivered
    acknowledged: usize,
}

/// Acknowledge pulled deliveries
///
/// The destination's own token, or a verified owner or billing. A repeat counts for nothing, and so does an ID that
/// this destination has not handed out.
#[utoipa::path(post, path = "/v1/teams/{team}/webhooks/{id}/ack", tag = "Deliveries", request_body = Acknowledgement,
    responses((status = 200, body = Acknowledged)))]
pub async fn ack_webhook(
    Call(service, caller): Call,
    Path((team, id)): Path<(TeamRef, DestinationRef)>,
    Json(acknowledgement): Json<Acknowledgement>,
) -> Result<Json<Acknowledged>> {
    let acknowledged = service.acknowledge(&caller, &team, &id, acknowledgement).await?;
    Ok(Json(Acknowledged { acknowledged }))
}
