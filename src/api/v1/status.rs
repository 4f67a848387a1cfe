//! Health checks, status and metrics.
use super::error::{ApiError, Result};
use super::extract::{Call, Json};
use crate::service::Service;
use crate::service::status::Status;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::response::IntoResponse;
use prometheus_client::encoding::{prometheus_text, text};
use serde::Serialize;
use utoipa::ToSchema;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Serialize, ToSchema)]
pub struct Health {
    #[schema(example = "ok")]
    status: &'static str,
}

const OK: Json<Health> = Json(Health { status: "ok" });

/// Check that the process lives
///
/// No token.
#[utoipa::path(get, path = "/healthz", tag = "Operations", security(()), responses((status = 200, body = Health)))]
pub async fn get_health() -> Json<Health> {
    OK
}

/// Check that the process can work
///
/// No token. The database takes writes and, on a leader, outcomes are being recorded.
#[utoipa::path(get, path = "/readyz", tag = "Operations", security(()),
    responses((status = 200, body = Health), (status = 503, body = ApiError)))]
pub async fn get_readiness(State(service): State<Service>) -> Result<Json<Health>> {
    service.readiness().await?;
    Ok(OK)
}

/// Read who leads, and the backlog
///
/// Operator, or a key of scope `monitor` or `read`.
#[utoipa::path(get, path = "/v1/status", tag = "Operations", responses((status = 200, body = Status)))]
pub async fn get_status(Call(service, caller): Call) -> Result<Json<Status>> {
    Ok(Json(service.status(&caller).await?))
}

/// Read metrics for Prometheus
///
/// Operator, or a key of scope `monitor` or `read`. The text is OpenMetrics for a client that accepts that, and else Prometheus's own format.
#[utoipa::path(get, path = "/metrics", tag = "Operations",
    responses((status = 200, content((String = "text/plain"), (String = "application/openmetrics-text")))))]
pub async fn get_metrics(Call(service, caller): Call, headers: HeaderMap) -> Result<impl IntoResponse> {
    let accepted = headers.get(ACCEPT).and_then(|accept| accept.to_str().ok()).unwrap_or_default();
    let (metrics, mut body) = (service.metrics(&caller).await?, String::new());
    let (content_type, written) = match accepted.contains("application/openmetrics-text") {
        true => (OPEN_METRICS, text::encode(&mut body, &metrics)),
        false => (prometheus_text::CONTENT_TYPE, prometheus_text::encode(&mut body, &metrics)),
    };
    written.expect("a string takes any text");
    Ok(([(CONTENT_TYPE, content_type)], body))
}
