//! Periods of a history. A list of them is in order, and no two touch.
use crate::model::id::{EventId, Id};
use crate::model::time::{MILLISECOND, Time};
use crate::store::db::Bounds;
use std::ops::Range;

pub type Period = Range<Time>;

pub fn between(since: Option<Time>, until: Option<Time>) -> Period {
    since.unwrap_or(Time::EPOCH)..until.unwrap_or(Time::MAX)
}

pub fn millisecond(time: Time) -> Period {
    time..time + MILLISECOND
}

/// It may be empty.
pub fn overlap(one: &Period, other: &Period) -> Period {
    one.start.max(other.start)..one.end.min(other.end)
}

pub fn union(periods: impl Iterator<Item = Period>) -> Vec<Period> {
    let mut periods: Vec<_> = periods.filter(|period| !period.is_empty()).collect();
    periods.sort_unstable_by_key(|period| period.start);
    periods.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    periods
}

pub fn intersection(ones: &[Period], others: &[Period]) -> Vec<Period> {
    let shared = |one: &Period| {
        let from_there = &others[others.partition_point(|other| other.end <= one.start)..];
        Vec::from_iter(from_there.iter().map(|other| overlap(one, other)).take_while(|both| !both.is_empty()))
    };
    ones.iter().flat_map(shared).collect()
}

/// The periods as ranges of IDs of any kind.
pub fn id_bounds(periods: &[Period]) -> Vec<Bounds> {
    let id = |time| EventId::first_at(time).to_string();
    periods
        .iter()
        .filter(|period| !period.is_empty())
        .map(|period| (id(period.start), id(period.end)))
        .collect()
}
