//! Cancelling deliveries, replaying events, and a destination's figures.
use super::error::Result;
use super::extract::{Call, Json, Path, Query};
use crate::model::delivery::Delivery;
use crate::model::health::Stats;
use crate::model::id::{DeliveryId, DestinationRef, TeamRef};
use crate::service::history::health::StatsPeriod;
use crate::service::queue::cancel::Cancellation;
use crate::service::queue::replay::Replay;
use axum::http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub struct Cancelled {
    /// How many deliveries were cancelled, or in a dry run would be
    cancelled: u64,
}

/// Cancel pending deliveries in bulk
///
/// Operator only. Their events and attempts are kept. It works in steps, so if it is interrupted, send it again.
#[utoipa::path(post, path = "/v1/deliveries/cancel", tag = "Deliveries", request_body = Cancellation,
    responses((status = 200, body = Cancelled)))]
pub async fn cancel_deliveries(
    Call(service, caller): Call,
    Json(cancellation): Json<Cancellation>,
) -> Result<Json<Cancelled>> {
    Ok(Json(Cancelled { cancelled: service.cancel_deliveries(&caller, cancellation).await? }))
}

/// Cancel a delivery
///
/// Verified owner or billing. 409 if it is delivered or failed. A request in flight that gets a 2xx still delivers it.
#[utoipa::path(post, path = "/v1/teams/{team}/deliveries/{id}/cancel", tag = "Deliveries",
    responses((status = 200, body = Delivery)))]
pub async fn cancel_delivery(
    Call(service, caller): Call,
    Path((team, id)): Path<(TeamRef, DeliveryId)>,
) -> Result<Json<Delivery>> {
    Ok(Json(service.cancel_delivery(&caller, &team, id).await?))
}

#[derive(Serialize, ToSchema)]
pub struct Replayed {
    /// How many deliveries were made, or in a dry run would be
    queued: u64,
}

/// Send a destination the events that it never had
///
/// Verified owner or billing. Makes a delivery of each stored event that matches the destination now and has none to it. Safe to repeat.
#[utoipa::path(post, path = "/v1/teams/{team}/webhooks/{id}/replay", tag = "Deliveries", request_body = Replay,
    responses((status = 202, body = Replayed)))]
pub async fn replay_webhook(
    Call(service, caller): Call,
    Path((team, id)): Path<(TeamRef, DestinationRef)>,
    Json(replay): Json<Replay>,
) -> Result<(StatusCode, Json<Replayed>)> {
    Ok((StatusCode::ACCEPTED, Json(Replayed { queued: service.replay(&caller, &team, &id, replay).await? })))
}

/// Count a destination's deliveries by status
///
/// Any role.
#[utoipa::path(get, path = "/v1/teams/{team}/webhooks/{id}/stats", tag = "Deliveries", params(StatsPeriod),
    responses((status = 200, body = Stats)))]
pub async fn get_webhook_stats(
    Call(service, caller): Call,
    Path((team, id)): Path<(TeamRef, DestinationRef)>,
    Query(period): Query<StatsPeriod>,
) -> Result<Json<Stats>> {
    Ok(Json(service.destination_stats(&caller, &team, &id, period).await?))
}
