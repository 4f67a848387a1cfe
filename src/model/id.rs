//! Public IDs: 8 base-62 digits of Unix milliseconds, then 14 random ones.
//! The text is the ID, so plain SQL can make one and both engines sort it bytewise.
use super::json::serde_as_text;
use super::time::Time;
use aws_lc_rs::digest::{SHA256, digest};
use rand::distr::{Alphanumeric, Distribution};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;
use std::str::FromStr;
use std::sync::atomic::{AtomicUsize, Ordering};

pub const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const LENGTH: usize = 22;
pub const TIME_DIGITS: usize = 8;
const LAST_MILLISECOND: i64 = 62_i64.pow(TIME_DIGITS as u32) - 1;

#[derive(Debug, thiserror::Error)]
#[error("an ID is 22 characters of 0-9, A-Z and a-z")]
pub struct NotAnId;

fn first_at(time: Time) -> [u8; LENGTH] {
    let mut id = [b'0'; LENGTH];
    let mut millis = time.millis().clamp(0, LAST_MILLISECOND);
    for digit in id[..TIME_DIGITS].iter_mut().rev() {
        *digit = DIGITS[(millis % 62) as usize];
        millis /= 62;
    }
    id
}

fn random_at(time: Time) -> [u8; LENGTH] {
    let mut id = first_at(time);
    let mut rng = rand::rng();
    id[TIME_DIGITS..].fill_with(|| Alphanumeric.sample(&mut rng));
    id
}

fn time_of(id: &[u8; LENGTH]) -> Time {
    let value = |digit: &u8| DIGITS.partition_point(|other| other < digit) as i64;
    Time::from_millis(id[..TIME_DIGITS].iter().fold(0, |millis, digit| millis * 62 + value(digit)))
}

fn parse(text: &str) -> Result<[u8; LENGTH], NotAnId> {
    let id: [u8; LENGTH] = text.as_bytes().try_into().map_err(|_| NotAnId)?;
    id.iter().all(u8::is_ascii_alphanumeric).then_some(id).ok_or(NotAnId)
}

/// What every kind of ID can do.
pub trait Id: Copy + Ord + FromStr<Err = NotAnId> + fmt::Display + Send + Sync + 'static {
    fn new(now: Time) -> Self;
    /// Sorts before every ID made at `time` or later, so that a time filter is a range of IDs.
    fn first_at(time: Time) -> Self;
    fn as_str(&self) -> &str;
}

macro_rules! ids {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, utoipa::ToSchema)]
        #[schema(value_type = String, pattern = "^[0-9A-Za-z]{22}$")]
        pub struct $name([u8; LENGTH]);

        impl Id for $name {
            fn new(now: Time) -> Self {
                Self(random_at(now))
            }

            fn first_at(time: Time) -> Self {
                Self(first_at(time))
            }

            fn as_str(&self) -> &str {
                str::from_utf8(&self.0).expect("an ID is ASCII")
            }
        }

        impl FromStr for $name {
            type Err = NotAnId;
            fn from_str(text: &str) -> Result<Self, NotAnId> {
                parse(text).map(Self)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.as_str())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.as_str())
            }
        }

        serde_as_text!($name);
    )*};
}

ids!(TeamId, AccountId, MemberId, TokenId, DestinationId, EventId, DeliveryId, AttemptId, AuditId, FormatId);

impl TeamId {
    /// The built-in team `ext:outhook`, which hears of trouble. The first migration creates it.
    pub const OPERATOR: Self = Self([b'0'; LENGTH]);
}

impl AuditId {
    /// Three digits count the IDs that this process makes, so that those of one millisecond keep their order.
    pub fn in_sequence(now: Time) -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let (mut id, made) = (random_at(now), MADE.fetch_add(1, Ordering::Relaxed));
        id[TIME_DIGITS..][..3].copy_from_slice(&[62 * 62, 62, 1].map(|unit| DIGITS[made / unit % 62]));
        Self(id)
    }
}

impl EventId {
    pub fn created_at(self) -> Time {
        time_of(&self.0)
    }
}

