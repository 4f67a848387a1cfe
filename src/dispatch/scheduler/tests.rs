//! A model of the world around the scheduler: a queue, receivers that take their time, and a clock.
use super::*;
use crate::model::id::{DeliveryId, EventId, Id};
use crate::store::queue::Cursor;
use proptest::prelude::*;
use std::collections::BTreeMap;
use std::time::Duration;

const TERM: Term = Term { partition: 0, partitions: 1, number: 1 };
const TIMEOUT: Duration = Duration::from_secs(10);
const STEP: Duration = Duration::from_millis(50);
const FILED_AFTER: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug)]
struct Receiver {
    /// It times out if this is [`TIMEOUT`].
    takes: Duration,
    bytes: usize,
    rate_limit: Option<u32>,
}

const INSTANT: Receiver = Receiver { takes: Duration::ZERO, bytes: 1000, rate_limit: None };
const HANGING: Receiver = Receiver { takes: TIMEOUT, ..INSTANT };

struct World {
    scheduler: Scheduler,
    now: Time,
    destinations: HashMap<DestinationId, (TeamId, Receiver, Standing)>,
    inbox: VecDeque<Pending>,
    queue: BTreeMap<(DestinationId, Cursor), Pending>,
    in_flight: Vec<(Time, Claim)>,
    /// Each delivery gets one attempt, so a second one is a fault.
    unsent: HashMap<DeliveryId, Pending>,
    finished: std::collections::HashSet<DeliveryId>,
    longest_wait: HashMap<DestinationId, Duration>,
    tickets: i64,
}

impl World {
    fn new(slots: usize) -> Self {
        let (destinations, inbox, queue, in_flight, unsent, finished, longest_wait) = Default::default();
        let (scheduler, now) = (Scheduler::new(slots), Time::EPOCH + TIMEOUT);
        Self {
            scheduler,
            now,
            destinations,
            inbox,
            queue,
            in_flight,
            unsent,
            finished,
            longest_wait,
            tickets: 0,
        }
    }

    fn team(&mut self, receivers: &[Receiver], standing: Standing) -> Vec<DestinationId> {
        let team = TeamId::new(self.now);
        let ids: Vec<_> = receivers.iter().map(|_| DestinationId::new(self.now)).collect();
        self.destinations
            .extend(ids.iter().zip(receivers).map(|(id, receiver)| (*id, (team, *receiver, standing))));
        ids
    }

    fn publish(&mut self, to: &[DestinationId], events: usize) {
        for &destination in to.iter().cycle().take(to.len() * events) {
            let ((team, Receiver { bytes, .. }, _), now) = (self.destinations[&destination], self.now);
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
            self.inbox.push_back(delivery);
            let job = Job { delivery, read_at: Instant::now() };
            self.scheduler.update_lane(TERM, delivery.lane(), now, |lane| lane.add(job, &[]));
        }
    }

    fn step(&mut self) {
        let now = self.now;
        while let Some(filed) = self.inbox.pop_front_if(|oldest| oldest.due_at + FILED_AFTER <= now) {
            if !self.finished.contains(&filed.id) {
                self.queue.insert((filed.destination, filed.cursor()), Pending { ticket: None, ..filed });
                self.scheduler.update_lane(TERM, filed.lane(), now, |lane| lane.note_filed(&filed));
            }
        }
        while self.finish() | self.refill() | self.start() {}
        self.now = now + STEP;
    }

    fn finish(&mut self) -> bool {
        let ended: Vec<_> = self.in_flight.extract_if(.., |(ends_at, _)| *ends_at <= self.now).collect();
        let any = !ended.is_empty();
        for (_, claim) in ended {
            let delivery = claim.job.delivery;
            let (_, Receiver { takes, .. }, stored) =
                self.destinations.get_mut(&delivery.destination).unwrap();
            let timed_out = *takes == TIMEOUT;
            *stored = claim.standing().after(*takes, timed_out);
            let report = Report {
                standing: *stored,
                took: *takes,
                succeeded: !timed_out,
                timed_out,
                opened_connection: false,
                held_until: None,
                paused_until: None,
                room: None,
            };
            self.scheduler.finish(claim, Some(report), self.now);
            self.queue.remove(&(delivery.destination, delivery.cursor()));
            self.finished.insert(delivery.id);
            self.scheduler
                .update_lane(TERM, delivery.lane(), self.now, |lane| lane.recorded(delivery.id, None));
        }
        any
    }

