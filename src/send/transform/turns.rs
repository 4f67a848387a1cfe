//! Whose script runs next. Teams share by time and not by count, or one that uses all of its 50 ms would get hundreds
//! of times as much as the others.
use crate::model::fair_share::FairShare;
use crate::model::id::TeamId;
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use tokio::sync::oneshot;

/// A team keeps its turn until it is this far ahead, since the next team's child may have to be started first.
const QUANTUM: Duration = Duration::from_millis(10);

pub struct Turns(Mutex<Queue<oneshot::Sender<Turn>>>);

/// Its time is charged when it is dropped.
pub struct Turn {
    turns: Arc<Turns>,
    team: TeamId,
    since: Instant,
}

impl Turns {
    pub fn new(at_once: usize) -> Arc<Self> {
        Arc::new(Self(Queue::new(at_once).into()))
    }

    pub async fn take(self: &Arc<Self>, team: TeamId) -> Turn {
        let (waiter, turn) = oneshot::channel();
        self.queue().join(team, waiter);
        self.grant(None);
        turn.await.expect("a waiter stays queued until its turn")
    }

    fn grant(self: &Arc<Self>, just_ran: Option<TeamId>) {
        loop {
            let mut queue = self.queue();
            let Some((team, waiter)) = queue.next(just_ran) else { return };
            if waiter.is_closed() {
                queue.finish(team, Duration::ZERO);
                continue;
            }
            drop(queue);
            // If the waiter has left just now, dropping its turn passes that on.
            drop(waiter.send(Turn { turns: self.clone(), team, since: Instant::now() }));
        }
    }

    fn queue(&self) -> MutexGuard<'_, Queue<oneshot::Sender<Turn>>> {
        self.0.lock().expect("no holder panics")
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.turns.queue().finish(self.team, self.since.elapsed());
        self.turns.grant(Some(self.team));
    }
}

/// Start-time fair queueing: the waiting team that has used the least time goes first.
struct Queue<Waiter> {
    running: FairShare<TeamId>,
    teams: HashMap<TeamId, Team<Waiter>>,
    /// Where a newcomer starts, so that no team saves up time by staying away.
    least_used: Duration,
}

struct Team<Waiter> {
    used: Duration,
    waiting: VecDeque<Waiter>,
}

impl<Waiter> Queue<Waiter> {
    fn new(at_once: usize) -> Self {
        Self { running: FairShare::new(at_once), teams: HashMap::new(), least_used: Duration::ZERO }
    }

    fn join(&mut self, team: TeamId, waiter: Waiter) {
        let team =
            self.teams.entry(team).or_insert_with(|| Team { used: Duration::ZERO, waiting: VecDeque::new() });
        team.used = team.used.max(self.least_used);
        team.waiting.push_back(waiter);
    }

    fn next(&mut self, just_ran: Option<TeamId>) -> Option<(TeamId, Waiter)> {
        let may_run =
            |(id, team): &(&TeamId, &Team<Waiter>)| !team.waiting.is_empty() && self.running.admits(id);
        let (&first, least) =
            self.teams.iter().filter(may_run).map(|(id, team)| (id, team.used)).min_by_key(|it| it.1)?;
        let just_ran = just_ran.and_then(|id| self.teams.get_key_value(&id)).filter(may_run);
        let id = just_ran.filter(|(_, team)| team.used < least + QUANTUM).map_or(first, |(id, _)| *id);
        self.least_used = self.least_used.max(least);
        self.running.take(id, 1);
        Some((id, self.teams.get_mut(&id)?.waiting.pop_front()?))
    }

    fn finish(&mut self, id: TeamId, took: Duration) {
        self.running.give_back(id, 1);
        self.teams.entry(id).and_modify(|team| team.used += took);
        // A team that is ahead stays so while others run, or it could gain by coming with one job at a time.
        let is_contended = self.running.free() < self.running.capacity();
        self.teams.retain(|id, team| {
            !team.waiting.is_empty()
                || self.running.held_by(id) > 0
                || is_contended && team.used > self.least_used
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::id::Id;
    use crate::model::time::Time;

    /// The share of ten seconds of four turns that each team gets, when it always has jobs of this many microseconds.
    fn shares(costs: &[u64]) -> Vec<f64> {
        let teams: Vec<_> = costs.iter().map(|_| TeamId::new(Time::EPOCH)).collect();
        let (mut queue, mut used) = (Queue::new(4), vec![0; costs.len()]);
        (0..costs.len()).cycle().take(8 * costs.len()).for_each(|index| queue.join(teams[index], index));
        let (mut now, mut running, mut just_ran) = (0, Vec::new(), None);
        while now < 10_000_000 {
            running.extend(
                std::iter::from_fn(|| queue.next(just_ran)).map(|(_, index)| (now + costs[index], index)),
            );
            running.sort_unstable();
            let (end, index) = running.remove(0);
            (now, just_ran) = (end, Some(teams[index]));
            used[index] += costs[index];
            queue.finish(teams[index], Duration::from_micros(costs[index]));
            queue.join(teams[index], index);
        }
        used.into_iter().map(|used| used as f64 / 40e6).collect()
    }

    #[test]
    fn quick_scripts_get_as_much_time_as_endless_ones() {
        let shares = shares(&[300, 50_000, 50_000, 50_000, 50_000, 50_000, 50_000, 50_000]);
        assert!(shares.iter().all(|share| (0.11..0.14).contains(share)), "{shares:?}");
    }

    #[test]
    fn a_team_alone_leaves_half_of_the_turns_free() {
        assert!((shares(&[50_000])[0] - 0.5).abs() < 0.01);
    }
}
