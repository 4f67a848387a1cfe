//! A model of the world around the scheduler: a queue, receivers that take their time, writes that are refused
//! for a while, and a clock.
use crate::dispatch::scheduler::*;
use crate::model::destination::Pace;
use crate::model::fair_share::{Budget, Share};
use crate::model::id::{DeliveryId, EventId, Id};
use crate::store::queue::{Cursor, OrderKey};
use futures_util::{FutureExt, future::BoxFuture};
use std::collections::BTreeMap;
use std::time::Duration;

pub const TERM: Term = Term { partition: 0, partitions: 1, number: 1 };
pub const TIMEOUT: Duration = Duration::from_secs(10);
pub const STEP: Duration = Duration::from_millis(50);
const FILED_AFTER: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug)]
pub struct Receiver {
    /// It times out if this is [`TIMEOUT`].
    pub takes: Duration,
    pub bytes: usize,
    /// Otherwise it takes all that time to read the request.
    pub reads_at_once: bool,
    pub limits: Limits,
    /// None if it is not ordered.
    pub keys: Option<OrderKey>,
    /// How long the database refuses each write about its deliveries.
    pub refused_for: Duration,
}

pub const INSTANT: Receiver = Receiver {
    takes: Duration::ZERO,
    bytes: 1000,
    reads_at_once: true,
    limits: NO_LIMITS,
    keys: None,
    refused_for: Duration::ZERO,
};
pub const NO_LIMITS: Limits = Limits {
    url_number: 0,
    pace: None,
    most_in_flight: None,
    extra_slots: 0,
    waits_long: false,
    source: Source::InboxAndQueue,
};
pub const EVERY_12_SECONDS: Limits =
    Limits { pace: Some(Pace { requests: 5, period: Duration::from_mins(1) }), ..NO_LIMITS };
pub const HANGING: Receiver = Receiver { takes: TIMEOUT, ..INSTANT };

pub struct World {
    pub scheduler: Scheduler,
    pub now: Time,
    pub destinations: HashMap<DestinationId, (TeamId, Receiver, Standing)>,
    /// With when each is filed.
    pub inbox: Vec<(Time, Pending)>,
    pub queue: BTreeMap<(DestinationId, Cursor), Pending>,
    /// What is filed of each key, the head first.
    keys: HashMap<(DestinationId, OrderKey), VecDeque<Pending>>,
    /// What has not ended of each key, in the order of publishing.
    owed: HashMap<(DestinationId, OrderKey), VecDeque<DeliveryId>>,
    budgets: [Budget; 4],
    loading: Vec<(Option<Share>, BoxFuture<'static, Share>, Claim)>,
    pub in_flight: Vec<(Time, Claim, Option<Share>)>,
    unrecorded: Vec<(Time, Pending)>,
    /// Each delivery gets one attempt, so a second one is a fault.
    pub unsent: HashMap<DeliveryId, Pending>,
    pub finished: std::collections::HashSet<DeliveryId>,
    pub longest_wait: HashMap<DestinationId, Duration>,
    tickets: i64,
}

impl World {
    pub fn new(slots: usize) -> Self {
        let (destinations, inbox, queue, in_flight, unsent, finished, longest_wait) = Default::default();
        let (keys, owed, loading, unrecorded) = Default::default();
        let (scheduler, now) = (Scheduler::new(slots), Time::EPOCH + TIMEOUT);
        Self {
            scheduler,
            now,
            destinations,
            inbox,
            queue,
            keys,
            owed,
            budgets: Standing::ALL.map(|_| Budget::new(8_000_000)),
            loading,
            in_flight,
            unrecorded,
            unsent,
            finished,
            longest_wait,
            tickets: 0,
        }
    }

    pub fn team(&mut self, receivers: &[Receiver], standing: Standing) -> Vec<DestinationId> {
        let team = TeamId::new(self.now);
        let ids: Vec<_> = receivers.iter().map(|_| DestinationId::new(self.now)).collect();
        self.destinations
            .extend(ids.iter().zip(receivers).map(|(id, receiver)| (*id, (team, *receiver, standing))));
        ids
    }

