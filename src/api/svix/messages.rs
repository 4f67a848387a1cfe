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
use std::time::Duration;

const SDKS_RETENTION: Duration = Duration::from_hours(90 * 24);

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
    check_retention(&call, &message).await?;
    let event = message.into_event()?;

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

/// Refuses to keep a payload for longer than its message allows.
async fn check_retention(call: &Call, message: &MessageIn) -> Result<()> {
    let Some((field, asked)) = message.retention() else { return Ok(()) };
    // The SDKs send this unasked. It must cost no read, nor stop the messages of a team that is kept for longer.
    let is_default = asked == SDKS_RETENTION && asked >= call.service.settings().retain_for;
    if is_default || asked >= call.service.retention_of(call.named("app")).await? {
        return Ok(());
    }
    let why = "Outhook keeps every payload for its team's retain_for or OUTHOOK_RETAIN_FOR, which is longer";
    Err(Error::unsupported(field, why))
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
