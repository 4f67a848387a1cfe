//! Lists that are read in either direction, and what narrows a scan of a team's history.
use super::attempt::Attempt;
use super::id::{AttemptId, DeliveryId, DestinationId, EventId, NotAnId};
use super::invalid::{Invalid, check_no_nul};
use super::page::{Page, Window};
use super::time::Time;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;

/// A page of rows, in rising or falling order of their keys.
#[derive(Clone, Copy, Debug)]
pub struct Scan<K> {
    pub window: Window<K>,
    pub ascending: bool,
}

impl<K: Ord + ToString> Scan<K> {
    /// The page among rows that are in memory, in any order. Of two with one key, the first is kept.
    pub fn pick<T>(&self, mut rows: Vec<T>, key: impl Fn(&T) -> K) -> Page<T> {
        let order = |one: &K, other: &K| if self.ascending { one.cmp(other) } else { other.cmp(one) };
        rows.retain(|row| self.window.after.as_ref().is_none_or(|after| order(after, &key(row)).is_lt()));
        rows.sort_by(|one, other| order(&key(one), &key(other)));
        rows.dedup_by_key(|row| key(row));
        self.window.page(rows, key)
    }
}

/// Which events, or whose deliveries or attempts. The times bound the rows that are listed.
#[derive(Debug, Default)]
pub struct HistoryFilter {
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// Any of these; with none, every type.
    pub types: Vec<String>,
    pub channel: Option<String>,
    pub tag: Option<String>,
}

impl HistoryFilter {
    pub fn looks_at_events(&self) -> bool {
        !self.types.is_empty() || self.channel.is_some() || self.tag.is_some()
    }

    pub fn check(&self) -> Result<(), Invalid> {
        self.types.iter().try_for_each(|name| check_no_nul("types", name))?;
        self.channel.iter().try_for_each(|name| check_no_nul("channel", name))?;
        self.tag.iter().try_for_each(|text| check_no_nul("tag", text))
    }
}

#[derive(Debug, Default)]
pub struct AttemptFilter {
    pub history: HistoryFilter,
    pub id: Option<AttemptId>,
    pub event: Option<EventId>,
    pub destination: Option<DestinationId>,
    pub succeeded: Option<bool>,
    /// Of HTTP statuses. An attempt that got no reply counts as 0.
    pub statuses: Option<Range<u16>>,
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
