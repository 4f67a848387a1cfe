//! How destinations have been doing.
use super::id::{DestinationId, TeamId};
use super::time::Time;

/// Counting stops here, so that a busy destination does not make its page slow.
pub const MAX_COUNTED: u32 = 1000;

/// How the deliveries created on one UTC day stand now.
#[derive(Clone, Copy, Debug)]
pub struct DayTally {
    pub start: Time,
    pub delivered: u32,
    pub pending: u32,
    pub failed: u32,
}

impl DayTally {
    pub fn total(&self) -> u32 {
        self.delivered + self.pending + self.failed
    }
}

#[derive(Debug)]
pub struct FailingDestination {
    pub id: DestinationId,
    pub name: String,
    pub team_id: TeamId,
    pub team_name: String,
    pub failing_since: Time,
    pub pending: u32,
}
