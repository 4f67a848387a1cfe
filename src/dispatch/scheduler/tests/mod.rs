//! What the scheduler promises, in generated worlds and in chosen ones.
mod world;

use super::*;
use crate::model::destination::Pace;
use crate::store::queue::Cursor;
use proptest::prelude::*;
use world::*;

/// Teams, each with its receivers, their stored standing, and a number of events for each.
type Teams = Vec<(Vec<Receiver>, Standing, usize)>;

fn teams(
    count: std::ops::Range<usize>,
    takes_ms: &[u64],
    standings: &[Standing],
) -> impl Strategy<Value = Teams> + use<> {
    use prop::{option::weighted, sample::select};
    let limits = (weighted(0.2, 1..20_u32), select(&[0, 0, 40][..]));
    let limits = limits.prop_map(|(rate, extra_slots)| Limits {
        pace: rate.map(Pace::per_second),
        extra_slots,
        ..NO_LIMITS
    });
    let time = |all_ms: &[u64]| select(all_ms.to_vec()).prop_map(Duration::from_millis);
    let bytes = select(&[1000, 1000, 140_000, 1_000_000][..]);
    let receiver =
        (time(takes_ms), bytes, any::<bool>(), limits, weighted(0.3, 1..8_i64), time(&[0, 0, 200, 3000]));
    let receiver = receiver.prop_map(|(takes, bytes, reads_at_once, limits, keys, refused_for)| Receiver {
        takes,
        bytes,
        reads_at_once,
        limits,
        keys,
        refused_for,
    });
    prop::collection::vec(
        (prop::collection::vec(receiver, 1..6), select(standings.to_vec()), 1..30_usize),
        count,
    )
}

fn neighbours() -> impl Strategy<Value = Teams> {
    teams(1..15, &[0, 100, 2000, 8000, 10_000], &Standing::ALL)
}

/// They stay prompt, and so go on sharing with the healthy.
fn rivals() -> impl Strategy<Value = Teams> {
    teams(3..6, &[300, 900], &[Standing::Prompt])
}

/// More than all pools have slots, and than all budgets have room for large events.
fn crowd() -> impl Strategy<Value = Teams> {
    teams(65..80, &[2000, 8000, 10_000], &Standing::ALL[1..])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..crate::model::seeded() })]

    /// Teams of its own standing leave room while they are fewer than the pool has slots, and others however many.
    #[test]
    fn a_prompt_destination_never_waits(neighbours in neighbours(), rivals in rivals(), crowd in crowd()) {
        let mut world = World::new(0);
        let large = Receiver { bytes: 1_000_000, ..INSTANT };
        let healthy = world.team(&[INSTANT, large, Receiver { keys: Some(2), ..large }], Standing::Prompt);
        for (receivers, standing, events) in neighbours.into_iter().chain(crowd) {
            let others = world.team(&receivers, standing);
            world.publish(&others, events);
        }
        let rivals: Vec<_> = rivals.iter().flat_map(|(receivers, standing, _)| world.team(receivers, *standing)).collect();
        world.publish(&rivals, 500);
        // Those that were prompt take their slots together, and lose them at their first slow reply.
        world.run(TIMEOUT * 3, |_| {});
        world.run(TIMEOUT, |world| world.publish(&healthy, 2));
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
    let paced = world.team(
        &[Receiver { limits: Limits { pace: Some(Pace::per_second(20)), ..NO_LIMITS }, ..INSTANT }],
        Standing::Prompt,
    );
    world.publish(&paced, 100);
    let backlog: Vec<_> = world.unsent.keys().copied().collect();
    world.step();
    world.run(Duration::from_secs(11), |world| world.publish(&paced, 3));
    assert!(backlog.iter().all(|id| world.finished.contains(id)));
    assert!((200..=223).contains(&world.finished.len()), "{} sent", world.finished.len());
}

