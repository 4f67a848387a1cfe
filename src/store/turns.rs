//! Bounds how much of a few connections one team's requests can hold or queue for.
use super::{Error, Result};
use crate::model::id::TeamId;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const PATIENCE: Duration = Duration::from_secs(30);

pub struct Turns {
    at_once: usize,
    teams: Mutex<HashMap<TeamId, Weak<Semaphore>>>,
}

impl Turns {
    pub fn new(at_once: usize) -> Arc<Self> {
        Arc::new(Self { at_once, teams: Mutex::default() })
    }

    /// Waits behind the team's own requests alone.
    pub async fn take(&self, team: TeamId) -> Result<OwnedSemaphorePermit> {
        let turn = tokio::time::timeout(PATIENCE, self.of(team).acquire_owned()).await;
        turn.ok().and_then(Result::ok).ok_or(Error::Overloaded)
    }

    fn of(&self, team: TeamId) -> Arc<Semaphore> {
        let mut teams = self.teams.lock().expect("no holder panics");
        teams.get(&team).and_then(Weak::upgrade).unwrap_or_else(|| {
            let turns = Arc::new(Semaphore::new(self.at_once));
            teams.retain(|_, turns| turns.strong_count() > 0);
            teams.insert(team, Arc::downgrade(&turns));
            turns
        })
    }
}
