//! Alerts about a destination, which the operator's team gets, and the notices of them that its own team may ask for.
use super::destination::Destination;
use super::id::{DestinationId, Id, TeamId};
use super::time::Time;
use std::time::Duration;
use strum::{EnumString, IntoStaticStr};

/// After a report of failed deliveries, further ones are counted for this long and reported together.
pub const QUIET: Duration = Duration::from_secs(3600);

pub const FAILING: &str = "outhook.destination.failing";
pub const RECOVERED: &str = "outhook.destination.recovered";
pub const DISABLED: &str = "outhook.destination.disabled";
pub const NOTICES: [&str; 3] = [FAILING, RECOVERED, DISABLED];

pub fn is_notice(event_type: &str) -> bool {
    NOTICES.contains(&event_type)
}

impl Destination {
    pub fn names_a_notice(&self) -> bool {
        self.event_types.iter().flatten().any(|name| is_notice(name))
    }

    /// Whether this is a notice that it must not get, whatever its patterns match: one that it does not name, or one
    /// about itself. A notice is tagged with the destination that it is about.
    pub fn is_spared(&self, event_type: &str, tags: &[String]) -> bool {
        let is_named = || self.event_types.iter().flatten().any(|name| name == event_type);
        is_notice(event_type)
            && self.team_id != TeamId::OPERATOR
            && (!is_named() || tags.iter().any(|tag| tag == self.id.as_str()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum AlertKind {
    /// Deliveries were given up.
    Failed,
    /// Attempts have been failing with no success between them, or have stopped doing so.
    Failing,
    Disabled,
}

/// What is noted of one kind of alert at one destination, beside that destination's state now.
#[derive(Clone, Debug)]
pub struct Case {
    pub kind: AlertKind,
    /// Occurrences since the last report.
    pub unreported: u64,
    pub reported_at: Option<Time>,
    pub failing_since: Option<Time>,
    pub disabled: bool,
    pub disabled_reason: Option<String>,
    /// Something other than a notice has failed. Until then the team hears nothing, so notices cannot loop.
    pub concerns_team: bool,
    pub team_was_told: bool,
}

/// Whom a case is about. With a [`Report`], it is the data of an alert or a notice.
#[derive(serde::Serialize)]
pub struct AlertDetails {
    pub team_id: TeamId,
    pub external_id: Option<String>,
    pub webhook_id: DestinationId,
    pub webhook_external_id: Option<String>,
    pub webhook_name: String,
    /// Masked. None for kind `pull`, and for a destination that cannot be decrypted.
    pub webhook_url: Option<String>,
    pub last_error: Option<String>,
    #[serde(skip)]
    pub team_name: String,
    #[serde(skip)]
    pub channels: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(untagged)]
pub enum Report {
    Failed { deliveries: u64 },
    Failing { since: Time },
    Recovered {},
    Disabled { reason: String },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    Close,
    ReviewAt(Time),
    /// Nothing more to say until the destination changes course.
    Rest,
}

impl Case {
    pub fn review(&self, failing_after: Duration, now: Time) -> (Option<Report>, Next) {
        let quiet_until = self.reported_at.map(|at| at + QUIET).filter(|until| now < *until);
        match (self.kind, self.failing_since, self.reported_at) {
            (AlertKind::Failing, None, None) => (None, Next::Close),
            (AlertKind::Failing, None, Some(_)) => (Some(Report::Recovered {}), Next::Close),
            (AlertKind::Failing, Some(_), Some(_)) => (None, Next::Rest),
            // Nothing is being tried. Its first failure after it is enabled opens a new case.
            (AlertKind::Failing, Some(_), None) if self.disabled => (None, Next::Close),
            (AlertKind::Failing, Some(since), None) if now < since + failing_after => {
                (None, Next::ReviewAt(since + failing_after))
            }
            (AlertKind::Failing, Some(since), None) => (Some(Report::Failing { since }), Next::Rest),
            _ if let Some(until) = quiet_until => (None, Next::ReviewAt(until)),
            _ if self.unreported == 0 => (None, Next::Close),
            (AlertKind::Failed, ..) => {
                (Some(Report::Failed { deliveries: self.unreported }), Next::ReviewAt(now + QUIET))
            }
            (AlertKind::Disabled, ..) => {
                (self.disabled_reason.clone().map(|reason| Report::Disabled { reason }), Next::Close)
            }
        }
    }

    /// What the destination's own team hears, at the review that gave the operator `report`.
    pub fn notice(&self, report: Option<&Report>) -> Option<Report> {
        match report {
            Some(Report::Failed { .. }) => None,
            Some(Report::Recovered {}) => report.filter(|_| self.team_was_told).cloned(),
            _ if self.team_was_told || !self.concerns_team => None,
            Some(report) => Some(report.clone()),
            // When the operator heard, only notices had failed.
            None if self.kind == AlertKind::Failing && self.reported_at.is_some() => {
                self.failing_since.map(|since| Report::Failing { since })
            }
            None => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FAILING_AFTER: Duration = Duration::from_secs(300);

    fn case(kind: AlertKind) -> Case {
        Case {
            kind,
            unreported: 7,
            reported_at: None,
            failing_since: Some(Time::EPOCH),
            disabled: false,
            disabled_reason: None,
            concerns_team: true,
            team_was_told: false,
        }
    }

    #[test]
    fn failed_deliveries_are_reported_at_once_and_then_hourly() {
        let (start, later) = (Time::EPOCH, Time::EPOCH + QUIET);
        let report = Some(Report::Failed { deliveries: 7 });
        assert_eq!(
            case(AlertKind::Failed).review(FAILING_AFTER, start),
            (report.clone(), Next::ReviewAt(later))
        );
        let told = Case { reported_at: Some(start), ..case(AlertKind::Failed) };
        assert_eq!(told.review(FAILING_AFTER, start + FAILING_AFTER), (None, Next::ReviewAt(later)));
        assert_eq!(told.review(FAILING_AFTER, later).0, report);
        assert_eq!(Case { unreported: 0, ..told }.review(FAILING_AFTER, later), (None, Next::Close));
    }

    #[test]
    fn recovery_is_reported_only_after_failing_was() {
        let (failing, due) = (case(AlertKind::Failing), Time::EPOCH + FAILING_AFTER);
        assert_eq!(failing.review(FAILING_AFTER, Time::EPOCH), (None, Next::ReviewAt(due)));
        assert_eq!(
            failing.review(FAILING_AFTER, due),
            (Some(Report::Failing { since: Time::EPOCH }), Next::Rest)
        );
        let mended = Case { failing_since: None, ..failing };
        assert_eq!(mended.review(FAILING_AFTER, due), (None, Next::Close));
        assert_eq!(
            Case { reported_at: Some(due), ..mended }.review(FAILING_AFTER, due).0,
            Some(Report::Recovered {})
        );
    }
}
