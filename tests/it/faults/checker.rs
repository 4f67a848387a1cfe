//! Outhook's guarantees, as a pure function of the ledger.
use super::formats::Format;
use super::installation::Fault;
use super::ledger::{Account, Event, Fate, Ledger, Receipt, Stored};
use super::repeats::{self, Repeat};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Violation {
    Lost,
    RolledBackButSent,
    SentToLaterDestination,
    SentToAnotherTeam,
    SentAgainstFilter,
    BadSignature,
    ChangedId,
    RepeatedInCalm,
    /// In a fault, though it was seen to be recorded after an earlier one, or its acknowledgement was answered.
    RepeatedThoughRecorded,
    TooManyRepeats,
    OutOfOrder,
    NotErased,
    ErasedUnasked,
    SentAfterErasure,
    NotEncrypted,
    WrongSpend,
    WrongAlerts,
    Nonsense,
}

const IN_CALM: &str = "requests in calm";

#[derive(Default)]
pub struct Verdict {
    pub violations: BTreeMap<Violation, Vec<String>>,
    /// How many cases some of the checks had. With none, a check says nothing.
    pub tried: BTreeMap<&'static str, usize>,
    /// For each fault of a kind: its repeats, and the time until it was recovered from.
    faults: BTreeMap<Fault, Vec<(usize, Duration)>>,
    lapses: usize,
    acknowledged: usize,
    rolled_back: usize,
    unknown: usize,
    requests: usize,
    delivered: usize,
    repeats: usize,
}

pub fn check(ledger: &Ledger) -> Verdict {
    let events_with = |fate| ledger.events.iter().filter(|event| event.fate == fate).count();
    let mut verdict = Verdict {
        tried: tried(ledger),
        lapses: ledger.lapses.len(),
        acknowledged: events_with(Fate::Acknowledged),
        rolled_back: events_with(Fate::RolledBack),
        unknown: events_with(Fate::Unknown),
        requests: ledger.receipts.len(),
        ..Verdict::default()
    };
    ledger.nonsense.iter().for_each(|case| verdict.note_case(Violation::Nonsense, case.clone()));

    let (mut ids, mut accepted_at, mut repeats) = (HashMap::new(), HashMap::new(), Vec::new());
    for receipt in &ledger.receipts {
        let delivery = (receipt.event, receipt.destination);
        if let Some(violation) = wrong_in_itself(ledger, receipt) {
            verdict.note(violation, delivery);
        }
        if *ids.entry(receipt.event).or_insert(&receipt.webhook_id) != &receipt.webhook_id {
            verdict.note(Violation::ChangedId, delivery);
        }
        let accepted = if receipt.accepted {
            accepted_at.insert(delivery, receipt.at)
        } else {
            accepted_at.get(&delivery).copied()
        };
        repeats.extend(accepted.map(|accepted| Repeat { receipt, accepted }));
    }
    verdict.delivered = accepted_at.len();
    for delivery in owed(ledger, |event| ids.contains_key(&event)) {
        if !accepted_at.contains_key(&delivery) {
            verdict.note(Violation::Lost, delivery);
        }
    }
    overtaken(ledger).into_iter().for_each(|delivery| verdict.note(Violation::OutOfOrder, delivery));
    verdict.note_repeats(ledger, &repeats);

    for (number, event) in ledger.events.iter().enumerate() {
        if let Some(violation) = wrongly_stored(event) {
            verdict.note_case(violation, format!("event {number}"));
        }
    }
    if ledger.orphans > 0 {
        verdict.note_case(Violation::NotErased, format!("{} rows outlast their event", ledger.orphans));
    }
    ledger.teams.iter().for_each(|team| verdict.note_spend(team));
    verdict
}

fn tried(ledger: &Ledger) -> BTreeMap<&'static str, usize> {
    let requests = |is: &dyn Fn(&Receipt) -> bool| ledger.receipts.iter().filter(|it| is(it)).count();
    let events = |is: fn(&Event) -> bool| ledger.events.iter().filter(|it| is(it)).count();
    BTreeMap::from([
        (IN_CALM, requests(&|it| ledger.is_calm(it.at))),
        ("in order", requests(&|it| ledger.destinations[it.destination].ordered)),
        ("through a filter", requests(&|it| ledger.destinations[it.destination].filtered)),
        ("in an own format", requests(&|it| ledger.destinations[it.destination].format == Format::Own)),
        ("events encrypted", events(|it| it.confidential)),
        ("events erased", events(|it| it.erased.is_some())),
        ("spend alerts", ledger.teams.iter().map(|team| team.alerts.len()).sum()),
    ])
}