#[test]
fn a_claim_that_sends_nothing_uses_up_no_turn_of_a_pace() {
    let ways: [fn(&mut Scheduler, Claim, Time); 5] = [
        |scheduler, claim, now| assert!(scheduler.admit(claim, Standing::Prompt, NO_LIMITS, now).is_none()),
        |scheduler, claim, now| scheduler.close(claim, now, now),
        |scheduler, claim, now| scheduler.pause(claim, now, now),
        Scheduler::release,
        Scheduler::finish_unsent,
    ];
    let sent = ways.map(|give_back| {
        let mut world = World::new(4000);
        let paced = world.team(&[Receiver { limits: EVERY_12_SECONDS, ..INSTANT }], Standing::Prompt);
        world.publish(&paced, 4);
        world.run(Duration::from_secs(1), |_| {});
        world.now = world.now + Duration::from_secs(12);
        let claim = world.scheduler.grant(WorkerGroup::Answering, usize::MAX, world.now).remove(0);
        give_back(&mut world.scheduler, claim, world.now);
        world.run(Duration::from_secs(11), |_| {});
        world.finished.len()
    });
    assert_eq!(sent, [2; 5]);
}

#[test]
fn a_slow_pace_is_kept_while_its_lane_is_idle() {
    let mut world = World::new(4000);
    let paced = world.team(&[Receiver { limits: EVERY_12_SECONDS, ..INSTANT }], Standing::Prompt);
    for (seconds, sent) in [(8, 1), (3, 1), (2, 2)] {
        world.publish(&paced, 1);
        world.run(Duration::from_secs(seconds), |_| {});
        assert_eq!(world.finished.len(), sent);
    }
}

#[test]
fn a_thousand_teams_that_hang_on_large_events_leave_room_among_their_like() {
    let (mut world, bytes) = (World::new(22_000), 1_000_000);
    let hanging = (0..1000).flat_map(|_| world.team(&[Receiver { bytes, ..HANGING }], Standing::Unproven));
    let hanging = Vec::from_iter(hanging);
    world.publish(&hanging, 4);
    world.step();
    let newcomer = world.team(&[Receiver { bytes, ..INSTANT }], Standing::Unproven);
    world.publish(&newcomer, 12);
    world.step();
    assert_eq!((world.in_flight.len(), world.longest_wait(newcomer[0])), (4000, Duration::ZERO));
}

#[test]
fn those_that_wait_long_take_no_slot_of_any_standing() {
    for standing in Standing::ALL {
        let mut world = World::new(0);
        for _ in 0..100 {
            let long = world
                .team(&[Receiver { limits: Limits { waits_long: true, ..NO_LIMITS }, ..HANGING }], standing);
            world.publish(&long, 4);
        }
        world.step();
        assert_eq!(world.in_flight.len(), 16);
        let usual = world.team(&[INSTANT], standing);
        world.publish(&usual, 1);
        world.run(Duration::from_secs(1), |_| {});
        assert_eq!(world.longest_wait(usual[0]), Duration::ZERO);
        assert!(world.unsent.values().all(|delivery| delivery.destination != usual[0]));
    }
}

#[test]
fn a_large_destination_takes_slots_by_its_size() {
    let mut world = World::new(22_000);
    let large = Receiver { limits: Limits { extra_slots: 7, ..NO_LIMITS }, ..HANGING };
    let hanging = world.team(&[large; 100], Standing::Hanging);
    world.publish(&hanging, 4);
    world.step();
    assert_eq!(world.in_flight.len(), 2048 / 2 / 8);
}

#[test]
fn lanes_that_fail_share_a_refill_with_the_others_and_do_not_stand_before_them() {
    let mut world = World::new(0);
    let mut wait_for_refills = |count, failed_last| {
        let lanes = world.team(&vec![INSTANT; count], Standing::Prompt);
        for id in &lanes {
            world.scheduler.update_lane(TERM, (world.destinations[id].0, *id), world.now, |lane| {
                lane.failed_last = failed_last;
                lane.rewind(Cursor::before(Time::EPOCH));
            });
        }
        lanes
    };
    let (_failing, healthy) = (wait_for_refills(1500, true), wait_for_refills(100, false));
    let refills = [(); 3].map(|()| {
        let ranges = world.scheduler.take_refills(TERM, 128);
        (ranges.iter().filter(|it| healthy.contains(&it.destination)).count(), ranges.len())
    });
    assert_eq!(refills, [(64, 128), (36, 128), (0, 128)]);
}

