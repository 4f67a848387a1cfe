//! Choosing what goes into the leader's next write.
use super::{OLDEST_HANDOVER, QUEUE_COST, Turn, Unfiled, WayIn};
use crate::store::TeamKey;
use crate::store::inbox::Ticket;
use crate::store::queue::{Batch, Fate, Outcome};
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

/// After this long, what is still pending goes to the queue.
const LONGEST_HOLD: Duration = Duration::from_millis(500);
/// What a failed attempt adds to its team's spending, beyond its cost. When writes are short, even shares would let
/// many failing teams keep a healthy one's ordered deliveries waiting.
const FAILURE_SURCHARGE: usize = 15;

fn is_retried(outcome: &Outcome) -> bool {
    matches!(outcome.fate, Fate::RetryAt(_))
}

fn surcharge(outcome: &Outcome) -> usize {
    if is_retried(outcome) { FAILURE_SURCHARGE } else { 0 }
}

/// Teams that take turns in the writes.
#[derive(Default)]
pub(super) struct Line {
    /// What each has spent. It is kept between writes, as more teams may wait than one has room for.
    spent: HashMap<TeamKey, usize>,
    /// What the teams that wait have spent. One that had nothing to write begins there, and so gains nothing by resting.
    level: usize,
}

impl Line {
    fn spent_by(&mut self, team: TeamKey) -> usize {
        *self.spent.entry(team).or_insert(self.level)
    }

    fn charge(&mut self, taken: &Ready) {
        self.spent.insert(taken.team, taken.spent);
        self.level = self.level.max(taken.spent - taken.price);
    }

    fn forget_all_but(&mut self, left: impl Iterator<Item = Ready>) {
        let waiting: HashSet<_> = left.map(|left| left.team).collect();
        self.spent.retain(|team, spent| *spent > self.level || waiting.contains(team));
    }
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
    /// An even share among thousands is less than a steady team needs, so the two lines take turns as well.
    pub fn take_batch(
        &mut self,
        budget: usize,
        waits_for_outcomes: bool,
        now: Instant,
    ) -> (Batch, usize, bool) {
        self.forgotten.retain(|_, read_at| now - *read_at <= OLDEST_HANDOVER);
        let mut ready = self.ready(budget, waits_for_outcomes, now).map(Vec::into_iter);
        let (mut batch, mut cost, mut paid) = (Batch::default(), 0, [0; 2]);
        while cost < budget
            && let Some(line) = (0..2).filter(|line| ready[*line].len() > 0).min_by_key(|line| paid[*line])
            && let Some(next) = ready[line].next()
        {
            paid[line] += next.price;
            cost += match next.entry {
                Some(ticket) => self.move_entry(next.team, ticket, &mut batch),
                None => {
                    batch.outcomes.extend(self.outcomes.get_mut(&next.team).and_then(VecDeque::pop_front));
                    QUEUE_COST
                }
            };
            self.lines[line].charge(&next);
        }
        self.lines.iter_mut().zip(ready).for_each(|(line, left)| line.forget_all_but(left));
        self.lagging.clear();
        self.teams.retain(|_, entries| !entries.is_empty());
        self.outcomes.retain(|_, outcomes| !outcomes.is_empty());
        let effects = std::iter::from_fn(|| self.effects.pop_first()).take(budget.div_ceil(4));
        batch.effects.extend(effects.map(|((team, destination, _), effects)| (team, destination, effects)));
        (batch, cost, cost >= budget || !self.effects.is_empty())
    }

    /// Whether the team's next delivery waits on a write. One with nothing but retries gains nothing by lagging.
    fn waits_on_a_write(&self, team: TeamKey) -> bool {
        let lags = self.lagging.contains(&team);
        let frees_another = |it: &Outcome| !is_retried(it) && (lags || it.delivery.order_key.is_some());
        let mut entries = self.teams.get(&team).into_iter().flat_map(BTreeMap::values);
        entries.any(|held| held.turn == Turn::Awaited || held.outcomes.iter().any(frees_another))
            || self.outcomes.get(&team).into_iter().flatten().any(frees_another)
    }

    /// For each line: in order, and no more for any team than fills a write.
    fn ready(&mut self, budget: usize, waits_for_outcomes: bool, now: Instant) -> [Vec<Ready>; 2] {
        let mut ready = [Vec::new(), Vec::new()];
        for (&team, entries) in &self.teams {
            let line = usize::from(self.waits_on_a_write(team));
            let before = self.lines[line].spent_by(team);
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
                ready[line].push(Ready { spent, team, entry: Some(ticket), price });
            }
        }
        for (&team, outcomes) in &self.outcomes {
            let line = usize::from(self.waits_on_a_write(team));
            let mut spent = self.lines[line].spent_by(team);
            for price in outcomes.iter().take(budget).map(|outcome| QUEUE_COST + surcharge(outcome)) {
                spent += price;
                ready[line].push(Ready { spent, team, entry: None, price });
            }
        }
        ready.iter_mut().for_each(|line| line.sort_unstable());
        ready
    }

    /// Returns its cost.
    fn move_entry(&mut self, team: TeamKey, ticket: Ticket, into: &mut Batch) -> usize {
        let held =
            self.teams.get_mut(&team).and_then(|entries| entries.remove(&ticket)).expect("it is ready");
        self.rooms.of(&held).give_back(team, held.weight());
        if held.way_in == WayIn::Listed {
            let read_at = self.forgotten.entry(team).or_insert(held.since);
            *read_at = held.since.max(*read_at);
        }
        let cost = held.cost();
        into.entries.extend(held.entry);
        into.outcomes.extend(held.outcomes);
        cost
    }
}
