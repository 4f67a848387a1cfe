//! Pulling a destination's deliveries, and acknowledging them.
use super::error::Result;
use super::extract::{Call, Json, Path};
use crate::http::Leaving;
use crate::model::id::{DeliveryId, DestinationRef, TeamRef};
use crate::model::token::TokenHash;
use crate::service::Service;
use crate::service::queue::pull::Item;
use crate::service::queue::pull::{Acknowledgement, Consumer, Pull};
use crate::service::tab::Tab;
use axum::Extension;
use serde::Serialize;
use std::collections::BTreeMap;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new().routes(routes!(pull_webhook)).routes(routes!(ack_webhook))
}

#[derive(Serialize, ToSchema)]
struct Pulled {
    /// Oldest first
    items: Vec<PulledItem>,
}

/// The request that a webhook would get.
#[derive(Serialize, ToSchema)]
struct PulledItem {
    /// The delivery's ID, by which it is acknowledged
    id: DeliveryId,
    /// Signed at the time of this pull
    headers: BTreeMap<String, String>,
    /// Exactly the text that was signed
    body: String,
}

/// Take a pull destination's deliveries
///
/// The destination's own token, or a verified owner or billing. An item that is not acknowledged within `hide_for`
/// is given again. A page ends early once it reaches 4 MiB.
#[utoipa::path(post, path = "/v1/teams/{team}/webhooks/{id}/pull", tag = "Deliveries", request_body = Pull,
    responses((status = 200, body = Pulled)))]
async fn pull_webhook(
    Call(service, caller): Call,
    token: TokenHash,
    Extension(Leaving(leaving)): Extension<Leaving>,
    Extension(tab): Extension<Tab>,
    Path((team, id)): Path<(TeamRef, DestinationRef)>,
    Json(pull): Json<Pull>,
) -> Result<Json<Pulled>> {
    let items = service.pull(Consumer { caller, token, leaving, tab }, &team, &id, pull).await?;
    let items = items.into_iter().map(|Item { id, headers, body }| PulledItem { id, headers, body });
    Ok(Json(Pulled { items: items.collect() }))
}

#[derive(Serialize, ToSchema)]
struct Acknowledged {
    /// How many deliveries this made delivered
    acknowledged: usize,
}

/// Acknowledge pulled deliveries
///
/// The destination's own token, or a verified owner or billing. A repeat counts for nothing, and so does an ID that
/// this destination has not handed out.
#[utoipa::path(post, path = "/v1/teams/{team}/webhooks/{id}/ack", tag = "Deliveries", request_body = Acknowledgement,
    responses((status = 200, body = Acknowledged)))]
async fn ack_webhook(
    Call(service, caller): Call,
    Path((team, id)): Path<(TeamRef, DestinationRef)>,
    Json(acknowledgement): Json<Acknowledgement>,
) -> Result<Json<Acknowledged>> {
    let acknowledged = service.acknowledge(&caller, &team, &id, acknowledgement).await?;
    Ok(Json(Acknowledged { acknowledged }))
}
