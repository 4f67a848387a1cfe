//! What happened in a run, as seen from outside Outhook. Teams, destinations and events go by their index.
use super::formats::Format;
use super::installation::Fault;
use super::pace::Pace;
use std::collections::HashSet;
use std::time::Instant;

#[derive(Clone, Default)]
pub struct Ledger {
    pub teams: Vec<Account>,
    pub destinations: Vec<Destination>,
    pub events: Vec<Event>,
    pub deliveries_owed: usize,
    /// Of the events that publishers are at work on. Were these not counted, all would publish at the same moment.
    pub deliveries_under_way: usize,
    pub pace: Pace,
    /// In order of arrival.
    pub receipts: Vec<Receipt>,
    /// The event and the destination of those that were accepted.
    pub delivered: HashSet<(usize, usize)>,
    /// In order. It is calm before the first, and from each one's recovery until the next begins.
    pub faults: Vec<Episode>,
    /// In order, when a leader logged that it had lost its term. A machine that is busy enough causes that with no fault.
    pub lapses: Vec<Instant>,
    /// Answers that neither took a request nor asked for a retry, and deliveries that could not be read.
    pub nonsense: Vec<String>,
    /// Deliveries, attempts and scripts' requests that are stored at the end, though their event is not.
    pub orphans: usize,
}

#[derive(Clone)]
pub struct Episode {
    pub fault: Fault,
    pub began: Instant,
    /// Every process was ready again.
    pub mended: Instant,
    /// All that had been accepted by then was recorded.
    pub recovered: Instant,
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

#[derive(Clone, Default)]
pub struct Account {
    pub id: String,
    pub budget: u64,
    /// The sum of its usage, each record counted once.
    pub reported: u64,
    /// What Outhook says at the end.
    pub spend: u64,
    /// The thresholds of its alerts, lowest first.
    pub alerts: Vec<u64>,
}

#[derive(Clone)]
pub struct Destination {
    pub team: usize,
    pub format: Format,
    pub key: [u8; 32],
    pub ordered: bool,
    pub pulled: bool,
    /// It takes only events that are `flagged`.
    pub filtered: bool,
    pub registered: Span,
}

impl Destination {
    pub fn takes(&self, event: &Event) -> bool {
        event.flagged || !self.filtered
    }
}

#[derive(Clone)]
pub struct Event {
    pub team: usize,
    pub key: Option<usize>,
    pub flagged: bool,
    /// It has a tag of its own, by which it may be erased.
    pub tagged: bool,
    /// The first event of its transaction or batch.
    pub group: usize,
    pub fate: Fate,
    pub published: Span,
    /// It was given to no process but the one that encrypts.
    pub confidential: bool,
    /// When its erasure was answered.
    pub erased: Option<Instant>,
    /// At the end. It is found by its dedupe key, which those that are tagged or confidential have.
    pub stored: Option<Stored>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Acknowledged,
    RolledBack,
    /// The connection broke during the commit.
    Unknown,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stored {
    InTheClear,
    Encrypted,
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
    pub fn settle(&mut self, event: usize, fate: Fate) {
        (self.events[event].fate, self.events[event].published.to) = (fate, Instant::now());
        if fate == Fate::Acknowledged {
            self.deliveries_owed += self.recipients(&self.events[event]).count();
        }
    }

    pub fn note_erased(&mut self, event: usize) {
        self.events[event].erased = Some(Instant::now());
        let is_undelivered = |to: &usize| !self.delivered.contains(&(event, *to));
        self.deliveries_owed -= self.recipients(&self.events[event]).filter(is_undelivered).count();
    }

    /// The destinations that were surely registered at the event's commit.
    pub fn recipients(&self, event: &Event) -> impl Iterator<Item = usize> {
        let is_recipient = |to: &Destination| {
            to.team == event.team && to.takes(event) && to.registered.to < event.published.from
        };
        (0..self.destinations.len()).filter(move |&number| is_recipient(&self.destinations[number]))
    }

    /// The last fault that had begun by then.
    pub fn fault_before(&self, time: Instant) -> Option<usize> {
        self.faults.partition_point(|fault| fault.began <= time).checked_sub(1)
    }

    /// Nothing that a fault left unrecorded remained by then, and no leader lost its term in that spell.
    pub fn is_calm(&self, time: Instant) -> bool {
        let last = self.fault_before(time);
        last.is_none_or(|last| self.faults[last].recovered < time)
            && self.lapses_between(last, last).is_empty()
    }

    /// From when the first fault was mended, until the one after the last began. `None` is the start of the run.
    pub fn lapses_between(&self, first: Option<usize>, last: Option<usize>) -> &[Instant] {
        let before = |time| self.lapses.partition_point(|lapse| *lapse < time);
        let next = self.faults.get(last.map_or(0, |last| last + 1));
        let from = first.map_or(0, |first| before(self.faults[first].mended));
        &self.lapses[from..next.map_or(self.lapses.len(), |next| before(next.began))]
    }
}
