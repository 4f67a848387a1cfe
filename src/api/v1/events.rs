//! The events that a team has been sent.
use super::error::Result;
use super::extract::{Call, Json, Listing, Path};
use crate::model::delivery::EventFilter;
use crate::model::event::{KeyedEvent, Message};
use crate::model::id::{EventId, TeamId, TeamRef};
use crate::model::json::read_leniently;
use crate::model::page::{Page, Paging};
use crate::model::time::Time;
use crate::service::history::erasure::Erasure;
use axum::http::StatusCode;
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
#[schema(as = Event)]
pub struct EventReply {
    id: EventId,
    team_id: TeamId,
    #[serde(rename = "type")]
    event_type: String,
    created_at: Time,
    #[schema(required)]
    occurred_at: Option<Time>,
    #[schema(required)]
    dedupe_key: Option<String>,
    #[schema(required)]
    message: Option<Message>,
    /// Left out if it has none
    #[serde(skip_serializing_if = "Option::is_none")]
    channels: Option<Vec<String>>,
    /// Left out if it has none
    #[serde(skip_serializing_if = "Option::is_none")]
    tags: Option<Vec<String>>,
    /// Left out if it has none
    #[serde(skip_serializing_if = "Option::is_none")]
    ordering_key: Option<String>,
    /// As it was published. Null also if an application stored bytes that are not JSON
    #[schema(value_type = Value)]
    data: Option<Box<RawValue>>,
}

impl From<KeyedEvent> for EventReply {
    fn from(KeyedEvent { event, labels }: KeyedEvent) -> Self {
        Self {
            id: event.id,
            team_id: event.team_id,
            event_type: event.event_type,
            created_at: event.created_at,
            occurred_at: event.occurred_at,
            dedupe_key: event.dedupe_key,
            message: event.message.and_then(|message| read_leniently(&message)),
            channels: labels.channels,
            tags: labels.tags,
            ordering_key: labels.ordering_key,
            data: serde_json::from_slice(&event.data).ok(),
        }
    }
}

/// List events
///
/// Any role. The last published comes first, also within a batch or a transaction. A page ends early once its payloads reach 4 MiB.
#[utoipa::path(get, path = "/v1/teams/{team}/events", tag = "Events", params(EventFilter, Paging),
    responses((status = 200, body = Page<EventReply>)))]
pub async fn list_events(
    Call(service, caller): Call,
    Path(team): Path<TeamRef>,
    Listing(filter, paging): Listing<EventFilter>,
) -> Result<Json<Page<EventReply>>> {
    Ok(Json(service.list_events(&caller, &team, &filter, &paging).await?.map(Into::into)))
}

/// Read an event
///
/// Any role.
#[utoipa::path(get, path = "/v1/teams/{team}/events/{id}", tag = "Events",
    responses((status = 200, body = EventReply)))]
pub async fn get_event(
    Call(service, caller): Call,
    Path((team, id)): Path<(TeamRef, EventId)>,
) -> Result<Json<EventReply>> {
    Ok(Json(service.event(&caller, &team, id).await?.into()))
}

/// Erase an event
///
/// Operator only. Its deliveries and attempts go with it, and its dedupe key is free again.
#[utoipa::path(delete, path = "/v1/teams/{team}/events/{id}", tag = "Events", responses((status = 204)))]
pub async fn erase_event(
    Call(service, caller): Call,
    Path((team, id)): Path<(TeamRef, EventId)>,
) -> Result<StatusCode> {
    service.erase_event(&caller, &team, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Serialize, ToSchema)]
pub struct Erased {
    /// How many events were erased, or in a dry run would be
    erased: u64,
}

/// Erase the events that have a tag
///
/// Operator only. Erases each as `DELETE` does. It works in steps, so if it is interrupted, send it again.
#[utoipa::path(post, path = "/v1/teams/{team}/events/erase", tag = "Events", request_body = Erasure,
    responses((status = 200, body = Erased)))]
pub async fn erase_events(
    Call(service, caller): Call,
    Path(team): Path<TeamRef>,
    Json(erasure): Json<Erasure>,
) -> Result<Json<Erased>> {
    Ok(Json(Erased { erased: service.erase_events(&caller, &team, erasure).await? }))
}
