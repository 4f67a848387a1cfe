//! Sending what is due, for the partitions that this process leads.
//!
//! [`leadership`] runs a [`shift`] for each term. In a shift the [`finder`] reads the queue into the [`lanes`],
//! a [`worker`] starts what the lanes grant, and the [`recorder`] writes what came of it.
mod finder;
mod health;
mod lanes;
mod leadership;
mod recorder;
mod shift;
mod verdict;
mod worker;

pub use health::Health;
pub use verdict::Policy;

use crate::clock::Clock;
use crate::send::Sender;
use crate::store::{self, Store};
use std::sync::Arc;
use std::time::Duration;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

/// Besides the workers': for finding, parking, draining and recording. All partitions share them.
const OTHER_CONNECTIONS: usize = 5;
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct Settings {
    pub workers: usize,
    pub claim_size: usize,
    pub poll_every: Duration,
    pub delivery_deadline: Duration,
    pub lease: Duration,
    pub partitions: u32,
    pub policy: Policy,
}

pub struct Dispatcher {
    pub store: Store,
    pub sender: Sender,
    pub clock: Clock,
    pub health: Health,
    pub settings: Settings,
}

impl Dispatcher {
    /// The task ends after `stop`, once requests in flight are recorded and leadership is given up.
    pub fn start(mut self, stop: CancellationToken) -> store::Result<JoinHandle<()>> {
        let candidate =
            self.store.candidate(self.health.node(), self.settings.lease, self.settings.partitions)?;
        self.store = self.store.reserve(self.settings.workers + OTHER_CONNECTIONS, STATEMENT_TIMEOUT);
        Ok(tokio::spawn(leadership::run(Arc::new(self), candidate, stop)))
    }
}
