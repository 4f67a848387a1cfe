//! How destinations have been doing.
use super::id::{DestinationId, TeamId};
use super::time::Time;
use serde::Serialize;
use utoipa::ToSchema;

/// Counting a failing destination's backlog stops here, so that a long one does not make the overview slow.
pub const MAX_COUNTED: u32 = 1000;

/// How the deliveries created in one period, such as a UTC day, stand now.
#[derive(Clone, Copy, Debug)]
pub struct DayTally {
    pub start: Time,
    pub delivered: u32,
    pub pending: u32,
    pub failed: u32,
    pub cancelled: u32,
}

impl DayTally {
    pub fn total(&self) -> u32 {
        self.delivered + self.pending + self.failed + self.cancelled
    }
}

/// How a destination's deliveries of a period stand, and how it is doing now.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = WebhookStats)]
pub struct Stats {
    pub pending: u32,
    pub delivered: u32,
    pub failed: u32,
    pub cancelled: u32,
    /// When the present unbroken run of failures began
    #[schema(required)]
    pub failing_since: Option<Time>,
    /// Why its latest failed attempt failed, also if others have succeeded since
    #[schema(required)]
    pub last_error: Option<String>,
    #[schema(required)]
    pub last_success_at: Option<Time>,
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
