//! What became of messages: their attempts, and their state at each endpoint.
use super::Routes;
use super::endpoint_fields::EndpointOut;
use super::error::Result;
use super::extract::Call;
use super::message_fields::MessageOut;
use super::query::{List, Pages, Query};
use crate::model::attempt::ERASED_RESPONSE;
use crate::model::delivery::{Delivery, DeliveryFilter, DeliveryStatus};
use crate::model::event::KeyedEvent;
use crate::model::history::{AttemptKey, HistoryQuery, PlacedAttempt};
use crate::model::id::{AttemptId, DestinationId, EventId, TeamId};
use crate::model::page::{Page, Paging, Scan, Window};
use crate::model::time::Time;
use crate::service::Error::NotFound;
use crate::service::FormerIds;
use axum::Json;
use axum::http::StatusCode;
use axum::routing::{delete, get};
use serde::Serialize;
use std::collections::HashMap;

/// Svix's statuses, by number. Outhook does not tell `sending` from `pending`.
const STATUSES: [(&str, Option<DeliveryStatus>); 5] = [
    ("success", Some(DeliveryStatus::Delivered)),
    ("pending", Some(DeliveryStatus::Pending)),
    ("fail", Some(DeliveryStatus::Failed)),
    ("sending", None),
    ("canceled", Some(DeliveryStatus::Cancelled)),
];

pub fn routes() -> Routes {
    vec![
        ("/app/{app}/attempt/endpoint/{endpoint}", get(list_by_endpoint)),
        ("/app/{app}/attempt/msg/{message}", get(list_by_message)),
        ("/app/{app}/msg/{message}/attempt/{attempt}", get(read)),
        ("/app/{app}/msg/{message}/attempt/{attempt}/content", delete(expunge)),
        ("/app/{app}/endpoint/{endpoint}/msg", get(list_messages)),
        ("/app/{app}/msg/{message}/endpoint", get(list_endpoints)),
        // Svix has deprecated these two, and still serves them.
        ("/app/{app}/msg/{message}/attempt", get(list_by_message)),
        ("/app/{app}/msg/{message}/endpoint/{endpoint}/attempt", get(list_by_both)),
    ]
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    status: usize,
    status_text: &'static str,
}

impl Status {
    /// SDKs from before `canceled` cannot read it, and do not ask for `expanded_statuses`. Svix tells them `success`.
    fn new(status: DeliveryStatus, is_expanded: bool) -> Self {
        let is_known = is_expanded || status != DeliveryStatus::Cancelled;
        let status =
            STATUSES.iter().position(|(_, ours)| *ours == Some(status)).filter(|_| is_known).unwrap_or(0);
        Self { status, status_text: STATUSES[status].0 }
    }

    /// The `status` filter. The inner none is one that nothing has.
    fn wanted(query: &mut Query) -> Result<Option<Option<DeliveryStatus>>> {
        query.take_with("status", "a number from 0 to 4", |text| {
            Some(STATUSES.get(text.parse::<usize>().ok()?)?.1)
        })
    }
}

/// A message or an endpoint, with the state of the delivery between the two.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WithStatus<T> {
    #[serde(flatten)]
    subject: T,
    #[serde(flatten)]
    status: Status,
    next_attempt: Option<Time>,
}

