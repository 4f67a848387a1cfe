//! Bearer tokens: the operator's keys, accounts' access tokens, and the tokens of pull destinations.
use super::credential::Credential;
use super::id::{AccountId, TokenId};
use super::invalid::is_word;
use super::time::Time;
use aws_lc_rs::digest::{SHA256, digest};
use rand::distr::{Alphanumeric, SampleString};
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr, VariantNames};
use utoipa::ToSchema;

/// Lets secret scanners recognise a leaked token.
const PREFIX: &str = "ohk_";
/// 256 bits.
const RANDOM_CHARACTERS: usize = 43;

/// `operator` may do everything. `publish` only posts events and usage, `monitor` only reads status and metrics, and
/// `console` only makes console links. `read` may `GET` what an operator may, but no secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[derive(EnumString, IntoStaticStr, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Scope {
    Operator,
    Publish,
    Monitor,
    Console,
    Read,
}

/// A new token's text. It is shown once, and only its hash is stored.
#[derive(Clone, Debug)]
pub struct Token(Credential);

impl Token {
    pub fn generate() -> Self {
        Self(format!("{PREFIX}{}", Alphanumeric.sample_string(&mut rand::rng(), RANDOM_CHARACTERS)).into())
    }

    /// Whether `text` is spelled as a token is.
    pub fn is_one(text: &str) -> bool {
        text.strip_prefix(PREFIX).is_some_and(|rest| rest.len() == RANDOM_CHARACTERS && is_word(rest, b""))
    }

    pub fn expose(&self) -> &str {
        self.0.expose()
    }

    pub fn hash(&self) -> TokenHash {
        TokenHash::of(self.expose())
    }
}

/// Tokens are long and random, so one fast hash protects them, and comparing hashes reveals nothing by its timing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TokenHash(pub [u8; 32]);

impl TokenHash {
    pub fn of(text: &str) -> Self {
        Self(digest(&SHA256, text.as_bytes()).as_ref().try_into().expect("SHA-256 gives 32 bytes"))
    }
}

/// A token of the operator's.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Key {
    pub id: TokenId,
    pub name: String,
    pub scope: Scope,
    pub created_at: Time,
    #[schema(required)]
    pub expires_at: Option<Time>,
    /// The start of the hour in which it was last used
    #[schema(required)]
    pub last_used_at: Option<Time>,
}

/// A token that acts as an account.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct AccessToken {
    pub id: TokenId,
    pub account_id: AccountId,
    pub name: String,
    pub created_at: Time,
    #[schema(required)]
    pub expires_at: Option<Time>,
}
