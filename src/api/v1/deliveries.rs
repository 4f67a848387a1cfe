//! Deliveries and their attempts, and sending them again.
use super::error::Result;
use super::extract::{Call, Json, Listing, Path};
use crate::model::delivery::{Delivery, DeliveryFilter};
use crate::model::error_code::ErrorCode;
use crate::model::id::{AttemptId, DeliveryId, DestinationRef, TeamRef};
use crate::model::page::{Page, Paging};
use crate::model::time::Time;
use crate::model::transformation::Method;
use crate::service::history::SentAttempt;
use crate::service::queue::replay::Recovery;
use axum::http::StatusCode;
use serde::Serialize;
use std::collections::BTreeMap;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
#[schema(as = Attempt)]
pub struct AttemptReply {
    id: AttemptId,
    started_at: Time,
    duration_ms: u32,
    /// Where it went, masked for chat. Null for kind `pull`, and for an attempt from before URLs were recorded
    #[schema(required)]
    url: Option<String>,
    /// The reply's HTTP status, if one came
    #[schema(required)]
    status: Option<u16>,
    /// Why it failed; null on a 2xx
    #[schema(required)]
    error: Option<String>,
    /// The same for programs. Null also for an attempt from before codes were recorded
    #[schema(required)]
    error_code: Option<ErrorCode>,
    /// The first 4 KiB of the reply, with the destination's credentials removed
    #[schema(required)]
    response: Option<String>,
    /// Up to 2 KiB of them, named in lower case, with no cookie and none of the destination's credentials. Null unless
    /// the reply was a refusal
    #[schema(required)]
    response_headers: Option<BTreeMap<String, String>>,
    request: AttemptRequest,
}

/// Enough of the request to debug a signature.
#[derive(Serialize, ToSchema)]
struct AttemptRequest {
    method: Method,
    /// As they were sent. Null unless the attempt failed after a connection was made. A value is null if it comes from
    /// `auth`, the destination's `headers`, a script or the URL, or is a signature and you may not change the destination
    #[schema(required)]
    headers: Option<BTreeMap<String, Option<String>>>,
    /// As it was sent. Null if no request could be made
    #[schema(required)]
    body: Option<String>,
    /// The Unix seconds that were signed
    timestamp: i64,
    /// For each secret that signed it, the first 8 hex digits of that text's SHA-256
    secrets: Vec<String>,
}

impl From<SentAttempt> for AttemptReply {
    fn from(SentAttempt { attempt, method, url, body, .. }: SentAttempt) -> Self {
        let secrets = attempt.signed_with.split_whitespace().map(Into::into).collect();
        let (headers, response_headers) = attempt.headers.map(|kept| (kept.request, kept.response)).unzip();
        Self {
            id: attempt.id,
            started_at: attempt.started_at,
            duration_ms: attempt.duration_ms,
            url,
            status: attempt.status,
            error: attempt.error,
            error_code: attempt.error_code,
            response: attempt.response,
            response_headers: response_headers.flatten(),
            request: AttemptRequest {
                method,
                headers,
                body,
                timestamp: attempt.started_at.seconds(),
                secrets,
            },
        }
    }
}

/// List deliveries
///
/// Any role.
#[utoipa::path(get, path = "/v1/teams/{team}/deliveries", tag = "Deliveries", params(DeliveryFilter, Paging),
    responses((status = 200, body = Page<Delivery>)))]
pub async fn list_deliveries(
    Call(service, caller): Call,
    Path(team): Path<TeamRef>,
    Listing(filter, paging): Listing<DeliveryFilter>,
) -> Result<Json<Page<Delivery>>> {
    Ok(Json(service.list_deliveries(&caller, &team, &filter, &paging).await?))
}

/// Read a delivery
///
/// Any role.
#[utoipa::path(get, path = "/v1/teams/{team}/deliveries/{id}", tag = "Deliveries",
    responses((status = 200, body = Delivery)))]
pub async fn get_delivery(
    Call(service, caller): Call,
    Path((team, id)): Path<(TeamRef, DeliveryId)>,
) -> Result<Json<Delivery>> {
    Ok(Json(service.delivery(&caller, &team, id).await?))
}

/// List a delivery's attempts
///
/// Any role. A page ends early once its request bodies reach 4 MiB.
#[utoipa::path(get, path = "/v1/teams/{team}/deliveries/{id}/attempts", tag = "Deliveries", params(Paging),
    responses((status = 200, body = Page<AttemptReply>)))]
pub async fn list_attempts(
    Call(service, caller): Call,
    Path((team, id)): Path<(TeamRef, DeliveryId)>,
    Listing(_, paging): Listing,
) -> Result<Json<Page<AttemptReply>>> {
    Ok(Json(service.list_attempts(&caller, &team, id, &paging).await?.map(Into::into)))
}

/// Send a delivery now
///
/// Verified owner or billing. It keeps its IDs. A finished one starts a fresh schedule and expiry.
#[utoipa::path(post, path = "/v1/teams/{team}/deliveries/{id}/retry", tag = "Deliveries",
    responses((status = 202, body = Delivery)))]
pub async fn retry_delivery(
    Call(service, caller): Call,
    Path((team, id)): Path<(TeamRef, DeliveryId)>,
) -> Result<(StatusCode, Json<Delivery>)> {
    Ok((StatusCode::ACCEPTED, Json(service.retry(&caller, &team, id, true).await?)))
}

#[derive(Serialize, ToSchema)]
pub struct Recovered {
    /// How many deliveries are now due, or in a dry run would be
    recovered: u64,
}

/// Retry everything that a destination missed
///
/// Verified owner or billing. Retries its deliveries created between two times: by default, the pending and failed ones.
#[utoipa::path(post, path = "/v1/teams/{team}/webhooks/{id}/recover", tag = "Deliveries", request_body = Recovery,
    responses((status = 202, body = Recovered)))]
pub async fn recover_webhook(
    Call(service, caller): Call,
    Path((team, id)): Path<(TeamRef, DestinationRef)>,
    Json(recovery): Json<Recovery>,
) -> Result<(StatusCode, Json<Recovered>)> {
    let recovered = service.recover(&caller, &team, &id, recovery).await?;
    Ok((StatusCode::ACCEPTED, Json(Recovered { recovered })))
}