    pub fn publish(&mut self, to: &[DestinationId], events: usize) {
        for &destination in to.iter().cycle().take(to.len() * events) {
            let ((team, Receiver { bytes, keys, refused_for, .. }, _), now) =
                (self.destinations[&destination], self.now);
            self.tickets += 1;
            let delivery = Pending {
                id: DeliveryId::new(now),
                event_id: EventId::first_at(now),
                team,
                destination,
                bytes,
                due_at: now,
                started_at: now,
                tries: 0,
                generation: 0,
                order_key: None,
                ticket: Some(self.tickets),
            };
            self.unsent.insert(delivery.id, delivery);
            let order_key = keys.map(|keys| self.tickets % keys);
            order_key.inspect(|key| self.owed.entry((destination, *key)).or_default().push_back(delivery.id));
            // An entry that waits for the queue is filed at once.
            let filed_at = now + refused_for + if keys.is_some() { Duration::ZERO } else { FILED_AFTER };
            self.inbox.push((filed_at, Pending { order_key, ..delivery }));
            let job = Job { delivery, read_at: Instant::now() };
            self.scheduler.update_lane(TERM, delivery.lane(), now, |lane| {
                lane.add(job, &[]);
                // Several events at once stand for a direct publish, and one for each team for a broadcast.
                if events > 1 {
                    lane.hurry();
                }
            });
        }
    }

    pub fn step(&mut self) {
        let now = self.now;
        for (_, filed) in self.inbox.extract_if(.., |(filed_at, _)| *filed_at <= now) {
            if !self.finished.contains(&filed.id) {
                let row = Pending { ticket: None, ..filed };
                let of_its_key =
                    filed.order_key.map(|key| self.keys.entry((filed.destination, key)).or_default());
                if of_its_key.as_ref().is_none_or(|others| others.is_empty()) {
                    self.queue.insert((filed.destination, filed.cursor()), row);
                }
                of_its_key.into_iter().for_each(|others| others.push_back(row));
                self.scheduler.update_lane(TERM, filed.lane(), now, |lane| lane.note_filed(&filed));
            }
        }
        while self.finish() | self.record() | self.refill() | self.start() | self.send() {}
        self.now = now + STEP;
    }

    pub fn finish(&mut self) -> bool {
        let ended: Vec<_> = self.in_flight.extract_if(.., |(ends_at, ..)| *ends_at <= self.now).collect();
        let any = !ended.is_empty();
        for (_, claim, _charge) in ended {
            let delivery = claim.job.delivery;
            let (_, Receiver { takes, refused_for, .. }, stored) =
                self.destinations.get_mut(&delivery.destination).unwrap();
            let timed_out = *takes == TIMEOUT;
            *stored = claim.standing.after(*takes, timed_out);
            let report = Report {
                standing: *stored,
                took: *takes,
                distance: Duration::ZERO,
                succeeded: !timed_out,
                timed_out,
                opened_connection: false,
                held_until: None,
                paused_until: None,
                room: None,
            };
            self.scheduler.finish(claim, Some(report), self.now);
            self.finished.insert(delivery.id);
            self.unrecorded.push((self.now + *refused_for, delivery));
            delivery.order_key.and_then(|key| self.owed.get_mut(&(delivery.destination, key))?.pop_front());
        }
        any
    }

    pub fn record(&mut self) -> bool {
        let written: Vec<_> = self.unrecorded.extract_if(.., |(at, _)| *at <= self.now).collect();
        for (_, ended) in &written {
            self.queue.remove(&(ended.destination, ended.cursor()));
            let freed = ended.order_key.and_then(|key| {
                let of_its_key = self.keys.get_mut(&(ended.destination, key))?;
                assert_eq!(of_its_key.pop_front()?.id, ended.id);
                of_its_key.front().copied()
            });
            self.queue.extend(freed.map(|next| ((next.destination, next.cursor()), next)));
            let next = freed.map(|_| Cursor::before(Time::EPOCH));
            self.scheduler.update_lane(TERM, ended.lane(), self.now, |lane| lane.recorded(ended.id, next));
        }
        !written.is_empty()
    }

