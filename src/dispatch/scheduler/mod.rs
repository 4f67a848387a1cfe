//! Decides what is sent next. Pure: every delivery here is also in the inbox or the queue, so any may be dropped.
//!
//! ```text
//!  inbox ── offer ──┐           ┌──────── admit: wrong pool or limits ───────┐
//!                   ▼           ▼                                            │
//!                 waiting in its lane ── grant ──► claimed ──────────────────┴─► in flight
//!                   ▲        │                        │                              │ finish
//!  queue ── refill ─┘        │ filed, or lane closed  │ release                      ▼
//!    ▲                       ▼                        ▼                          unrecorded
//!    └───────────────────────┴────────────────────────┴─────────── recorded ─────────┘
//! ```
//!
//! Each destination has a [`Lane`], which bounds its own requests. A lane that may start one queues in a [`Pool`]
//! with others of its standing and size, where teams take turns under the rule of fair shares. Requests end within
//! their deadline, so **every due delivery is granted in bounded time, whatever the other teams do**.
mod chains;
mod lane;
mod pool;
#[cfg(test)]
mod tests;
mod window;

pub use lane::{Limits, Report, Source};
pub use pool::Crew;

use crate::model::id::{DestinationId, TeamId};
use crate::model::standing::Standing;
use crate::model::time::Time;
use crate::store::inbox::Ticket;
use crate::store::leases::Term;
use crate::store::queue::{Cursor, Pending, Stretch};
use lane::Lane;
use pool::{Class, Pools};
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Instant;

/// A handshake takes about as much of the processor as this many requests.
const HANDSHAKE_COST: usize = 16;

#[derive(Clone, Copy)]
pub struct Job {
    pub delivery: Pending,
    pub read_at: Instant,
}

/// A slot for one request. It goes back through exactly one method of [`Scheduler`].
pub struct Claim {
    pub job: Job,
    pub term: Term,
    class: Class,
    limits: Limits,
    /// How many notes its lane had had.
    notes: u32,
}

impl Claim {
    pub fn standing(&self) -> Standing {
        if let Class::Of { standing, .. } = self.class { standing } else { Standing::Unproven }
    }
}

pub struct Scheduler {
    lanes: HashMap<DestinationId, Lane>,
    pools: Pools,
    /// When time alone may change what a lane can do.
    alarms: BTreeSet<(Time, DestinationId)>,
    /// Lanes that run low while the queue has more that is due.
    hungry: HashMap<Term, VecDeque<DestinationId>>,
    became_hungry: bool,
    /// For each team, the latest entry with a delivery that is served from the queue alone.
    left_to_the_queue: HashMap<Term, HashMap<TeamId, Ticket>>,
}

impl Scheduler {
    /// For a process that can have this many requests in flight.
    pub fn new(slots: usize) -> Self {
        let (lanes, alarms, hungry, left_to_the_queue) = Default::default();
        Self { lanes, pools: Pools::new(slots), alarms, hungry, became_hungry: false, left_to_the_queue }
    }

    /// A delivery from the inbox. One that has to wait long is filed, and comes back through the queue.
    pub fn offer(&mut self, term: Term, job: Job, now: Time) {
        self.change(term, job.delivery.team, job.delivery.destination, now, |lane| lane.add(job, &[]));
    }

    /// The queue has a delivery at this place.
    pub fn note_queued(
        &mut self,
        term: Term,
        team: TeamId,
        destination: DestinationId,
        at: Cursor,
        now: Time,
    ) {
        self.change(term, team, destination, now, |lane| lane.rewind(at));
    }

    /// A delivery from the inbox was filed with no outcome.
    pub fn note_filed(&mut self, term: Term, delivery: &Pending, now: Time) {
        self.change(term, delivery.team, delivery.destination, now, |lane| lane.note_filed(delivery));
    }

    /// A person changed the destination or its deliveries, so what was learned from their rows no longer holds.
    pub fn note_edit(&mut self, term: Term, team: TeamId, destination: DestinationId, now: Time) {
        self.change(term, team, destination, now, Lane::note_edit);
    }

    /// What to read from the queue for up to `limit` of the term's lanes. Each goes back through [`Self::refill`].
    pub fn take_hungry(&mut self, term: Term, limit: usize) -> Vec<Stretch> {
        let hungry = self.hungry.entry(term).or_default();
        let hungry = hungry.drain(..limit.min(hungry.len()));
        hungry.filter_map(|id| self.lanes.get_mut(&id)?.take_stretch(id)).collect()
    }

    /// Each job comes with what waits behind it. `next` is the place of the first delivery that was left in the queue.
    pub fn refill(
        &mut self,
        term: Term,
        read: &Stretch,
        jobs: impl IntoIterator<Item = (Job, Vec<Job>)>,
        next: Option<Cursor>,
        now: Time,
    ) {
        self.change(term, read.team, read.destination, now, |lane| {
            jobs.into_iter().for_each(|(job, successors)| lane.add(job, &successors));
            next.into_iter().for_each(|next| lane.rewind(next));
        });
    }

    pub fn take_left_to_the_queue(&mut self, term: Term) -> HashMap<TeamId, Ticket> {
        self.left_to_the_queue.remove(&term).unwrap_or_default()
    }

