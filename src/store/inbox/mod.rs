//! The inbox: what a leader has yet to file.
//!
//! A publish commits its event and one entry here, whatever its fan-out. The entry names the recipients, so it is
//! the event's pending deliveries. An edit commits a note here, which has the leader look at a destination again.
mod accept_postgres;
mod accept_sqlite;
mod arrival;
mod checking;
mod entries;
mod intake;

pub use arrival::Arrival;
pub use entries::{Entry, EntryKind, Listed, Ticket};
pub(super) use intake::Intake;

use super::db::{Tx, params};
use super::filters::Case;
use super::history::payload::PayloadKey;
use super::vault::Vault;
use super::{Error, Result, Store};
use crate::model::event::{Event, Message, NewEvent, Receipt};
use crate::model::id::{DestinationId, EventId, TeamId, TeamRef};
use crate::model::invalid::Invalid;
use crate::model::time::Time;
use arrival::Candidate;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

const LEAVE_NOTE: &str =
    "INSERT INTO outhook.inbox (team_key, team_id, recipients) VALUES (substr($1, 9), $1, $2)";

/// A key that was at hand can be out of date once, and again only if its team changes just then.
const TRIES_WITH_KEYS: usize = 3;

/// Events that are stored together or not at all.
#[derive(Clone)]
struct Request {
    events: Arc<[(TeamRef, NewEvent)]>,
    /// For each event, or empty. A team that does not have its event's key counts as unknown.
    keys: Vec<PayloadKey>,
    /// The version of the schemas that they were held to. Under another, their teams count as unknown too.
    checked_under: Option<i64>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Publication {
    /// In the order of the events.
    Stored(Vec<Receipt>),
    /// Nothing was stored, because the event at this index names no team.
    UnknownTeam(usize),
    /// Nothing was stored, because the data of the event at this index does not match its type's schema.
    Mismatch(usize, Invalid),
}

/// One commit of this process's publishes, with all that a leader needs to send them without a read.
pub struct Handover {
    pub began_at: Instant,
    pub accepted: Vec<Accepted>,
}

pub struct Accepted {
    pub arrival: Arrival,
    pub event: Arc<Event>,
    /// Of the arrival's destinations, in their order.
    pub versions: Vec<i64>,
}

/// Whom a publish names.
#[derive(Default)]
struct Named {
    recipients: Vec<DestinationId>,
    candidates: Vec<Candidate>,
    /// Of both, in that order.
    versions: Vec<i64>,
}

impl Accepted {
    fn new(
        new: &NewEvent,
        id: EventId,
        team: TeamId,
        ticket: Ticket,
        Named { recipients, candidates, versions }: Named,
    ) -> Self {
        let event = Event {
            id,
            team_id: team,
            event_type: new.event_type.clone(),
            created_at: id.created_at(),
            occurred_at: new.occurred_at,
            data: new.data.get().into(),
            message: new.message.as_ref().map(Message::to_json).map(Into::into),
            content_type: new.content_type.clone(),
            from_sql: false,
            is_test: false,
            dedupe_key: new.dedupe_key.clone(),
            ordering_key: new.labels.ordering_key.clone(),
            traceparent: new.traceparent,
        };
        let entry = Entry { ticket, recipients, ..Entry::of_event(team, id, event.bytes()) };
        let event = Arc::new(event);
        let case = || Arc::new(Case { event: event.clone(), labels: new.labels.clone() });
        let arrival = Arrival { case: (!candidates.is_empty()).then(case), candidates, ..entry.into() };
        Self { arrival, event, versions }
    }
}

impl Store {
    async fn commit_checked(&self, events: Arc<[(TeamRef, NewEvent)]>, version: i64) -> Result<Publication> {
        let checked_under = Some(version);
        if !self.vault.encrypts_payloads {
            return self.intake.publish(Request { events, keys: Vec::new(), checked_under }).await;
        }
        let teams = Vec::from_iter(events.iter().map(|(team, _)| team));
        for _ in 0..TRIES_WITH_KEYS {
            let keys = self.keys_to_publish(&teams).await?;
            if let Some(index) = keys.iter().position(Option::is_none) {
                return Ok(Publication::UnknownTeam(index));
            }
            let request =
                Request { events: events.clone(), keys: keys.into_iter().flatten().collect(), checked_under };
            match self.intake.publish(request).await? {
                unknown @ Publication::UnknownTeam(_) if self.enforced_now().await?.version != version => {
                    return Ok(unknown);
                }
                Publication::UnknownTeam(_) => teams.iter().for_each(|team| self.keyring.doubt(team)),
                stored => return Ok(stored),
            }
        }
        Err(Error::Contended)
    }
}

impl Tx {
    /// Outhook's own events, committed with whatever raised them. One for a deleted team is dropped.
    /// They quote no payload, so one whose team's key cannot be opened is stored in the clear rather than lost.
    pub(super) async fn publish(
        &mut self,
        vault: &Vault,
        events: Vec<(TeamId, NewEvent)>,
        now: Time,
    ) -> Result<(Vec<Publication>, Vec<Accepted>)> {
        let teams = events.iter().filter(|_| vault.encrypts_payloads).map(|(team, _)| *team).collect();
        let keys = self.payload_keys(vault, &teams).await?;
        let request = |(team, event): (TeamId, NewEvent)| Request {
            events: [(team.into(), event)].into(),
            keys: keys.usable(team).copied().into_iter().collect(),
            checked_under: None,
        };
        self.accept(events.into_iter().map(request).collect(), now).await
    }

