//! Who gets room in the leader's memory, and a turn in its writes.
use super::*;
use crate::model::id::Id;
use crate::model::time::Time;
use crate::store::queue::{Fate, Pending};
use std::ops::Range;

fn entry(team: TeamId, ticket: Ticket, recipients: usize) -> Arrival {
    Entry {
        ticket,
        team,
        event_id: Some(EventId::new(Time::EPOCH)),
        bytes: 0,
        accepted_at: Time::EPOCH,
        recipients: vec![DestinationId::new(Time::EPOCH); recipients],
        from_sql: false,
        traceparent: None,
        is_direct: false,
        mismatch: None,
    }
    .into()
}

fn teams<const COUNT: usize>() -> [TeamId; COUNT] {
    std::array::from_fn(|_| TeamId::new(Time::EPOCH))
}

/// The teams that have an entry in the next write.
fn write(unfiled: &mut Unfiled) -> HashSet<TeamId> {
    unfiled.take_batch(512, true, Instant::now()).0.entries.iter().map(|entry| entry.team).collect()
}

fn unsettled(team: TeamId, ticket: Ticket) -> (Arrival, Entry) {
    let entry = entry(team, ticket, 1).settled().cloned().unwrap();
    (Arrival::with_a_candidate(entry.clone()), entry)
}

fn filed(unfiled: &mut Unfiled) -> Vec<Ticket> {
    unfiled.take_batch(512, false, Instant::now()).0.entries.iter().map(|entry| entry.ticket).collect()
}

#[test]
fn nothing_that_is_awaited_passes_an_unsettled_entry_that_is() {
    let (mut unfiled, now, [team, other]) = (Unfiled::new(), Instant::now(), teams());
    let (arrival, settled) = unsettled(team, 2);
    for arrival in [entry(team, 1, 1), arrival, entry(team, 3, 1), entry(other, 4, 1)] {
        unfiled.take_awaited(&arrival, now);
    }
    assert_eq!(HashSet::from_iter(filed(&mut unfiled)), HashSet::from([1, 4]));
    assert!(unfiled.note_settled(&settled));
    assert_eq!((filed(&mut unfiled), unfiled.rooms.main.free()), (vec![2, 3], CAPACITY));
}

#[test]
fn what_the_queue_has_sent_meanwhile_is_not_sent_again_once_settled() {
    let (mut unfiled, now, [team]) = (Unfiled::new(), Instant::now(), teams());
    let (arrival, settled) = unsettled(team, 1);
    unfiled.take_listed(&arrival, now);
    let delivery = Pending { ticket: None, ..settled.deliveries().next().unwrap() };
    unfiled.add_outcome(Outcome { delivery, attempt: None, fate: Fate::Delivered }, Effects::default());
    assert!(!unfiled.note_settled(&settled));
}

#[test]
fn a_team_with_many_destinations_leaves_room_for_another() {
    let (mut unfiled, now, [wide, other]) = (Unfiled::new(), Instant::now(), teams());
    let taken = (1..=512).filter(|ticket| unfiled.take_listed(&entry(wide, *ticket, 1000), now)).count();
    assert_eq!(taken, 25);
    assert!(unfiled.take_listed(&entry(wide, 0, 1000), now));
    assert!(unfiled.take_handover(&entry(other, 513, 1), now, now));
}

#[test]
fn a_broadcast_and_a_flood_leave_room_for_another_team() {
    let (mut unfiled, now, [flooding, steady]) = (Unfiled::new(), Instant::now(), teams());
    let mut taken = |tickets: Range<Ticket>, team: &dyn Fn() -> TeamId, is_direct| {
        let wide = |ticket| Entry { is_direct, ..entry(team(), ticket, 99).settled().cloned().unwrap() };
        tickets.filter(|ticket| unfiled.take_handover(&wide(*ticket).into(), now, now)).count()
    };
    assert_eq!(taken(0..1000, &|| teams::<1>()[0], false), CAPACITY.div_ceil(100));
    assert_eq!(taken(1000..2000, &|| flooding, true), RESERVE.div_ceil(200));
    assert_eq!(taken(2000..3000, &|| steady, true), RESERVE.div_ceil(400));

    let listing =
        Listing { began_at: now + OLDEST_HANDOVER, teams: Vec::new(), range: (None, None), most_tickets: 16 };
    unfiled.mark_fileable(&listing);
    unfiled.take_batch(usize::MAX, false, now);
    assert_eq!((unfiled.rooms.main.free(), unfiled.rooms.reserve.free()), (CAPACITY, RESERVE));
}

#[test]
fn more_teams_than_a_write_has_room_for_take_turns_and_a_light_one_is_in_each() {
    let (mut unfiled, now, [light, crowd @ ..]) = (Unfiled::new(), Instant::now(), teams::<151>());
    for (ticket, team) in (0..).zip(crowd.iter().flat_map(|team| [*team; 20])) {
        unfiled.take_awaited(&entry(team, ticket, 10), now);
    }
    let mut served = HashSet::new();
    for ticket in 10_000..10_006 {
        unfiled.take_awaited(&entry(light, ticket, 1), now);
        let written = write(&mut unfiled);
        assert!(written.contains(&light));
        served.extend(written);
    }
    assert_eq!(served.len(), 151);
}

#[test]
fn teams_that_fail_leave_a_healthy_one_several_times_an_even_share() {
    let (mut unfiled, now, [healthy, failing @ ..]) = (Unfiled::new(), Instant::now(), teams::<151>());
    for team in failing {
        // An ordered destination's new event puts them in the same line.
        unfiled.take_awaited(&entry(team, 100, 1), now);
        let outcome = of_the_queue(team, Fate::RetryAt(Time::MAX));
        (0..20).for_each(|_| unfiled.add_outcome(outcome.clone(), Effects::default()));
    }
    for ticket in 0..8 {
        unfiled.take_awaited(&entry(healthy, ticket, 1), now);
    }
    assert_eq!(filed(&mut unfiled).into_iter().filter(|ticket| *ticket < 8).count(), 8);
}