    fn refill(&mut self) -> bool {
        let stretches = self.scheduler.take_refills(TERM, usize::MAX);
        for stretch in &stretches {
            let rest = self.queue.range((stretch.destination, stretch.from)..).map(|(_, delivery)| *delivery);
            let mut rest = rest.take_while(|delivery| delivery.destination == stretch.destination);
            let jobs = rest
                .by_ref()
                .take(stretch.count - 1)
                .map(|delivery| Job { delivery, read_at: Instant::now() });
            let jobs: Vec<_> = jobs.collect();
            self.scheduler.update_lane(TERM, (stretch.team, stretch.destination), self.now, |lane| {
                jobs.into_iter().for_each(|job| lane.add(job, &[]));
                rest.take(1).for_each(|next| lane.rewind(next.cursor()));
            });
        }
        !stretches.is_empty()
    }

    fn start(&mut self) -> bool {
        let claims: Vec<_> = [WorkerGroup::Answering, WorkerGroup::Unresponsive]
            .into_iter()
            .flat_map(|group| self.scheduler.grant(group, usize::MAX, self.now))
            .collect();
        let any = !claims.is_empty();
        for claim in claims {
            let Pending { id, destination, due_at, .. } = claim.job.delivery;
            let (_, Receiver { takes, rate_limit, .. }, standing) = self.destinations[&destination];
            if let Some(claim) =
                self.scheduler.admit(claim, standing, Limits { rate_limit, ..Limits::default() }, self.now)
            {
                assert!(self.unsent.remove(&id).is_some(), "sent twice");
                let longest = self.longest_wait.entry(destination).or_default();
                *longest = self.now.since(due_at).max(*longest);
                self.in_flight.push((self.now + takes, claim));
            }
        }
        any
    }

    fn run(&mut self, time: Duration, mut each_step: impl FnMut(&mut Self)) {
        let end = self.now + time;
        while self.now < end {
            each_step(self);
            self.step();
        }
    }

    /// Counts those that are still waiting too.
    fn longest_wait(&self, destination: DestinationId) -> Duration {
        let unsent = self.unsent.values().filter(|delivery| delivery.destination == destination);
        let waits = unsent.map(|delivery| self.now.since(delivery.due_at));
        waits.chain(self.longest_wait.get(&destination).copied()).max().unwrap()
    }
}

/// Teams, each with its receivers, their stored standing, and a number of events for each.
fn neighbours() -> impl Strategy<Value = Vec<(Vec<Receiver>, Standing, usize)>> {
    let takes = prop::sample::select([0, 100, 2000, 8000, 10_000].map(Duration::from_millis).to_vec());
    let bytes = prop::sample::select(vec![1000, 1000, 50_000, 1_000_000]);
    let receiver = (takes, bytes, prop::option::weighted(0.2, 1..20_u32));
    let receiver = receiver.prop_map(|(takes, bytes, rate_limit)| Receiver { takes, bytes, rate_limit });
    let standing = prop::sample::select(Standing::ALL.to_vec());
    prop::collection::vec((prop::collection::vec(receiver, 1..6), standing, 1..30_usize), 1..15)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..crate::model::seeded() })]

    /// The smallest pools have 16 slots, so up to 15 teams must leave room.
    #[test]
    fn a_prompt_destination_never_waits(neighbours in neighbours()) {
        let mut world = World::new(0);
        let healthy = world.team(&[INSTANT, Receiver { bytes: 50_000, ..INSTANT }], Standing::Prompt);
        for (receivers, standing, events) in neighbours {
            let others = world.team(&receivers, standing);
            world.publish(&others, events);
        }
        // Those that were prompt take their slots together, and lose them at their first slow reply.
        world.run(TIMEOUT + STEP, |_| {});
        world.run(TIMEOUT * 3, |world| world.publish(&healthy, 2));
        prop_assert_eq!(healthy.iter().map(|id| world.longest_wait(*id)).max(), Some(Duration::ZERO));
    }

    /// In the worst case a slot comes free once in each timeout, and every other lane has its turn first.
    #[test]
    fn every_due_delivery_is_granted_in_bounded_time(neighbours in neighbours(), own in neighbours()) {
        let mut world = World::new(0);
        let greedy: Vec<_> = neighbours.iter().flat_map(|(receivers, standing, _)| world.team(receivers, *standing)).collect();
        world.publish(&greedy, 10);
        world.step();
        let (receivers, standing, _) = &own[0];
        let own = world.team(receivers, *standing);
        world.publish(&own, 2);

        let deadline = world.now + TIMEOUT * (2 * own.len() * (neighbours.len() + 1)) as u32;
        while world.unsent.values().any(|delivery| own.contains(&delivery.destination)) {
            prop_assert!(world.now < deadline);
            world.publish(&greedy, 1);
            world.run(Duration::from_secs(2), |_| {});
        }
    }

    #[test]
    fn all_is_sent_once_and_then_forgotten(neighbours in neighbours()) {
        let mut world = World::new(1000);
        for (receivers, standing, events) in neighbours {
            let others = world.team(&receivers, standing);
            world.publish(&others, events.min(8));
            world.step();
        }
        for _ in 0..1000 {
            world.run(Duration::from_secs(1), |_| {});
            if world.scheduler.lanes.is_empty() {
                break;
            }
        }
        prop_assert_eq!((world.unsent.len(), world.queue.len(), world.scheduler.lanes.len()), (0, 0, 0));
        prop_assert_eq!(world.scheduler.next_alarm(), None);
    }
}

