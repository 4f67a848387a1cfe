//! What an attempt means for its delivery and for its destination.
use crate::model::attempt::{Attempt, Signal};
use crate::model::destination::Destination;
use crate::model::retry::Schedule;
use crate::model::time::Time;
use crate::store::queue::{Effects, Fate};
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Policy {
    pub schedule: Schedule,
    pub disable_on_gone: bool,
    pub disable_after: Option<Duration>,
}

/// An attempt that has just ended.
pub struct Tried<'a> {
    pub destination: &'a Destination,
    pub attempt: &'a Attempt,
    pub signal: Signal,
    pub now: Time,
}

impl Policy {
    pub fn expires_at(&self, started_at: Time) -> Time {
        started_at + self.schedule.expire_after
    }

    /// `tries` counts this one. A wait never passes the expiry, so that the delivery is abandoned on time.
    pub fn fate(&self, tried: &Tried, tries: u32, started_at: Time) -> Fate {
        let hold = match tried.signal {
            _ if tried.attempt.succeeded() => return Fate::Delivered,
            Signal::Unusable => return Fate::Failed(None),
            Signal::Hold(hold) => Some(hold),
            Signal::None | Signal::TimedOut | Signal::Dead | Signal::Pause(_) => None,
        };
        let wait = self.schedule.wait(tried.destination.retry_policy(), tries, hold);
        wait.map_or(Fate::Failed(None), |wait| {
            Fate::RetryAt((tried.now + wait).min(self.expires_at(started_at)))
        })
    }

    /// `failed_before` covers a failure too recent for the destination's row to have shown it.
    pub fn effects(&self, tried: &Tried, failed_before: bool) -> Effects {
        let &Tried { destination, attempt, signal, now } = tried;
        if attempt.succeeded() || signal == Signal::Unusable {
            let was_failing = destination.failing_since.is_some() || failed_before;
            return Effects { recovered: attempt.succeeded() && was_failing, ..Effects::default() };
        }
        let failed_too_long = self
            .disable_after
            .zip(destination.failing_since)
            .is_some_and(|(limit, since)| now >= since + limit);
        let reasons = [
            (signal == Signal::Dead, Signal::DEAD),
            (self.disable_on_gone && attempt.status == Some(410), "the receiver answered 410 Gone"),
            (failed_too_long, "every attempt failed for too long"),
        ];
        Effects {
            recovered: false,
            started_failing: destination.failing_since.is_none() || !failed_before,
            held_until: if let Signal::Hold(hold) = signal { Some(now + hold) } else { None },
            disabled: reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason)),
        }
    }
}
