//! Decides what is sent next. Pure: every delivery here is also in the inbox or the queue, so any may be dropped.
//!
//! ```text
//!  inbox ─── add ───┐           ┌──────── admit: wrong pool or limits ───────┐
//!                   ▼           ▼                                            │
//!                 waiting in its lane ── grant ──► claimed ──────────────────┴─► in flight
//!                   ▲        │                        │                              │ finish
//!  queue ── refill ─┘        │ filed, or lane closed  │ release                      ▼
//!    ▲                       ▼                        ▼                          unrecorded
//!    └───────────────────────┴────────────────────────┴─────────── recorded ─────────┘
//! ```
//!
//! Each destination has a [`Lane`], which bounds its own requests. A lane that may start one queues in a pool of slots
//! with others of its standing, where teams take turns under the rule of fair shares. Requests end within
//! their deadline, so **every due delivery is granted in bounded time, whatever the other teams do**.
mod chains;
mod lane;
mod pool;
#[cfg(test)]
mod tests;
mod window;

pub use lane::{Lane, Limits, Report, Source};
pub use pool::WorkerGroup;

use crate::model::id::{DestinationId, TeamId};
use crate::model::standing::Standing;
use crate::model::time::Time;
use crate::store::leases::Term;
use crate::store::queue::{Pending, QueueRange};
use pool::{Class, SlotPools};
use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::ops::Range;
use std::time::{Duration, Instant};

/// A handshake takes about as much of the processor as this many requests.
const HANDSHAKE_COST: usize = 16;
/// In one refill, shared among its lanes.
const ROWS_REFILLED: usize = 32_768;

#[derive(Clone, Copy)]
pub struct Job {
    pub delivery: Pending,
    pub read_at: Instant,
}

/// A slot for one request. It goes back through exactly one method of [`Scheduler`].
pub struct Claim {
    pub job: Job,
    pub term: Term,
    /// Its destination's, when it was granted.
    pub standing: Standing,
    class: Class,
    limits: Limits,
    /// Its lane's, when it was granted.
    edit_count: u32,
    /// How far it moved its lane's next start.
    put_off: Range<Duration>,
}

impl Claim {
    /// Whose budget its event is charged to.
    pub fn holds_memory_as(&self) -> Standing {
        if self.class == Class::WaitsLong { Standing::Hanging } else { self.standing }
    }
}

struct Placed {
    lane: Lane,
    term: Term,
    team: TeamId,
    pool: Option<Class>,
    alarm: Option<Time>,
}

#[derive(Default)]
pub struct Scheduler {
    lanes: HashMap<DestinationId, Placed>,
    pools: SlotPools,
    /// When time alone may change what a lane can do.
    alarms: BTreeSet<(Time, DestinationId)>,
    /// Lanes that run low while the queue has more that is due.
    /// Those that are in doubt have a line of their own.
    to_refill: HashMap<Term, [VecDeque<DestinationId>; 2]>,
    /// The teams that have an entry with a delivery that is served from the queue alone.
    left_to_the_queue: HashMap<Term, HashSet<TeamId>>,
    /// One of the two above has grown.
    wants_a_read: bool,
}

impl Scheduler {
    /// For a process that can have this many requests in flight.
    pub fn new(slots: usize) -> Self {
        Self { pools: SlotPools::new(slots), ..Self::default() }
    }

    /// Tells a destination's lane what was read or written, making the lane if there is none.
    pub fn update_lane(
        &mut self,
        term: Term,
        to: (TeamId, DestinationId),
        now: Time,
        changes: impl FnOnce(&mut Lane),
    ) {
        let new = || Placed { lane: Lane::default(), term, team: to.0, pool: None, alarm: None };
        changes(&mut self.lanes.entry(to.1).or_insert_with(new).lane);
        self.place(to.1, now);
    }

