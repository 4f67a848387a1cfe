//! Bytes of memory that teams wait for in turn, under the rule of fair shares.
use crate::model::fair_share::FairShare;
use crate::model::id::TeamId;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use tokio::sync::{oneshot, watch};

pub struct Budget {
    state: Mutex<State>,
    is_short: watch::Sender<bool>,
}

struct State {
    bytes: FairShare<TeamId>,
    line: VecDeque<(TeamId, VecDeque<Waiter>)>,
}

type Waiter = (usize, oneshot::Sender<Charge>);

/// Given back when it is dropped.
pub struct Charge {
    budget: Arc<Budget>,
    team: TeamId,
    bytes: usize,
}

impl Budget {
    pub fn new(bytes: usize) -> Arc<Self> {
        let state = State { bytes: FairShare::new(bytes), line: VecDeque::new() };
        Arc::new(Self { state: state.into(), is_short: watch::Sender::new(false) })
    }

    pub async fn take(self: &Arc<Self>, team: TeamId, bytes: usize) -> Charge {
        let (waiter, charge) = oneshot::channel();
        self.change(|State { line, .. }| match line.iter_mut().find(|(other, _)| *other == team) {
            Some((_, waiters)) => waiters.push_back((bytes, waiter)),
            None => line.push_back((team, [(bytes, waiter)].into())),
        });
        charge.await.expect("a waiter stays in line until its turn")
    }

    /// Then serves whom the rule admits. A team that is served goes to the end of the line.
    fn change(self: &Arc<Self>, change: impl FnOnce(&mut State)) {
        let (mut state, mut served) = (self.state(), Vec::new());
        change(&mut state);
        while state.bytes.free() > 0
            && let Some(place) = state.line.iter().position(|(team, _)| state.bytes.admits(team))
            && let Some((team, mut waiters)) = state.line.remove(place)
        {
            if let Some((bytes, waiter)) =
                std::iter::from_fn(|| waiters.pop_front()).find(|it| !it.1.is_closed())
            {
                state.bytes.take(team, bytes);
                served.push((waiter, Charge { budget: self.clone(), team, bytes }));
            }
            state.line.extend((!waiters.is_empty()).then_some((team, waiters)));
        }
        // With more than this free, whoever waits does so for its own share alone.
        let is_short = !state.line.is_empty() && state.bytes.free() < state.bytes.capacity() / 4;
        self.is_short.send_if_modified(|was| std::mem::replace(was, is_short) != is_short);
        drop(state);
        // If a waiter has left just now, dropping its charge passes that on.
        served.into_iter().for_each(|(waiter, charge)| drop(waiter.send(charge)));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }
}

impl Charge {
    /// A holder that makes no progress should then give way.
    pub async fn until_others_wait(&self) {
        let _ = self.budget.is_short.subscribe().wait_for(|is_short| *is_short).await;
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.budget.change(|state| state.bytes.give_back(self.team, self.bytes));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{id::Id, time::Time};
    use futures_util::FutureExt;

    #[test]
    fn a_newcomer_waits_behind_one_request_of_each_greedy_team() {
        let (budget, [a, b, newcomer]) = (Budget::new(8), [(); 3].map(|()| TeamId::new(Time::EPOCH)));
        let mut asked = [a, a, a, b, b, b, newcomer].map(|team| Box::pin(budget.take(team, 4)));
        let mut held = Vec::from_iter(asked.iter_mut().map(|asked| asked.now_or_never()));
        assert_eq!(Vec::from_iter((0..7).filter(|n| held[*n].is_some())), [0, 3]);
        assert!(held[0].as_ref().unwrap().until_others_wait().now_or_never().is_some());
        for (ended, next) in [(0, 1), (3, 4), (1, 6)] {
            held[ended] = None;
            held[next] = Some((&mut asked[next]).now_or_never().expect("its turn"));
        }
    }
}
