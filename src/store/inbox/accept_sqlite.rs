//! Publishing on SQLite, inside a transaction that the caller holds. It does what the schema's `outhook_publish`
//! trigger does, by single-row statements, which need neither a statement journal nor a temporary table.
use super::{Accepted, Candidate, Named, Publication, Receipt, Request};
use crate::model::event::NewEvent;
use crate::model::filter::FilterId;
use crate::model::id::{DestinationId, EventId, Id, TeamId, TeamRef};
use crate::model::time::Time;
use crate::store::db::{FromRow, ToValue, sqlite};
use crate::store::history::payload::{NewPayload, PayloadKey};
use crate::store::{Result, TeamKey};
use rusqlite::{CachedStatement, Connection, Params};

pub fn accept(db: &Connection, requests: &[Request], now: Time) -> Result<(Vec<Publication>, Vec<Accepted>)> {
    let mut publisher = Publisher::prepare(db)?;
    let publications =
        requests.iter().map(|request| publisher.accept(request, now)).collect::<Result<_>>()?;
    Ok((publications, publisher.accepted))
}

struct Publisher<'a> {
    team_by_id: CachedStatement<'a>,
    team_by_external_id: CachedStatement<'a>,
    event_by_key: CachedStatement<'a>,
    recipients: CachedStatement<'a>,
    add_entry: CachedStatement<'a>,
    add_event: CachedStatement<'a>,
    schemas_version: i64,
    accepted: Vec<Accepted>,
}

impl<'a> Publisher<'a> {
    fn prepare(db: &'a Connection) -> Result<Self> {
        Ok(Self {
            team_by_id: db.prepare_cached("SELECT id, payload_key_id FROM outhook_teams WHERE id = ? AND deleted_at IS NULL")?,
            team_by_external_id: db.prepare_cached("SELECT id, payload_key_id FROM outhook_teams WHERE external_id = ?")?,
            event_by_key: db.prepare_cached("SELECT id FROM outhook_events WHERE team_id = ? AND dedupe_key = ?")?,
            recipients: db.prepare_cached(
                "SELECT id, version, filter_id FROM outhook_destinations WHERE team_id = ?1 AND disabled_through IS NULL
                 AND (event_types IS NULL OR ?2 GLOB (
                     SELECT pattern FROM outhook_wanted_types WHERE destination_id = id AND pattern <= ?2
                     ORDER BY pattern DESC LIMIT 1
                 ))
                 AND (channels IS NULL OR EXISTS (
                     SELECT 1 FROM json_each(channels) AS wanted, json_each(?3) AS given WHERE wanted.value = given.value
                 ))",
            )?,
            add_entry: db.prepare_cached(
                "INSERT INTO outhook_inbox (team_key, team_id, event_id, bytes, accepted_at, recipients, candidates)
                 VALUES (?, ?, ?, ?, ?, ?, ?)",
            )?,
            add_event: db.prepare_cached(
                "INSERT INTO outhook_events (
                     id, team_id, type, dedupe_key, created_at, occurred_at, message, data, ticket,
                     channels, tags, ordering_key, traceparent, content_type, request_key, encrypted
                 ) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            )?,
            schemas_version: db
                .prepare_cached("SELECT schemas_version FROM outhook_installation")?
                .query_row([], |row| row.get(0))?,
            accepted: Vec::new(),
        })
    }

    fn accept(
        &mut self,
        Request { events, keys, checked_under }: &Request,
        now: Time,
    ) -> Result<Publication> {
        if checked_under.is_some_and(|version| version != self.schemas_version) {
            return Ok(Publication::UnknownTeam(0));
        }
        let mut teams = Vec::with_capacity(events.len());
        for (index, (team, _)) in events.iter().enumerate() {
            let found: Vec<(TeamId, Option<i64>)> = match team {
                TeamRef::Id(id) => select(&mut self.team_by_id, [id.as_str()])?,
                TeamRef::External(external) => select(&mut self.team_by_external_id, [external])?,
            };
            let key = keys.get(index);
            match found[..] {
                [(team, key_id)] if key.is_none_or(|key| Some(key.id) == key_id) => teams.push((team, key)),
                _ => return Ok(Publication::UnknownTeam(index)),
            }
        }
        let receipts =
            events.iter().zip(teams).map(|((_, event), (team, key))| self.insert(team, key, event, now));
        receipts.collect::<Result<_>>().map(Publication::Stored)
    }

    fn insert(
        &mut self,
        team: TeamId,
        key: Option<&PayloadKey>,
        event: &NewEvent,
        now: Time,
    ) -> Result<Receipt> {
        let (NewEvent { event_type, dedupe_key, labels, .. }, team_id) = (event, team.as_str());
        if let Some(key) = dedupe_key
            && let [id] = select(&mut self.event_by_key, (team_id, key))?[..]
        {
            return Ok(Receipt { id, duplicate: true, stored_for: None });
        }
        let id = EventId::new(now);
        let payload = NewPayload::of(event, id, key);
        let (channels, tags) = (labels.channels.to_value(), labels.tags.to_value());
        let named = named(select(&mut self.recipients, (team_id, event_type, &channels))?);
        let names = Vec::from_iter(named.recipients.iter().map(Id::as_str)).join(" ");
        let candidates = Candidate::column(&named.candidates);
        let (key, bytes) = (TeamKey::of(team), payload.bytes as i64);
        let (event_id, created_at, occurred_at) =
            (id.as_str(), now.millis(), event.occurred_at.map(Time::millis));

        let ticket =
            self.add_entry.insert((key.as_str(), team_id, event_id, bytes, created_at, names, candidates))?;
        self.add_event.execute((
            event_id,
            team_id,
            event_type,
            dedupe_key,
            created_at,
            occurred_at,
            payload.message,
            payload.data,
            ticket,
            channels,
            tags,
            &labels.ordering_key,
            event.traceparent.to_value(),
            &event.content_type,
            &event.request_key,
            payload.encrypted,
        ))?;
        self.accepted.push(Accepted::new(event, id, team, ticket, named));
        Ok(Receipt { id, duplicate: false, stored_for: Some(team) })
    }
}

fn named(mut found: Vec<(DestinationId, i64, Option<FilterId>)>) -> Named {
    found.sort_by_key(|(.., filter)| filter.is_some());
    let mut named = Named::default();
    for (destination, version, filter) in found {
        match filter {
            None => named.recipients.push(destination),
            Some(filter) => named.candidates.push(Candidate { destination, filter }),
        }
        named.versions.push(version);
    }
    named
}

fn select<T: FromRow>(statement: &mut CachedStatement, params: impl Params) -> Result<Vec<T>> {
    sqlite::rows(statement, params)?.iter_mut().map(T::from_row).collect()
}