    /// What to read from the queue for up to `limit` of the term's lanes. Tell each what was found.
    pub fn take_refills(&mut self, term: Term, limit: usize) -> Vec<QueueRange> {
        let [healthy, in_doubt] = self.to_refill.entry(term).or_default();
        let of_in_doubt = in_doubt.len().min(limit - healthy.len().min(limit / 2));
        let of_healthy = healthy.len().min(limit - of_in_doubt);
        let most_rows = ROWS_REFILLED / (of_healthy + of_in_doubt).max(1);
        let range = |id| self.lanes.get_mut(&id).and_then(|it| it.lane.take_range(it.team, id, most_rows));
        healthy.drain(..of_healthy).chain(in_doubt.drain(..of_in_doubt)).filter_map(range).collect()
    }

    pub fn take_left_to_the_queue(&mut self, term: Term) -> HashSet<TeamId> {
        self.left_to_the_queue.remove(&term).unwrap_or_default()
    }

    /// As many claims as `effort` requests' worth of the processor can start.
    /// The workers for unresponsive destinations space out their own handshakes.
    pub fn grant(&mut self, group: WorkerGroup, mut effort: usize, now: Time) -> Vec<Claim> {
        self.ring_alarms(now);
        let mut claims = Vec::new();
        while effort > 0
            && let Some((class, id)) = self.pools.take_slot(group)
        {
            let Placed { lane, term, pool, .. } = self.lanes.get_mut(&id).expect("a pool's lane is kept");
            let shakes_hands = !lane.has_connection
                && !matches!(class, Class::Unread { .. })
                && group == WorkerGroup::Answering;
            effort = effort.saturating_sub(if shakes_hands { HANDSHAKE_COST } else { 1 });
            let ((job, put_off), limits, edit_count) = (lane.start(now), lane.limits, lane.edit_count);
            self.pools.take_extra(class, job.delivery.team, limits.extra_slots);
            claims.push(Claim {
                job,
                term: *term,
                standing: lane.standing(),
                class,
                limits,
                edit_count,
                put_off,
            });
            *pool = None;
            self.place(id, now);
        }
        claims
    }

    /// The last check, with what the destination's row says now. Keeps a claim that was granted on other grounds.
    pub fn admit(&mut self, claim: Claim, standing: Standing, limits: Limits, now: Time) -> Option<Claim> {
        if let Some(lane) = self.lane_of(&claim) {
            lane.learn(standing, limits);
            if lane.can_send(&claim.job, now) && (lane.class(now), limits) == (claim.class, claim.limits) {
                return Some(claim);
            }
        }
        self.give_back_unsent(&claim, now, |lane| lane.put_back(claim.job));
        None
    }

    /// It was not sent, and nothing may go to its destination until then.
    pub fn close(&mut self, claim: Claim, until: Time, now: Time) {
        self.give_back_unsent(&claim, now, |lane| {
            lane.close(until, claim.edit_count);
            lane.put_back(claim.job);
        });
    }

    /// It was not sent. Its lane keeps what waits in it, and starts nothing until then.
    pub fn pause(&mut self, claim: Claim, until: Time, now: Time) {
        self.give_back_unsent(&claim, now, |lane| {
            lane.pause(until);
            lane.put_back(claim.job);
        });
    }

    /// Has every closed lane ask again whether it may send.
    pub fn reopen_lanes(&mut self, now: Time) {
        self.lanes.values_mut().for_each(|placed| placed.lane.reopen());
        for id in Vec::from_iter(self.lanes.keys().copied()) {
            self.place(id, now);
        }
    }

    /// It was not sent. If it is still due, it is read again.
    pub fn release(&mut self, claim: Claim, now: Time) {
        self.give_back_unsent(&claim, now, |lane| lane.drop_job(&claim.job));
    }

    /// It was not sent, and yet there is an outcome to record.
    pub fn finish_unsent(&mut self, claim: Claim, now: Time) {
        self.give_back_unsent(&claim, now, |lane| lane.finish(&claim.job, claim.limits.url_number, None));
    }

