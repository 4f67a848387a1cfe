//! Bounds how much of a few connections one team's requests can hold or queue for.
use super::{Error, Result};
use crate::model::fair_share::{Budget, Share};
use crate::model::id::TeamId;
use std::sync::Arc;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(30);

pub struct Turns(Budget<TeamId>);

impl Turns {
    /// A turn may span many uses of a connection, so the pool bounds all teams together.
    pub fn new(at_once: usize) -> Arc<Self> {
        Arc::new(Self(Budget::capped(usize::MAX, at_once)))
    }

    /// Waits behind the team's own requests alone.
    pub async fn take(&self, team: TeamId) -> Result<Share<TeamId>> {
        tokio::time::timeout(PATIENCE, self.0.take(team, 1)).await.map_err(|_| Error::Overloaded)
    }
}
