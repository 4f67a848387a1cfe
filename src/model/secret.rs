//! Signing secrets.
use super::credential::Credential;
use super::time::Time;
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};

const PREFIX: &str = "whsec_";
const PRIVATE_PREFIX: &str = "whsk_";
const PUBLIC_PREFIX: &str = "whpk_";
/// How many may sign at once, besides the present one.
pub const MAX_OLD_SECRETS: usize = 10;

/// `hmac` signs with a secret that the receiver holds too, and `ed25519` with a key pair.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyType {
    #[default]
    Hmac,
    Ed25519,
}

/// Masked in `Debug` and not serialisable: the text leaves only through [`Self::expose`].
#[derive(Clone, Debug, Deserialize, utoipa::ToSchema)]
#[schema(value_type = String, description = "A signing secret, usually `whsec_` and the base64 of its key")]
pub struct SigningSecret(Credential);

impl SigningSecret {
    pub fn generate() -> Self {
        Self::from_key(&rand::random::<[u8; 32]>())
    }

    pub fn generate_private_key() -> Self {
        format!("{PRIVATE_PREFIX}{}", BASE64_STANDARD.encode(rand::random::<[u8; 32]>())).into()
    }

    /// The `whsec_` spelling of an HMAC key.
    pub fn from_key(key: &[u8]) -> Self {
        format!("{PREFIX}{}", BASE64_STANDARD.encode(key)).into()
    }

    /// Puts `whsec_` before a key in bare base64, and leaves any other text as it is.
    pub fn prefixed(self) -> Self {
        let prefixed = Self::from(format!("{PREFIX}{}", self.expose()));
        if prefixed.decoded_key().is_some() { prefixed } else { self }
    }

    pub fn expose(&self) -> &str {
        self.0.expose()
    }

    /// The HMAC key of Standard Webhooks, unless this is free text brought for format `nn`.
    /// Some senders give out secrets with the `=` trimmed.
    pub fn decoded_key(&self) -> Option<Vec<u8>> {
        STANDARD_PAD_INDIFFERENT.decode(self.expose().strip_prefix(PREFIX)?).ok()
    }

    pub fn bare_key(&self) -> Option<Vec<u8>> {
        STANDARD_PAD_INDIFFERENT.decode(self.expose()).ok()
    }

    pub fn is_private_key(&self) -> bool {
        self.expose().starts_with(PRIVATE_PREFIX)
    }

    /// From a seed, which in Svix's spelling its public key follows.
    pub fn key_pair(&self) -> Option<Ed25519KeyPair> {
        let bytes = STANDARD_PAD_INDIFFERENT.decode(self.expose().strip_prefix(PRIVATE_PREFIX)?).ok()?;
        let (seed, public_key) = bytes.split_at_checked(32)?;
        let pair = Ed25519KeyPair::from_seed_unchecked(seed).ok()?;
        (public_key.is_empty() || public_key == pair.public_key().as_ref()).then_some(pair)
    }

    pub fn public_key(&self) -> Option<String> {
        self.key_pair().map(|pair| format!("{PUBLIC_PREFIX}{}", BASE64_STANDARD.encode(pair.public_key())))
    }

    /// Tells secrets apart without showing one: the first 8 hex digits of the text's SHA-256.
    pub fn fingerprint(&self) -> String {
        hex::encode(
            &aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, self.expose().as_bytes()).as_ref()[..4],
        )
    }
}

/// A secret that a rotation has replaced.
#[derive(Clone, Debug)]
pub struct OldSecret {
    pub secret: SigningSecret,
    /// When it stops signing.
    pub until: Time,
}

impl From<String> for SigningSecret {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}
