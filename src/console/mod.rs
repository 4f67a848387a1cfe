//! The web console, rendered on the server. Its pages call the operations that the API calls.
mod assets;
mod brand;
mod carrier;
mod cookies;
mod frame;
mod i18n;
mod notice;
mod pages;
mod problem;
mod team_visit;
mod view;
mod visit;

pub use brand::Brand;

use crate::service::Service;
use assets::Assets;
use axum::Router;
use axum::middleware::from_fn_with_state;
use axum::response::Redirect;
use axum::routing::{any, get, post};
use pages::*;
use problem::Problem;
use std::sync::Arc;
use visit::{Site, Visit};

pub fn router(service: Service, brand: &Brand, frame_ancestors: &[String]) -> Router {
    let team = Router::new()
        .route("/", get(webhooks::show))
        .route("/webhooks", get(webhooks::show).post(webhooks::add))
        .route("/webhooks/{id}", get(destination::show).post(destination::change))
        .route("/webhooks/{id}/delete", post(webhooks::delete))
        .route("/webhooks/{id}/filter", post(filter::save))
        .route("/webhooks/{id}/filter/try", post(filter::try_out))
        .route("/webhooks/{id}/replay", get(replay::ask).post(replay::run))
        .route("/webhooks/{id}/rotate-secret", post(rotation::secret))
        .route("/webhooks/{id}/rotate-token", post(rotation::token))
        .route("/webhooks/{id}/test", post(destination::test))
        .route("/webhooks/{id}/transformation", post(transformation::save))
        .route("/webhooks/{id}/transformation/preview", post(transformation::preview))
        .route("/billing", get(billing::show).post(billing::set_budget))
        .route("/billing/webhooks", post(billing::add_destination))
        .route("/deliveries", get(deliveries::show))
        .route("/deliveries/{id}", get(delivery::show))
        .route("/deliveries/{id}/retry", post(delivery::retry))
        .route("/deliveries/{id}/cancel", post(delivery::cancel))
        .route("/failed", get(failed::show).post(recovery::run))
        .route("/recover", get(recovery::ask))
        .route("/events", get(events::show))
        .route("/events/{id}", get(event::show))
        .route("/erase", get(erasure::ask).post(erasure::run))
        .route("/limits", get(limits::show).post(limits::save))
        .route("/audit", get(audit::show_in_team))
        .route("/event-types", get(catalogue::show))
        .route("/event-types/{id}", get(event_type::show))
        .route("/guide", get(guide::show_in_team));
    let by_link = Router::new()
        .route("/", get(sign_in::home))
        .route("/link", post(link::redeem))
        .route("/overview", get(overview::show))
        .route("/incidents", get(incidents::show).post(incidents::suspend))
        .route("/incidents/resume", post(incidents::resume))
        .route("/incidents/cancel", get(cancellation::ask).post(cancellation::run))
        .route("/audit", get(audit::show))
        .route("/teams", get(teams::show).post(teams::add))
        .route("/accounts", get(accounts::show).post(accounts::add))
        .route("/keys", get(keys::show).post(keys::add))
        .route("/keys/{id}/delete", post(keys::revoke))
        .route("/staff", get(staff::show))
        .route("/staff/end", post(staff::end))
        .nest("/teams/{team}", team);
    let assets = Assets::new(brand);
    let site = Site::new(service, &assets, frame_ancestors);
    Router::new()
        .route("/console/", get(sign_in::home))
        .route("/console/link", get(link::show))
        .route("/console/sign-in", get(sign_in::show).post(sign_in::with_token))
        .route("/console/sign-out", post(sign_in::sign_out))
        .route("/console/guide", get(guide::show))
        .nest("/console", by_link.clone())
        .nest("/console/frame/{frame}", by_link)
        // The language switch of a form's error page leads here.
        .method_not_allowed_fallback(async |visit: Visit| Redirect::to(&visit.url("")))
        .route("/console/{*unknown}", any(async || Problem::NotFound))
        .layer(from_fn_with_state(Arc::new(site), visit::receive))
        .merge(assets.routes())
}
