//! Publishing on SQLite, inside a transaction that the caller holds. It does what the schema's `outhook_publish`
//! trigger does, by single-row statements, which need neither a statement journal nor a temporary table.
use super::{Publication, Receipt, Request};
use crate::model::event::{Message, NewEvent};
use crate::model::id::{DeliveryId, DestinationId, EventId, Id, TeamId, TeamRef};
use crate::model::time::Time;
use crate::store::Result;
use crate::store::db::{FromCell, sqlite};
use rusqlite::{CachedStatement, Connection, Params};

pub fn accept(db: &Connection, requests: &[Request], now: Time) -> Result<Vec<Publication>> {
    let mut statements = Statements::prepare(db)?;
    requests.iter().map(|request| statements.accept(request, now)).collect()
}

struct Statements<'a> {
    team_by_id: CachedStatement<'a>,
    team_by_external_id: CachedStatement<'a>,
    event_by_key: CachedStatement<'a>,
    recipients: CachedStatement<'a>,
    add_event: CachedStatement<'a>,
    add_delivery: CachedStatement<'a>,
    enqueue: CachedStatement<'a>,
}

impl<'a> Statements<'a> {
    fn prepare(db: &'a Connection) -> Result<Self> {
        Ok(Self {
            team_by_id: db.prepare_cached("SELECT id FROM outhook_teams WHERE id = ? AND deleted_at IS NULL")?,
            team_by_external_id: db.prepare_cached("SELECT id FROM outhook_teams WHERE external_id = ?")?,
            event_by_key: db.prepare_cached("SELECT id FROM outhook_events WHERE team_id = ? AND dedupe_key = ?")?,
            recipients: db.prepare_cached(
                "SELECT id FROM outhook_destinations WHERE team_id = ?
                 AND (event_types IS NULL OR EXISTS (SELECT 1 FROM json_each(event_types) WHERE ? GLOB value))",
            )?,
            add_event: db.prepare_cached(
                "INSERT INTO outhook_events (id, team_id, type, dedupe_key, created_at, occurred_at, message, data)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            )?,
            add_delivery: db.prepare_cached(
                "INSERT INTO outhook_deliveries (id, event_id, team_id, destination_id) VALUES (?, ?, ?, ?)",
            )?,
            enqueue: db.prepare_cached(
                "INSERT INTO outhook_queue (id, event_id, team_id, destination_id, bytes, due_at, started_at)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6)",
            )?,
        })
    }

    fn accept(&mut self, request: &Request, now: Time) -> Result<Publication> {
        let mut teams = Vec::with_capacity(request.len());
        for (index, (team, _)) in request.iter().enumerate() {
            let found: Vec<TeamId> = match team {
                TeamRef::Id(id) => ids(&mut self.team_by_id, [id.as_str()])?,
                TeamRef::External(external) => ids(&mut self.team_by_external_id, [external])?,
            };
            let [team] = found[..] else { return Ok(Publication::UnknownTeam(index)) };
            teams.push(team);
        }
        let receipts =
            request.iter().zip(teams).map(|((_, event), team)| self.insert(team.as_str(), event, now));
        receipts.collect::<Result<_>>().map(Publication::Stored)
    }

    fn insert(&mut self, team: &str, event: &NewEvent, now: Time) -> Result<Receipt> {
        let NewEvent { event_type, dedupe_key, .. } = event;
        if let Some(key) = dedupe_key
            && let [id] = ids(&mut self.event_by_key, (team, key))?[..]
        {
            return Ok(Receipt { id, duplicate: true });
        }
        let (id, data, message) =
            (EventId::new(now), event.data.get(), event.message.as_ref().map(Message::to_json));
        let (event_id, occurred_at) = (id.as_str(), event.occurred_at.map(Time::millis));
        self.add_event.execute((
            event_id,
            team,
            event_type,
            dedupe_key,
            now.millis(),
            occurred_at,
            &message,
            data,
        ))?;

        let bytes = (data.len() + message.map_or(0, |message| message.len())) as i64;
        for destination in ids::<DestinationId>(&mut self.recipients, (team, event_type))? {
            let delivery = DeliveryId::new(now);
            self.add_delivery.execute((delivery.as_str(), event_id, team, destination.as_str()))?;
            self.enqueue.execute((
                delivery.as_str(),
                event_id,
                team,
                destination.as_str(),
                bytes,
                now.millis(),
            ))?;
        }
        Ok(Receipt { id, duplicate: false })
    }
}

fn ids<T: FromCell>(statement: &mut CachedStatement, params: impl Params) -> Result<Vec<T>> {
    sqlite::rows(statement, params)?.iter_mut().map(|row| row.take()).collect()
}
