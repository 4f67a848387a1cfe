//! Signing secrets.
use super::credential::Credential;
use super::time::Time;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;

const PREFIX: &str = "whsec_";
/// How many may sign at once, besides the present one.
pub const MAX_OLD_SECRETS: usize = 10;

/// Masked in `Debug` and not serialisable: the text leaves only through [`Self::expose`].
#[derive(Clone, Debug, Deserialize, utoipa::ToSchema)]
#[schema(value_type = String, description = "A signing secret, usually `whsec_` and the base64 of its key")]
pub struct SigningSecret(Credential);

impl SigningSecret {
    pub fn generate() -> Self {
        Self::from_key(&rand::random::<[u8; 32]>())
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
