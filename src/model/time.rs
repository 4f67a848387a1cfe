//! An instant, as every table stores it.
use super::json::serde_as_text;
use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

pub const MILLISECOND: Duration = Duration::from_millis(1);

/// Milliseconds since 1970 in UTC, within the years that RFC 3339 can spell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, utoipa::ToSchema)]
#[schema(value_type = String, format = DateTime, description = "RFC 3339, with an offset", examples("2026-03-01T09:30:00Z"))]
pub struct Time(i64);

impl Time {
    pub const EPOCH: Self = Self(0);
    /// 0001-01-01T00:00:00Z
    const MIN: Self = Self(-62_135_596_800_000);
    /// 9999-12-30T00:00:00Z
    pub const MAX: Self = Self(253_402_128_000_000);

    pub fn from_millis(millis: i64) -> Self {
        Self(millis.clamp(Self::MIN.0, Self::MAX.0))
    }

    pub fn millis(self) -> i64 {
        self.0
    }

    pub fn seconds(self) -> i64 {
        self.0.div_euclid(1000)
    }

    /// Zero when `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis((self.0 - earlier.0).try_into().unwrap_or(0))
    }

    /// A time by which all of `wait` has passed. Both this time and a sum lose their fraction of a millisecond.
    pub fn after_at_least(self, wait: Duration) -> Self {
        self + wait + 2 * MILLISECOND
    }

    pub fn timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond(self.0).expect("a Time lies within jiff's range")
    }
}

fn whole_millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Self;
    fn add(self, duration: Duration) -> Self {
        Self::from_millis(self.0.saturating_add(whole_millis(duration)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;
    fn sub(self, duration: Duration) -> Self {
        Self::from_millis(self.0.saturating_sub(whole_millis(duration)))
    }
}

impl From<jiff::Timestamp> for Time {
    fn from(timestamp: jiff::Timestamp) -> Self {
        Self::from_millis(timestamp.as_nanosecond().div_euclid(1_000_000) as i64)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.timestamp().fmt(f)
    }
}

const NOT_A_TIME: &str = "write the time in RFC 3339 with an offset, such as 2026-03-01T09:30:00Z";

impl FromStr for Time {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let timestamp: jiff::Timestamp = text.parse().map_err(|_| NOT_A_TIME)?;
        let in_range = (Self::MIN.0..=Self::MAX.0).contains(&timestamp.as_millisecond());
        in_range.then(|| timestamp.into()).ok_or(NOT_A_TIME)
    }
}

serde_as_text!(Time);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_any_offset_and_writes_utc() {
        let time: Time = "2026-03-01T18:30:00.250999+09:00".parse().unwrap();
        assert_eq!(time.to_string(), "2026-03-01T09:30:00.25Z");
    }

    #[test]
    fn refuses_a_time_with_no_offset_or_no_spelling_in_rfc_3339() {
        for text in ["2026-03-01T09:30:00", "2026-03-01", "-000001-01-01T00:00:00Z", "now"] {
            assert!(text.parse::<Time>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_wait_is_not_shortened_by_the_fractions_that_are_lost() {
        let began: jiff::Timestamp = "2026-03-01T09:30:00.000999Z".parse().unwrap();
        let wait = Duration::from_micros(400_999);
        assert!(Time::from(began).after_at_least(wait).timestamp() >= began + wait);
    }

    #[test]
    fn arithmetic_stops_at_the_ends_of_the_range() {
        assert_eq!((Time::EPOCH + Duration::MAX).to_string(), "9999-12-30T00:00:00Z");
        assert_eq!((Time::EPOCH - Duration::MAX).to_string(), "0001-01-01T00:00:00Z");
    }
}