fn deliver(unfiled: &mut Unfiled, team: TeamId, ticket: Ticket) {
    let arrival = entry(team, ticket, 1);
    unfiled.take_listed(&arrival, Instant::now());
    let delivery = arrival.settled().unwrap().deliveries().next().unwrap();
    unfiled.add_outcome(Outcome { delivery, attempt: None, fate: Fate::Delivered }, Effects::default());
}

fn of_the_queue(team: TeamId, fate: Fate) -> Outcome {
    let delivery = entry(team, 0, 1).settled().unwrap().deliveries().next().unwrap();
    Outcome { delivery: Pending { ticket: None, ..delivery }, attempt: None, fate }
}

/// A thousand teams each whose one delivery hangs, was delivered, or has failed while they go on trying.
fn add_a_crowd(unfiled: &mut Unfiled, now: Instant) {
    for ticket in 0..1000 {
        let [hanging, answering, failing] = teams();
        unfiled.take_listed(&entry(hanging, ticket, 1), now);
        deliver(unfiled, answering, 1000 + ticket);
        unfiled.add_outcome(of_the_queue(failing, Fate::RetryAt(Time::MAX)), Effects::default());
        unfiled.admit_request(failing, Instant::now() + LONGEST_UNRECORDED);
    }
    let listing = Listing { began_at: now, teams: Vec::new(), range: (None, None), most_tickets: 16 };
    unfiled.mark_fileable(&listing);
}

#[test]
fn a_team_that_lags_behind_a_crowd_is_recorded_before_it_is_stopped() {
    let (mut unfiled, [steady]) = (Unfiled::new(), teams());
    for tickets in Vec::from_iter(10_000..10_500).chunks(100) {
        add_a_crowd(&mut unfiled, Instant::now());
        tickets.iter().for_each(|ticket| deliver(&mut unfiled, steady, *ticket));
        unfiled.admit_request(steady, Instant::now() + 2 * LAGGING_AFTER);
        assert_eq!(Vec::from_iter(filed(&mut unfiled).into_iter().filter(|it| *it >= 10_000)), tickets);
    }
}

#[test]
fn what_an_ordered_destination_waits_for_passes_a_crowd() {
    let (mut unfiled, now, [publishing, draining]) = (Unfiled::new(), Instant::now(), teams());
    add_a_crowd(&mut unfiled, now);
    for ticket in 10_000..10_020 {
        unfiled.take_awaited(&entry(publishing, ticket, 1), now);
        let mut head = of_the_queue(draining, Fate::Delivered);
        head.delivery.order_key = Some(ticket);
        unfiled.add_outcome(head, Effects::default());
    }
    let (batch, ..) = unfiled.take_batch(512, false, now);
    assert_eq!(batch.entries.iter().filter(|entry| entry.team == publishing).count(), 20);
    assert_eq!(batch.outcomes.iter().filter(|outcome| outcome.delivery.team == draining).count(), 20);
}

#[test]
fn a_flood_that_lags_takes_half_of_a_write_from_a_crowd_and_no_more() {
    let (mut unfiled, [flooding]) = (Unfiled::new(), teams());
    add_a_crowd(&mut unfiled, Instant::now());
    (10_000..15_000).for_each(|ticket| deliver(&mut unfiled, flooding, ticket));
    assert!(!unfiled.admit_request(flooding, Instant::now() + 2 * LONGEST_UNRECORDED));
    assert_eq!(filed(&mut unfiled).into_iter().filter(|ticket| *ticket >= 10_000).count(), 256);
}

#[test]
fn failures_are_charged_between_the_lines_too() {
    let (mut unfiled, now, [ordered, failing]) = (Unfiled::new(), Instant::now(), teams());
    for ticket in 0..1000 {
        unfiled.take_awaited(&entry(ordered, ticket, 1), now);
        unfiled.add_outcome(of_the_queue(failing, Fate::RetryAt(Time::MAX)), Effects::default());
    }
    let (batch, ..) = unfiled.take_batch(512, false, now);
    assert_eq!((batch.entries.len(), batch.outcomes.len()), (229, 27));
}

#[test]
fn an_entry_with_many_recipients_gets_its_turn_among_cheaper_ones() {
    let (mut unfiled, now, [wide, busy]) = (Unfiled::new(), Instant::now(), teams());
    unfiled.take_awaited(&entry(wide, 0, 1000), now);
    for ticket in 1..5000 {
        unfiled.take_awaited(&entry(busy, ticket, 1), now);
    }
    assert!((0..5).any(|_| write(&mut unfiled).contains(&wide)));
}

#[test]
fn a_team_that_holds_nothing_is_read_before_those_that_hold_some() {
    let (mut unfiled, now, [new, crowd @ ..]) = (Unfiled::new(), Instant::now(), teams::<9>());
    let mut teams = vec![Listed { team: TeamKey::of(new), tickets: vec![1000] }];
    for (ticket, team) in (0..).zip(crowd) {
        unfiled.take_listed(&entry(team, ticket, 1), now);
        teams.push(Listed { team: TeamKey::of(team), tickets: vec![ticket, ticket + 100] });
    }
    let listing = Listing { began_at: now, teams, range: (None, None), most_tickets: 16 };
    assert_eq!(unfiled.missing(&listing, 1), (vec![(TeamKey::of(new), 1000)], true));
}
