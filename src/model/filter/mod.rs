//! Choosing events by their content.
//!
//! A [`Filter`] is the text that a caller gave. [`compile`](Filter::compile) makes a [`Pattern`] of it, and [`judge`]
//! holds an event against any number of those.
mod compile;
mod matching;
mod node;
mod scalar;
#[cfg(test)]
mod tests;

pub use compile::Pattern;
pub use matching::judge;
pub use node::{Meter, Stopped};

use super::invalid::Invalid;
use super::json::{in_plain_words, well_formed};
use aws_lc_rs::digest::{SHA256, digest};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use std::fmt;
use std::str::FromStr;

/// Chooses events by content. Its fields are `type`, `data`, `channels` and `tags`
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
#[schema(value_type = Object, example = json!({"data": {"amount": {"$gte": 100}}}))]
pub struct Filter(Box<RawValue>);

impl Filter {
    /// JSON with no white space, and with each number as it was written.
    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    /// It stands for no filter.
    pub fn is_empty(&self) -> bool {
        self.as_str() == "{}"
    }

    pub fn id(&self) -> FilterId {
        let hash = digest(&SHA256, self.as_str().as_bytes());
        FilterId(u128::from_be_bytes(*hash.as_ref().first_chunk().expect("a hash has 32 bytes")))
    }
}

impl FromStr for Filter {
    type Err = Invalid;

    /// Takes any JSON. The rules are [`Filter::compile`]'s.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        serde_json::from_str::<&RawValue>(text).map_err(|error| {
            let fix = format!("write filter as JSON: {}", in_plain_words(text, &error));
            Invalid::new("filter", "filter-not-json", fix)
        })?;
        let (mut compact, mut is_in_text, mut is_escaped) = (well_formed(text).into_owned(), false, false);
        compact.retain(|character| {
            is_in_text ^= character == '"' && !is_escaped;
            is_escaped = character == '\\' && !is_escaped;
            is_in_text || !character.is_ascii_whitespace()
        });
        Ok(Self(RawValue::from_string(compact).expect("it has only lost white space")))
    }
}

impl<'de> Deserialize<'de> for Filter {
    fn deserialize<D: Deserializer<'de>>(given: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(given)?.get().parse().map_err(serde::de::Error::custom)
    }
}

impl PartialEq for Filter {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

/// A hash of a filter's text, so it stands for one filter for ever, also after a restore.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FilterId(u128);

impl fmt::Display for FilterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl FromStr for FilterId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u128::from_str_radix(text, 16).map(Self)
    }
}