#[test]
fn new_work_does_not_wait_for_the_rows_of_ten_thousand_backlogs_to_be_read() {
    let mut world = World::new(22_000);
    let backlogs = Vec::from_iter((0..10_000).flat_map(|_| world.team(&[HANGING], Standing::Hanging)));
    world.publish(&backlogs, 1);
    world.scheduler.end_term(TERM);
    world.now = world.now + TIMEOUT;
    for &(_, delivery) in &world.inbox {
        let job = Job { delivery, read_at: Instant::now() };
        world.scheduler.update_lane(TERM, delivery.lane(), world.now, |lane| lane.add(job, &[]));
    }
    let healthy = world.team(&[INSTANT], Standing::Prompt);
    world.publish(&healthy, 1);
    let claims = world.scheduler.grant(WorkerGroup::Answering, 64, world.now);
    assert!(claims.iter().any(|claim| healthy.contains(&claim.job.delivery.destination)));
}

#[test]
fn a_direct_publish_passes_a_broadcast_to_teams_of_its_standing_and_does_not_stop_it() {
    let mut world = World::new(22_000);
    let everyone = Vec::from_iter((0..10_000).flat_map(|_| world.team(&[INSTANT], Standing::Prompt)));
    let steady = world.team(&[INSTANT; 3], Standing::Prompt);
    world.publish(&everyone, 1);
    let learn = |lane: &mut Lane| lane.learn(Standing::Prompt, NO_LIMITS);
    for (_, delivery) in &world.inbox {
        world.scheduler.update_lane(TERM, delivery.lane(), world.now, learn);
    }
    world.publish(&steady, 10);
    world.now = world.now + TIMEOUT;

    let mut sent = Vec::new();
    while sent.len() < 100 {
        let claim = world.scheduler.grant(WorkerGroup::Answering, 1, world.now).remove(0);
        if let Some(claim) = world.scheduler.admit(claim, Standing::Prompt, NO_LIMITS, world.now) {
            sent.push(claim.job.delivery.destination);
            world.scheduler.finish(claim, None, world.now);
        }
    }
    assert_eq!(sent.iter().filter(|to| steady.contains(to)).count(), 30);
    assert!(sent[..10].iter().any(|to| !steady.contains(to)));
}

#[test]
fn a_backlog_is_read_further_ahead_for_as_long_as_each_read_is_used_up() {
    let mut world = World::new(22_000);
    let healthy = world.team(&[INSTANT], Standing::Prompt);
    world.publish(&healthy, 10_000);
    world.scheduler.end_term(TERM);
    let (mut reads, lane) = (0, world.inbox[0].1.lane());
    world.queue.extend(
        world.inbox.drain(..).map(|(_, it)| ((it.destination, it.cursor()), Pending { ticket: None, ..it })),
    );
    world.scheduler.update_lane(TERM, lane, world.now, |lane| lane.rewind(Cursor::before(Time::EPOCH)));
    while world.refill() {
        while world.finish() | world.record() | world.start() {}
        reads += 1;
    }
    assert!(world.unsent.is_empty() && reads <= 12, "{reads} reads");
}

#[test]
fn the_end_of_a_term_frees_its_slots_and_leaves_nothing() {
    let mut world = World::new(0);
    let hanging = world.team(&[HANGING; 10], Standing::Hanging);
    world.publish(&hanging, 5);
    world.step();
    assert_eq!(world.in_flight.len(), 8, "half of the pool");

    world.scheduler.end_term(TERM);
    for (_, claim, _) in std::mem::take(&mut world.in_flight) {
        world.scheduler.release(claim, world.now);
    }
    assert!(!world.start() && world.scheduler.lanes.is_empty());
    world.publish(&hanging, 5);
    world.step();
    assert_eq!(world.in_flight.len(), 8);
}
