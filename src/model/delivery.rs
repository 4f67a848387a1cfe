//! A delivery as its team reads it, and the filters over a team's history.
use super::error_code::ErrorCode;
use super::event::{MAX_NAME, check_type};
use super::id::{DeliveryId, DestinationId, DestinationRef, EventId, TeamId};
use super::invalid::{Invalid, check_text};
use super::labels::MAX_LABEL;
use super::suspension::{Suspension, Suspensions};
use super::time::Time;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use strum::{EnumString, IntoStaticStr, VariantNames};
use utoipa::{IntoParams, ToSchema};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[derive(EnumString, IntoStaticStr, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum DeliveryStatus {
    Pending,
    Delivered,
    Failed,
    Cancelled,
}

/// Why a pending delivery has not gone yet. `retry_after` is the hold after a 429 or AWS's throttling.
/// A pull destination's waits for a `consumer`, and once pulled for its `acknowledgement`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WaitingFor {
    Backoff,
    RetryAfter,
    RateLimit,
    Disabled,
    Capacity,
    Consumer,
    Acknowledgement,
    Order,
    Suspended,
    Proxy,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Delivery {
    pub id: DeliveryId,
    pub event_id: EventId,
    pub event_type: String,
    pub webhook_id: DestinationId,
    pub status: DeliveryStatus,
    /// How many attempts were made
    pub attempts: u32,
    pub created_at: Time,
    #[schema(required)]
    pub last_attempt_at: Option<Time>,
    #[schema(required)]
    pub next_attempt_at: Option<Time>,
    /// The HTTP status of the last attempt, if it got one
    #[schema(required)]
    pub last_status: Option<u16>,
    /// Why the delivery, or else its last attempt, failed
    #[schema(required)]
    pub last_error: Option<String>,
    /// The same for programs
    #[schema(required)]
    pub last_error_code: Option<ErrorCode>,
    /// Only while pending
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub waiting_for: Option<WaitingFor>,
    /// Its event's.
    #[serde(skip)]
    pub dedupe_key: Option<String>,
    /// The operator cancelled it in bulk, so its team cannot send it again.
    #[serde(skip)]
    pub is_withdrawn: bool,
    /// Only while pending: what its expiry counts from.
    #[serde(skip)]
    pub started_at: Option<Time>,
    /// For one that was given up between attempts, how the last of them failed.
    #[serde(skip)]
    pub error_before: Option<(Option<ErrorCode>, String)>,
}

impl Delivery {
    /// A wait makes it pending, whatever became of it before.
    pub fn waiting(self, wait: Option<Wait>, now: Time) -> Self {
        let Some(wait) = wait else { return self };
        Self {
            status: DeliveryStatus::Pending,
            next_attempt_at: wait.next_attempt_at(),
            waiting_for: Some(wait.reason(now)),
            started_at: Some(wait.started_at),
            ..self
        }
    }

    /// Nothing but its turn stands between it and a request.
    pub fn is_free_to_go(&self) -> bool {
        matches!(self.waiting_for, Some(WaitingFor::Capacity | WaitingFor::RateLimit))
    }

    /// A suspension comes before whatever else a pending delivery waits for.
    pub fn under(mut self, suspensions: &Suspensions, team: TeamId, now: Time) -> Self {
        self.started_at = self.started_at.map(|start| suspensions.holds.discount(start, now));
        let suspension = suspensions.affecting(team, now);
        let Some(Suspension { until, .. }) = suspension.filter(|_| self.status == DeliveryStatus::Pending)
        else {
            return self;
        };
        let next_attempt_at = self.next_attempt_at.zip(until).map(|(next, until)| next.max(until));
        Self { next_attempt_at, waiting_for: Some(WaitingFor::Suspended), ..self }
    }
}

/// The request that a webhook would get.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct PulledItem {
    /// The delivery's ID, by which it is acknowledged
    pub id: DeliveryId,
    /// Signed at the time of this pull
    pub headers: BTreeMap<String, String>,
    /// Exactly the text that was signed
    pub body: String,
}

/// The due time of a delivery that waits for an earlier one of its ordering key.
pub const BEHIND_ANOTHER: Time = Time::MAX;

/// What stands between a pending delivery and its next attempt.
pub struct Wait {
    pub started_at: Time,
    pub due_at: Time,
    pub disabled: bool,
    pub held_until: Option<Time>,
    pub rate_limited: bool,
    pub pulled: bool,
}

impl Wait {
    fn next_attempt_at(&self) -> Option<Time> {
        Some(self.due_at)
            .filter(|due_at| *due_at != BEHIND_ANOTHER)
            .map(|due_at| due_at.max(self.held_until.unwrap_or(due_at)))
    }

    fn reason(&self, now: Time) -> WaitingFor {
        if self.disabled {
            WaitingFor::Disabled
        } else if self.due_at == BEHIND_ANOTHER {
            WaitingFor::Order
        } else if self.held_until.is_some_and(|until| until > now) {
            WaitingFor::RetryAfter
        } else if self.pulled {
            if self.due_at > now { WaitingFor::Acknowledgement } else { WaitingFor::Consumer }
        } else if self.due_at > now {
            WaitingFor::Backoff
        } else if self.rate_limited {
            WaitingFor::RateLimit
        } else {
            WaitingFor::Capacity
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DeliveryFilter {
    pub status: Option<DeliveryStatus>,
    /// A destination's ID, or `ext:` and its external ID
    #[serde(rename = "webhook_id")]
    #[param(value_type = Option<String>, pattern = r"^([0-9A-Za-z]{22}|ext:[^\x00]{1,255})$")]
    pub webhook: Option<DestinationRef>,
    pub event_id: Option<EventId>,
    /// Exactly this event type
    #[serde(rename = "type")]
    #[param(pattern = r"^[0-9A-Za-z_-]+(\.[0-9A-Za-z_-]+)*$", max_length = 255)]
    pub event_type: Option<String>,
    /// Created at or after this time
    pub since: Option<Time>,
    /// Created before this time
    pub until: Option<Time>,
    /// Failed at or after this time
    pub failed_since: Option<Time>,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct EventFilter {
    #[serde(skip)]
    pub id: Option<EventId>,
    /// Exactly this event type
    #[serde(rename = "type")]
    #[param(pattern = r"^[0-9A-Za-z_-]+(\.[0-9A-Za-z_-]+)*$", max_length = 255)]
    pub event_type: Option<String>,
    /// The key that it was published with
    #[param(pattern = r"^[^\x00]{1,255}$")]
    pub dedupe_key: Option<String>,
    /// One of its tags
    #[param(pattern = r"^[^\x00]{1,128}$")]
    pub tag: Option<String>,
    /// One of its channels
    #[param(pattern = r"^[^\x00]{1,128}$")]
    pub channel: Option<String>,
    /// Created at or after this time
    pub since: Option<Time>,
    /// Created before this time
    pub until: Option<Time>,
}

impl EventFilter {
    pub fn check(&self) -> Result<(), Invalid> {
        self.event_type.iter().try_for_each(|name| check_type("type", name))?;
        self.dedupe_key.iter().try_for_each(|key| check_text("dedupe_key", key, MAX_NAME))?;
        self.tag.iter().try_for_each(|tag| check_text("tag", tag, MAX_LABEL))?;
        self.channel.iter().try_for_each(|channel| check_text("channel", channel, MAX_LABEL))
    }
}