fn wrongly_stored(event: &Event) -> Option<Violation> {
    let can_be_found = event.fate == Fate::Acknowledged && (event.tagged || event.confidential);
    match (event.erased, event.stored) {
        (Some(_), Some(_)) => Some(Violation::NotErased),
        (None, None) if can_be_found => Some(Violation::ErasedUnasked),
        (None, Some(Stored::InTheClear)) if event.confidential => Some(Violation::NotEncrypted),
        _ => None,
    }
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
    } else if event.erased.is_some_and(|erased| faults_between(ledger, erased, receipt.at) > 2) {
        // A request that has left cannot be called back, and a fault may hold it up.
        Some(Violation::SentAfterErasure)
    } else {
        (!receipt.well_signed).then_some(Violation::BadSignature)
    }
}

fn faults_between(ledger: &Ledger, from: Instant, to: Instant) -> usize {
    ledger.faults.iter().filter(|fault| (from..to).contains(&fault.began)).count()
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
        // Erasing frees an event's key, also while its request is on its way.
        if receipt.accepted && accepted.insert(delivery) && is_overtaken && event.erased.is_none() {
            found.push(delivery);
        }
        (*published, *of_group) = (event.published.from.max(*published), receipt.event.max(*of_group));
    }
    found
}

/// An event whose commit went unanswered is owed to all its destinations once one of them has `seen` it.
fn owed(ledger: &Ledger, seen: impl Fn(usize) -> bool) -> impl Iterator<Item = (usize, usize)> {
    let events = ledger.events.iter().enumerate().filter(|(_, event)| event.erased.is_none());
    let committed = events.filter(move |(number, event)| match event.fate {
        Fate::Acknowledged => true,
        Fate::RolledBack => false,
        Fate::Unknown => seen(*number),
    });
    committed.flat_map(|(number, event)| ledger.recipients(event).map(move |to| (number, to)))
}

impl Verdict {
    pub fn share_of_repeats(&self) -> f64 {
        self.repeats as f64 / self.delivered as f64
    }

    pub fn share_in_calm(&self) -> f64 {
        self.tried[IN_CALM] as f64 / self.requests as f64
    }

    fn note_repeats(&mut self, ledger: &Ledger, repeats: &[Repeat]) {
        self.repeats = repeats.len();
        let mut counts = vec![0; ledger.faults.len()];
        repeats
            .iter()
            .filter_map(|it| ledger.fault_before(it.receipt.at))
            .for_each(|fault| counts[fault] += 1);
        for (it, count) in ledger.faults.iter().zip(counts) {
            self.faults.entry(it.fault).or_default().push((count, it.recovered - it.began));
        }
        for (violation, Receipt { event, destination, at, .. }) in repeats::unexcused(ledger, repeats) {
            let after = ledger.fault_before(*at).map(|number| (number, ledger.faults[number].fault));
            self.note_case(
                violation,
                format!("event {event} to destination {destination}, after fault {after:?}"),
            );
        }
    }

    fn note_spend(&mut self, Account { id, budget, reported, spend, alerts }: &Account) {
        if spend != reported {
            self.note_case(Violation::WrongSpend, format!("team {id} has {spend} for {reported}"));
        }
        if ![50, 75, 100].iter().filter(|percent| reported * 100 >= budget * *percent).eq(alerts) {
            self.note_case(
                Violation::WrongAlerts,
                format!("team {id} has {alerts:?} at {reported} of {budget}"),
            );
        }
    }

    fn note(&mut self, violation: Violation, (event, destination): (usize, usize)) {
        self.note_case(violation, format!("event {event} to destination {destination}"));
    }

    fn note_case(&mut self, violation: Violation, case: String) {
        self.violations.entry(violation).or_default().push(case);
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { faults, lapses, acknowledged, rolled_back, unknown, requests, delivered, repeats, .. } =
            self;
        writeln!(f, "{} faults, {lapses} lost terms", faults.values().map(Vec::len).sum::<usize>())?;
        for (fault, each) in faults {
            let (counts, times): (Vec<usize>, Vec<Duration>) = each.iter().copied().unzip();
            let (repeats, most) = (counts.iter().sum::<usize>(), counts.iter().max().unwrap());
            let time = times.iter().sum::<Duration>() / each.len() as u32;
            writeln!(
                f,
                "  {} {fault:?}: {repeats} repeats, at most {most}; {time:.1?} to recover on average",
                each.len()
            )?;
        }
        writeln!(f, "{acknowledged} events acknowledged, {rolled_back} rolled back, {unknown} unanswered")?;
        let percent = 100.0 * self.share_of_repeats();
        writeln!(f, "{delivered} deliveries in {requests} requests, with {repeats} repeats ({percent:.2}%)")?;
        writeln!(f, "{:?}", self.tried)?;
        for (violation, cases) in &self.violations {
            writeln!(f, "{violation:?}: {} cases, the first: {}", cases.len(), cases[0])?;
        }
        Ok(())
    }
}

