//! Discord bans an address that it rejects 10,000 times in 10 minutes, which would silence every team.
//! So rejections are a budget, and whoever spends too much of it waits while the others go on.
use crate::model::destination::Destination;
use crate::model::id::TeamId;
use crate::model::time::Time;
use std::collections::VecDeque;
use std::collections::hash_map::{Entry, HashMap};
use std::hash::{BuildHasher, Hash, RandomState};
use std::time::Duration;

const WINDOW: Duration = Duration::from_secs(600);
/// The other half is for requests already in flight, and for what a restart forgets.
const BUDGET: usize = 5000;
const MOST_FOR_A_WEBHOOK: usize = 100;
/// A fifth of the budget is kept for teams with fewer rejections than this, as a healthy team has.
const FEW: usize = 5;

/// The rejections of the last [`WINDOW`], against this process's share of the installation's budget.
pub struct Rejections {
    budget: usize,
    all: VecDeque<(Time, TeamId, Webhook)>,
    by_team: Tally<TeamId>,
    by_webhook: Tally<Webhook>,
    hasher: RandomState,
}

/// A hash of team and URL, so that a mended URL starts afresh and a recreated destination does not.
type Webhook = u64;

impl Rejections {
    /// There are never more leading processes than partitions.
    pub fn new(partitions: u32) -> Self {
        Self {
            budget: BUDGET / partitions as usize,
            all: VecDeque::new(),
            by_team: Tally(HashMap::new()),
            by_webhook: Tally(HashMap::new()),
            hasher: RandomState::new(),
        }
    }

    pub fn note(&mut self, destination: &Destination, now: Time) {
        let was_paused = self.quiet_until(destination, now).is_some();
        let (team, webhook) = (destination.team_id, self.webhook(destination));
        self.all.push_back((now, team, webhook));
        self.by_team.add(team, now);
        self.by_webhook.add(webhook, now);
        if let Some((paused, until)) = self.pause(destination).filter(|_| !was_paused) {
            let destination = destination.id;
            tracing::warn!(%team, %destination, %until, "Discord rejected too many requests; pausing {paused}");
        }
    }

    /// When to ask again, if nothing may go to `destination` now.
    pub fn quiet_until(&mut self, destination: &Destination, now: Time) -> Option<Time> {
        while let Some((_, team, webhook)) = self.all.pop_front_if(|(at, ..)| *at + WINDOW <= now) {
            self.by_team.remove_oldest(team);
            self.by_webhook.remove_oldest(webhook);
        }
        self.pause(destination).map(|(_, until)| until)
    }

    /// Who is paused, and when the first rejection that counts against them leaves the window.
    fn pause(&self, destination: &Destination) -> Option<(&'static str, Time)> {
        let &(oldest, ..) = self.all.front()?;
        if self.all.len() >= self.budget {
            return Some(("all Discord destinations", oldest + WINDOW));
        }
        let (spent, _) = self.by_team.get(destination.team_id)?;
        let free = (self.budget - self.budget / 5).saturating_sub(self.all.len());
        if spent >= free.max(FEW) {
            return Some(("this team's Discord destinations", oldest + WINDOW));
        }
        let (spent, oldest) = self.by_webhook.get(self.webhook(destination))?;
        (spent >= MOST_FOR_A_WEBHOOK).then_some(("this destination", oldest + WINDOW))
    }

    fn webhook(&self, destination: &Destination) -> Webhook {
        self.hasher.hash_one((destination.team_id, destination.target.expose()))
    }
}

/// The times of each key's rejections, oldest first.
struct Tally<K>(HashMap<K, VecDeque<Time>>);

impl<K: Eq + Hash> Tally<K> {
    fn add(&mut self, key: K, at: Time) {
        self.0.entry(key).or_default().push_back(at);
    }

    fn remove_oldest(&mut self, key: K) {
        if let Entry::Occupied(mut times) = self.0.entry(key) {
            times.get_mut().pop_front();
            if times.get().is_empty() {
                times.remove();
            }
        }
    }

    /// How many there are, and the oldest.
    fn get(&self, key: K) -> Option<(usize, Time)> {
        let times = self.0.get(&key)?;
        Some((times.len(), *times.front()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{destination::Kind, id::Id, target::Target};

    const NOW: Time = Time::EPOCH;

    fn webhook(team: TeamId, number: usize) -> Destination {
        let url = format!("https://discord.com/api/webhooks/{number}/token");
        Destination::new(team, "test", Target::parse(Kind::Discord, &url, false).unwrap(), NOW)
    }

    /// Has a new team rejected on that many webhooks for as long as it may send. Returns how often that was.
    fn spend(rejections: &mut Rejections, webhooks: usize) -> usize {
        let (team, before) = (TeamId::new(NOW), rejections.all.len());
        for destination in (0..webhooks).map(|number| webhook(team, number)) {
            while rejections.quiet_until(&destination, NOW).is_none() {
                rejections.note(&destination, NOW);
            }
        }
        rejections.all.len() - before
    }

    #[test]
    fn a_team_spends_no_more_than_it_leaves() {
        let mut rejections = Rejections::new(1);
        assert_eq!(spend(&mut rejections, 1), 100);
        assert_eq!(spend(&mut rejections, 50), 1950);
        assert_eq!(spend(&mut rejections, 50), 975);
    }

    #[test]
    fn a_hundred_broken_teams_do_not_stop_a_healthy_one() {
        let (mut rejections, healthy) = (Rejections::new(1), webhook(TeamId::new(NOW), 0));
        rejections.note(&healthy, NOW);
        assert!((0..100).all(|_| spend(&mut rejections, 10) >= FEW));
        assert_eq!(rejections.quiet_until(&healthy, NOW), None);
    }

    #[test]
    fn the_budget_holds_for_any_number_of_teams_and_returns_whole() {
        let (mut rejections, other) = (Rejections::new(2), webhook(TeamId::new(NOW), 0));
        assert_eq!((0..300).map(|_| spend(&mut rejections, 2)).sum::<usize>(), 2500);
        assert_eq!(rejections.quiet_until(&other, NOW), Some(NOW + WINDOW));
        assert_eq!(rejections.quiet_until(&other, NOW + WINDOW), None);
        assert!(rejections.by_team.0.is_empty() && rejections.by_webhook.0.is_empty());
    }
}
