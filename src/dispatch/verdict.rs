//! What an attempt means for its delivery and for its destination.
use crate::model::attempt::{Attempt, FAILED_TOO_LONG, GONE, Signal};
use crate::model::retry::Schedule;
use crate::model::standing::Standing;
use crate::model::time::Time;
use crate::store::queue::{Effects, Fate};
use crate::store::tenancy::recipients::Recipient;
use std::time::Duration;

const NOTE_A_TRY_EVERY: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct Policy {
    pub schedule: Schedule,
    pub disable_on_gone: bool,
    pub disable_after: Option<Duration>,
}

/// An attempt that has just ended.
pub struct Tried<'a> {
    pub recipient: &'a Recipient,
    pub attempt: &'a Attempt,
    pub signal: Signal,
    pub is_notice: bool,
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
            _ => None,
        };
        let wait = self.schedule.wait(&tried.recipient.destination.retry_policy(), tries, hold);
        wait.map_or(Fate::Failed(None), |wait| {
            Fate::RetryAt((tried.now + wait).min(self.expires_at(started_at)))
        })
    }

    /// Why the attempt holds or disables its destination, if it does.
    pub fn restraints(
        &self,
        &Tried { recipient, attempt, signal, now, .. }: &Tried,
        failing_since: Option<Time>,
    ) -> Effects {
        let signalled = Effects::of_signal(signal, &recipient.destination, now);
        if attempt.succeeded() || signal == Signal::Unusable {
            return signalled;
        }
        let failed_too_long =
            self.disable_after.zip(failing_since).is_some_and(|(limit, since)| now >= since + limit);
        let reasons =
            [(self.disable_on_gone && attempt.status == Some(410), GONE), (failed_too_long, FAILED_TOO_LONG)];
        let reason = reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason));
        Effects { disabled: signalled.disabled.or(reason), ..signalled }
    }
}

impl Tried<'_> {
    /// Where notices go too, one of them may have begun the run of failures, so any later failure can be news.
    pub fn concerns_team(&self, effects: &Effects) -> bool {
        let is_failure = !self.attempt.succeeded() && self.signal != Signal::Unusable;
        let is_news = effects.started_failing || effects.disabled.is_some();
        is_failure && !self.is_notice && (is_news || self.recipient.destination.names_a_notice())
    }

    /// How the destination's row has to change to show how it is doing.
    /// `failed_before` covers a failure too recent for the row to have shown it.
    pub fn health_changes(&self, standing: Standing, failed_before: bool) -> Effects {
        let &Self { recipient, attempt, now, .. } = self;
        let was_failing = recipient.destination.failing_since.is_some();
        let sets_own_pace = !attempt.succeeded() || recipient.destination.pace().is_some();
        let is_noted = recipient.tried_at.is_some_and(|tried_at| now < tried_at + NOTE_A_TRY_EVERY);
        // The operator may have heard that the URL before this one was failing.
        let is_new_url = recipient.destination.url_number > 0 && recipient.standing == Standing::Unproven;
        Effects {
            recovered: attempt.succeeded() && (was_failing || failed_before || is_new_url),
            started_failing: !attempt.succeeded() && (!was_failing || !failed_before),
            standing: (standing != recipient.standing).then_some(standing),
            tried_at: (sets_own_pace && !is_noted).then_some(now),
            ..Effects::default()
        }
    }
}
