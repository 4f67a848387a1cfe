//! Outhook's guarantees, as a pure function of the ledger.
use super::installation::{Fault, LEASE};
use super::ledger::{Fate, Ledger, Receipt, Span};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::time::{Duration, Instant};

/// A request is still in flight, for Outhook, until its outcome is committed.
const TIME_TO_RECORD: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Violation {
    Lost,
    RolledBackButSent,
    SentToLaterDestination,
    SentToAnotherTeam,
    SentAgainstFilter,
    BadSignature,
    ChangedId,
    DuplicateWithoutFault,
    /// A fault came between the two requests, but so long after the first that its outcome should have been recorded.
    RecordedLate,
    OutOfOrder,
    BadReply,
}

#[derive(Default)]
pub struct Verdict {
    pub violations: BTreeMap<Violation, Vec<String>>,
    faults: BTreeMap<Fault, usize>,
    acknowledged: usize,
    rolled_back: usize,
    unknown: usize,
    requests: usize,
    delivered: usize,
    duplicates: usize,
    /// From the first request to that fault.
    widest_gap: Option<Duration>,
}

pub fn check(ledger: &Ledger) -> Verdict {
    let events_with = |fate| ledger.events.iter().filter(|event| event.fate == fate).count();
    let mut verdict = Verdict {
        acknowledged: events_with(Fate::Acknowledged),
        rolled_back: events_with(Fate::RolledBack),
        unknown: events_with(Fate::Unknown),
        requests: ledger.receipts.len(),
        ..Verdict::default()
    };
    for (fault, _) in &ledger.faults {
        *verdict.faults.entry(*fault).or_default() += 1;
    }
    if !ledger.bad_replies.is_empty() {
        verdict.violations.insert(Violation::BadReply, ledger.bad_replies.clone());
    }

    let (mut ids, mut accepted_at) = (HashMap::new(), HashMap::new());
    for receipt in &ledger.receipts {
        let delivery = (receipt.event, receipt.destination);
        if let Some(violation) = wrong_in_itself(ledger, receipt) {
            verdict.note(violation, delivery);
        }
        if *ids.entry(receipt.event).or_insert(&receipt.webhook_id) != &receipt.webhook_id {
            verdict.note(Violation::ChangedId, delivery);
        }
        if let Some(&accepted) = accepted_at.get(&delivery) {
            verdict.duplicates += 1;
            if !ledger.faults.iter().any(|(_, fault)| explains(fault, accepted, receipt.at)) {
                let next =
                    ledger.faults.iter().map(|(_, fault)| fault.from).filter(|from| *from > accepted).min();
                let gap = next.filter(|from| *from <= receipt.at).map(|from| from - accepted);
                verdict.widest_gap = verdict.widest_gap.max(gap);
                verdict.note(
                    gap.map_or(Violation::DuplicateWithoutFault, |_| Violation::RecordedLate),
                    delivery,
                );
            }
        }
        if receipt.accepted {
            accepted_at.insert(delivery, receipt.at);
        }
    }
    verdict.delivered = accepted_at.len();
    for delivery in owed(ledger, |event| ids.contains_key(&event)) {
        if !accepted_at.contains_key(&delivery) {
            verdict.note(Violation::Lost, delivery);
        }
    }
    overtaken(ledger).into_iter().for_each(|delivery| verdict.note(Violation::OutOfOrder, delivery));
    verdict
}

fn wrong_in_itself(ledger: &Ledger, receipt: &Receipt) -> Option<Violation> {
    let (event, destination) = (&ledger.events[receipt.event], &ledger.destinations[receipt.destination]);
    if event.team != destination.team {
        Some(Violation::SentToAnotherTeam)
    } else if !destination.takes(event) {
        Some(Violation::SentAgainstFilter)
    } else if event.fate == Fate::RolledBack {
        Some(Violation::RolledBackButSent)
    } else if event.fate == Fate::Acknowledged && event.published.to < destination.registered.from {
        Some(Violation::SentToLaterDestination)
    } else {
        (!receipt.well_signed).then_some(Violation::BadSignature)
    }
}