    /// There is an attempt to record. Returns whether the destination's attempt before this one had failed.
    pub fn finish(&mut self, claim: Claim, report: Option<Report>, now: Time) -> bool {
        let failed_before = self.lane_of(&claim).is_some_and(|lane| lane.failed_last);
        self.give_back(&claim, now, |lane| lane.finish(&claim.job, claim.limits.url_number, report));
        failed_before
    }

    /// Grants nothing more for the term. Its claims still have to come back.
    pub fn end_term(&mut self, term: Term) {
        for (id, Placed { team, pool, alarm, .. }) in self.lanes.extract_if(|_, it| it.term == term) {
            self.pools.move_lane(team, id, pool, None);
            alarm.map(|time| self.alarms.remove(&(time, id)));
        }
        self.to_refill.remove(&term);
        self.left_to_the_queue.remove(&term);
    }

    pub fn ring_alarms(&mut self, now: Time) {
        while let Some(&(_, id)) = self.alarms.first().filter(|(time, _)| *time <= now) {
            self.alarms.pop_first();
            self.lanes.get_mut(&id).expect("a lane with an alarm is kept").alarm = None;
            self.place(id, now);
        }
    }

    pub fn next_alarm(&self) -> Option<Time> {
        self.alarms.first().map(|(time, _)| *time)
    }

    pub fn can_grant(&self, group: WorkerGroup) -> bool {
        self.pools.has_takers(group)
    }

    /// Whether a lane has come to wait for the inbox or the queue to be read, since the last call.
    pub fn wants_a_read(&mut self) -> bool {
        std::mem::take(&mut self.wants_a_read)
    }

    fn lane_of(&mut self, claim: &Claim) -> Option<&mut Lane> {
        let placed = self.lanes.get_mut(&claim.job.delivery.destination)?;
        (placed.term == claim.term).then_some(&mut placed.lane)
    }

    /// A pace counts requests, so this one's turn goes to the next.
    fn give_back_unsent(&mut self, claim: &Claim, now: Time, change: impl FnOnce(&mut Lane)) {
        self.give_back(claim, now, |lane| {
            lane.refund(&claim.put_off);
            change(lane);
        });
    }

    fn give_back(&mut self, claim: &Claim, now: Time, change: impl FnOnce(&mut Lane)) {
        self.pools.give_back(claim.class, claim.job.delivery.team, claim.limits.extra_slots);
        if let Some(lane) = self.lane_of(claim) {
            change(lane);
            lane.end_claim(now);
            self.place(claim.job.delivery.destination, now);
        }
    }

    /// Puts a lane that has changed where it now belongs: in a pool, among those to refill, on an alarm, or nowhere.
    fn place(&mut self, id: DestinationId, now: Time) {
        let Placed { lane, term, team, pool, alarm } = self.lanes.get_mut(&id).expect("it has just changed");
        if lane.drop_unsendable(now) {
            self.wants_a_read |= self.left_to_the_queue.entry(*term).or_default().insert(*team);
        }
        let was_in = std::mem::replace(pool, lane.wanted_pool(now));
        self.pools.move_lane(*team, id, was_in, *pool);
        lane.is_hurried &= !lane.is_empty();
        if let Some(class) = pool.filter(|_| lane.is_hurried) {
            self.pools.hurry(class, *team);
        }
        if lane.asks_for_refill(now) {
            self.to_refill.entry(*term).or_default()[usize::from(lane.is_in_doubt())].push_back(id);
            self.wants_a_read = true;
        }
        // An alarm that is too early does no harm, and most lanes are busy again before theirs rings.
        if let Some(wanted) = lane.wanted_alarm(now).filter(|wanted| alarm.is_none_or(|set| *wanted < set)) {
            alarm.replace(wanted).map(|later| self.alarms.remove(&(later, id)));
            self.alarms.insert((wanted, id));
        }
        if alarm.is_none() && lane.is_empty() {
            self.lanes.remove(&id);
        }
    }
}
