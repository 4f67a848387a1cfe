//! When a failed attempt is tried again.
use super::invalid::{Invalid, ensure};
use super::time::Time;
use super::time_span::TimeSpan;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;
use std::fmt;
use std::str::FromStr;
use std::time::{Duration, UNIX_EPOCH};
use strum::{EnumString, IntoStaticStr};

/// What a delivery says for itself when it had nowhere left to go.
pub const DESTINATION_DELETED: &str = "the destination was deleted";
pub const ABANDONED: &str = "abandoned: expired undelivered";
pub const EVENT_UNREADABLE: &str = "not sent: the stored event cannot be read";
pub const PAYLOAD_ERASED: &str = "not sent: the event's data was erased";
const MOST_WAITS: usize = 20;
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
const SHORTEST_HOLD: Duration = Duration::from_secs(1);
const LONGEST_HOLD: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[derive(EnumString, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RetryPolicy {
    Exponential,
    Stepped,
}

/// A policy's name, or 1 to 20 waits of at least `1s`, after the last of which a failure is final
#[derive(Clone, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(untagged)]
pub enum Retry {
    Policy(RetryPolicy),
    Waits(Vec<TimeSpan>),
}

impl Retry {
    pub fn policy(&self) -> Option<RetryPolicy> {
        if let Self::Policy(policy) = self { Some(*policy) } else { None }
    }

    pub fn waits(&self) -> Option<&[TimeSpan]> {
        if let Self::Waits(waits) = self { Some(waits) } else { None }
    }

    pub fn check(&self, expire_after: Duration) -> Result<(), Invalid> {
        let Self::Waits(waits) = self else { return Ok(()) };
        let mut lengths = waits.iter().map(TimeSpan::duration);
        let total = lengths.clone().fold(Duration::ZERO, Duration::saturating_add);
        let fits = (1..=MOST_WAITS).contains(&waits.len()) && lengths.all(|wait| wait >= SHORTEST_WAIT);
        let fix = format_args!("list 1 to {MOST_WAITS} waits of at least 1s each");
        ensure(fits, "retry", "waits-malformed", fix)?;
        let expiry = humantime::format_duration(expire_after);
        let fix = format_args!("keep the waits within {expiry} in all, after which a delivery expires");
        ensure(total <= expire_after, "retry", "waits-outlast-expiry", fix)
    }
}

/// By hand, since serde's error for an untagged enum names no cause.
impl<'de> Deserialize<'de> for Retry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            list @ Value::Array(_) => {
                serde_json::from_value(list).map(Self::Waits).map_err(de::Error::custom)
            }
            name => serde_json::from_value(name).map(Self::Policy).map_err(|_| {
                de::Error::custom(r#"give exponential, stepped, or a list of waits such as ["1m", "30m"]"#)
            }),
        }
    }
}

/// As one text: a policy's name, or waits with commas between them.
impl FromStr for Retry {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let waits = |_| text.split(',').map(str::parse).collect::<Result<_, _>>().map(Self::Waits);
        text.parse().map(Self::Policy).or_else(waits)
    }
}

