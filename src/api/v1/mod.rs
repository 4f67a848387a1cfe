//! The HTTP API. A handler parses its request, calls one operation of the service, and renders the result.
mod accounts;
mod audit;
mod billing;
mod catalogue;
mod console_links;
mod deliveries;
mod destinations;
pub(super) mod error;
mod events;
pub(super) mod extract;
mod incidents;
mod openapi;
mod publish;
mod pull;
mod reference;
mod status;
mod suspensions;
mod teams;
mod tokens;
mod transformations;
mod usage;
mod versions;

use crate::service::{Service, Written};
use axum::Router;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use error::{ApiError, Code};
use extract::Json;
use serde::Serialize;
use utoipa_axum::router::OpenApiRouter;

/// A route and its description are declared together, so none can be missing from `/openapi.json`.
fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new()
        .merge(accounts::routes())
        .merge(audit::routes())
        .merge(billing::routes())
        .merge(catalogue::routes())
        .merge(console_links::routes())
        .merge(deliveries::routes())
        .merge(destinations::routes())
        .merge(events::routes())
        .merge(incidents::routes())
        .merge(openapi::routes())
        .merge(publish::routes())
        .merge(pull::routes())
        .merge(reference::routes())
        .merge(status::routes())
        .merge(suspensions::routes())
        .merge(teams::routes())
        .merge(tokens::routes())
        .merge(transformations::routes())
        .merge(usage::routes())
}

pub fn router(service: Service) -> Router {
    Router::from(routes())
        .fallback(async || ApiError::new(Code::NotFound, "no route has this path; /docs lists them all"))
        .method_not_allowed_fallback(async || {
            ApiError::new(Code::MethodNotAllowed, "use one of the methods in the Allow header")
        })
        .with_state(service)
}

impl<T: Serialize> IntoResponse for Written<T> {
    fn into_response(self) -> Response {
        match self {
            Self::Created(object) => (StatusCode::CREATED, Json(object)).into_response(),
            Self::Updated(object) => Json(object).into_response(),
        }
    }
}
