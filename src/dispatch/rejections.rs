//! Discord bans an address that it rejects 10,000 times in 10 minutes, which would silence every team.
use crate::model::time::Time;
use std::collections::VecDeque;
use std::time::Duration;

const WINDOW: Duration = Duration::from_secs(600);
/// The other half is for requests already in flight, and for what a restart forgets.
const BUDGET: usize = 5000;

/// This process's share of the installation's budget.
pub struct Rejections {
    budget: usize,
    latest: VecDeque<Time>,
}

impl Rejections {
    /// There are never more leading processes than partitions.
    pub fn new(partitions: u32) -> Self {
        Self { budget: BUDGET / partitions as usize, latest: VecDeque::new() }
    }

    pub fn note(&mut self, now: Time) {
        if self.latest.len() == self.budget {
            self.latest.pop_front();
        }
        self.latest.push_back(now);
    }

    /// When the next request may go, if the budget has ever been spent.
    pub fn quiet_until(&self) -> Option<Time> {
        self.latest.front().filter(|_| self.latest.len() == self.budget).map(|oldest| *oldest + WINDOW)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spent_budget_returns_as_its_oldest_rejection_ages_out() {
        let mut rejections = Rejections::new(2);
        (0..2499).for_each(|millis| rejections.note(Time::from_millis(millis)));
        assert_eq!(rejections.quiet_until(), None);
        rejections.note(Time::from_millis(2499));
        assert_eq!(rejections.quiet_until(), Some(Time::from_millis(600_000)));
        rejections.note(Time::from_millis(600_000));
        assert_eq!(rejections.quiet_until(), Some(Time::from_millis(600_001)));
    }
}