mod tests {
    use super::super::ledger::{Destination, Episode, Span};
    use super::*;

    /// The violations once `change` is made to a run in which one event reached both of its destinations.
    fn violations(change: impl FnOnce(&mut Ledger, &dyn Fn(u64) -> Span)) -> Vec<Violation> {
        let start = Instant::now();
        let second = |n| Span { from: start + Duration::from_secs(n), to: start + Duration::from_secs(n) };
        let destination = |_| Destination {
            team: 0,
            format: Format::Standard,
            key: [0; 32],
            ordered: false,
            pulled: false,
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
                tagged: false,
                confidential: false,
                erased: None,
                stored: None,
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

    /// It is mended after a second, and recovered from after two.
    fn fault(fault: Fault, began: Instant) -> Episode {
        let second = Duration::from_secs(1);
        Episode { fault, began, mended: began + second, recovered: began + 2 * second }
    }

    #[test]
    fn a_fault_may_repeat_about_two_seconds_of_a_teams_requests() {
        let with_another = |published, accepted| {
            violations(|run, at| {
                run.events.push(Event { group: 1, published: at(published), ..run.events[0] });
                let other = |it| Receipt { event: 1, at: at(accepted).from, ..it };
                run.receipts.extend(run.receipts.clone().into_iter().map(other));
                run.receipts
                    .extend(run.receipts.clone().into_iter().map(|it| Receipt { at: at(26).from, ..it }));
                run.faults.push(fault(Fault::Kill, at(25).from));
            })
        };
        assert_eq!([with_another(22, 22), with_another(21, 24)], [[]; 2]);
        assert_eq!(with_another(24, 24), [Violation::TooManyRepeats]);
    }

    #[test]
    fn a_lost_term_excuses_repeats_in_its_own_spell_and_the_next_fault() {
        use Violation::*;
        let with = |lapse, repeat| {
            violations(|run, at| {
                run.faults = [5, 15, 30].map(|second| fault(Fault::Freeze, at(second).from)).into();
                run.lapses.push(at(lapse).from);
                run.receipts.push(Receipt { at: at(repeat).from, ..run.receipts[0].clone() });
            })
        };
        assert_eq!([with(21, 25), with(21, 31)], [[]; 2]);
        assert_eq!([with(10, 25), with(15, 25), with(21, 40)], [[RepeatedInCalm]; 3]);
        assert_eq!(with(10, 31), [TooManyRepeats]);
    }

    #[test]
    fn a_delivery_is_repeated_once_for_each_kill_or_lost_term() {
        let allowed = |kind, lapses: &[u64], pulled| {
            let with = |repeats| {
                violations(|run, at| {
                    run.faults.push(fault(kind, at(25).from));
                    run.lapses.extend(lapses.iter().map(|after| at(25).from + Duration::from_millis(*after)));
                    run.destinations[0].pulled = pulled;
                    run.receipts
                        .extend(vec![Receipt { at: at(26).from, ..run.receipts[0].clone() }; repeats]);
                })
            };
            (1..5).take_while(|repeats| with(*repeats).is_empty()).count()
        };
        assert_eq!([allowed(Fault::Kill, &[], false), allowed(Fault::Kill, &[], true)], [1, 0]);
        let lapses: [&[u64]; 4] = [&[], &[100], &[100, 200], &[100, 900]];
        assert_eq!(lapses.map(|lapses| allowed(Fault::DatabaseCrash, lapses, false)), [0, 1, 1, 2]);
    }

    #[test]
    fn an_erased_event_is_not_owed_and_soon_not_sent() {
        let erased_before = |faults| {
            violations(|run, at| {
                run.events[0].erased = Some(at(10).from);
                run.receipts.pop();
                run.faults = (0..faults).map(|number| fault(Fault::Kill, at(11 + 3 * number).from)).collect();
            })
        };
        assert_eq!([2, 3].map(erased_before), [vec![], vec![Violation::SentAfterErasure]]);
    }
}
