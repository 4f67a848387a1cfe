//! Why an operation was not done. Each message says what to change.
use crate::model::invalid::{Invalid, ensure};
use crate::store;
use std::time::Duration;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "send a valid token as Authorization: Bearer TOKEN; this one is missing, unknown, revoked or expired"
    )]
    Unauthenticated,
    #[error("{0}")]
    Forbidden(&'static str),
    #[error("verify this account's email before making changes")]
    Unverified,
    /// Names the kind of thing. Another team's is not found either.
    #[error("no such {0}; check the ID")]
    NotFound(&'static str),
    /// Something named in a field, rather than in the path, is not found.
    #[error(transparent)]
    Missing(Invalid),
    /// The request is sound, but what is stored stands in its way.
    #[error(transparent)]
    Conflict(Invalid),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// `reason` names the limit, as [`Invalid::reason`] names a rule.
    #[error("{why}; try again in {} seconds", wait.as_secs_f64().ceil())]
    Throttled { reason: &'static str, why: &'static str, wait: Duration },
    #[error("more work is waiting than the database can take; try again shortly")]
    Overloaded,
    #[error("this process cannot record deliveries; its log has the cause")]
    Stalled,
    #[error("the database is unavailable; try again shortly")]
    Unavailable(#[source] store::Error),
    #[error("something went wrong in Outhook; the operator's log has the cause")]
    Internal(#[source] store::Error),
}

impl Error {
    /// The reason of the conflict when a change's precondition does not hold.
    pub const STALE: &str = "stale";

    pub fn invalid(field: &str, reason: &'static str, message: impl Into<String>) -> Self {
        Self::Invalid(Invalid::new(field, reason, message))
    }

    /// `field` is empty when no one field is at fault.
    pub fn conflict(field: &str, reason: &'static str, message: impl Into<String>) -> Self {
        Self::Conflict(Invalid::new(field, reason, message))
    }
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        match error {
            store::Error::Overloaded => Self::Overloaded,
            store::Error::Stale { setting } => {
                let fix = "it is no longer as it was read; read it again, and send its new ETag as If-Match";
                Self::conflict(setting, Self::STALE, fix)
            }
            store::Error::FormatChanged => Self::conflict(
                "format",
                "format-changed",
                "the format has just been changed or deleted; try again",
            ),
            store::Error::TooManyChanges { wait } => {
                let why = "this account has made too many changes to the team today";
                Self::Throttled { reason: "too-many-changes", why, wait }
            }
            _ if error.is_transient() => Self::Unavailable(error),
            _ => Self::Internal(error),
        }
    }
}

/// As [`ensure`], for a rule about what is stored.
pub fn ensure_state(holds: bool, field: &str, reason: &'static str, fix: &str) -> Result<()> {
    ensure(holds, field, reason, fix).map_err(Error::Conflict)
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
