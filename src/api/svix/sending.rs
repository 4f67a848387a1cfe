//! Sending again, sending what was missed, and sending an example.
use super::Routes;
use super::error::{Result, refuse_if_given};
use super::extract::{Body, Call, Endpoint};
use super::idempotency::About;
use super::message_fields::MessageOut;
use crate::model::delivery::DeliveryFilter;
use crate::model::event::NewEvent;
use crate::model::page::Paging;
use crate::model::time::Time;
use crate::service::Error::NotFound;
use crate::service::destinations::test_sends::TestRequest;
use crate::service::queue::replay::{Recovery, Replay};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::post;
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

/// An example that needs no entry in the catalogue.
const PING: &str = "svix.ping";

type Accepted = (StatusCode, Json<Value>);

pub fn routes() -> Routes {
    vec![
        ("/app/{app}/msg/{message}/endpoint/{endpoint}/resend", post(resend)),
        ("/app/{app}/endpoint/{endpoint}/recover", post(recover)),
        ("/app/{app}/endpoint/{endpoint}/replay-missing", post(replay_missing)),
        ("/app/{app}/endpoint/{endpoint}/send-example", post(send_example)),
    ]
}

async fn resend(call: Call) -> Result<impl IntoResponse> {
    let (Call { service, caller, .. }, endpoint, message) =
        (&call, call.endpoint().await?, call.message().await?);
    let filter = DeliveryFilter {
        event_id: Some(message.event.id),
        webhook: Some(endpoint.destination.id.into()),
        ..Default::default()
    };
    let found = service.list_deliveries(caller, &endpoint.team, &filter, &Paging::default()).await?;
    service.retry(caller, &endpoint.team, found.items.first().ok_or(NotFound("delivery"))?.id, true).await?;
    Ok(call.reply_since((1, 82), (StatusCode::ACCEPTED, Json(json!({})))))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Period {
    since: Time,
    until: Option<Time>,
}

/// Svix starts a task. Here all is queued by the time of the reply, so there is none to ask after.
fn finished(call: &Call, task: &str) -> Accepted {
    let id = format!("qtask_{:032x}", rand::random::<u128>());
    (
        StatusCode::ACCEPTED,
        Json(json!({"id": id, "status": "finished", "task": task, "updatedAt": call.service.now()})),
    )
}

async fn recover(call: Call, Body(Period { since, until }): Body<Period>) -> Result<Accepted> {
    let Endpoint { team, name, .. } = call.endpoint().await?;
    let recovery = Recovery { since, until, ..Recovery::default() };
    call.service.recover(&call.caller, &team, &name, recovery).await?;
    Ok(finished(&call, "endpoint.recover"))
}

async fn replay_missing(call: Call, Body(Period { since, until }): Body<Period>) -> Result<Accepted> {
    let Endpoint { team, name, .. } = call.endpoint().await?;
    call.service
        .replay(&call.caller, &team, &name, Replay { since, until, types: None, dry_run: false })
        .await?;
    Ok(finished(&call, "endpoint.replay"))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ExampleIn {
    event_type: String,
    example_index: Option<u64>,
}

async fn send_example(call: Call, Body(example): Body<ExampleIn>) -> Result<impl IntoResponse> {
    let (Call { service, caller, .. }, Endpoint { team, name, destination }) =
        (&call, call.endpoint().await?);
    refuse_if_given(
        example.example_index > Some(0),
        "exampleIndex",
        "Outhook keeps the first example alone",
    )?;
    let (event_type, data) = match example.event_type.as_str() {
        PING => (PING.into(), to_raw_value(&json!({"success": true})).expect("this is plain data")),
        other => service.example_of(caller, other).await?,
    };
    let request = TestRequest { event_type: Some(event_type.clone()), data: Some(data.clone()) };
    let sent = service.test_destination(caller, &team, &name, request).await?;
    let message = MessageOut::new(sent.event_id, NewEvent::new(event_type, data), true);
    Ok((StatusCode::ACCEPTED, Extension(About(destination.team_id)), Json(message)))
}
