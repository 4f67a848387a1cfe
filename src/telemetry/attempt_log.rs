//! An attempt's line in the log.
use super::TracedAttempt;
use crate::model::fair_share::FairShare;
use crate::model::id::TeamId;
use crate::mutex::Mutex;

/// Shared fairly among teams, so that one team's outage neither fills the log nor hides another's failure.
const FAILURES_A_SECOND: usize = 100;

/// The second that is being counted, and its lines so far.
pub struct AttemptLog(Mutex<(i64, FairShare<TeamId>)>);

impl Default for AttemptLog {
    fn default() -> Self {
        Self(Mutex::new((0, FairShare::new(FAILURES_A_SECOND))))
    }
}

impl AttemptLog {
    /// A failure within its team's share is logged at level `info`, and any other attempt at `debug`.
    pub fn write(&self, TracedAttempt { subject, destination, delivery, attempt }: TracedAttempt) {
        macro_rules! line {
            ($level:ident) => {
                tracing::$level!(
                    team = %subject.team,
                    event = %subject.event,
                    %delivery,
                    %destination,
                    trace_id = subject.traceparent.map(|parent| hex::encode(parent.trace)),
                    status = attempt.status,
                    error = attempt.unquoted_error(),
                    "attempt {}",
                    if attempt.succeeded() { "succeeded" } else { "failed" }
                )
            };
        }
        if !attempt.succeeded() && self.admits(subject.team, attempt.ended_at().seconds()) {
            line!(info)
        } else {
            line!(debug)
        }
    }

    fn admits(&self, team: TeamId, second: i64) -> bool {
        let (counted, lines) = &mut *self.0.lock();
        if std::mem::replace(counted, second.max(*counted)) < second {
            *lines = FairShare::new(FAILURES_A_SECOND);
        }
        lines.admits(&team).then(|| lines.take(team, 1)).is_some()
    }
}
