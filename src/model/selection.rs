//! Which events a bulk action takes.

use super::destination::{Destination, check_event_types};
use super::invalid::{Invalid, ensure};
use super::time::{MILLISECOND, Time};
use serde_json::{Value, json};
use std::ops::Range;

#[derive(Clone, Debug)]
pub struct Selection {
    pub created: Range<Time>,
    /// Names and prefixes, as in a destination's `event_types`. None takes every type.
    pub types: Option<Vec<String>>,
}

impl Selection {
    /// It stops at the present, which lets a walk over it end however fast events arrive.
    pub fn new(
        since: Time,
        until: Option<Time>,
        types: Option<Vec<String>>,
        now: Time,
    ) -> Result<Self, Invalid> {
        let fix = "give an until that is after since";
        ensure(until.is_none_or(|until| since <= until), "until", "until-before-since", fix)?;
        if let Some(types) = &types {
            check_event_types(types).map_err(|fault| Invalid { field: "types".into(), ..fault })?;
        }
        Ok(Self { created: since..until.unwrap_or(Time::MAX).min(now + MILLISECOND), types })
    }

    /// As the audit log records it.
    pub fn request(&self) -> Value {
        json!({"since": self.created.start, "until": self.created.end, "types": self.types})
    }

    pub fn takes(&self, event_type: &str) -> bool {
        is_among(event_type, self.types.as_deref())
    }
}

impl Destination {
    /// The rule by which a publish, in SQL, finds its recipients.
    pub fn wants(&self, event_type: &str, channels: &[String]) -> bool {
        is_among(event_type, self.event_types.as_deref())
            && self.channels.as_ref().is_none_or(|own| own.iter().any(|channel| channels.contains(channel)))
    }

    /// Whether it takes any event type of this name or prefix.
    pub fn takes_any(&self, pattern: &str) -> bool {
        let overlaps = |own: &String| matches(own, pattern) || matches(pattern, own);
        self.event_types.as_ref().is_none_or(|own| own.iter().any(overlaps))
    }
}

fn is_among(event_type: &str, patterns: Option<&[String]>) -> bool {
    patterns.is_none_or(|patterns| patterns.iter().any(|pattern| matches(pattern, event_type)))
}

/// `pattern` is a name, or a prefix such as `vm.*`.
pub fn matches(pattern: &str, event_type: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == event_type, |prefix| event_type.starts_with(prefix))
}
