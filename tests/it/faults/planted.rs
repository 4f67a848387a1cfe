//! Shows that the checker can fail, by planting broken promises in the record of a real run.
use super::checker::{Violation, Violation::*, check};
use super::formats::Format;
use super::installation::Fault;
use super::ledger::{Event, Fate, Ledger, Receipt, Stored};
use super::{Plan, run};
use crate::harness::*;
use rand::prelude::*;
use std::time::Instant;

const MOMENT: Duration = Duration::from_nanos(1);

/// The record is the same on both engines, and on SQLite no lease can lapse and spoil a calm spell.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_checker_names_what_is_planted_in_a_real_run() {
    let plan = Plan { faults: vec![Fault::KillAll, Fault::Terminate], deliveries: 800, length: 4 * SECOND };
    let real = run(Engine::Sqlite, plan, StdRng::seed_from_u64(1)).await;
    let finds = |violations: &[Violation], plant: &dyn Fn(&mut Ledger)| {
        let mut planted = real.clone();
        plant(&mut planted);
        let verdict = check(&planted);
        assert_eq!(Vec::from_iter(verdict.violations.keys().copied()), violations, "{verdict}");
    };
    finds(&[], &|_| {});

    let [kill, termination] = &real.faults[..] else { unreachable!() };
    let is_pulled = |it: &Receipt| real.destinations[it.destination].pulled;
    let plain = arrival(&real, |it| !is_pulled(it) && !real.destinations[it.destination].ordered).clone();
    finds(&[Lost], &|run| run.receipts.retain(|it| it.event != plain.event));
    finds(&[Lost], &|run| {
        run.receipts.retain(|it| (it.event, it.destination) != (plain.event, plain.destination))
    });
    finds(&[OutOfOrder], &swap_an_ordered_pair);
    let stranger = real.destinations.iter().position(|it| it.team != real.events[plain.event].team).unwrap();
    finds(&[SentToAnotherTeam], &|run| {
        arrive(run, &Receipt { destination: stranger, ..plain.clone() }, plain.at)
    });

    let calm = arrival(&real, |it| it.at > termination.recovered);
    finds(&[RepeatedInCalm], &|run| arrive(run, calm, calm.at + MOMENT));
    finds(&[RepeatedInCalm], &|run| arrive(run, &plain, kill.recovered + MOMENT));
    finds(&[TooManyRepeats], &|run| (0..2).for_each(|_| arrive(run, &plain, kill.recovered)));
    finds(&[RepeatedThoughRecorded], &|run| arrive(run, &plain, termination.recovered));
    finds(&[RepeatedThoughRecorded], &|run| arrive(run, arrival(&real, is_pulled), termination.recovered));
    let between = arrival(&real, |it| it.at > kill.recovered && !is_pulled(it));
    finds(&[TooManyRepeats], &|run| arrive(run, between, termination.recovered));

    let own = real.receipts.iter().position(|it| real.destinations[it.destination].format == Format::Own);
    finds(&[BadSignature], &|run| run.receipts[own.unwrap()].well_signed = false);
    let filtered = arrival(&real, |it| real.destinations[it.destination].filtered);
    finds(&[SentAgainstFilter], &|run| run.events[filtered.event].flagged = false);
    finds(&[NotErased], &|run| event(run, |it| it.erased.is_some()).stored = Some(Stored::Encrypted));
    finds(&[NotErased], &|run| run.orphans = 1);
    let is_encrypted = |it: &Event| it.confidential && it.erased.is_none();
    finds(&[ErasedUnasked], &|run| event(run, is_encrypted).stored = None);
    finds(&[NotEncrypted], &|run| event(run, is_encrypted).stored = Some(Stored::InTheClear));
    finds(&[WrongSpend], &|run| run.teams[0].spend += 1);
    finds(&[WrongAlerts], &|run| run.teams[0].alerts.push(100));
    finds(&[WrongAlerts], &|run| run.teams[0].alerts.clear());
}

/// The first such request that was accepted and owed, and was not repeated.
fn arrival(run: &Ledger, is_wanted: impl Fn(&Receipt) -> bool) -> &Receipt {
    let is_plain = |it: &Receipt| {
        let event = &run.events[it.event];
        let same = run
            .receipts
            .iter()
            .filter(|other| (other.event, other.destination) == (it.event, it.destination));
        let is_owed =
            event.fate == Fate::Acknowledged && run.recipients(event).any(|to| to == it.destination);
        it.accepted && is_owed && event.erased.is_none() && same.count() == 1
    };
    run.receipts.iter().find(|it| is_wanted(it) && is_plain(it)).unwrap()
}

fn event(run: &mut Ledger, is_wanted: impl Fn(&Event) -> bool) -> &mut Event {
    run.events.iter_mut().find(|it| is_wanted(it)).unwrap()
}

fn arrive(run: &mut Ledger, receipt: &Receipt, at: Instant) {
    let place = run.receipts.partition_point(|it| it.at <= at);
    run.receipts.insert(place, Receipt { at, ..receipt.clone() });
}

/// The first of two events with one key arrives just after the second.
fn swap_an_ordered_pair(run: &mut Ledger) {
    let follows = |first: &Receipt, second: &Receipt| {
        let (earlier, later) = (&run.events[first.event], &run.events[second.event]);
        (first.destination, earlier.key) == (second.destination, later.key)
            && earlier.published.to < later.published.from
    };
    let second_of = |first: &Receipt| run.receipts.iter().find(|second| follows(first, second));
    let first =
        arrival(run, |it| run.destinations[it.destination].ordered && second_of(it).is_some()).clone();
    let at = second_of(&first).unwrap().at;
    run.receipts.retain(|it| (it.event, it.destination) != (first.event, first.destination));
    arrive(run, &first, at);
}
