//! A length of time that a caller sets, and reads back as it was written.
use super::json::serde_as_text;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};

const MAX_TEXT: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeSpan {
    text: String,
    duration: Duration,
}

impl TimeSpan {
    pub fn duration(&self) -> Duration {
        self.duration
    }
}

const NOT_A_SPAN: &str = "write a length of time with its unit, such as 5s, 30m or 4h";

impl FromStr for TimeSpan {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = Some(text.trim()).filter(|text| text.len() <= MAX_TEXT).ok_or(NOT_A_SPAN)?;
        Ok(Self { text: text.into(), duration: humantime::parse_duration(text).map_err(|_| NOT_A_SPAN)? })
    }
}

serde_as_text!(TimeSpan);

impl From<TimeSpan> for String {
    fn from(span: TimeSpan) -> Self {
        span.text
    }
}

impl fmt::Display for TimeSpan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl utoipa::PartialSchema for TimeSpan {
    fn schema() -> RefOr<Schema> {
        let text = ObjectBuilder::new().schema_type(Type::String).examples(["5s"]);
        text.description(Some("A length of time, such as `5s`, `30m` or `1h 30m`")).into()
    }
}

impl utoipa::ToSchema for TimeSpan {}
