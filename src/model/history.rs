//! What is asked of a team's history. Each list and each count, by whichever route, is one [`HistoryQuery`].
use super::attempt::Attempt;
use super::delivery::{DeliveryStatus, EventFilter};
use super::id::{AttemptId, DeliveryId, DestinationId, EventId, NotAnId};
use super::invalid::{Invalid, check_no_nul};
use super::time::Time;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;

/// Events, their deliveries, or the attempts at those. A list goes by the fields for its own rows and those above them.
#[derive(Clone, Debug, Default)]
pub struct HistoryQuery {
    /// These two bound the rows that are listed.
    pub since: Option<Time>,
    pub until: Option<Time>,

    pub event: Option<EventId>,
    /// Any of these; with none, every type.
    pub types: Vec<String>,
    pub channel: Option<String>,
    pub tag: Option<String>,
    /// For a list of events alone.
    pub dedupe_key: Option<String>,

    pub destination: Option<DestinationId>,
    pub status: Option<DeliveryStatus>,
    pub failed_since: Option<Time>,

    pub attempt: Option<AttemptId>,
    pub succeeded: Option<bool>,
    /// An attempt that got no reply counts as 0.
    pub http_statuses: Option<Range<u16>>,
}

impl HistoryQuery {
    pub fn check(&self) -> Result<(), Invalid> {
        self.types.iter().try_for_each(|name| check_no_nul("types", name))?;
        self.channel.iter().try_for_each(|name| check_no_nul("channel", name))?;
        self.tag.iter().try_for_each(|text| check_no_nul("tag", text))
    }
}

impl From<EventFilter> for HistoryQuery {
    fn from(EventFilter { id, event_type, dedupe_key, tag, channel, since, until }: EventFilter) -> Self {
        let types = Vec::from_iter(event_type);
        Self { since, until, event: id, types, channel, tag, dedupe_key, ..Self::default() }
    }
}

/// What a list of events runs by: the millisecond, and within one the ID or the order of publishing.
pub trait EventKey: Copy + Ord + ToString {
    fn new(id: EventId, position: i64) -> Self;
    fn id(self) -> EventId;
}

impl EventKey for EventId {
    fn new(id: EventId, _: i64) -> Self {
        id
    }

    fn id(self) -> EventId {
        self
    }
}

/// A place in the order of publishing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventCursor {
    created_at: Time,
    position: i64,
    id: EventId,
}

impl EventKey for EventCursor {
    fn new(id: EventId, position: i64) -> Self {
        Self { created_at: id.created_at(), position, id }
    }

    fn id(self) -> EventId {
        self.id
    }
}

impl FromStr for EventCursor {
    type Err = NotAnId;
    fn from_str(text: &str) -> Result<Self, NotAnId> {
        let (id, position) = text.split_once('.').ok_or(NotAnId)?;
        Ok(Self::new(id.parse()?, position.parse().map_err(|_| NotAnId)?))
    }
}

impl fmt::Display for EventCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.id, self.position)
    }
}

/// An attempt with what it was for.
#[derive(Debug)]
pub struct PlacedAttempt {
    pub delivery: DeliveryId,
    pub event: EventId,
    pub destination: DestinationId,
    pub attempt: Attempt,
    /// The destination's at the time. The service fills it in.
    pub url: Option<String>,
}

impl PlacedAttempt {
    pub fn key(&self) -> AttemptKey {
        AttemptKey(self.delivery, self.attempt.id)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct AttemptKey(pub DeliveryId, pub AttemptId);

impl FromStr for AttemptKey {
    type Err = NotAnId;
    fn from_str(text: &str) -> Result<Self, NotAnId> {
        let (delivery, attempt) = text.split_once('.').ok_or(NotAnId)?;
        Ok(Self(delivery.parse()?, attempt.parse()?))
    }
}

impl fmt::Display for AttemptKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}
