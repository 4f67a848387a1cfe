//! A period to choose: so many hours back from now, which means the same in every time zone.
use super::form::Choice;
use super::parts::duration;
use crate::console::i18n::{Language, t};
use crate::model::time::Time;
use std::time::Duration;

const HOURS: [u64; 5] = [1, 24, 7 * 24, 14 * 24, 30 * 24];

pub fn choices(language: Language) -> [Choice; 5] {
    let label = |hours| t!(language, "time-last", duration = duration(language, Duration::from_hours(hours)));
    HOURS.map(|hours| (hours.to_string(), label(hours)))
}

pub fn start(hours: u16, now: Time) -> Time {
    now - Duration::from_hours(hours.into())
}