    /// Outhook's own events, each for those of its recipients that are listed with it.
    pub(super) async fn publish_to(
        &mut self,
        vault: &Vault,
        events: Vec<(TeamId, NewEvent, Vec<DestinationId>)>,
        now: Time,
    ) -> Result<()> {
        let (events, lists): (Vec<_>, Vec<_>) =
            events.into_iter().map(|(team, event, only)| ((team, event), only)).unzip();
        let (publications, accepted) = self.publish(vault, events, now).await?;
        let stored = publications.iter().zip(lists).filter(|(it, _)| matches!(it, Publication::Stored(_)));
        let narrowed = accepted.iter().zip(stored).map(|(Accepted { arrival, .. }, (_, only))| {
            let Arrival { entry, candidates, .. } = arrival;
            let kept = entry.recipients.iter().filter(|id| only.contains(id)).map(ToString::to_string);
            let candidates =
                Candidate::column(candidates.iter().filter(|one| only.contains(&one.destination)));
            params![entry.team, entry.ticket, Vec::from_iter(kept).join(" "), candidates]
        });
        let narrow = "UPDATE outhook.inbox SET recipients = $3, candidates = $4
            WHERE team_key = substr($1, 9) AND ticket = $2";
        self.execute_each(narrow, narrowed.collect()).await.map(drop)
    }

    async fn accept(
        &mut self,
        requests: Vec<Request>,
        now: Time,
    ) -> Result<(Vec<Publication>, Vec<Accepted>)> {
        match self {
            _ if requests.is_empty() => Ok(Default::default()),
            Self::Sqlite(connection) => {
                connection.run(move |db| accept_sqlite::accept(db, &requests, now)).await
            }
            Self::Postgres(_) => accept_postgres::accept(self, &requests, now).await,
        }
    }

    /// Has the team's leader read the destination and its part of the queue again, once this commits.
    pub(super) async fn leave_note(&mut self, team: TeamId, destination: DestinationId) -> Result<()> {
        self.execute(LEAVE_NOTE, params![team, destination]).await.map(drop)
    }

    /// The same, once for each of these.
    pub(super) async fn leave_notes(&mut self, each: BTreeSet<(TeamId, DestinationId)>) -> Result<()> {
        let notes = each.into_iter().map(|(team, destination)| params![team, destination]);
        self.execute_each(LEAVE_NOTE, notes.collect()).await.map(drop)
    }

    /// Has the team's leader read its events again, once this commits. Such a note names no destination.
    pub(super) async fn leave_note_of_erasure(&mut self, team: TeamId) -> Result<()> {
        self.execute(LEAVE_NOTE, params![team, ""]).await.map(drop)
    }
}
