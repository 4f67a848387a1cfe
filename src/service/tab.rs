//! What one request holds in memory, first its body and then its reply, and whose share that is.
use crate::model::fair_share::{Budget, Share};
use crate::model::id::{AccountId, TeamId};
use crate::model::token::TokenHash;
use crate::mutex::Mutex;
use futures_util::future::{BoxFuture, FutureExt, Shared};
use std::sync::{Arc, MutexGuard};
use std::time::Duration;
use tokio::time::timeout;

/// Long enough for stalled clients to be cut off.
const PATIENCE: Duration = Duration::from_secs(4);

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Payer {
    /// Its members and its consumers, together.
    Team(TeamId),
    /// One of the platform's keys, apart for each team that it acts for.
    Key(TokenHash, Option<String>),
    /// Outside any team.
    Account(AccountId),
    /// All who are unknown, or lack the role for what they ask.
    Strangers,
}

#[derive(Clone)]
pub struct Tab(Arc<(Budget<Payer>, Mutex<State>)>);

struct State {
    /// Finding it may take a read, so it is asked for only when there is something to charge.
    payer: Option<Shared<BoxFuture<'static, Payer>>>,
    share: Option<Share<Payer>>,
    expected: usize,
}

impl Tab {
    /// Replies this small go into the socket's buffer at once, and are bounded by the number of connections.
    pub const UNCOUNTED: usize = 32 << 10;

    /// `expected` is the size of the reply, where that is known.
    pub fn new(memory: &Budget<Payer>, expected: usize) -> Self {
        Self(Arc::new((memory.clone(), Mutex::new(State { payer: None, share: None, expected }))))
    }

    /// Says who pays. False if the expected reply finds no room.
    pub async fn open(&self, payer: impl Future<Output = Payer> + Send + 'static) -> bool {
        self.state().payer = Some(payer.boxed().shared());
        let expected = self.state().expected;
        expected == 0 || self.hold(expected).await
    }

    /// Holds that many bytes from now on, if the payer is admitted soon. What was admitted once may change its size.
    pub async fn hold(&self, bytes: usize) -> bool {
        if self.try_hold(bytes).await {
            return true;
        }
        let share = timeout(PATIENCE, self.memory().take(self.payer().await, bytes)).await;
        share.map(|share| self.state().share = Some(share)).is_ok()
    }

    /// The same with no wait.
    pub async fn try_hold(&self, bytes: usize) -> bool {
        let payer = self.payer().await;
        let share = &mut self.state().share;
        match share {
            Some(share) => share.resize(bytes),
            None => *share = self.memory().try_take(&payer, bytes),
        }
        share.is_some()
    }

    /// Holds them whether or not there is room.
    pub async fn charge(&self, bytes: usize) {
        let share = self.memory().charge(self.payer().await, bytes);
        self.state().share = Some(share);
    }

    /// Hands over all that is held.
    pub fn close(&self) -> Option<Share<Payer>> {
        self.state().share.take()
    }

    pub fn memory(&self) -> &Budget<Payer> {
        &self.0.0
    }

    async fn payer(&self) -> Payer {
        let payer = self.state().payer.clone();
        let Some(payer) = payer else { return Payer::Strangers };
        payer.await
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.1.lock()
    }
}
