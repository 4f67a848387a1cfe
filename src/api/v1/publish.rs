//! Publishing. These handlers read their bodies last, so that only a publisher can take memory for a large one.
use super::error::Result;
use super::extract::{Call, Json, Path};
use crate::api::traceparent;
use crate::model::event::{Labels, Message, NewEvent, Receipt};
use crate::model::id::TeamRef;
use crate::model::invalid::{Invalid, ensure};
use crate::model::time::Time;
use crate::service::Need;
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

const TRACEPARENT: &str = "A W3C trace context. Each attempt is a span of that trace";

/// serde cannot flatten a struct that holds raw JSON, so a macro gives both bodies the same fields.
macro_rules! event_body {
    ($name:ident { $($own:tt)* }) => {
        #[derive(Deserialize, ToSchema)]
        #[serde(deny_unknown_fields)]
        struct $name {
            $($own)*
            /// Dotted words; `outhook.*` is reserved
            #[serde(rename = "type")]
            #[schema(pattern = r"^[0-9A-Za-z_-]+(\.[0-9A-Za-z_-]+)*$", max_length = 255, example = "order.paid")]
            event_type: String,
            /// Any JSON within 1 MiB and 128 levels. Receivers get these very bytes
            #[schema(value_type = Value)]
            data: Box<RawValue>,
            /// Publishing a key that the team has used before does nothing
            #[schema(min_length = 1, max_length = 255)]
            dedupe_key: Option<String>,
            occurred_at: Option<Time>,
            message: Option<Message>,
            /// Names of 1 to 128 of `A-Za-z0-9_.:+-`. A destination with channels gets only events that share one
            #[schema(min_items = 1, max_items = 10)]
            channels: Option<Vec<String>>,
            /// Texts of 1 to 128 characters, which only help to find it
            #[schema(min_items = 1, max_items = 10)]
            tags: Option<Vec<String>>,
            /// An ordered destination gets the events of one key one at a time. Events with no key share one
            #[schema(min_length = 1, max_length = 255)]
            ordering_key: Option<String>,
        }

        impl From<$name> for NewEvent {
            fn from(body: $name) -> Self {
                let $name { event_type, data, dedupe_key, occurred_at, message, channels, tags, ordering_key, .. } = body;
                let labels = Labels { channels, tags, ordering_key };
                Self { dedupe_key, occurred_at, message, labels, ..Self::new(event_type, data) }
            }
        }
    };
}

event_body!(PublishRequest {});
event_body!(BatchEvent {
    /// The team's ID, or `ext:` and its external ID
    #[schema(value_type = String, pattern = r"^([0-9A-Za-z]{22}|ext:[^\x00]{1,255})$")]
    team_id: TeamRef,
});

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Batch {
    #[schema(max_items = 1000)]
    events: Vec<BatchEvent>,
}

#[derive(Serialize, ToSchema)]
pub struct Receipts {
    /// In the order of `events`
    items: Vec<Receipt>,
}

/// Publish an event
///
/// Publish key or operator. Answers once the event and a delivery for each destination are durable.
#[utoipa::path(post, path = "/v1/teams/{team}/events", tag = "Events", request_body = PublishRequest,
    params(("Idempotency-Key" = Option<String>, Header, nullable = false, min_length = 1, max_length = 255,
        description = "Another way to give `dedupe_key`"),
        ("traceparent" = Option<String>, Header, nullable = false, description = TRACEPARENT)),
    responses((status = 202, body = Receipt), (status = 200, description = "A duplicate", body = Receipt)))]
pub async fn publish_event(
    Call(service, caller): Call,
    Path(team): Path<TeamRef>,
    request: Request,
) -> Result<(StatusCode, Json<Receipt>)> {
    service.authorize_publish(&caller, &team).await?;
    let (head, body) = request.into_parts();
    let mut event = NewEvent::from(Json::<PublishRequest>::read(body).await?);
    event.traceparent = traceparent(&head.headers);
    for header in head.headers.get_all("idempotency-key") {
        adopt_key(&mut event, header)?;
    }
    let receipt = service.publish(&caller, team, event).await?;
    Ok((if receipt.duplicate { StatusCode::OK } else { StatusCode::ACCEPTED }, Json(receipt)))
}

fn adopt_key(event: &mut NewEvent, header: &HeaderValue) -> Result<(), Invalid> {
    let malformed = |_| Invalid::new("dedupe_key", "malformed", "send Idempotency-Key in UTF-8");
    let key = str::from_utf8(header.as_bytes()).map_err(malformed)?;
    let is_same = event.dedupe_key.get_or_insert_with(|| key.into()) == key;
    ensure(is_same, "dedupe_key", "mismatch", "give one key: dedupe_key and Idempotency-Key differ")
}

/// Publish up to 1,000 events
///
/// Publish key or operator. All are stored, or none.
#[utoipa::path(post, path = "/v1/events/batch", tag = "Events", request_body = Batch,
    params(("traceparent" = Option<String>, Header, nullable = false, description = TRACEPARENT)),
    responses((status = 202, body = Receipts)))]
pub async fn publish_batch(
    Call(service, caller): Call,
    request: Request,
) -> Result<(StatusCode, Json<Receipts>)> {
    caller.require(Need::Publish)?;
    let traceparent = traceparent(request.headers());
    let batch = Json::<Batch>::read(request.into_body()).await?;
    let traced = |event: BatchEvent| (event.team_id.clone(), NewEvent { traceparent, ..event.into() });
    let events = batch.events.into_iter().map(traced).collect();
    let items = service.publish_batch(&caller, events).await?;
    Ok((StatusCode::ACCEPTED, Json(Receipts { items })))
}
