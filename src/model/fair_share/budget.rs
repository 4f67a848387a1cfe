//! The rule for tasks that run side by side. What a task takes is a [`Share`], which goes back when it is dropped.
use super::FairShare;
use std::collections::VecDeque;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard};
use tokio::sync::oneshot;

#[derive(Clone)]
pub struct Budget<Team: Clone + Eq + Hash>(Arc<Mutex<State<Team>>>);

struct State<Team: Clone + Eq + Hash> {
    rule: FairShare<Team>,
    most_for_a_team: usize,
    /// Oldest first. One that is not admitted holds up nobody behind it.
    waiting: VecDeque<(Team, usize, oneshot::Sender<Share<Team>>)>,
}

pub struct Share<Team: Clone + Eq + Hash> {
    of: Budget<Team>,
    team: Team,
    amount: usize,
}

impl<Team: Clone + Eq + Hash> Budget<Team> {
    pub fn new(capacity: usize) -> Self {
        Self::capped(capacity, usize::MAX)
    }

    pub fn capped(capacity: usize, most_for_a_team: usize) -> Self {
        let state = State { rule: FairShare::new(capacity), most_for_a_team, waiting: VecDeque::new() };
        Self(Arc::new(state.into()))
    }

    pub fn free(&self) -> usize {
        self.state().rule.free()
    }

    pub fn try_take(&self, team: &Team, amount: usize) -> Option<Share<Team>> {
        self.admit(&mut self.state(), team, amount)
    }

    /// Waits until the rule admits the team, for as long as the caller does.
    pub async fn take(&self, team: Team, amount: usize) -> Share<Team> {
        let granted = {
            let mut state = self.state();
            if let Some(share) = self.admit(&mut state, &team, amount) {
                return share;
            }
            let (grant, granted) = oneshot::channel();
            state.waiting.retain(|(.., grant)| !grant.is_closed());
            state.waiting.push_back((team, amount, grant));
            granted
        };
        granted.await.expect("a waiter is kept until it is granted or gone")
    }

    /// For what is in use already, and so cannot be refused.
    pub fn charge(&self, team: Team, amount: usize) -> Share<Team> {
        self.state().rule.take(team.clone(), amount);
        Share { of: self.clone(), team, amount }
    }

    fn admit(&self, state: &mut State<Team>, team: &Team, amount: usize) -> Option<Share<Team>> {
        (state.rule.admits(team) && state.rule.held_by(team) + amount <= state.most_for_a_team).then(|| {
            state.rule.take(team.clone(), amount);
            Share { of: self.clone(), team: team.clone(), amount }
        })
    }

    fn state(&self) -> MutexGuard<'_, State<Team>> {
        self.0.lock().expect("no holder panics")
    }
}

impl<Team: Clone + Eq + Hash> Share<Team> {
    pub fn amount(&self) -> usize {
        self.amount
    }

    pub fn team_is_at_cap(&self) -> bool {
        let state = self.of.state();
        state.rule.held_by(&self.team) >= state.most_for_a_team
    }

    /// Once the real cost is known. More is never refused.
    pub fn resize(&mut self, amount: usize) {
        *self = self.of.charge(self.team.clone(), amount);
    }
}

impl<Team: Clone + Eq + Hash> Drop for Share<Team> {
    fn drop(&mut self) {
        let (mut state, mut grants) = (self.of.state(), Vec::new());
        state.rule.give_back(self.team.clone(), self.amount);
        for (team, amount, grant) in std::mem::take(&mut state.waiting) {
            if grant.is_closed() {
                continue;
            }
            match self.of.admit(&mut state, &team, amount) {
                Some(share) => grants.push((grant, share)),
                None => state.waiting.push_back((team, amount, grant)),
            }
        }
        // A waiter that has just left drops its share here, which takes the lock.
        drop(state);
        grants.into_iter().for_each(|(grant, share)| drop(grant.send(share)));
    }
}
