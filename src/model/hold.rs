//! The stop on a database that came from a backup. The clocks of expiry and disabling stand still during one.
use super::time::Time;
use serde::Serialize;
use std::time::Duration;
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
pub struct Restored {
    /// When the backup was made or, where that is not known, the time of its newest delivery or audit entry.
    /// What happened later is missing. Null if it has neither
    #[schema(required)]
    pub data_as_of: Option<Time>,
}

#[derive(Clone, Copy, Debug)]
pub struct Hold {
    pub began_at: Time,
    /// The end of time while it lasts.
    pub ends_at: Time,
    pub restored: Restored,
}

/// The latest ones, newest first.
#[derive(Debug, Default)]
pub struct Holds(pub Vec<Hold>);

impl Holds {
    pub fn in_force(&self) -> Option<Hold> {
        self.0.iter().copied().find(|hold| hold.ends_at == Time::MAX)
    }

    /// `start`, moved on by the time held since then.
    pub fn discount(&self, start: Time, now: Time) -> Time {
        self.0.iter().fold(start, |moved, hold| moved + hold.ends_at.min(now).since(hold.began_at.max(start)))
    }

    /// The latest start from which `span` has passed outside any hold.
    pub fn cutoff(&self, span: Duration, now: Time) -> Time {
        self.0.iter().fold(now - span, |cutoff, hold| match hold.ends_at.min(now) {
            ended_at if cutoff < ended_at => cutoff - ended_at.since(hold.began_at),
            _ => cutoff,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn both_ways_of_counting_leave_out_the_time_held(
            edges in prop::collection::btree_set(0..100_i64, 0..7), start in 0..100_i64, span in 1..100_u64
        ) {
            let (edges, now) = (Vec::from_iter(edges.into_iter().map(Time::from_millis)), Time::from_millis(100));
            let hold = |edges: &[Time]| Hold {
                began_at: edges[0],
                ends_at: edges.get(1).copied().unwrap_or(Time::MAX),
                restored: Restored { data_as_of: None },
            };
            let holds = Holds(edges.chunks(2).rev().map(hold).collect());
            let is_free = |at: &Time| !holds.0.iter().any(|hold| (hold.began_at..hold.ends_at).contains(at));
            let has_expired = (start..100).map(Time::from_millis).filter(is_free).count() as u64 >= span;

            let (start, span) = (Time::from_millis(start), Duration::from_millis(span));
            prop_assert_eq!(holds.discount(start, now) + span <= now, has_expired);
            prop_assert_eq!(start <= holds.cutoff(span, now), has_expired);
        }
    }
}