/// The accepted request was in flight at the fault, and the repeat came after the fault began.
/// A lease that a fault kept from being renewed may run out after the fault is over.
fn explains(fault: &Span, accepted: Instant, repeated: Instant) -> bool {
    fault.from <= accepted + TIME_TO_RECORD && accepted <= fault.to + LEASE && fault.from <= repeated
}

/// Deliveries to an ordered destination that were first accepted only after a later event of their key had arrived.
/// A later event is further on in the same group, or was published after this one's commit was acknowledged.
fn overtaken(ledger: &Ledger) -> Vec<(usize, usize)> {
    let (mut accepted, mut found) = (HashSet::new(), Vec::new());
    let (mut last_published, mut last_of_group) = (HashMap::new(), HashMap::new());
    for receipt in ledger.receipts.iter().filter(|receipt| ledger.destinations[receipt.destination].ordered) {
        let (event, delivery) = (&ledger.events[receipt.event], (receipt.event, receipt.destination));
        let key = (receipt.destination, event.key);
        let published = last_published.entry(key).or_insert(event.published.from);
        let of_group = last_of_group.entry((key, event.group)).or_insert(receipt.event);
        let is_overtaken =
            *of_group > receipt.event || event.fate == Fate::Acknowledged && *published > event.published.to;
        if receipt.accepted && accepted.insert(delivery) && is_overtaken {
            found.push(delivery);
        }
        (*published, *of_group) = (event.published.from.max(*published), receipt.event.max(*of_group));
    }
    found
}

/// An event whose commit went unanswered is owed to all its destinations once one of them has `seen` it.
fn owed(ledger: &Ledger, seen: impl Fn(usize) -> bool) -> impl Iterator<Item = (usize, usize)> {
    let events = ledger.events.iter().enumerate();
    let committed = events.filter(move |(number, event)| match event.fate {
        Fate::Acknowledged => true,
        Fate::RolledBack => false,
        Fate::Unknown => seen(*number),
    });
    committed.flat_map(|(number, event)| ledger.recipients(event).map(move |to| (number, to)))
}

impl Verdict {
    fn note(&mut self, violation: Violation, (event, destination): (usize, usize)) {
        self.violations
            .entry(violation)
            .or_default()
            .push(format!("event {event} to destination {destination}"));
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { faults, acknowledged, rolled_back, unknown, requests, delivered, duplicates, .. } = self;
        writeln!(f, "{} faults {faults:?}", faults.values().sum::<usize>())?;
        writeln!(f, "{acknowledged} events acknowledged, {rolled_back} rolled back, {unknown} unanswered")?;
        writeln!(f, "{delivered} deliveries in {requests} requests, {duplicates} of them duplicates")?;
        for (violation, cases) in &self.violations {
            writeln!(f, "{violation:?}: {} cases, the first: {}", cases.len(), cases[0])?;
        }
        self.widest_gap
            .map_or(Ok(()), |gap| writeln!(f, "an outcome was unrecorded {gap:?} after its request"))
    }
}

mod tests {
    use super::super::ledger::{Destination, Event};
    use super::*;

    /// The violations once `change` is made to a run in which one event reached both of its destinations.
    fn violations(change: impl FnOnce(&mut Ledger, &dyn Fn(u64) -> Span)) -> Vec<Violation> {
        let start = Instant::now();
        let second = |n| Span { from: start + Duration::from_secs(n), to: start + Duration::from_secs(n) };
        let destination = |_| Destination {
            team: 0,
            secret: String::new(),
            ordered: false,
            filtered: false,
            registered: second(0),
        };
        let receipt = |destination| Receipt {
            event: 0,
            destination,
            webhook_id: "one".into(),
            well_signed: true,
            accepted: true,
            at: second(20).from,
        };
        let mut ledger = Ledger {
            destinations: (0..2).map(destination).collect(),
            events: vec![Event {
                team: 0,
                key: None,
                flagged: false,
                group: 0,
                fate: Fate::Acknowledged,
                published: second(10),
            }],
            receipts: (0..2).map(receipt).collect(),
            ..Ledger::default()
        };
        change(&mut ledger, &second);
        check(&ledger).violations.into_keys().collect()
    }

