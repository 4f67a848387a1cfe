//! A team's destinations, which the routes call webhooks.
use super::deliveries::AttemptReply;
use super::error::ApiError;
use super::extract::{Json, Listing, Path};
use crate::model::destination::{Destination, Format, Kind};
use crate::model::id::{DestinationId, TeamRef};
use crate::model::page::{Page, Paging};
use crate::model::retry::RetryPolicy;
use crate::model::time::Time;
use crate::service::destinations::{DestinationChange, NewDestination, Rotation};
use crate::service::{Caller, Service, Written};
use axum::extract::State;
use axum::http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new()
        .routes(routes!(create_webhook, list_webhooks))
        .routes(routes!(get_webhook, update_webhook, delete_webhook))
        .routes(routes!(rotate_secret))
        .routes(routes!(test_webhook))
}

/// A destination. Optional fields are left out while unset.
#[derive(Serialize, ToSchema)]
struct Webhook {
    id: DestinationId,
    kind: Kind,
    name: String,
    /// Masked for Slack and Discord
    url: String,
    created_at: Time,
    /// Only in the replies that create or rotate it
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    event_types: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<Format>,
    #[serde(skip_serializing_if = "Option::is_none")]
    external_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    retry: Option<RetryPolicy>,
    /// The names of the extra headers; their values are never shown
    #[serde(skip_serializing_if = "Vec::is_empty")]
    headers: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rate_limit: Option<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    disabled: bool,
    /// Why Outhook disabled it
    #[serde(skip_serializing_if = "Option::is_none")]
    disabled_reason: Option<String>,
}

impl Webhook {
    fn new(destination: Destination) -> Self {
        Self {
            id: destination.id,
            kind: destination.kind(),
            name: destination.name,
            url: destination.target.to_string(),
            created_at: destination.created_at,
            secret: None,
            event_types: destination.event_types,
            format: destination.format,
            external_id: destination.external_id,
            retry: destination.retry,
            headers: destination.headers.into_keys().collect(),
            rate_limit: destination.rate_limit,
            disabled: destination.disabled,
            disabled_reason: destination.disabled_reason,
        }
    }

    fn with_secret(destination: Destination) -> Self {
        Self {
            secret: destination.secret.as_ref().map(|secret| secret.expose().into()),
            ..Self::new(destination)
        }
    }
}

/// Register a destination
///
/// Verified owner or billing. For kind `webhook` this reply alone holds the signing secret.
#[utoipa::path(post, path = "/v1/teams/{team}/webhooks", tag = "Destinations", request_body = NewDestination,
    responses((status = 201, body = Webhook)))]
async fn create_webhook(
    State(service): State<Service>,
    caller: Caller,
    Path(team): Path<TeamRef>,
    Json(new): Json<NewDestination>,
) -> Result<Written<Webhook>, ApiError> {
    Ok(Written::Created(Webhook::with_secret(service.create_destination(&caller, &team, new).await?)))
}

/// List destinations
///
/// Any role.
#[utoipa::path(get, path = "/v1/teams/{team}/webhooks", tag = "Destinations", params(Paging),
    responses((status = 200, body = Page<Webhook>)))]
async fn list_webhooks(
    State(service): State<Service>,
    caller: Caller,
    Path(team): Path<TeamRef>,
    Listing(_, paging): Listing,
) -> Result<Json<Page<Webhook>>, ApiError> {
    Ok(Json(service.list_destinations(&caller, &team, &paging).await?.map(Webhook::new)))
}

/// Read a destination
///
/// Any role.
#[utoipa::path(get, path = "/v1/teams/{team}/webhooks/{id}", tag = "Destinations",
    responses((status = 200, body = Webhook)))]
async fn get_webhook(
    State(service): State<Service>,
    caller: Caller,
    Path((team, id)): Path<(TeamRef, DestinationId)>,
) -> Result<Json<Webhook>, ApiError> {
    Ok(Json(Webhook::new(service.destination(&caller, &team, id).await?)))
}

/// Change a destination
///
/// Verified owner or billing.
#[utoipa::path(patch, path = "/v1/teams/{team}/webhooks/{id}", tag = "Destinations",
    request_body = DestinationChange, responses((status = 200, body = Webhook)))]
async fn update_webhook(
    State(service): State<Service>,
    caller: Caller,
    Path((team, id)): Path<(TeamRef, DestinationId)>,
    Json(change): Json<DestinationChange>,
) -> Result<Json<Webhook>, ApiError> {
    Ok(Json(Webhook::new(service.change_destination(&caller, &team, id, change).await?)))
}

/// Delete a destination
///
/// Verified owner or billing. Its pending deliveries end as failed.
#[utoipa::path(delete, path = "/v1/teams/{team}/webhooks/{id}", tag = "Destinations", responses((status = 204)))]
async fn delete_webhook(
    State(service): State<Service>,
    caller: Caller,
    Path((team, id)): Path<(TeamRef, DestinationId)>,
) -> Result<StatusCode, ApiError> {
    service.delete_destination(&caller, &team, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Rotate the signing secret
///
/// Verified owner or billing. This reply alone holds the new secret.
#[utoipa::path(post, path = "/v1/teams/{team}/webhooks/{id}/rotate-secret", tag = "Destinations",
    request_body = Option<Rotation>, responses((status = 200, body = Webhook)))]
async fn rotate_secret(
    State(service): State<Service>,
    caller: Caller,
    Path((team, id)): Path<(TeamRef, DestinationId)>,
    Json(rotation): Json<Rotation>,
) -> Result<Json<Webhook>, ApiError> {
    Ok(Json(Webhook::with_secret(service.rotate_secret(&caller, &team, id, rotation).await?)))
}

/// Send a test event
///
/// Verified owner or billing. Sends one `outhook.test` event to this destination, once, and stores nothing.
#[utoipa::path(post, path = "/v1/teams/{team}/webhooks/{id}/test", tag = "Destinations",
    responses((status = 200, description = "The attempt, whether or not it succeeded", body = AttemptReply)))]
async fn test_webhook(
    State(service): State<Service>,
    caller: Caller,
    Path((team, id)): Path<(TeamRef, DestinationId)>,
) -> Result<Json<AttemptReply>, ApiError> {
    Ok(Json(service.test_destination(&caller, &team, id).await?.into()))
}
