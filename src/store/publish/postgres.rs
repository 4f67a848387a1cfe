//! Publishing on PostgreSQL: any number of requests in one call.
use super::{Publication, Receipt, Request};
use crate::model::event::Message;
use crate::model::id::{EventId, Id};
use crate::model::time::Time;
use crate::store::Result;
use crate::store::db::{FromRow, ToValue, Value, postgres::Connection};

pub async fn accept(
    connection: &mut Connection,
    requests: &[Request],
    now: Time,
) -> Result<Vec<Publication>> {
    let entries = || requests.iter().flat_map(|request| request.iter());
    let events = || entries().map(|(_, event)| event);
    let ids: Vec<_> = entries().map(|_| EventId::new(now)).collect();
    let params = [
        Value::ints(
            requests.iter().enumerate().flat_map(|(number, request)| request.iter().map(move |_| number)),
        ),
        Value::texts(entries().map(|(team, _)| team.to_string())),
        Value::texts(ids.iter().copied()),
        Value::texts(events().map(|event| &event.event_type)),
        Value::texts(events().map(|event| event.dedupe_key.as_ref())),
        Value::ints(events().map(|event| event.occurred_at)),
        Value::texts(events().map(|event| event.message.as_ref().map(Message::to_json))),
        Value::texts(events().map(|event| event.data.get())),
        now.to_value(),
    ];
    let sql = "SELECT * FROM outhook.accept($1, $2, $3, $4, $5, $6, $7, $8, $9)";
    let mut rows = connection.query(sql, &params).await?.into_iter().zip(ids);

    let mut publications = Vec::with_capacity(requests.len());
    for request in requests {
        let (mut receipts, mut unknown_team) = (Vec::with_capacity(request.len()), None);
        for (index, (mut row, drawn)) in rows.by_ref().take(request.len()).enumerate() {
            match Option::<EventId>::from_row(&mut row)? {
                Some(id) => receipts.push(Receipt { id, duplicate: id != drawn }),
                None => unknown_team = unknown_team.or(Some(index)),
            }
        }
        publications.push(unknown_team.map_or(Publication::Stored(receipts), Publication::UnknownTeam));
    }
    Ok(publications)
}
