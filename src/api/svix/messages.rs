//! Messages, which are events.
use super::Routes;
use super::error::{Error, Result};
use super::extract::Call;
use super::idempotency::given_key;
use super::message_fields::{MessageIn, MessageOut};
use super::query::{List, Query};
use crate::api::v1::extract;
use crate::service::Error::NotFound;
use crate::service::Need;
use crate::service::idempotency::{Published, RequestKey};
use axum::Json;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::routing::{delete, get, post};

pub fn routes() -> Routes {
    vec![
        ("/app/{app}/msg", get(list).post(create)),
        ("/app/{app}/msg/bulk-expunge", post(async || Error::not_implemented())),
        ("/app/{app}/msg/expunge-all-contents", post(async || Error::not_implemented())),
        ("/app/{app}/msg/{message}", get(read)),
        ("/app/{app}/msg/{message}/content", delete(expunge)),
    ]
}

/// The body is read last, so that only a publisher can take memory for a large one.
async fn create(call: Call, mut query: Query, request: Request) -> Result<(StatusCode, Json<MessageOut>)> {
    let Call { service, caller, .. } = &call;
    caller.require(Need::Publish)?;
    let with_content = query.flag("with_content", true)?;
    query.finish()?;
    let key = given_key(request.headers()).map(|key| RequestKey::of(&[key]));
    let mut message: MessageIn = extract::Json::read(request.into_body()).await?;
    let application = message.application.take();
    let event = message.into_event(service.settings().retain_for)?;

    let publish = || service.publish_once(caller, call.named("app"), &event, key.as_ref());
    let published = match (publish().await, application) {
        (Err(NotFound(_)), Some(application)) => {
            application.create_for(&call).await?;
            publish().await?
        }
        (published, _) => published?,
    };
    let message = match published {
        Published::Now(id) => MessageOut::new(id, event, with_content),
        Published::Before(first) => MessageOut::stored(*first, with_content),
    };
    Ok((StatusCode::ACCEPTED, Json(message)))
}

async fn list(call: Call, mut query: Query) -> Result<Json<List<MessageOut>>> {
    let ((filter, pages), with_content) = (query.history()?, query.flag("with_content", true)?);
    query.finish()?;
    let page = call.service.find_events(&call.caller, &call.team().await?, &filter, pages.scan).await?;
    Ok(Json(pages.list(page, |keyed| keyed.event.id, |keyed| MessageOut::stored(keyed, with_content))))
}

async fn read(call: Call, mut query: Query) -> Result<Json<MessageOut>> {
    let with_content = query.flag("with_content", true)?;
    query.finish()?;
    Ok(Json(MessageOut::stored(call.message().await?, with_content)))
}

async fn expunge(call: Call) -> Result<StatusCode> {
    let event = call.message().await?.event;
    call.service.erase_payload(&call.caller, &event.team_id.into(), event.id).await?;
    Ok(StatusCode::NO_CONTENT)
}
