//! Choosing what goes into the leader's next write.
use super::{OLDEST_HANDOVER, QUEUE_COST, Turn, Unfiled};
use crate::store::TeamKey;
use crate::store::inbox::Ticket;
use crate::store::queue::Batch;
use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};

/// After this long, what is still pending goes to the queue.
const LONGEST_HOLD: Duration = Duration::from_millis(500);

/// Something to write. The first to go is that which leaves its team having spent the least.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Ready {
    spent: usize,
    team: TeamKey,
    /// None for the team's oldest outcome.
    entry: Option<Ticket>,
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
            && let Some(Ready { spent, team, entry }) = ready.next()
        {
            let its_cost = match entry {
                Some(ticket) => self.move_entry(team, ticket, &mut batch),
                None => {
                    batch.outcomes.extend(self.outcomes.get_mut(&team).and_then(VecDeque::pop_front));
                    QUEUE_COST
                }
            };
            self.spent.insert(team, spent);
            (cost, self.level) = (cost + its_cost, self.level.max(spent - its_cost));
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
            let (mut is_first, mut cost, mut cost_of_awaited) = (true, 0, 0);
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
                if held.turn == Turn::Awaited {
                    cost_of_awaited += held.cost();
                    ready.push(Ready { spent: before + cost_of_awaited, team, entry: Some(ticket) });
                } else if (is_first || held.has_ended()) && cost <= budget {
                    ready.push(Ready { spent: before + cost + held.cost(), team, entry: Some(ticket) });
                } else {
                    is_first = false;
                    continue;
                }
                cost += held.cost();
            }
        }
        for (&team, outcomes) in &self.outcomes {
            let before = *self.spent.entry(team).or_insert(self.level);
            let outcome = |count| Ready { spent: before + count * QUEUE_COST, team, entry: None };
            ready.extend((1..=outcomes.len().min(budget)).map(outcome));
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
