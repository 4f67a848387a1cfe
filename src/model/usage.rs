//! Usage records, and what a record means beside the stored one of its ID.
use super::invalid::{Invalid, check_text, ensure};
use super::money::{Amount, Currency};
use super::time::Time;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;
use std::time::Duration;
use strum::{EnumString, IntoStaticStr};
use utoipa::{IntoParams, ToSchema};

pub const MAX_USAGE_RECORDS: usize = 1000;
/// Far longer than a period, so that a repeat with its `occurred_at` can never count twice in the present one.
pub const USAGE_KEPT_FOR: Duration = Duration::from_hours(90 * 24);
const MAX_AHEAD: Duration = Duration::from_hours(31 * 24);
const MAX_USAGE_ID: usize = 255;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Category {
    Traffic,
    Compute,
    PlatformFee,
    FlatRateCdn,
    OperatorCredit,
}

/// A record as it is reported.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct UsageRecord {
    /// A repeat within the team is a no-op, for 90 days
    #[schema(min_length = 1, max_length = 255)]
    pub id: String,
    pub category: Category,
    #[schema(schema_with = number_or_string)]
    pub amount_minor: Amount,
    /// Decides the period; at most 31 days ahead. If left out, now, or the time of the record that it revises
    pub occurred_at: Option<Time>,
    /// A higher one replaces the record of this `id`, and a lower one is ignored; 0 if left out
    pub revision: Option<i64>,
    /// The record is refused unless this is its period's currency
    #[schema(value_type = Option<String>)]
    pub currency: Option<Currency>,
}

pub fn number_or_string() -> utoipa::openapi::Object {
    use utoipa::openapi::schema::{ObjectBuilder, SchemaType, Type};
    ObjectBuilder::new()
        .schema_type(SchemaType::from_iter([Type::Number, Type::String]))
        .description(Some("An exact decimal of up to 6 places; a negative one corrects earlier usage"))
        .build()
}

#[derive(Clone, Debug, PartialEq)]
pub struct StoredUsage {
    pub id: String,
    pub category: Category,
    pub amount_minor: Amount,
    pub occurred_at: Time,
    pub revision: i64,
    /// Its period's usage summed to zero in this currency, and the period then took another. It no longer counts.
    pub former_currency: Option<Currency>,
}

impl StoredUsage {
    /// What it adds to spend. Fees are fixed, and operator credits come off the invoice later.
    pub fn metered(&self) -> Amount {
        match self.category {
            Category::Traffic | Category::Compute if self.former_currency.is_none() => self.amount_minor,
            _ => Amount::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "revision {0} is stored with another category, amount or time; give it a higher revision to replace that"
    )]
    Changed(i64),
    #[error("its period counts in {}; report it in that currency", .0.code())]
    Currency(Currency),
}

/// What became of one record of a report.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reported {
    /// It was new, or a higher revision.
    Accepted,
    /// It was an exact repeat, or a lower revision.
    Duplicate,
    Refused(Refusal),
}

impl UsageRecord {
    pub fn check(&self, now: Time) -> Result<(), Invalid> {
        let is_near = self.occurred_at.is_none_or(|time| time <= now + MAX_AHEAD);
        ensure(is_near, "occurred_at", "too-far-ahead", "set occurred_at at most 31 days ahead")?;
        check_text("id", &self.id, MAX_USAGE_ID)
    }

    /// What to store in place of `stored`, if anything.
    pub fn replacing(
        &self,
        stored: Option<&StoredUsage>,
        now: Time,
        currency_at: impl Fn(Time) -> Currency,
    ) -> Result<Option<StoredUsage>, Refusal> {
        let new = StoredUsage {
            id: self.id.clone(),
            category: self.category,
            amount_minor: self.amount_minor,
            occurred_at: self.occurred_at.or(stored.map(|old| old.occurred_at)).unwrap_or(now),
            revision: self.revision.unwrap_or(0),
            former_currency: None,
        };
        let require = |currency| match self.currency {
            Some(given) if given != currency => Err(Refusal::Currency(currency)),
            _ => Ok(()),
        };
        match stored {
            Some(old) if new.revision < old.revision => Ok(None),
            Some(old) if new.revision == old.revision => {
                let currency = old.former_currency.unwrap_or_else(|| currency_at(old.occurred_at));
                if *old != (StoredUsage { former_currency: old.former_currency, ..new }) {
                    return Err(Refusal::Changed(old.revision));
                }
                require(currency).map(|()| None)
            }
            _ => require(currency_at(new.occurred_at)).map(|()| Some(new)),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct UsageFilter {
    /// Occurred at or after this time
    pub since: Option<Time>,
    /// Occurred before this time
    pub until: Option<Time>,
    pub category: Option<Category>,
}

/// A record's place in its team's list: its time, and then its ID.
#[derive(Clone, Debug)]
pub struct UsageCursor(pub Time, pub String);

impl fmt::Display for UsageCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0.millis(), URL_SAFE_NO_PAD.encode(&self.1))
    }
}

impl FromStr for UsageCursor {
    type Err = ();
    fn from_str(text: &str) -> Result<Self, ()> {
        let read = || {
            let (millis, id) = text.split_once('.')?;
            let id = String::from_utf8(URL_SAFE_NO_PAD.decode(id).ok()?).ok()?;
            check_text("id", &id, MAX_USAGE_ID).ok()?;
            Some(Self(Time::from_millis(millis.parse().ok()?), id))
        };
        read().ok_or(())
    }
}
