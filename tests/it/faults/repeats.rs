//! Which repeats the guarantees allow: none in calm, and for a fault only what it can have kept from being recorded.
use super::checker::Violation;
use super::ledger::{Ledger, Receipt};
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// A team starts no request once an outcome of its has waited this long.
const LONGEST_UNRECORDED: Duration = Duration::from_secs(2);
/// A receiver notes a request some time before Outhook has its answer.
const ANSWERING: Duration = Duration::from_secs(1);
const STRETCH: Duration = LONGEST_UNRECORDED.saturating_add(ANSWERING);
/// Terms that are lost this close together are of different partitions, so each team loses only one.
const AT_ONCE: Duration = Duration::from_millis(500);

/// A request for a delivery that had been accepted.
pub struct Repeat<'a> {
    pub receipt: &'a Receipt,
    /// When it was last accepted.
    pub accepted: Instant,
}

/// Those that nothing excuses.
pub fn unexcused<'a>(ledger: &Ledger, repeats: &[Repeat<'a>]) -> Vec<(Violation, &'a Receipt)> {
    let (mut found, mut by_fault_and_team) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    // An erased delivery stops being pending while its repeat may be on its way, so no recovery waits for that.
    for repeat in repeats.iter().filter(|repeat| ledger.events[repeat.receipt.event].erased.is_none()) {
        let Repeat { receipt, accepted } = *repeat;
        let destination = &ledger.destinations[receipt.destination];
        let last_recovered = ledger.faults.iter().rfind(|fault| fault.recovered < receipt.at);
        if ledger.is_calm(receipt.at) {
            found.push((Violation::RepeatedInCalm, receipt));
        } else if destination.pulled || last_recovered.is_some_and(|fault| accepted < fault.mended) {
            found.push((Violation::RepeatedThoughRecorded, receipt));
        } else {
            by_fault_and_team
                .entry((ledger.fault_before(receipt.at), destination.team))
                .or_default()
                .push(repeat);
        }
    }
    for ((fault, team), repeats) in by_fault_and_team {
        if are_too_many(ledger, fault, team, &repeats) {
            found.push((Violation::TooManyRepeats, repeats[0].receipt));
        }
    }
    found
}

/// How often a leader can have lost its outcomes, of the times that no earlier recovery has dealt with.
fn losses(ledger: &Ledger, fault: Option<usize>) -> usize {
    let lapses = ledger.lapses_between(fault.and_then(|fault| fault.checked_sub(1)), fault);
    let terms = lapses.chunk_by(|earlier, later| *later - *earlier < AT_ONCE).count();
    terms + usize::from(fault.is_some_and(|fault| ledger.faults[fault].fault.kills()))
}

/// Each loss may repeat a delivery once, and in all as many as its team had accepted in two seconds.
fn are_too_many(ledger: &Ledger, fault: Option<usize>, team: usize, repeats: &[&Repeat]) -> bool {
    let (losses, mut times) = (losses(ledger, fault), HashMap::new());
    // One that the receiver turns down is rightly tried again.
    for Repeat { receipt, .. } in repeats.iter().filter(|repeat| repeat.receipt.accepted) {
        *times.entry((receipt.event, receipt.destination)).or_insert(0) += 1;
    }
    let accepted = || repeats.iter().map(|repeat| repeat.accepted);
    let (first, last) = (accepted().min().unwrap(), accepted().max().unwrap());
    // Requests that had been started go on, however long a busy machine takes over them. Only of a later event is it
    // sure that its request was started too late.
    let began_late = |repeat: &&Repeat| ledger.events[repeat.receipt.event].published.from > first + STRETCH;
    let is_over =
        times.values().sum::<usize>() > losses * busiest_stretch(ledger, team, first - STRETCH, last);
    is_over && repeats.iter().any(began_late) || times.values().any(|times| *times > losses)
}

/// The most requests of the team that were accepted in one stretch between these times.
fn busiest_stretch(ledger: &Ledger, team: usize, from: Instant, to: Instant) -> usize {
    let later = ledger.receipts[ledger.receipts.partition_point(|it| it.at < from)..].iter();
    let of_team = |it: &&Receipt| it.accepted && ledger.destinations[it.destination].team == team;
    let times = Vec::from_iter(later.take_while(|it| it.at <= to).filter(of_team).map(|it| it.at));
    let from_each =
        times.iter().enumerate().map(|(n, start)| times[n..].partition_point(|it| *it <= *start + STRETCH));
    from_each.max().unwrap_or(0)
}
