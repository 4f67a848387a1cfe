//! Svix's API, so that its SDKs work against Outhook. A handler translates its request, calls the service, and
//! translates the result: an application is a team, an endpoint a destination, and a message an event.
mod applications;
mod attempts;
mod credentials;
pub mod endpoint_fields;
mod endpoints;
mod error;
pub mod event_type_fields;
mod event_types;
mod extract;
mod idempotency;
mod message_fields;
mod messages;
mod portal;
pub mod query;
mod sending;
mod transformations;

use crate::service::Service;
use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::routing::{MethodRouter, any, get};
use error::{Error, Result};

/// Paths below `/api/v1`.
type Routes = Vec<(&'static str, MethodRouter<Service>)>;

pub fn router(service: Service) -> Router {
    let health = vec![("/health", get(health)), ("/health/ping", get(async || StatusCode::NO_CONTENT))];
    let others = [
        applications::routes(),
        attempts::routes(),
        credentials::routes(),
        endpoints::routes(),
        event_types::routes(),
        portal::routes(),
        sending::routes(),
        transformations::routes(),
        health,
    ];
    mount(others.concat())
        .route_layer(from_fn_with_state(service.clone(), idempotency::answer_once))
        // A message carries its own idempotency key into its commit.
        .merge(mount(messages::routes()))
        .method_not_allowed_fallback(async || Error::wrong_method())
        .route("/api/v1/{*other}", any(async || Error::not_implemented()))
        .route("/ingest/api/{*other}", any(async || Error::not_implemented()))
        .with_state(service)
}

/// Older SDKs end each path with a slash.
fn mount(routes: Routes) -> Router<Service> {
    routes.into_iter().fold(Router::new(), |router, (path, methods)| {
        router.route(&format!("/api/v1{path}"), methods.clone()).route(&format!("/api/v1{path}/"), methods)
    })
}

async fn health(State(service): State<Service>) -> Result<StatusCode> {
    service.readiness().await?;
    Ok(StatusCode::NO_CONTENT)
}
