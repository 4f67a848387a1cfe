//! Formats: the envelope around an event's data, and how it is signed.
use super::error::Result;
use super::extract::{Call, Json, Listing, Path};
use crate::model::format::{Definition, NamedFormat};
use crate::model::page::{Page, Paging};
use crate::service::Written;
use axum::http::StatusCode;
use serde_json::{Map, Value, json};

/// List formats
///
/// Operator, or a key of scope `read`. Sorted by name, and `standard`, `nn` and `svix` are always there.
#[utoipa::path(get, path = "/v1/formats", tag = "Formats", params(Paging),
    responses((status = 200, body = Page<NamedFormat>)))]
pub async fn list_formats(
    Call(service, caller): Call,
    Listing(_, paging): Listing,
) -> Result<Json<Page<NamedFormat>>> {
    Ok(Json(service.list_formats(&caller, &paging).await?))
}

/// Read a format
///
/// Operator, or a key of scope `read`.
#[utoipa::path(get, path = "/v1/formats/{name}", tag = "Formats", responses((status = 200, body = NamedFormat)))]
pub async fn get_format(Call(service, caller): Call, Path(name): Path<String>) -> Result<Json<NamedFormat>> {
    Ok(Json(service.format(&caller, &name).await?))
}

/// Define a format
///
/// Operator only. Once a destination has used it, only its `title` can change.
#[utoipa::path(put, path = "/v1/formats/{name}", tag = "Formats", request_body = Definition,
    responses((status = 200, body = NamedFormat), (status = 201, body = NamedFormat)))]
pub async fn put_format(
    Call(service, caller): Call,
    Path(name): Path<String>,
    Json(mut fields): Json<Map<String, Value>>,
) -> Result<Written<NamedFormat>> {
    // A format may be sent back as it was read, also under a new name.
    fields.retain(|name, _| !["name", "built_in", "fixed"].contains(&name.as_str()));
    let definition = Json::read(json!(fields).to_string().into()).await?;
    Ok(service.put_format(&caller, &name, definition).await?)
}

/// Delete a format
///
/// Operator only. Refused while a destination has it, or a stored attempt was sent in it.
#[utoipa::path(delete, path = "/v1/formats/{name}", tag = "Formats", responses((status = 204)))]
pub async fn delete_format(Call(service, caller): Call, Path(name): Path<String>) -> Result<StatusCode> {
    service.delete_format(&caller, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}
