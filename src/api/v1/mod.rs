//! The HTTP API. A handler parses its request, calls one operation of the service, and renders the result.
mod accounts;
mod audit;
mod billing;
mod catalogue;
mod catalogue_document;
mod console_links;
mod deliveries;
mod destinations;
pub(super) mod error;
mod events;
pub(super) mod extract;
mod formats;
mod incidents;
mod openapi;
mod publish;
mod pull;
mod reference;
mod staff;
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
use utoipa_axum::{router::OpenApiRouter, routes};

/// The handlers of each path. Routing and `/openapi.json` both come from their attributes, so the two cannot differ.
fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new()
        .routes(routes!(accounts::get_me))
        .routes(routes!(accounts::create_account, accounts::list_accounts))
        .routes(routes!(accounts::get_account, accounts::update_account, accounts::delete_account))
        .routes(routes!(audit::list_audit))
        .routes(routes!(audit::list_team_audit))
        .routes(routes!(billing::get_spend_settings, billing::put_spend_settings))
        .routes(routes!(billing::get_plan, billing::put_plan))
        .routes(routes!(billing::get_spend_status))
        .routes(routes!(catalogue::list_event_types))
        .routes(routes!(catalogue::get_event_type, catalogue::put_event_type, catalogue::delete_event_type))
        .routes(routes!(catalogue::list_resources))
        .routes(routes!(catalogue_document::import_event_types))
        .routes(routes!(catalogue_document::export_catalogue))
        .routes(routes!(console_links::create_console_link))
        .routes(routes!(deliveries::list_deliveries))
        .routes(routes!(deliveries::get_delivery))
        .routes(routes!(deliveries::list_attempts))
        .routes(routes!(deliveries::retry_delivery))
        .routes(routes!(deliveries::recover_webhook))
        .routes(routes!(destinations::create_webhook, destinations::list_webhooks))
        .routes(routes!(
            destinations::get_webhook,
            destinations::put_webhook,
            destinations::update_webhook,
            destinations::delete_webhook
        ))
        .routes(routes!(destinations::rotate_secret))
        .routes(routes!(destinations::rotate_token))
        .routes(routes!(destinations::test_webhook))
        .routes(routes!(events::list_events))
        .routes(routes!(events::erase_events))
        .routes(routes!(events::get_event, events::erase_event))
        .routes(routes!(formats::list_formats))
        .routes(routes!(formats::get_format, formats::put_format, formats::delete_format))
        .routes(routes!(incidents::cancel_deliveries))
        .routes(routes!(incidents::cancel_delivery))
        .routes(routes!(incidents::replay_webhook))
        .routes(routes!(incidents::get_webhook_stats))
        .routes(routes!(openapi::get_openapi))
        .routes(routes!(publish::publish_event))
        .routes(routes!(publish::publish_batch))
        .routes(routes!(pull::pull_webhook))
        .routes(routes!(pull::ack_webhook))
        .routes(routes!(reference::get_reference))
        .routes(routes!(staff::create_staff_link))
        .routes(routes!(staff::list_staff_sessions, staff::end_staff_sessions))
        .routes(routes!(status::get_health))
        .routes(routes!(status::get_readiness))
        .routes(routes!(status::get_status))
        .routes(routes!(status::get_metrics))
        .routes(routes!(suspensions::suspend_all, suspensions::get_suspension, suspensions::resume_all))
        .routes(routes!(
            suspensions::suspend_team,
            suspensions::get_team_suspension,
            suspensions::resume_team
        ))
        .routes(routes!(teams::create_team, teams::list_teams))
        .routes(routes!(teams::get_team, teams::put_team, teams::update_team, teams::delete_team))
        .routes(routes!(teams::list_members))
        .routes(routes!(teams::put_member, teams::delete_member))
        .routes(routes!(tokens::create_key, tokens::list_keys))
        .routes(routes!(tokens::delete_key))
        .routes(routes!(tokens::create_access_token, tokens::list_access_tokens))
        .routes(routes!(tokens::delete_access_token))
        .routes(routes!(transformations::preview_webhook))
        .routes(routes!(usage::report_usage, usage::list_usage))
        .routes(routes!(usage::report_usage_of_teams))
}

pub fn router(service: Service) -> Router {
    Router::from(routes())
        .route("/v1/event-types/import", catalogue_document::type_called_import())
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
