//! The rule for tasks that run side by side. What a task takes is a [`Share`], which goes back when it is dropped.
use super::FairShare;
use crate::model::id::TeamId;
use crate::mutex::Mutex;
use std::collections::VecDeque;
use std::hash::Hash;
use std::sync::Arc;
use tokio::sync::{oneshot, watch};

#[derive(Clone)]
pub struct Budget<Team: Clone + Eq + Hash = TeamId>(Arc<Mutex<State<Team>>>);

struct State<Team: Clone + Eq + Hash> {
    rule: FairShare<Team>,
    most_for_a_team: usize,
    /// Teams take turns, and one that is not admitted holds up nobody behind it.
    line: VecDeque<(Team, VecDeque<Waiter<Team>>)>,
    is_short: watch::Sender<bool>,
}

type Waiter<Team> = (usize, oneshot::Sender<Share<Team>>);

impl<Team: Clone + Eq + Hash> State<Team> {
    fn admits(&self, team: &Team, amount: usize) -> bool {
        self.rule.admits(team) && self.rule.held_by(team) + amount <= self.most_for_a_team
    }

    fn note_shortage(&self) {
        // With more than this free, whoever waits does so for its own share alone.
        let is_short = !self.line.is_empty() && self.rule.free() < self.rule.capacity() / 4;
        self.is_short.send_if_modified(|was| std::mem::replace(was, is_short) != is_short);
    }
}

pub struct Share<Team: Clone + Eq + Hash = TeamId> {
    of: Budget<Team>,
    team: Team,
    amount: usize,
}

impl<Team: Clone + Eq + Hash> Budget<Team> {
    pub fn new(capacity: usize) -> Self {
        Self::capped(capacity, usize::MAX)
    }

    pub fn capped(capacity: usize, most_for_a_team: usize) -> Self {
        let (rule, is_short) = (FairShare::new(capacity), watch::Sender::new(false));
        let state = State { rule, most_for_a_team, line: VecDeque::new(), is_short };
        Self(Arc::new(Mutex::new(state)))
    }

    pub fn free(&self) -> usize {
        self.0.lock().rule.free()
    }

    pub fn try_take(&self, team: &Team, amount: usize) -> Option<Share<Team>> {
        self.admit(&mut self.0.lock(), team, amount)
    }

    /// Waits until the rule admits the team, for as long as the caller does.
    pub async fn take(&self, team: Team, amount: usize) -> Share<Team> {
        let granted = {
            let mut state = self.0.lock();
            if let Some(share) = self.admit(&mut state, &team, amount) {
                return share;
            }
            let (grant, granted) = oneshot::channel();
            match state.line.iter_mut().find(|(other, _)| *other == team) {
                Some((_, waiters)) => {
                    while waiters.pop_front_if(|(_, grant)| grant.is_closed()).is_some() {}
                    waiters.push_back((amount, grant));
                }
                None => state.line.push_back((team, [(amount, grant)].into())),
            }
            state.note_shortage();
            granted
        };
        granted.await.expect("a waiter is kept until it is granted or gone")
    }

    /// For what is in use already, and so cannot be refused.
    pub fn charge(&self, team: Team, amount: usize) -> Share<Team> {
        self.0.lock().rule.take(team.clone(), amount);
        Share { of: self.clone(), team, amount }
    }

    fn admit(&self, state: &mut State<Team>, team: &Team, amount: usize) -> Option<Share<Team>> {
        state.admits(team, amount).then(|| {
            state.rule.take(team.clone(), amount);
            Share { of: self.clone(), team: team.clone(), amount }
        })
    }
}

impl<Team: Clone + Eq + Hash> Share<Team> {
    pub fn amount(&self) -> usize {
        self.amount
    }

    pub fn team_is_at_cap(&self) -> bool {
        let state = self.of.0.lock();
        state.rule.held_by(&self.team) >= state.most_for_a_team
    }

    /// A holder that makes no progress should then give way.
    pub async fn until_others_wait(&self) {
        let mut is_short = self.of.0.lock().is_short.subscribe();
        let _ = is_short.wait_for(|is_short| *is_short).await;
    }

    /// Once the real cost is known. More is never refused.
    pub fn resize(&mut self, amount: usize) {
        *self = self.of.charge(self.team.clone(), amount);
    }
}

impl<Team: Clone + Eq + Hash> Drop for Share<Team> {
    fn drop(&mut self) {
        let (mut state, mut grants) = (self.of.0.lock(), Vec::new());
        state.rule.give_back(self.team.clone(), self.amount);
        while let Some(place) = state.line.iter().position(|(team, waiters)| state.admits(team, waiters[0].0))
            && let Some((team, mut waiters)) = state.line.remove(place)
            && let Some((amount, grant)) = waiters.pop_front()
        {
            if !grant.is_closed() {
                grants.extend(self.of.admit(&mut state, &team, amount).map(|share| (grant, share)));
            }
            state.line.extend((!waiters.is_empty()).then_some((team, waiters)));
        }
        state.note_shortage();
        // A waiter that has just left drops its share here, which takes the lock.
        drop(state);
        grants.into_iter().for_each(|(grant, share)| drop(grant.send(share)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::FutureExt;

    #[test]
    fn a_newcomer_waits_behind_one_request_of_each_greedy_team() {
        let budget = Budget::new(8);
        let mut asked = ["a", "a", "a", "b", "b", "b", "newcomer"].map(|team| Box::pin(budget.take(team, 4)));
        let mut held = Vec::from_iter(asked.iter_mut().map(|asked| asked.now_or_never()));
        assert_eq!(Vec::from_iter((0..7).filter(|n| held[*n].is_some())), [0, 3]);
        assert!(held[0].as_ref().unwrap().until_others_wait().now_or_never().is_some());
        for (ended, next) in [(0, 1), (3, 4), (1, 6)] {
            held[ended] = None;
            held[next] = Some((&mut asked[next]).now_or_never().expect("its turn"));
        }
    }
}
