//! Publishing on PostgreSQL: any number of requests in one call.
use super::{Accepted, Named, Publication, Receipt, Request, Ticket};
use crate::model::id::{EventId, Id, TeamId};
use crate::model::time::Time;
use crate::store::Result;
use crate::store::db::{FromRow, Row, ToValue, Tx, Value};
use crate::store::history::payload::NewPayload;
use std::collections::HashMap;

enum Answer {
    Stored(TeamId, Ticket, Named),
    Duplicate(EventId),
    UnknownTeam,
}

pub async fn accept(
    tx: &mut Tx,
    requests: &[Request],
    now: Time,
) -> Result<(Vec<Publication>, Vec<Accepted>)> {
    let entries = || requests.iter().flat_map(|request| request.events.iter());
    let keys =
        || requests.iter().flat_map(|request| (0..request.events.len()).map(|index| request.keys.get(index)));
    let events = || entries().map(|(_, event)| event);
    let ids: Vec<_> = entries().map(|_| EventId::new(now)).collect();
    let mut payloads = Vec::from_iter(
        events().zip(&ids).zip(keys()).map(|((event, id), key)| NewPayload::of(event, *id, key)),
    );
    let encrypted = payloads.iter_mut().map(|payload| payload.encrypted.take()).collect();
    let params = vec![
        Value::ints(
            requests
                .iter()
                .enumerate()
                .flat_map(|(number, request)| request.events.iter().map(move |_| number)),
        ),
        Value::texts(entries().map(|(team, _)| team.to_string())),
        Value::texts(ids.iter().copied()),
        Value::texts(events().map(|event| &event.event_type)),
        Value::texts(events().map(|event| event.dedupe_key.as_ref())),
        Value::ints(events().map(|event| event.occurred_at)),
        Value::texts(payloads.iter().map(|payload| payload.message.as_ref())),
        Value::texts(payloads.into_iter().map(|payload| payload.data)),
        Value::texts(events().map(|event| event.labels.channels.clone())),
        Value::texts(events().map(|event| event.labels.tags.clone())),
        Value::texts(events().map(|event| event.labels.ordering_key.as_ref())),
        Value::texts(events().map(|event| event.traceparent)),
        Value::texts(events().map(|event| event.content_type.as_ref())),
        Value::texts(events().map(|event| event.request_key.as_ref())),
        now.to_value(),
        Value::ints(keys().map(|key| key.map(|key| key.id))),
        Value::Blobs(encrypted),
        Value::ints(requests.iter().flat_map(|request| request.events.iter().map(|_| request.checked_under))),
    ];
    let sql = "SELECT * FROM outhook.accept($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)";
    let mut answers: HashMap<EventId, Answer> = tx.all(sql, params).await?.into_iter().collect();

    let (mut ids, mut publications, mut accepted) = (ids.into_iter(), Vec::new(), Vec::new());
    for request in requests {
        let (mut receipts, mut unknown_team) = (Vec::with_capacity(request.events.len()), None);
        for (index, ((_, event), id)) in request.events.iter().zip(ids.by_ref()).enumerate() {
            match answers.remove(&id) {
                Some(Answer::Stored(team, ticket, named)) => {
                    accepted.push(Accepted::new(event, id, team, ticket, named));
                    receipts.push(Receipt { id, duplicate: false, stored_for: Some(team) });
                }
                Some(Answer::Duplicate(id)) => {
                    receipts.push(Receipt { id, duplicate: true, stored_for: None })
                }
                Some(Answer::UnknownTeam) => unknown_team = unknown_team.or(Some(index)),
                None => {}
            }
        }
        publications.push(unknown_team.map_or(Publication::Stored(receipts), Publication::UnknownTeam));
    }
    Ok((publications, accepted))
}

impl FromRow for Answer {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(match FromRow::from_row(row)? {
            (Some(first), _, _) => Self::Duplicate(first),
            (None, Some(team), Some(ticket)) => {
                let (recipients, candidates, versions): (_, Option<_>, _) = FromRow::from_row(row)?;
                Self::Stored(
                    team,
                    ticket,
                    Named { recipients, candidates: candidates.unwrap_or_default(), versions },
                )
            }
            _ => Self::UnknownTeam,
        })
    }
}