    pub fn refill(&mut self) -> bool {
        let ranges = self.scheduler.take_refills(TERM, usize::MAX);
        for range in &ranges {
            let rest = self.queue.range((range.destination, range.from)..).map(|(_, delivery)| *delivery);
            let mut rest = rest.take_while(|delivery| delivery.destination == range.destination);
            let jobs =
                rest.by_ref().take(range.count - 1).map(|delivery| Job { delivery, read_at: Instant::now() });
            let jobs: Vec<_> = jobs.collect();
            self.scheduler.update_lane(TERM, (range.team, range.destination), self.now, |lane| {
                for head in jobs {
                    let of_its_key = head.delivery.order_key.map(|key| &self.keys[&(range.destination, key)]);
                    let behind = of_its_key.into_iter().flatten().skip(1).take(3);
                    lane.add(head, &Vec::from_iter(behind.map(|&delivery| Job { delivery, ..head })));
                }
                rest.take(1).for_each(|next| lane.rewind(next.cursor()));
            });
        }
        !ranges.is_empty()
    }

    pub fn start(&mut self) -> bool {
        let claims: Vec<_> = [WorkerGroup::Answering, WorkerGroup::Unresponsive]
            .into_iter()
            .flat_map(|group| self.scheduler.grant(group, usize::MAX, self.now))
            .collect();
        let any = !claims.is_empty();
        for claim in claims {
            let (team, receiver, standing) = self.destinations[&claim.job.delivery.destination];
            let source = if receiver.keys.is_some() { Source::Queue } else { Source::InboxAndQueue };
            if let Some(claim) =
                self.scheduler.admit(claim, standing, Limits { source, ..receiver.limits }, self.now)
            {
                let budget = self.budgets[claim.standing as usize].clone();
                match receiver.bytes {
                    ..16_000 => self.write(claim, None),
                    bytes => self.loading.push((
                        None,
                        async move { budget.take(team, bytes).await }.boxed(),
                        claim,
                    )),
                }
            }
        }
        any
    }

    fn send(&mut self) -> bool {
        self.loading.iter_mut().for_each(|(charge, taking, _)| *charge = taking.now_or_never());
        let loaded: Vec<_> = self.loading.extract_if(.., |(charge, ..)| charge.is_some()).collect();
        let any = !loaded.is_empty();
        loaded.into_iter().for_each(|(charge, _, claim)| self.write(claim, charge));
        any
    }

    fn write(&mut self, claim: Claim, charge: Option<Share>) {
        let Pending { id, destination, due_at, order_key, .. } = claim.job.delivery;
        let (_, Receiver { takes, reads_at_once, keys, .. }, _) = self.destinations[&destination];
        assert!(self.unsent.remove(&id).is_some(), "sent twice");
        let first_of_its_key = order_key.map(|key| self.owed[&(destination, key)][0]);
        assert_eq!(first_of_its_key, keys.map(|_| id), "out of order");
        let longest = self.longest_wait.entry(destination).or_default();
        *longest = self.now.since(due_at).max(*longest);
        self.in_flight.push((self.now + takes, claim, charge.filter(|_| !reads_at_once)));
    }

    pub fn run(&mut self, time: Duration, mut each_step: impl FnMut(&mut Self)) {
        let end = self.now + time;
        while self.now < end {
            each_step(self);
            self.step();
        }
    }

    /// Counts those that are still waiting too.
    pub fn longest_wait(&self, destination: DestinationId) -> Duration {
        let unsent = self.unsent.values().filter(|delivery| delivery.destination == destination);
        let waits = unsent.map(|delivery| self.now.since(delivery.due_at));
        waits.chain(self.longest_wait.get(&destination).copied()).max().unwrap()
    }
}
