//! Decides what is sent next. Pure bookkeeping: every delivery here is also a pending row in the queue.
//!
//! Each destination has a lane, and lanes take turns. What a lane cannot take soon is parked, which moves
//! it out of the index that everyone shares, and is read back as the lane empties.
mod capacity;
mod lane;
#[cfg(test)]
mod tests;
mod throttle;

use crate::model::attempt::{Attempt, Signal};
use crate::model::id::{DeliveryId, DestinationId, TeamId};
use crate::model::time::Time;
use crate::store::queue::{Cursor, Due, Outcome};
use capacity::Capacity;
use lane::Lane;
use std::collections::{HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};
use throttle::Throttle;

/// Past this many known deliveries, one that would have to queue is parked instead.
const MOST_KNOWN: usize = 16_384;
/// Sending stops while this many outcomes wait to be written.
const MOST_UNRECORDED: usize = 2048;
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// How long the word that a destination is held or disabled is believed before its row is read again.
const CLOSED_FOR: Duration = Duration::from_millis(200);
/// How often lanes that are paced, or short of capacity, get another turn.
pub const STALL: Duration = Duration::from_millis(5);

/// The right to send one delivery. It goes back through exactly one method of [`Lanes`].
pub struct Claim {
    pub due: Due,
    /// The rate limit that it was granted under.
    rate_limit: Option<u32>,
}

pub struct Lanes {
    lanes: HashMap<DestinationId, Lane>,
    /// Waiting, in flight, or on its way to be recorded or parked. Finding one of these again means nothing.
    known: HashSet<DeliveryId>,
    runnable: VecDeque<DestinationId>,
    stalled: Vec<DestinationId>,
    stalled_since: Instant,
    to_drain: VecDeque<DestinationId>,
    to_park: VecDeque<Due>,
    capacity: Capacity,
    throttle: Throttle,
    unrecorded: usize,
}

impl Lanes {
    pub fn new(now: Instant) -> Self {
        Self {
            lanes: HashMap::new(),
            known: HashSet::new(),
            runnable: VecDeque::new(),
            stalled: Vec::new(),
            stalled_since: now,
            to_drain: VecDeque::new(),
            to_park: VecDeque::new(),
            capacity: Capacity::default(),
            throttle: Throttle::new(now),
            unrecorded: 0,
        }
    }

    /// Takes in rows of the due index, and has those parked that their lanes cannot take.
    pub fn offer(&mut self, found: &[Due], now: Instant) {
        for &due in found {
            if !self.take_in(due, now) {
                self.known.insert(due.id);
                self.to_park.push_back(due);
            }
        }
    }

    /// Takes in what the lanes have room for, and returns whether that was all.
    pub fn skim(&mut self, found: &[Due], now: Instant) -> bool {
        found.iter().filter(|due| !self.take_in(**due, now)).count() == 0
    }

    fn take_in(&mut self, due: Due, now: Instant) -> bool {
        if self.known.contains(&due.id) {
            return true;
        }
        let lane = self.lanes.entry(due.destination).or_insert_with(|| Lane::new(due.team, now));
        let has_room = lane.has_room() && (self.known.len() < MOST_KNOWN || lane.fresh.is_empty());
        if !has_room || lane.is_closed(now) {
            return false;
        }
        lane.fresh.push_back((due, now));
        self.known.insert(due.id);
        self.relist(due.destination, now);
        true
    }

    /// Up to `limit` claims, one from each lane in turn.
    pub fn grant(&mut self, limit: usize, now: Instant) -> Vec<Claim> {
        if now >= self.stalled_since + STALL {
            self.runnable.extend(self.stalled.drain(..));
            self.stalled_since = now;
        }
        let mut claims = Vec::new();
        while claims.len() < limit
            && self.is_recording()
            && let Some(id) = self.runnable.pop_front()
        {
            let lane = self.lanes.get_mut(&id).expect("a listed lane is kept");
            if lane.can_start() {
                if lane.is_paced(now) || lane.peek().is_some_and(|due| !self.capacity.admits(lane, due)) {
                    self.stalled.push(id);
                    continue;
                }
                let due = lane.start(now).expect("it can start");
                self.capacity.take(&due);
                claims.push(Claim { due, rate_limit: lane.rate_limit });
            }
            lane.is_listed = false;
            self.relist(id, now);
        }
        claims
    }

    pub fn narrow(&mut self, claim: &Claim, most_in_flight: Option<usize>) {
        self.lane(claim).most_in_flight = most_in_flight.unwrap_or(usize::MAX);
    }

    /// The last check before a request, with the rate limit that the destination's row has now.
    /// Keeps the claim if the lane has closed since it was granted, or has to be paced anew.
    pub fn admit(&mut self, claim: Claim, rate_limit: Option<u32>, now: Instant) -> Option<Claim> {
        let lane = self.lane(&claim);
        if lane.is_closed(now) {
            self.put_off(claim, now);
        } else if claim.rate_limit != rate_limit || lane.in_flight > lane.most_in_flight {
            lane.rate_limit = rate_limit;
            lane.fresh.push_front((claim.due, now));
            self.free(&claim, now);
        } else {
            return Some(claim);
        }
        None
    }

    /// The destination is held or disabled.
    pub fn put_off(&mut self, claim: Claim, now: Instant) {
        self.to_park.push_back(claim.due);
        self.close(claim.due.destination, now + CLOSED_FOR);
        self.free(&claim, now);
    }

    /// The delivery is no longer due, or could not be read. If it is due after all, it is found again.
    pub fn release(&mut self, claim: Claim, now: Instant) {
        self.known.remove(&claim.due.id);
        self.free(&claim, now);
    }

