//! Storing events, each with one pending delivery for every destination that wants it.
mod intake;
mod postgres;
mod sqlite;

pub use intake::Commits;
pub(super) use intake::Intake;

use super::db::Tx;
use super::{Result, Store};
use crate::model::event::NewEvent;
use crate::model::id::{EventId, TeamId, TeamRef};
use crate::model::time::Time;
use std::sync::Arc;

/// Events that are stored together or not at all.
type Request = Arc<[(TeamRef, NewEvent)]>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Receipt {
    pub id: EventId,
    pub duplicate: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Publication {
    /// In the order of the events.
    Stored(Vec<Receipt>),
    /// Nothing was stored, because the event at this index names no team.
    UnknownTeam(usize),
}

impl Store {
    /// Returns once the events are durable. The caller has checked them.
    pub async fn publish(&self, events: Vec<(TeamRef, NewEvent)>) -> Result<Publication> {
        self.intake.publish(events.into()).await
    }

    pub fn commits(&self) -> Commits {
        self.intake.commits()
    }
}

impl Tx {
    /// Outhook's own events, committed with whatever raised them. One for a deleted team is dropped.
    pub(super) async fn publish(&mut self, events: Vec<(TeamId, NewEvent)>, now: Time) -> Result<()> {
        let requests: Vec<Request> =
            events.into_iter().map(|(team, event)| [(team.into(), event)].into()).collect();
        match self {
            _ if requests.is_empty() => Ok(()),
            Self::Sqlite(connection) => {
                connection.run(move |db| sqlite::accept(db, &requests, now)).await.map(drop)
            }
            Self::Postgres(connection) => postgres::accept(connection, &requests, now).await.map(drop),
        }
    }
}
