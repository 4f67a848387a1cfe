//! How destinations have been doing.
use super::destination::Destination;
use super::error_code::ErrorCode;
use super::id::{DestinationId, TeamId};
use super::time::Time;
use serde::Serialize;
use utoipa::ToSchema;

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
    /// The same for programs
    #[schema(required)]
    pub last_error_code: Option<ErrorCode>,
    /// The HTTP status of that attempt, if it got one
    #[schema(required)]
    pub last_error_status: Option<u16>,
    #[schema(required)]
    pub last_success_at: Option<Time>,
}

/// A destination that is failing, or has deliveries waiting.
#[derive(Debug)]
pub struct TroubledDestination {
    pub id: DestinationId,
    pub name: String,
    pub team_id: TeamId,
    pub team_name: String,
    pub condition: Condition,
    pub pending: u32,
}

/// What is known of a destination without reading its history.
#[derive(Clone, Copy, Debug)]
pub struct Condition {
    pub disabled: bool,
    pub held_until: Option<Time>,
    pub failing_since: Option<Time>,
    pub is_untried: bool,
}

impl Destination {
    pub fn condition(&self) -> Condition {
        let &Self { disabled, held_until, failing_since, is_untried, .. } = self;
        Condition { disabled, held_until, failing_since, is_untried }
    }
}