#[test]
fn ten_thousand_that_hang_delay_neither_the_healthy_nor_one_that_timed_out_once() {
    let mut world = World::new(13_000);
    let slowish = Receiver { takes: 2 * STEP, ..INSTANT };
    let healthy = [Standing::Prompt, Standing::Unproven].map(|standing| world.team(&[slowish], standing)[0]);
    let hanging: Vec<_> = (0..10_000).flat_map(|_| world.team(&[HANGING], Standing::Hanging)).collect();
    world.publish(&hanging, 2);
    world.run(TIMEOUT * 2, |world| world.publish(&healthy, 1));
    assert_eq!(healthy.map(|id| world.longest_wait(id)), [Duration::ZERO; 2]);
}

#[test]
fn among_ten_thousand_that_were_never_tried_each_waits_one_timeout_at_most() {
    let mut world = World::new(13_000);
    let all: Vec<_> = (0..10_000).flat_map(|_| world.team(&[HANGING], Standing::Unproven)).collect();
    world.publish(&all, 1);
    world.run(TIMEOUT + STEP, |_| {});
    assert_eq!((world.unsent.len(), world.longest_wait.values().max()), (0, Some(&TIMEOUT)));
}

#[test]
fn a_hundred_prompt_teams_that_stop_answering_one_after_another_leave_room() {
    let mut world = World::new(4000);
    let healthy = world.team(&[INSTANT], Standing::Prompt);
    for _ in 0..100 {
        let hanging = world.team(&[HANGING; 20], Standing::Prompt);
        world.publish(&hanging, 4);
        world.step();
    }
    world.publish(&healthy, 10);
    world.step();
    assert_eq!(world.longest_wait(healthy[0]), Duration::ZERO);
}

#[test]
fn a_backlog_drains_while_new_work_comes_faster_than_it_can_be_sent() {
    let mut world = World::new(13_000);
    let paced = world.team(&[Receiver { rate_limit: Some(20), ..INSTANT }], Standing::Prompt);
    world.publish(&paced, 100);
    let backlog: Vec<_> = world.unsent.keys().copied().collect();
    world.step();
    world.run(Duration::from_secs(11), |world| world.publish(&paced, 3));
    assert!(backlog.iter().all(|id| world.finished.contains(id)));
    assert!((200..=223).contains(&world.finished.len()), "{} sent", world.finished.len());
}

#[test]
fn the_end_of_a_term_frees_its_slots_and_leaves_nothing() {
    let mut world = World::new(0);
    let hanging = world.team(&[HANGING; 10], Standing::Hanging);
    world.publish(&hanging, 5);
    world.step();
    assert_eq!(world.in_flight.len(), 8, "half of the pool");

    world.scheduler.end_term(TERM);
    for (_, claim) in std::mem::take(&mut world.in_flight) {
        world.scheduler.release(claim, world.now);
    }
    assert!(!world.start() && world.scheduler.lanes.is_empty());
    world.publish(&hanging, 5);
    world.step();
    assert_eq!(world.in_flight.len(), 8);
}
