//! The event catalogue.
use super::error::Result;
use super::extract::{Call, Json, Listing, Path};
use crate::model::catalogue::{EventType, Resource};
use crate::model::page::{Page, Paging};
use crate::service::Written;
use crate::service::tenancy::catalogue::{CatalogueFilter, NewEventType, SavedEventType};
use axum::http::StatusCode;

/// List event types
///
/// Any token. Sorted by name, and the built-in types are always there. A page ends early once it holds 4 MiB.
#[utoipa::path(get, path = "/v1/event-types", tag = "Catalogue", params(CatalogueFilter, Paging),
    responses((status = 200, body = Page<EventType>)))]
pub async fn list_event_types(
    Call(service, caller): Call,
    Listing(filter, paging): Listing<CatalogueFilter>,
) -> Result<Json<Page<EventType>>> {
    Ok(Json(service.list_event_types(&caller, &filter, &paging).await?))
}

/// Read an event type
///
/// Any token.
#[utoipa::path(get, path = "/v1/event-types/{name}", tag = "Catalogue", responses((status = 200, body = EventType)))]
pub async fn get_event_type(
    Call(service, caller): Call,
    Path(name): Path<String>,
) -> Result<Json<EventType>> {
    Ok(Json(service.event_type(&caller, &name).await?))
}

/// Describe an event type
///
/// Operator only. Events are checked against its schema only if `enforce` is true.
#[utoipa::path(put, path = "/v1/event-types/{name}", tag = "Catalogue", request_body = NewEventType,
    responses((status = 200, body = SavedEventType), (status = 201, body = SavedEventType)))]
pub async fn put_event_type(
    Call(service, caller): Call,
    Path(name): Path<String>,
    Json(new): Json<NewEventType>,
) -> Result<Written<SavedEventType>> {
    Ok(service.put_event_type(&caller, name, new).await?)
}

/// Remove an event type from the catalogue
///
/// Operator only. Events of that type can still be published.
#[utoipa::path(delete, path = "/v1/event-types/{name}", tag = "Catalogue", responses((status = 204)))]
pub async fn delete_event_type(Call(service, caller): Call, Path(name): Path<String>) -> Result<StatusCode> {
    service.delete_event_type(&caller, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List event types by resource
///
/// Any token. A resource is the first word of its events' names. One whose types hold over 4 MiB goes on, under
/// the same name, on the next page.
#[utoipa::path(get, path = "/v1/resources", tag = "Catalogue", params(CatalogueFilter, Paging),
    responses((status = 200, body = Page<Resource>)))]
pub async fn list_resources(
    Call(service, caller): Call,
    Listing(filter, paging): Listing<CatalogueFilter>,
) -> Result<Json<Page<Resource>>> {
    Ok(Json(service.list_resources(&caller, &filter, &paging).await?))
}
