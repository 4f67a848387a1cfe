//! Choosing a period: so many hours back from now, or from one time to another.
use super::form::{Choice, Form, Values};
use super::parts::duration;
use crate::console::i18n::{Language, t};
use crate::model::invalid::Invalid;
use crate::model::time::Time;
use maud::{Markup, html};
use std::time::Duration;

const HOURS: [u64; 5] = [1, 24, 7 * 24, 14 * 24, 30 * 24];

pub fn choices(language: Language) -> [Choice; 5] {
    let label = |hours| t!(language, "time-last", duration = duration(language, Duration::from_hours(hours)));
    HOURS.map(|hours| (hours.to_string(), label(hours)))
}

pub fn start(hours: u16, now: Time) -> Time {
    now - Duration::from_hours(hours.into())
}

pub fn ends(form: &Form) -> Markup {
    html! { (form.time("since", "field-since")) (form.end("until", "field-until")) }
}

pub fn read_ends(values: &Values) -> Result<(Option<Time>, Option<Time>), Invalid> {
    match (values.time("since")?, values.end("until")?) {
        (Some(since), Some(until)) if until <= since => {
            Err(Invalid::new("until", "until-before-since", "give an until that is after since"))
        }
        ends => Ok(ends),
    }
}
