//! Billing periods: months that begin on a chosen day, at midnight UTC.
use super::time::Time;
use jiff::tz::Offset;

const DAY_MILLIS: i64 = 86_400_000;

/// From `start`, up to but not including `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    pub start: Time,
    pub end: Time,
}

impl Period {
    /// A month too short for `start_day` begins its period on its last day.
    pub fn containing(time: Time, start_day: i8) -> Self {
        let month = Offset::UTC.to_datetime(time.timestamp()).date().first_of_month();
        let start_in = |months_on: i32| {
            let month = month.saturating_add(jiff::Span::new().months(months_on)).first_of_month();
            let first = Offset::UTC.to_timestamp(month.into()).map_or(Time::MAX, Time::from);
            let days = start_day.clamp(1, month.days_in_month()) - 1;
            Time::from_millis(first.millis() + i64::from(days) * DAY_MILLIS)
        };
        match start_in(0) {
            start if start <= time => Self { start, end: start_in(1) },
            end => Self { start: start_in(-1), end },
        }
    }

    /// The start of each of its days.
    pub fn days(self) -> impl Iterator<Item = Time> {
        (self.start.millis()..self.end.millis()).step_by(DAY_MILLIS as usize).map(Time::from_millis)
    }
}

/// The midnight that began `time`'s day. Every period is made of whole days, so usage is summed by day.
pub fn day_of(time: Time) -> Time {
    Time::from_millis(time.millis() - time.millis().rem_euclid(DAY_MILLIS))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn short_months_clamp_the_start_day() {
        for (time, start_day, start, end) in [
            ("2026-12-31T23:59:59.999Z", 1, "2026-12-01", "2027-01-01"),
            ("2027-01-14T00:00:00Z", 15, "2026-12-15", "2027-01-15"),
            ("2027-02-27T23:59:59Z", 31, "2027-01-31", "2027-02-28"),
            ("2027-02-28T00:00:00Z", 31, "2027-02-28", "2027-03-31"),
            ("2028-02-28T12:00:00Z", 30, "2028-01-30", "2028-02-29"),
        ] {
            let midnight = |date| format!("{date}T00:00:00Z").parse().unwrap();
            let expected = Period { start: midnight(start), end: midnight(end) };
            assert_eq!(Period::containing(time.parse().unwrap(), start_day), expected);
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn periods_cover_time_with_no_gap_or_overlap(millis in 0..5_000_000_000_000_i64, day in 1..=31_i8) {
            let time = Time::from_millis(millis);
            let period = Period::containing(time, day);
            prop_assert!(period.days().any(|start| start == day_of(time)));
            prop_assert!((28..=31).contains(&period.days().count()));
            prop_assert_eq!(Period::containing(period.start, day), period);
            prop_assert_eq!(Period::containing(period.end, day).start, period.end);
        }
    }
}
