//! The platform's customers, and the people who act for them.
use super::id::{AccountId, Id, MAX_EXTERNAL_ID, MemberId, TeamId};
use super::invalid::{Invalid, check_no_nul, check_text, ensure};
use super::labels::{Metadata, check_metadata};
use super::time::Time;
use super::time_span::TimeSpan;
use serde::{Deserialize, Serialize};
use std::time::Duration;
use strum::{EnumString, IntoStaticStr, VariantNames};
use utoipa::ToSchema;

pub const MAX_NAME: usize = 255;
const MOST_DESTINATIONS: u32 = 1000;
/// `100years`, each of which is read as 365.25 days.
const LONGEST_RETENTION: Duration = Duration::from_hours(36_525 * 24);
const MAX_EMAIL: usize = 254;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Team {
    pub id: TeamId,
    pub name: String,
    /// The platform's own ID for the team
    #[schema(required)]
    pub external_id: Option<String>,
    /// Spend has reached the budget, and the team asked to be paused then
    pub paused: bool,
    /// Up to 50 texts by name, for the platform's own use. Left out while unset
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<std::collections::BTreeMap<String, String>>, nullable = false)]
    pub metadata: Option<Metadata>,
    /// Takes the place of `OUTHOOK_RETAIN_FOR`. Left out while unset
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub retain_for: Option<TimeSpan>,
    /// Takes the place of `OUTHOOK_MAX_DESTINATIONS`. Left out while unset
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub max_destinations: Option<u32>,
    pub created_at: Time,
    /// When it was last changed
    pub updated_at: Time,
}

impl Team {
    pub fn new(
        name: &str,
        external_id: Option<String>,
        metadata: Option<Metadata>,
        now: Time,
    ) -> Result<Self, Invalid> {
        check_external_id(external_id.as_deref())?;
        metadata.as_ref().map_or(Ok(()), check_metadata)?;
        Ok(Self {
            id: TeamId::new(now),
            name: parse_name(name)?,
            external_id,
            paused: false,
            metadata,
            retain_for: None,
            max_destinations: None,
            created_at: now,
            updated_at: now,
        })
    }

    pub fn destination_limit(&self, installations: usize) -> usize {
        self.max_destinations.map_or(installations, |own| own as usize)
    }
}

pub fn check_retain_for(span: &TimeSpan) -> Result<(), Invalid> {
    let fix = "give retain_for above zero and of at most 100 years, such as 90d";
    let fits = !span.duration().is_zero() && span.duration() <= LONGEST_RETENTION;
    ensure(fits, "retain_for", "retention-out-of-range", fix)
}

pub fn check_max_destinations(limit: u32) -> Result<(), Invalid> {
    let fix = "give max_destinations from 1 to 1000";
    ensure((1..=MOST_DESTINATIONS).contains(&limit), "max_destinations", "limit-out-of-range", fix)
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Account {
    pub id: AccountId,
    pub email: String,
    /// Only a verified account may write
    pub verified: bool,
    pub created_at: Time,
}

/// Every role reads its team's data; `owner` and `billing` also write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[derive(EnumString, IntoStaticStr, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Owner,
    Member,
    Billing,
}

impl Role {
    pub fn writes(self) -> bool {
        matches!(self, Self::Owner | Self::Billing)
    }
}

/// An account's place in a team, as the team sees it.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Member {
    /// Orders a team's members by when they joined.
    #[serde(skip)]
    pub id: MemberId,
    pub team_id: TeamId,
    pub account_id: AccountId,
    pub email: String,
    pub role: Role,
    pub created_at: Time,
}

/// An account's place in a team, as the account sees it.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Membership {
    #[serde(flatten)]
    pub team: Team,
    pub role: Role,
}

/// The name of a team or a token.
pub fn parse_name(text: &str) -> Result<String, Invalid> {
    check_text("name", text.trim(), MAX_NAME).map(|()| text.trim().into())
}

pub fn check_external_id(external_id: Option<&str>) -> Result<(), Invalid> {
    external_id.map_or(Ok(()), |id| check_text("external_id", id, MAX_EXTERNAL_ID))
}

/// Spelled as addresses are stored. Text that is no address just finds nothing.
pub fn email_to_find(text: &str) -> Result<String, Invalid> {
    check_no_nul("email", text).map(|()| text.trim().to_lowercase())
}

/// An address in lower case, so that one person has one account however it is typed.
pub fn parse_email(text: &str) -> Result<String, Invalid> {
    let email = text.trim().to_lowercase();
    check_text("email", &email, MAX_EMAIL)?;
    let has_both_parts =
        email.rsplit_once('@').is_some_and(|(user, host)| !user.is_empty() && !host.is_empty());
    let is_address = has_both_parts && !email.contains(|c: char| c.is_whitespace() || c.is_control());
    ensure(is_address, "email", "email-malformed", "give an address such as name@example.com")?;
    Ok(email)
}
