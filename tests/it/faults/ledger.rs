//! What happened in a run, as seen from outside Outhook. Teams, destinations and events go by their index.
use super::installation::{Fault, LEASE};
use std::time::Instant;

#[derive(Default)]
pub struct Ledger {
    /// Public IDs.
    pub teams: Vec<String>,
    pub destinations: Vec<Destination>,
    pub events: Vec<Event>,
    pub deliveries_owed: usize,
    /// In order of arrival.
    pub receipts: Vec<Receipt>,
    /// From each fault's start until every process was ready again.
    pub faults: Vec<(Fault, Span)>,
    /// Answers to a publish, pull or acknowledgement that neither took it nor asked for a retry.
    pub bad_replies: Vec<String>,
}

/// A commit lies somewhere between its request and its acknowledgement.
#[derive(Clone, Copy)]
pub struct Span {
    pub from: Instant,
    pub to: Instant,
}

impl Span {
    pub fn now() -> Self {
        let now = Instant::now();
        Self { from: now, to: now }
    }
}

pub struct Destination {
    pub team: usize,
    pub secret: String,
    pub ordered: bool,
    /// It takes only events that are `flagged`.
    pub filtered: bool,
    pub registered: Span,
}

impl Destination {
    pub fn takes(&self, event: &Event) -> bool {
        event.flagged || !self.filtered
    }
}

pub struct Event {
    pub team: usize,
    pub key: Option<usize>,
    pub flagged: bool,
    /// The first event of its transaction or batch.
    pub group: usize,
    pub fate: Fate,
    pub published: Span,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Acknowledged,
    RolledBack,
    /// The connection broke during the commit.
    Unknown,
}

#[derive(Clone)]
pub struct Receipt {
    pub event: usize,
    pub destination: usize,
    pub webhook_id: String,
    pub well_signed: bool,
    /// The receiver answered 200, or the consumer went on to acknowledge it.
    pub accepted: bool,
    pub at: Instant,
}

impl Ledger {
    /// It counts as a fault of its own unless one explains it.
    pub fn note_lapsed_lease(&mut self, at: Instant) {
        if !self.faults.iter().any(|(_, fault)| (fault.from..=fault.to + LEASE).contains(&at)) {
            self.faults.push((Fault::LapsedLease, Span { from: at - LEASE, to: at }));
        }
    }

    pub fn settle(&mut self, event: usize, fate: Fate) {
        (self.events[event].fate, self.events[event].published.to) = (fate, Instant::now());
        if fate == Fate::Acknowledged {
            self.deliveries_owed += self.recipients(&self.events[event]).count();
        }
    }

    /// The destinations that were surely registered at the event's commit.
    pub fn recipients(&self, event: &Event) -> impl Iterator<Item = usize> {
        let is_recipient = |to: &Destination| {
            to.team == event.team && to.takes(event) && to.registered.to < event.published.from
        };
        (0..self.destinations.len()).filter(move |&number| is_recipient(&self.destinations[number]))
    }
}