    #[test]
    fn finds_each_broken_guarantee() {
        use Violation::*;
        assert_eq!(violations(|_, _| {}), []);
        assert_eq!(violations(|run, _| run.receipts[1].accepted = false), [Lost]);
        assert_eq!(violations(|run, _| run.events[0].fate = Fate::RolledBack), [RolledBackButSent]);
        assert_eq!(violations(|run, at| run.destinations[1].registered = at(11)), [SentToLaterDestination]);
        assert_eq!(violations(|run, _| run.destinations[1].team = 1), [SentToAnotherTeam]);
        assert_eq!(violations(|run, _| run.destinations[1].filtered = true), [SentAgainstFilter]);
        assert_eq!(violations(|run, _| run.receipts[1].well_signed = false), [BadSignature]);
        assert_eq!(violations(|run, _| run.receipts[1].webhook_id = "two".into()), [ChangedId]);
    }

    /// A second event arrives at both destinations, and at the ordered one before the first.
    fn with_a_swapped_pair(change: impl FnOnce(&mut Ledger, &dyn Fn(u64) -> Span)) -> Vec<Violation> {
        violations(|run, at| {
            run.events.push(Event { group: 1, published: at(11), ..run.events[0] });
            let second = |receipt| Receipt { event: 1, webhook_id: "two".into(), ..receipt };
            run.receipts.splice(0..0, run.receipts.clone().into_iter().map(second));
            run.destinations[0].ordered = true;
            change(run, at);
        })
    }

    #[test]
    fn finds_a_swapped_pair_where_order_was_promised() {
        let swapped = [Violation::OutOfOrder];
        assert_eq!(with_a_swapped_pair(|_, _| {}), swapped);
        assert_eq!(with_a_swapped_pair(|run, _| run.receipts.reverse()), []);
        assert_eq!(with_a_swapped_pair(|run, _| run.destinations[0].ordered = false), []);
        assert_eq!(with_a_swapped_pair(|run, _| run.events[1].key = Some(1)), []);
        let at_once = |run: &mut Ledger| run.events[1].published = run.events[0].published;
        assert_eq!(with_a_swapped_pair(|run, _| at_once(run)), []);
        let in_one_group = |run: &mut Ledger| {
            at_once(run);
            run.events[1].group = 0;
        };
        assert_eq!(with_a_swapped_pair(|run, _| in_one_group(run)), swapped);
        let after_a_refusal =
            |run: &mut Ledger| run.receipts.insert(0, Receipt { accepted: false, ..run.receipts[2].clone() });
        assert_eq!(with_a_swapped_pair(|run, _| after_a_refusal(run)), swapped);
    }

    #[test]
    fn an_unanswered_commit_reaches_all_or_none() {
        let reaching = |destinations| {
            violations(|run, _| {
                run.events[0].fate = Fate::Unknown;
                run.receipts.truncate(destinations);
            })
        };
        assert_eq!([0, 1, 2].map(reaching), [vec![], vec![Violation::Lost], vec![]]);
    }

    #[test]
    fn only_a_fault_near_the_first_request_excuses_a_duplicate() {
        use Violation::*;
        let with_fault_at = |second| {
            violations(|run, at| {
                run.receipts.push(Receipt { at: at(40).from, ..run.receipts[0].clone() });
                run.faults.push((Fault::Kill, at(second)));
            })
        };
        assert_eq!(with_fault_at(21), []);
        assert_eq!(with_fault_at(30), [RecordedLate]);
        assert_eq!([5, 50].map(with_fault_at), [[DuplicateWithoutFault]; 2]);
    }
}