impl DeliveryId {
    /// The same wherever it is worked out, so that a delivery has its ID before it has a row. It has its event's time.
    pub fn derived(event: EventId, destination: DestinationId) -> Self {
        let hash = digest(&SHA256, [event.0, destination.0].as_flattened());
        let mut id = event.0;
        for (digit, pair) in id[TIME_DIGITS..].iter_mut().zip(hash.as_ref().as_chunks().0) {
            *digit = DIGITS[usize::from(u16::from_be_bytes(*pair) % 62)];
        }
        Self(id)
    }

    pub fn created_at(self) -> Time {
        time_of(&self.0)
    }
}

/// A team or a destination as a caller names it: by its ID, or as `ext:` and its external ID.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Ref<I> {
    Id(I),
    External(String),
}

pub type TeamRef = Ref<TeamId>;
pub type DestinationRef = Ref<DestinationId>;
pub const MAX_EXTERNAL_ID: usize = 255;

impl TeamRef {
    /// The teams that a person's text could mean: they may leave out `ext:`, and an external ID may look like an ID.
    pub fn readings(text: &str) -> impl Iterator<Item = Self> {
        let text = text.trim();
        let as_external_id =
            (!text.starts_with("ext:")).then(|| format!("ext:{text}").parse().ok()).flatten();
        text.parse().ok().into_iter().chain(as_external_id)
    }

    pub const OPERATOR_EXTERNAL_ID: &str = "outhook";

    pub fn is_operator(&self) -> bool {
        match self {
            Self::Id(id) => *id == TeamId::OPERATOR,
            Self::External(external) => external == Self::OPERATOR_EXTERNAL_ID,
        }
    }
}

impl<I: Id> From<I> for Ref<I> {
    fn from(id: I) -> Self {
        Self::Id(id)
    }
}

impl<I: Id> FromStr for Ref<I> {
    type Err = NotAnId;
    fn from_str(text: &str) -> Result<Self, NotAnId> {
        let Some(external) = text.strip_prefix("ext:") else { return text.parse().map(Self::Id) };
        let fits = (1..=MAX_EXTERNAL_ID).contains(&external.chars().count());
        (fits && !external.contains('\0')).then(|| Self::External(external.into())).ok_or(NotAnId)
    }
}

impl<'de, I: Id> Deserialize<'de> for Ref<I> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fix = |_| serde::de::Error::custom("give an ID, or ext: and an external_id");
        String::deserialize(deserializer)?.parse().map_err(fix)
    }
}

impl<I: Id> Serialize for Ref<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<I: Id> fmt::Display for Ref<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::External(external) => write!(f, "ext:{external}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn refuses_other_spellings() {
        let uuid = "0190b6f0-7c2e-7b1a-9c3d-5e6f7a8b9c0d";
        for text in ["", uuid, "000000000000000000000", "000000000000000000000-", "00000000000000000000é"] {
            assert!(text.parse::<EventId>().is_err(), "{text}");
        }
        assert!("ext:".parse::<TeamRef>().is_err());
    }

    /// Deliveries that wait in a stored inbox keep their IDs only while this holds.
    #[test]
    fn a_derived_id_never_changes() {
        let (event, destination) = ("0V9xKq2mAbCdEfGhIjKlMn".parse(), "0V9xKp00zyxwvutsrqponm".parse());
        assert_eq!(
            DeliveryId::derived(event.unwrap(), destination.unwrap()).as_str(),
            "0V9xKq2mGOPXuWDs5C7Hvj"
        );
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn ids_sort_by_time_and_read_back(millis in 0..LAST_MILLISECOND / 2, gap in 1..100_000_i64) {
            let (early, late) = (Time::from_millis(millis), Time::from_millis(millis + gap));
            let id = EventId::new(early);
            prop_assert!(EventId::first_at(early) <= id && id < EventId::first_at(late));
            prop_assert!(id.as_str() < EventId::new(late).as_str());
            prop_assert_eq!(id.created_at(), early);
            prop_assert_ne!(id, EventId::new(early));
            prop_assert_eq!(id.to_string().parse::<EventId>().unwrap(), id);
        }
    }
}