impl fmt::Display for Retry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Policy(policy) => f.write_str(policy.into()),
            Self::Waits(waits) => {
                f.write_str(&Vec::from_iter(waits.iter().map(TimeSpan::to_string)).join(", "))
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Schedule {
    pub base: Duration,
    pub cap: Duration,
    pub steps: Vec<Duration>,
    pub expire_after: Duration,
}

impl Schedule {
    /// The wait after failed try number `tries`, counted from 1; none when the policy has run out.
    pub fn wait(&self, retry: &Retry, tries: u32, hold: Option<Duration>) -> Option<Duration> {
        let earlier = tries.saturating_sub(1);
        let at_least = |step: Duration| hold.unwrap_or_default().max(step);
        match retry {
            Retry::Policy(RetryPolicy::Exponential) => {
                Some(hold.unwrap_or(self.base.saturating_mul(2_u32.saturating_pow(earlier)).min(self.cap)))
            }
            Retry::Policy(RetryPolicy::Stepped) => self.steps.get(earlier as usize).copied().map(at_least),
            Retry::Waits(waits) => waits.get(earlier as usize).map(TimeSpan::duration).map(at_least),
        }
    }

    /// What a delivery that ran out of time says for itself.
    pub fn abandoned(&self) -> String {
        match self.expire_after.as_secs() {
            seconds if seconds >= 7200 && seconds % 3600 == 0 => {
                format!("{ABANDONED} after {} hours", seconds / 3600)
            }
            _ => format!("{ABANDONED} after {}", humantime::format_duration(self.expire_after)),
        }
    }
}

/// The hold that a `Retry-After` header asks for, if it is whole seconds or an HTTP date.
pub fn retry_after(header: &str, now: Time) -> Option<Duration> {
    let header = header.trim();
    let wait = if !header.is_empty() && header.bytes().all(|b| b.is_ascii_digit()) {
        header.parse().map_or(LONGEST_HOLD, Duration::from_secs)
    } else {
        let date = httpdate::parse_http_date(header).ok()?;
        (Time::EPOCH + date.duration_since(UNIX_EPOCH).ok()?).since(now)
    };
    Some(wait.clamp(SHORTEST_HOLD, LONGEST_HOLD))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const EXPONENTIAL: &Retry = &Retry::Policy(RetryPolicy::Exponential);
    const STEPPED: &Retry = &Retry::Policy(RetryPolicy::Stepped);

    fn defaults() -> Schedule {
        Schedule {
            base: Duration::from_secs(60),
            cap: Duration::from_secs(3600),
            steps: [1, 5, 25, 125, 625].map(Duration::from_secs).into(),
            expire_after: Duration::from_secs(72 * 3600),
        }
    }

    #[test]
    fn each_policy_waits_as_documented() {
        let waits = |policy| -> Vec<_> {
            (1..=8).map_while(|tries| defaults().wait(policy, tries, None)).map(|d| d.as_secs()).collect()
        };
        assert_eq!(waits(EXPONENTIAL), [60, 120, 240, 480, 960, 1920, 3600, 3600]);
        assert_eq!(waits(STEPPED), [1, 5, 25, 125, 625]);
    }

    #[test]
    fn reads_retry_after() {
        let now = "2026-03-01T09:00:00Z".parse().unwrap();
        for (header, seconds) in [
            ("120", Some(120)),
            ("0", Some(1)),
            ("99999999999999999999999", Some(3600)),
            ("Sun, 01 Mar 2026 09:00:30 GMT", Some(30)),
            ("Sunday, 01-Mar-26 09:00:30 GMT", Some(30)),
            ("Sun Mar  1 09:00:30 2026", Some(30)),
            ("Sun, 01 Mar 2026 08:00:00 GMT", Some(1)),
            ("-5", None),
            ("+5", None),
            ("1.5", None),
            ("", None),
        ] {
            assert_eq!(retry_after(header, now).map(|d| d.as_secs()), seconds, "{header}");
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn exponential_waits_grow_up_to_the_cap(tries in prop_oneof![1..40_u32, 1..u32::MAX]) {
            let wait = |tries| defaults().wait(EXPONENTIAL, tries, None).unwrap();
            prop_assert!(wait(tries) <= wait(tries + 1) && wait(tries + 1) <= defaults().cap);
        }

        #[test]
        fn a_hold_replaces_the_wait_but_never_shortens_a_step(tries in 1..=5_u32, header in "[0-9]{1,25}") {
            let (schedule, hold) = (defaults(), retry_after(&header, Time::EPOCH));
            prop_assert!((SHORTEST_HOLD..=LONGEST_HOLD).contains(&hold.unwrap()));
            prop_assert_eq!(schedule.wait(EXPONENTIAL, tries, hold), hold);
            prop_assert_eq!(schedule.wait(STEPPED, tries, hold), hold.max(schedule.wait(STEPPED, tries, None)));
        }
    }
}
