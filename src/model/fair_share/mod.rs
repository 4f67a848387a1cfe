//! The one rule by which teams share anything: a team may take more only while it holds less than remains free.
//!
//! A team alone gets half, and each of `n` greedy teams gets `1/(n+1)`, so as much again is left for a newcomer.
mod budget;

pub use budget::{Budget, Share};

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;

pub struct FairShare<Team> {
    capacity: usize,
    taken: usize,
    held: HashMap<Team, usize>,
}

impl<Team: Eq + Hash> FairShare<Team> {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, taken: 0, held: HashMap::new() }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn free(&self) -> usize {
        self.capacity.saturating_sub(self.taken)
    }

    pub fn held_by(&self, team: &Team) -> usize {
        self.held.get(team).copied().unwrap_or(0)
    }

    pub fn admits(&self, team: &Team) -> bool {
        self.held_by(team) < self.free()
    }

    /// The last amount that was admitted may go beyond the capacity.
    pub fn take(&mut self, team: Team, amount: usize) {
        self.taken += amount;
        *self.held.entry(team).or_default() += amount;
    }

    pub fn give_back(&mut self, team: Team, amount: usize) {
        self.taken -= amount;
        if let Entry::Occupied(mut held) = self.held.entry(team) {
            *held.get_mut() -= amount;
            if *held.get() == 0 {
                held.remove();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn greedy_teams_leave_a_newcomer_as_much_as_each_holds() {
        for teams in [1, 5, 99] {
            let mut share = FairShare::new(600);
            for team in (0..teams).cycle().take(10_000) {
                if share.admits(&team) {
                    share.take(team, 1);
                }
            }
            assert_eq!((share.held_by(&0), share.free()), (600 / (teams + 1), 600 / (teams + 1)));
            assert!(share.admits(&teams));
        }
    }
}