    /// There is an outcome to record. Returns whether the destination's attempt before this one had failed.
    pub fn finish(&mut self, claim: Claim, tried: Option<(&Attempt, Signal)>, now: Instant) -> bool {
        let lane = self.lane(&claim);
        let failed_before = lane.failed_last;
        if let Some((attempt, signal)) = tried {
            lane.learn(attempt, signal, now);
            match signal {
                Signal::Hold(hold) => self.close(claim.due.destination, now + hold),
                Signal::Dead => self.close(claim.due.destination, now + Duration::from_secs(3600)),
                Signal::None | Signal::TimedOut | Signal::Pause(_) | Signal::Unusable => {}
            }
        }
        self.unrecorded += 1;
        self.free(&claim, now);
        failed_before
    }

    pub fn recorded(&mut self, outcomes: &[Outcome], time: Time, now: Instant) {
        let mut prompt = 0;
        for Outcome { due, effects, .. } in outcomes {
            self.known.remove(&due.id);
            let Some(lane) = self.lanes.get_mut(&due.destination) else { continue };
            prompt += usize::from(time.since(due.at) < LONGEST_WAIT && !lane.has_backlog());
            // From here on the destination's row tells of this, so a person's change to it is seen.
            if effects.held_until.is_some() || effects.disabled.is_some() {
                lane.closed_until = lane.closed_until.min(now + CLOSED_FOR);
            }
        }
        self.unrecorded -= outcomes.len();
        self.throttle.note_commit(prompt, now);
    }

    pub fn take_parking(&mut self, limit: usize) -> Vec<Due> {
        self.to_park.drain(..limit.min(self.to_park.len())).collect()
    }

    /// Also after a write that failed: those rows are still in the due index, and are found there again.
    pub fn parked(&mut self, parked: &[Due], now: Instant) {
        for due in parked {
            self.known.remove(&due.id);
            self.note_backlog(due.destination, due.team, now);
        }
    }

    pub fn note_backlog(&mut self, destination: DestinationId, team: TeamId, now: Instant) {
        self.lanes.entry(destination).or_insert_with(|| Lane::new(team, now)).drain.needs_round = true;
        self.relist(destination, now);
    }

    /// Whose parked deliveries to read next, from where, and how many.
    pub fn take_drain(&mut self, now: Instant) -> Option<(DestinationId, Cursor, usize)> {
        let allowance = self.throttle.allowance(now)?;
        let id = self.to_drain.pop_front()?;
        let lane = self.lanes.get_mut(&id).expect("a lane that asked is kept");
        Some((id, lane.drain.next_place(), allowance.min(2 * lane.window + 2)))
    }

    pub fn drained(&mut self, destination: DestinationId, found: &[Due], asked_for: usize, now: Instant) {
        let lane = self.lanes.get_mut(&destination).expect("a lane that asked is kept");
        self.throttle.charge(found.len());
        lane.drain.is_asked = false;
        lane.drain.place =
            found.last().filter(|_| found.len() == asked_for && !lane.is_closed(now)).map(Due::cursor);
        if !lane.is_closed(now) {
            lane.old.extend(found.iter().filter(|due| self.known.insert(due.id)));
        }
        self.relist(destination, now);
    }

    /// Parks what has waited long, since each look at the due index has to step over it, and forgets idle lanes.
    pub fn tidy(&mut self, now: Instant) {
        self.lanes.retain(|_, lane| {
            let overdue = lane.fresh.partition_point(|(_, since)| now > *since + LONGEST_WAIT);
            self.to_park.extend(lane.fresh.drain(..overdue).map(|(due, _)| due));
            !lane.is_spent(now)
        });
    }

    pub fn is_busy(&self, now: Instant) -> bool {
        self.throttle.is_busy(now)
    }

    pub fn is_recording(&self) -> bool {
        self.unrecorded < MOST_UNRECORDED
    }

    pub fn can_grant(&self) -> bool {
        !self.runnable.is_empty() && self.is_recording()
    }

    pub fn has_stalled(&self) -> bool {
        !self.stalled.is_empty()
    }

    pub fn has_drain(&self) -> bool {
        !self.to_drain.is_empty()
    }

    pub fn parking(&self) -> usize {
        self.to_park.len()
    }

    fn lane(&mut self, claim: &Claim) -> &mut Lane {
        self.lanes.get_mut(&claim.due.destination).expect("a lane with a claim is kept")
    }

    fn free(&mut self, claim: &Claim, now: Instant) {
        self.lane(claim).in_flight -= 1;
        self.capacity.give_back(&claim.due);
        self.relist(claim.due.destination, now);
    }

    fn close(&mut self, destination: DestinationId, until: Instant) {
        let lane = self.lanes.get_mut(&destination).expect("a lane with a claim is kept");
        lane.closed_until = lane.closed_until.max(until);
        lane.drain.place = None;
        self.to_park.extend(lane.fresh.drain(..).map(|(due, _)| due));
        for due in lane.old.drain(..) {
            self.known.remove(&due.id);
        }
    }

    /// Puts a lane that has changed on the lists that it now belongs on.
    fn relist(&mut self, id: DestinationId, now: Instant) {
        let lane = self.lanes.get_mut(&id).expect("the caller has just changed it");
        if !lane.is_listed && lane.can_start() {
            lane.is_listed = true;
            self.runnable.push_back(id);
        }
        if lane.wants_drain(now) {
            lane.drain.is_asked = true;
            self.to_drain.push_back(id);
        }
    }
}
