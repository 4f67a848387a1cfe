//! Publishing on SQLite, inside a transaction that the caller holds.
use super::{Publication, Receipt, Request};
use crate::model::event::{Message, NewEvent};
use crate::model::id::{EventId, Id, TeamId, TeamRef};
use crate::model::time::Time;
use crate::store::Result;
use crate::store::db::{params, sqlite};
use rusqlite::Connection;

pub fn accept(db: &Connection, requests: &[Request], now: Time) -> Result<Vec<Publication>> {
    requests.iter().map(|request| accept_one(db, request, now)).collect()
}

fn accept_one(db: &Connection, request: &Request, now: Time) -> Result<Publication> {
    let mut teams = Vec::with_capacity(request.len());
    for (index, (team, _)) in request.iter().enumerate() {
        let Some(team) = find_team(db, team)? else { return Ok(Publication::UnknownTeam(index)) };
        teams.push(team);
    }
    let receipts = request.iter().zip(teams).map(|((_, event), team)| insert(db, team, event, now));
    receipts.collect::<Result<_>>().map(Publication::Stored)
}

fn find_team(db: &Connection, team: &TeamRef) -> Result<Option<TeamId>> {
    let (sql, key) = match team {
        TeamRef::Id(id) => ("SELECT id FROM outhook_teams WHERE id = ?1 AND deleted_at IS NULL", id.as_str()),
        TeamRef::External(external) => {
            ("SELECT id FROM outhook_teams WHERE external_id = ?1", external.as_str())
        }
    };
    sqlite::query(db, sql, &params![key])?.first_mut().map(|row| row.take()).transpose()
}

fn insert(db: &Connection, team: TeamId, event: &NewEvent, now: Time) -> Result<Receipt> {
    let first = "SELECT id FROM outhook_events WHERE team_id = ?1 AND dedupe_key = ?2";
    if let Some(key) = &event.dedupe_key
        && let Some(row) = sqlite::query(db, first, &params![team, key])?.first_mut()
    {
        return Ok(Receipt { id: row.take()?, duplicate: true });
    }
    let id = EventId::new(now);
    let sql =
        "INSERT INTO outhook_events (id, team_id, type, dedupe_key, created_at, occurred_at, message, data)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)";
    let message = event.message.as_ref().map(Message::to_json);
    let values = params![
        id,
        team,
        event.event_type,
        event.dedupe_key,
        now,
        event.occurred_at,
        message,
        event.data.get()
    ];
    sqlite::execute(db, sql, &values)?;
    Ok(Receipt { id, duplicate: false })
}
