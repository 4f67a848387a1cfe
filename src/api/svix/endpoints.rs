//! Endpoints, which are destinations of kind `webhook`.
use super::Routes;
use super::endpoint_fields::{EndpointIn, EndpointOut};
use super::error::Result;
use super::extract::{Body, Call};
use super::idempotency::About;
use super::query::{List, Query};
use crate::model::destination::Destination;
use crate::model::version::Precondition;
use crate::service::Error::NotFound;
use crate::service::FormerIds;
use crate::service::destinations::DestinationChange;
use crate::service::history::health::StatsPeriod;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json};
use serde_json::{Value, json};

pub fn routes() -> Routes {
    vec![
        ("/app/{app}/endpoint", get(list).post(create)),
        ("/app/{app}/endpoint/{endpoint}", get(read).put(upsert).patch(patch).delete(delete)),
        ("/app/{app}/endpoint/{endpoint}/stats", get(stats)),
    ]
}

async fn reply(call: &Call, status: StatusCode, destination: Destination) -> Result<Response> {
    let team = destination.team_id;
    let former_ids = call.service.former_destination_ids(team).await?;
    Ok((status, Extension(About(team)), Json(EndpointOut::new(destination, &former_ids))).into_response())
}

async fn list(call: Call, mut query: Query) -> Result<Json<List<EndpointOut>>> {
    let pages = query.pages(false)?;
    query.finish()?;
    let mut destinations = call.service.destinations(&call.caller, &call.team().await?).await?;
    destinations.retain(|destination| destination.kind().row().is_endpoint);
    let former_ids = match destinations.first() {
        Some(first) => call.service.former_destination_ids(first.team_id).await?,
        None => FormerIds(Default::default()),
    };
    let page = pages.scan.pick(destinations, |destination| destination.id);
    Ok(Json(pages.list(page, |destination| destination.id, |one| EndpointOut::new(one, &former_ids))))
}

async fn create(call: Call, Body(endpoint): Body<EndpointIn>) -> Result<Response> {
    let issued =
        call.service.create_destination(&call.caller, &call.team().await?, endpoint.into_new()?).await?;
    reply(&call, StatusCode::CREATED, issued.destination).await
}

async fn read(call: Call) -> Result<Response> {
    reply(&call, StatusCode::OK, call.endpoint().await?.destination).await
}

async fn upsert(call: Call, Body(endpoint): Body<EndpointIn>) -> Result<Response> {
    match call.find_endpoint(&call.team().await?, call.named("endpoint")).await {
        Err(NotFound("destination")) => create(call, Body(endpoint)).await,
        found => change(&call, found?, endpoint.into_replacement()?).await,
    }
}

async fn patch(call: Call, Body(patch): Body<EndpointIn>) -> Result<Response> {
    change(&call, call.endpoint().await?.destination, patch.into_patch()?).await
}

/// In Svix, headers follow the URL. Here they do so for a caller who could have read them and set them again.
async fn change(call: &Call, before: Destination, mut change: DestinationChange) -> Result<Response> {
    let Call { service, caller, .. } = call;
    if change.url.is_some() && service.check_may_reveal(caller, &before).is_ok() {
        change.headers.get_or_insert(before.headers);
    }
    let after = service.change_destination(caller, &before.team_id.into(), &before.id.into(), change).await?;
    reply(call, StatusCode::OK, after).await
}

async fn delete(call: Call) -> Result<StatusCode> {
    let endpoint = call.endpoint().await?;
    call.service
        .delete_destination(&call.caller, &endpoint.team, &endpoint.name, &Precondition::None)
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn stats(call: Call, mut query: Query) -> Result<Json<Value>> {
    let (endpoint, period) =
        (call.endpoint().await?, StatsPeriod { since: query.time("since")?, until: query.time("until")? });
    query.finish()?;
    let stats = call.service.destination_stats(&call.caller, &endpoint.team, &endpoint.name, period).await?;
    Ok(Json(json!({
        "success": stats.delivered, "pending": stats.pending, "sending": 0, "fail": stats.failed, "canceled": stats.cancelled,
    })))
}