impl<T> WithStatus<T> {
    fn new(subject: T, delivery: &Delivery, is_expanded: bool) -> Self {
        Self {
            subject,
            status: Status::new(delivery.status, is_expanded),
            next_attempt: delivery.next_attempt_at,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AttemptOut {
    id: AttemptId,
    msg_id: EventId,
    endpoint_id: String,
    url: String,
    response: String,
    response_status_code: u16,
    response_duration_ms: u32,
    #[serde(flatten)]
    status: Status,
    /// Always "scheduled": Outhook does not record which attempts a person asked for.
    trigger_type: u8,
    timestamp: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    msg: Option<MessageOut>,
}

impl AttemptOut {
    fn new(
        (PlacedAttempt { event, destination, attempt, url, .. }, message): (
            PlacedAttempt,
            Option<KeyedEvent>,
        ),
        former_ids: &FormerIds<DestinationId>,
        with_content: bool,
    ) -> Self {
        let status = if attempt.succeeded() { DeliveryStatus::Delivered } else { DeliveryStatus::Failed };
        let response = match attempt.response {
            _ if !with_content => "{}".into(),
            Some(response) if response == ERASED_RESPONSE => "EXPUNGED".into(),
            response => response.or(attempt.error.filter(|_| attempt.status.is_none())).unwrap_or_default(),
        };
        Self {
            id: attempt.id,
            msg_id: event,
            endpoint_id: former_ids.shown(destination),
            url: url.unwrap_or_default(),
            response,
            response_status_code: attempt.status.unwrap_or(0),
            response_duration_ms: attempt.duration_ms,
            status: Status::new(status, true),
            trigger_type: 0,
            timestamp: attempt.started_at,
            msg: message.map(|message| MessageOut::stored(message, with_content)),
        }
    }
}

async fn list_by_endpoint(call: Call, query: Query) -> Result<Json<List<AttemptOut>>> {
    let destination = call.endpoint().await?.destination;
    list(&call, query, destination.team_id, None, Some(destination.id)).await
}

async fn list_by_message(call: Call, mut query: Query) -> Result<Json<List<AttemptOut>>> {
    let event = call.message().await?.event;
    let destination = match query.take::<String>("endpoint_id", "text")? {
        Some(name) => Some(call.find_endpoint(&event.team_id.into(), &name).await?.id),
        None => None,
    };
    list(&call, query, event.team_id, Some(event.id), destination).await
}

async fn list_by_both(call: Call, query: Query) -> Result<Json<List<AttemptOut>>> {
    let (event, destination) = (call.message().await?.event, call.endpoint().await?.destination);
    list(&call, query, event.team_id, Some(event.id), Some(destination.id)).await
}

async fn list(
    call: &Call,
    mut query: Query,
    team: TeamId,
    event: Option<EventId>,
    destination: Option<DestinationId>,
) -> Result<Json<List<AttemptOut>>> {
    let (history, pages): (_, Pages<AttemptKey>) = query.history()?;
    let class = |text: &str| text.parse::<u16>().ok().filter(|class| class % 100 == 0 && *class <= 500);
    let statuses = query.take_with("status_code_class", "0, 100, 200, 300, 400 or 500", class)?;
    let (with_content, with_msg) = (query.flag("with_content", true)?, query.flag("with_msg", false)?);
    let (status, _) = (Status::wanted(&mut query)?, query.flag("expanded_statuses", false)?);
    query.finish()?;
    let filter = HistoryQuery {
        event,
        destination,
        succeeded: status.map(|status| status == Some(DeliveryStatus::Delivered)),
        http_statuses: statuses.map(|class| class..class + 100),
        ..history
    };
    // An attempt is recorded once it has ended.
    let page = match status {
        None | Some(Some(DeliveryStatus::Delivered | DeliveryStatus::Failed)) => {
            call.service.find_attempts(&call.caller, &team.into(), (&filter, with_msg), pages.scan).await?
        }
        Some(_) => Page::default(),
    };
    let former_ids = call.service.former_destination_ids(team).await?;
    Ok(Json(pages.list(
        page,
        |(placed, _)| placed.key(),
        |row| AttemptOut::new(row, &former_ids, with_content),
    )))
}

fn attempt_id(call: &Call) -> Result<AttemptId> {
    Ok(call.named("attempt").parse().map_err(|_| NotFound("attempt"))?)
}

async fn read(call: Call) -> Result<Json<AttemptOut>> {
    let event = call.message().await?.event;
    let filter =
        HistoryQuery { attempt: Some(attempt_id(&call)?), event: Some(event.id), ..Default::default() };
    let scan = Scan { window: Window::first(1), ascending: true };
    let mut page =
        call.service.find_attempts(&call.caller, &event.team_id.into(), (&filter, false), scan).await?;
    let former_ids = call.service.former_destination_ids(event.team_id).await?;
    Ok(Json(AttemptOut::new(page.items.pop().ok_or(NotFound("attempt"))?, &former_ids, true)))
}

async fn expunge(call: Call) -> Result<StatusCode> {
    let event = call.message().await?.event;
    call.service.erase_response(&call.caller, &event.team_id.into(), event.id, attempt_id(&call)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn list_messages(call: Call, mut query: Query) -> Result<Json<List<WithStatus<MessageOut>>>> {
    let endpoint = call.endpoint().await?;
    let ((filter, pages), status) = (query.history()?, Status::wanted(&mut query)?);
    let (with_content, is_expanded) =
        (query.flag("with_content", true)?, query.flag("expanded_statuses", false)?);
    query.finish()?;
    let filter =
        HistoryQuery { destination: Some(endpoint.destination.id), status: status.flatten(), ..filter };
    let page = match status {
        Some(None) => Page::default(),
        _ => call.service.deliveries_with_events(&call.caller, &endpoint.team, &filter, pages.scan).await?,
    };
    let render =
        |(delivery, event)| WithStatus::new(MessageOut::stored(event, with_content), &delivery, is_expanded);
    Ok(Json(pages.list(page, |(delivery, _)| delivery.id, render)))
}

async fn list_endpoints(call: Call, mut query: Query) -> Result<Json<List<WithStatus<EndpointOut>>>> {
    let (Call { service, caller, .. }, event) = (&call, call.message().await?.event);
    let (pages, is_expanded) = (query.pages(false)?, query.flag("expanded_statuses", false)?);
    query.finish()?;
    let (team, filter) =
        (event.team_id.into(), DeliveryFilter { event_id: Some(event.id), ..Default::default() });
    let (mut deliveries, mut paging) = (HashMap::new(), Paging::first(250));
    loop {
        let page = service.list_deliveries(caller, &team, &filter, &paging).await?;
        deliveries.extend(page.items.into_iter().map(|delivery| (delivery.webhook_id, delivery)));
        paging.cursor = page.next_cursor;
        if paging.cursor.is_none() {
            break;
        }
    }
    let mut destinations = service.destinations(caller, &team).await?;
    destinations.retain(|destination| {
        destination.kind().row().is_endpoint && deliveries.contains_key(&destination.id)
    });
    let former_ids = service.former_destination_ids(event.team_id).await?;
    let page = pages.scan.pick(destinations, |destination| destination.id);
    Ok(Json(pages.list(
        page,
        |destination| destination.id,
        |destination| {
            let delivery = &deliveries[&destination.id];
            WithStatus::new(EndpointOut::new(destination, &former_ids), delivery, is_expanded)
        },
    )))
}
