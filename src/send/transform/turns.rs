//! Whose script runs next. Teams share by time and not by count, or one that uses all of its 50 ms would get hundreds
//! of times as much as the others.
use crate::model::fair_share::FairShare;
use crate::model::id::TeamId;
use std::collections::{HashMap, VecDeque};
use std::time::Duration;

/// Start-time fair queueing: the waiting team that has used the least time goes first.
pub struct Turns<Waiter> {
    running: FairShare<TeamId>,
    teams: HashMap<TeamId, Team<Waiter>>,
    /// Where a newcomer starts, so that no team saves up time by staying away.
    least_used: Duration,
}

struct Team<Waiter> {
    used: Duration,
    waiting: VecDeque<Waiter>,
}

impl<Waiter> Turns<Waiter> {
    pub fn new(at_once: usize) -> Self {
        Self { running: FairShare::new(at_once), teams: HashMap::new(), least_used: Duration::ZERO }
    }

    pub fn join(&mut self, team: TeamId, waiter: Waiter) {
        let team =
            self.teams.entry(team).or_insert_with(|| Team { used: Duration::ZERO, waiting: VecDeque::new() });
        team.used = team.used.max(self.least_used);
        team.waiting.push_back(waiter);
    }

    pub fn leave(&mut self, team: TeamId, is_leaving: impl Fn(&Waiter) -> bool) {
        let Some(Team { waiting, .. }) = self.teams.get_mut(&team) else { return };
        waiting.iter().position(is_leaving).and_then(|place| waiting.remove(place));
    }

    /// Begins a team's turn, for which the caller takes some of its waiters.
    pub fn next(&mut self) -> Option<(TeamId, &mut VecDeque<Waiter>)> {
        if self.running.free() == 0 {
            return None;
        }
        let may_run =
            self.teams.iter_mut().filter(|(id, team)| !team.waiting.is_empty() && self.running.admits(id));
        let (&id, team) = may_run.min_by_key(|(_, team)| team.used)?;
        self.least_used = self.least_used.max(team.used);
        self.running.take(id, 1);
        Some((id, &mut team.waiting))
    }

    /// Ends a turn. Those that it did not serve keep their place.
    pub fn finish(&mut self, id: TeamId, took: Duration, unserved: Vec<Waiter>) {
        self.running.give_back(id, 1);
        self.teams.entry(id).and_modify(|team| {
            team.used += took;
            unserved.into_iter().rev().for_each(|waiter| team.waiting.push_front(waiter));
        });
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
        let (mut queue, mut used) = (Turns::new(4), vec![0; costs.len()]);
        (0..costs.len()).cycle().take(8 * costs.len()).for_each(|index| queue.join(teams[index], index));
        let (mut now, mut running) = (0, Vec::new());
        while now < 10_000_000 {
            running.extend(
                std::iter::from_fn(|| queue.next()?.1.pop_front()).map(|index| (now + costs[index], index)),
            );
            running.sort_unstable();
            let (end, index) = running.remove(0);
            now = end;
            used[index] += costs[index];
            queue.finish(teams[index], Duration::from_micros(costs[index]), Vec::new());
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
