//! Choosing what goes into the leader's next write.
use super::{OLDEST_HANDOVER, QUEUE_COST, Turn, Unfiled};
use crate::store::TeamKey;
use crate::store::inbox::Ticket;
use crate::store::queue::{Batch, Fate, Outcome};
use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};

/// After this long, what is still pending goes to the queue.
const LONGEST_HOLD: Duration = Duration::from_millis(500);
/// What a failed attempt adds to its team's spending, beyond its cost. When writes are short, even shares would let
/// many failing teams keep a healthy one's ordered deliveries waiting.
const FAILURE_SURCHARGE: usize = 15;

fn surcharge(outcome: &Outcome) -> usize {
    if matches!(outcome.fate, Fate::RetryAt(_)) { FAILURE_SURCHARGE } else { 0 }
}

/// Something to write. The first to go is that which leaves its team having spent the least.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Ready {
    spent: usize,
    team: TeamKey,
    /// None for the team's oldest outcome.
    entry: Option<Ticket>,
    /// Its own part of `spent`.
    price: usize,
}

impl Unfiled {
    /// The next write, what it costs, and whether more is ready. Teams take turns, so a flood stands in front of nobody.
    pub fn take_batch(
        &mut self,
        budget: usize,
        waits_for_outcomes: bool,
        now: Instant,
    ) -> (Batch, usize, bool) {
        self.forgotten.retain(|_, read_at| now - *read_at <= OLDEST_HANDOVER);
        let mut ready = self.ready(budget, waits_for_outcomes, now).into_iter();
        let (mut batch, mut cost) = (Batch::default(), 0);
        while cost < budget
            && let Some(Ready { spent, team, entry, price }) = ready.next()
        {
            let its_cost = match entry {
                Some(ticket) => self.move_entry(team, ticket, &mut batch),
                None => {
                    batch.outcomes.extend(self.outcomes.get_mut(&team).and_then(VecDeque::pop_front));
                    QUEUE_COST
                }
            };
            self.spent.insert(team, spent);
            (cost, self.level) = (cost + its_cost, self.level.max(spent - price));
        }
        let waiting: HashSet<_> = ready.map(|left| left.team).collect();
        self.spent.retain(|team, spent| *spent > self.level || waiting.contains(team));
        self.teams.retain(|_, entries| !entries.is_empty());
        self.outcomes.retain(|_, outcomes| !outcomes.is_empty());
        let effects = std::iter::from_fn(|| self.effects.pop_first()).take(budget.div_ceil(4));
        batch.effects.extend(effects.map(|((team, destination, _), effects)| (team, destination, effects)));
        (batch, cost, cost >= budget || !self.effects.is_empty())
    }

    /// In order, and no more for any team than fills a write.
    fn ready(&mut self, budget: usize, waits_for_outcomes: bool, now: Instant) -> Vec<Ready> {
        let mut ready = Vec::new();
        for (&team, entries) in &self.teams {
            let before = *self.spent.entry(team).or_insert(self.level);
            let (mut is_first, mut cost, mut spent, mut spent_on_awaited) = (true, 0, before, before);
            let mut awaits_unsettled = false;
            for (&ticket, held) in entries {
                awaits_unsettled |= held.turn == Turn::Awaited && held.entry.is_none();
                if held.entry.is_none() || awaits_unsettled && held.turn == Turn::Awaited {
                    is_first = false;
                    continue;
                }
                let has_waited =
                    !waits_for_outcomes || !held.is_settled_event() || now - held.since >= LONGEST_HOLD;
                is_first &= held.has_ended()
                    || held.turn > Turn::AfterItsHold
                    || held.turn == Turn::AfterItsHold && has_waited;
                let is_awaited = held.turn == Turn::Awaited;
                if !(is_awaited || (is_first || held.has_ended()) && cost <= budget) {
                    is_first = false;
                    continue;
                }
                let price = held.cost() + held.outcomes.iter().map(surcharge).sum::<usize>();
                (cost, spent) = (cost + held.cost(), spent + price);
                spent_on_awaited += if is_awaited { price } else { 0 };
                let spent = if is_awaited { spent_on_awaited } else { spent };
                ready.push(Ready { spent, team, entry: Some(ticket), price });
            }
        }
        for (&team, outcomes) in &self.outcomes {
            let mut spent = *self.spent.entry(team).or_insert(self.level);
            for price in outcomes.iter().take(budget).map(|outcome| QUEUE_COST + surcharge(outcome)) {
                spent += price;
                ready.push(Ready { spent, team, entry: None, price });
            }
        }
        ready.sort_unstable();
        ready
    }

    /// Returns its cost.
    fn move_entry(&mut self, team: TeamKey, ticket: Ticket, into: &mut Batch) -> usize {
        let held =
            self.teams.get_mut(&team).and_then(|entries| entries.remove(&ticket)).expect("it is ready");
        self.room.give_back(team, held.weight());
        if held.was_listed {
            let read_at = self.forgotten.entry(team).or_insert(held.since);
            *read_at = held.since.max(*read_at);
        }
        let cost = held.cost();
        into.entries.extend(held.entry);
        into.outcomes.extend(held.outcomes);
        cost
    }
}
