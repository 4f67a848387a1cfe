//! One destination's share of the dispatcher: what waits for it, and how much it may have in flight.
use crate::model::attempt::{Attempt, Signal};
use crate::model::id::TeamId;
use crate::model::time::Time;
use crate::store::queue::{Cursor, Due};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

const FIRST_WINDOW: usize = 4;
const WIDEST_WINDOW: usize = 128;
const MOST_WAITING: usize = 512;
/// A paced request may go this much early, so that the timer's coarseness does not lower the rate.
const PACING_SLACK: Duration = Duration::from_millis(10);
const REMEMBERED_FOR: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Unproven,
    Answering,
    Hanging,
}

pub struct Lane {
    pub team: TeamId,
    /// Read from the parked index. They go first, so that new work cannot starve them.
    pub old: VecDeque<Due>,
    /// Read from the due index, and when.
    pub fresh: VecDeque<(Due, Instant)>,
    pub in_flight: usize,
    pub window: usize,
    pub most_in_flight: usize,
    pub standing: Standing,
    /// Whether the last attempt failed, which the destination's row may not show yet.
    pub failed_last: bool,
    pub closed_until: Instant,
    pub rate_limit: Option<u32>,
    next_slot: Instant,
    last_used: Instant,
    /// In the list of lanes to grant from, or of stalled ones.
    pub is_listed: bool,
    pub drain: Drain,
}

/// Parked deliveries are read in rounds, each from the oldest to the newest.
#[derive(Default)]
pub struct Drain {
    pub place: Option<Cursor>,
    pub needs_round: bool,
    /// A read is asked for or under way.
    pub is_asked: bool,
}

impl Drain {
    fn is_unfinished(&self) -> bool {
        self.place.is_some() || self.needs_round
    }

    pub fn next_place(&mut self) -> Cursor {
        *self.place.get_or_insert_with(|| {
            self.needs_round = false;
            Cursor::before(Time::EPOCH)
        })
    }
}

impl Lane {
    pub fn new(team: TeamId, now: Instant) -> Self {
        Self {
            team,
            old: VecDeque::new(),
            fresh: VecDeque::new(),
            in_flight: 0,
            window: FIRST_WINDOW,
            most_in_flight: usize::MAX,
            standing: Standing::Unproven,
            failed_last: false,
            closed_until: now,
            rate_limit: None,
            next_slot: now,
            last_used: now,
            is_listed: false,
            drain: Drain::default(),
        }
    }

    pub fn peek(&self) -> Option<&Due> {
        self.old.front().or(self.fresh.front().map(|(due, _)| due))
    }

    pub fn can_start(&self) -> bool {
        self.in_flight < self.window.min(self.most_in_flight) && self.peek().is_some()
    }

    pub fn is_closed(&self, now: Instant) -> bool {
        now < self.closed_until
    }

    pub fn is_paced(&self, now: Instant) -> bool {
        now + PACING_SLACK < self.next_slot
    }

    pub fn has_room(&self) -> bool {
        self.fresh.len()
            < MOST_WAITING.min(self.window * if self.standing == Standing::Answering { 32 } else { 8 })
    }

    pub fn has_backlog(&self) -> bool {
        self.drain.is_unfinished() || !self.old.is_empty()
    }

    pub fn wants_drain(&self, now: Instant) -> bool {
        self.drain.is_unfinished()
            && !self.drain.is_asked
            && self.old.len() < self.window
            && !self.is_closed(now)
    }

    /// Whether forgetting this lane loses nothing that matters.
    pub fn is_spent(&self, now: Instant) -> bool {
        let is_idle = self.in_flight == 0 && self.peek().is_none() && !self.is_listed && !self.drain.is_asked;
        let is_plain = self.window == FIRST_WINDOW && self.rate_limit.is_none() && !self.failed_last;
        is_idle
            && !self.is_closed(now)
            && !self.is_paced(now)
            && (is_plain || now > self.last_used + REMEMBERED_FOR)
    }

    pub fn start(&mut self, now: Instant) -> Option<Due> {
        let due = self.old.pop_front().or_else(|| self.fresh.pop_front().map(|(due, _)| due))?;
        self.in_flight += 1;
        self.last_used = now;
        if let Some(rate) = self.rate_limit {
            self.next_slot = self.next_slot.max(now) + (Duration::from_secs(1) + PACING_SLACK) / rate;
        }
        Some(due)
    }

    /// The window doubles with each round of successes that it held back, and halves with each timeout.
    pub fn learn(&mut self, attempt: &Attempt, signal: Signal, now: Instant) {
        self.last_used = now;
        self.failed_last = !attempt.succeeded();
        if signal == Signal::TimedOut {
            self.standing = Standing::Hanging;
            self.window = (self.window / 2).max(1);
            return;
        }
        self.standing = Standing::Answering;
        if let Signal::Pause(pause) = signal {
            self.next_slot = self.next_slot.max(now + pause + PACING_SLACK);
        }
        if let Signal::Hold(_) = signal {
            self.window = 1;
        } else if attempt.succeeded() && self.peek().is_some() && self.in_flight * 2 >= self.window {
            self.window = (self.window + 1).min(WIDEST_WINDOW);
        }
    }
}