    /// As many claims as `effort` requests' worth of the processor can start.
    /// The doubtful crew spaces out its own handshakes.
    pub fn grant(&mut self, crew: Crew, mut effort: usize, now: Time) -> Vec<Claim> {
        self.ring_alarms(now);
        let mut claims = Vec::new();
        while effort > 0
            && let Some((class, id)) = self.pools.take_slot(crew)
        {
            let lane = self.lanes.get_mut(&id).expect("a lane in a pool is kept");
            let shakes_hands = lane.needs_handshake && class != Class::Unread;
            effort = effort.saturating_sub(if shakes_hands && crew == Crew::Answering {
                HANDSHAKE_COST
            } else {
                1
            });
            claims.push(Claim {
                job: lane.start(now),
                term: lane.term,
                class,
                limits: lane.limits,
                notes: lane.notes,
            });
            self.place(id, now);
        }
        claims
    }

    /// The last check, with what the destination's row says now. Keeps a claim that was granted on other grounds.
    pub fn admit(&mut self, claim: Claim, standing: Standing, limits: Limits, now: Time) -> Option<Claim> {
        if let Some(lane) = self.lane_of(&claim) {
            lane.learn(standing, limits);
            if lane.can_send(&claim.job, now)
                && (lane.class_of(&claim.job), limits) == (claim.class, claim.limits)
            {
                return Some(claim);
            }
        }
        self.give_back(&claim, now, |lane| lane.put_back(claim.job));
        None
    }

    /// The destination's row says that nothing may go until then.
    pub fn close(&mut self, claim: Claim, until: Time, now: Time) {
        self.give_back(&claim, now, |lane| {
            lane.close(until, claim.notes);
            lane.put_back(claim.job);
        });
    }

    /// It was not sent. If it is still due, it is read again.
    pub fn release(&mut self, claim: Claim, now: Time) {
        self.give_back(&claim, now, |lane| lane.drop_job(&claim.job));
    }

    /// There is an outcome to record. Returns whether the destination's attempt before this one had failed.
    pub fn finish(&mut self, claim: Claim, report: Option<Report>, now: Time) -> bool {
        let failed_before = self.lane_of(&claim).is_some_and(|lane| lane.failed_last);
        self.give_back(&claim, now, |lane| lane.finish(&claim.job, report));
        failed_before
    }

    /// Its outcome is written. `next` is where the queue has it now, if it may be there.
    pub fn recorded(&mut self, term: Term, delivery: &Pending, next: Option<Cursor>, now: Time) {
        self.change(term, delivery.team, delivery.destination, now, |lane| lane.recorded(delivery.id, next));
    }

    /// The destination's row now tells of a hold until then, so a person can lift it.
    pub fn recorded_hold(
        &mut self,
        term: Term,
        team: TeamId,
        destination: DestinationId,
        until: Time,
        now: Time,
    ) {
        self.change(term, team, destination, now, |lane| lane.recorded_hold(until));
    }

    /// Grants nothing more for the term. Its claims still have to come back.
    pub fn end_term(&mut self, term: Term) {
        for (id, lane) in self.lanes.extract_if(|_, lane| lane.term == term) {
            self.pools.move_lane(lane.team, id, lane.pool, None);
            lane.alarm.map(|time| self.alarms.remove(&(time, id)));
        }
        self.hungry.remove(&term);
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

    pub fn can_grant(&self, crew: Crew) -> bool {
        self.pools.has_takers(crew)
    }

    /// Whether a lane has become hungry since the last call.
    pub fn became_hungry(&mut self) -> bool {
        std::mem::take(&mut self.became_hungry)
    }

    fn lane_of(&mut self, claim: &Claim) -> Option<&mut Lane> {
        self.lanes.get_mut(&claim.job.delivery.destination).filter(|lane| lane.term == claim.term)
    }

    fn give_back(&mut self, claim: &Claim, now: Time, change: impl FnOnce(&mut Lane)) {
        self.pools.give_back(claim.class, claim.job.delivery.team);
        if let Some(lane) = self.lane_of(claim) {
            change(lane);
            lane.end_claim(now);
            self.place(claim.job.delivery.destination, now);
        }
    }

    fn change(
        &mut self,
        term: Term,
        team: TeamId,
        id: DestinationId,
        now: Time,
        change: impl FnOnce(&mut Lane),
    ) {
        change(self.lanes.entry(id).or_insert_with(|| Lane::new(term, team, now)));
        self.place(id, now);
    }

    /// Puts a lane that has changed where it now belongs: in a pool, among the hungry, on an alarm, or nowhere.
    fn place(&mut self, id: DestinationId, now: Time) {
        let lane = self.lanes.get_mut(&id).expect("the caller has just changed it");
        if let Some(ticket) = lane.drop_unsendable(now) {
            let latest = self.left_to_the_queue.entry(lane.term).or_default().entry(lane.team).or_default();
            *latest = ticket.max(*latest);
        }
        let pool = lane.wanted_pool(now);
        self.pools.move_lane(lane.team, id, std::mem::replace(&mut lane.pool, pool), pool);
        if lane.becomes_hungry(now) {
            self.hungry.entry(lane.term).or_default().push_back(id);
            self.became_hungry = true;
        }
        // An alarm that is too early does no harm, and most lanes are busy again before theirs rings.
        if let Some(wanted) =
            lane.wanted_alarm(now).filter(|wanted| lane.alarm.is_none_or(|set| *wanted < set))
        {
            lane.alarm.replace(wanted).map(|later| self.alarms.remove(&(later, id)));
            self.alarms.insert((wanted, id));
        }
        if lane.alarm.is_none() && lane.is_empty() {
            self.lanes.remove(&id);
        }
    }
}
