//! How a format makes a key of a secret, and which secrets suit it.
use super::{Format, KeySpelling};
use crate::model::invalid::{Invalid, ensure};
use crate::model::secret::{KeyType, SigningSecret};
use aws_lc_rs::signature::Ed25519KeyPair;
use std::borrow::Cow;

/// For a `whsec_` secret that a caller brings to a format of Standard Webhooks.
const MIN_KEY_BYTES: usize = 16;

pub enum Key<'a> {
    Shared(Cow<'a, [u8]>),
    Pair(Ed25519KeyPair),
}

impl Format {
    /// To a format that has no key pairs, `whsk_` is text like any other.
    pub fn key_type(&self, secret: &SigningSecret) -> KeyType {
        if self.quirks.key_pairs.is_some() && secret.is_private_key() {
            KeyType::Ed25519
        } else {
            KeyType::Hmac
        }
    }

    /// None if the secret does not suit it.
    pub fn key<'a>(&self, secret: &'a SigningSecret) -> Option<Key<'a>> {
        let decoded = match self.definition.key {
            _ if self.key_type(secret) == KeyType::Ed25519 => return secret.key_pair().map(Key::Pair),
            KeySpelling::Text => return Some(Key::Shared(secret.expose().as_bytes().into())),
            KeySpelling::Base64 if self.quirks.needs_whsec => secret.decoded_key(),
            KeySpelling::Base64 => secret.decoded_key().or_else(|| secret.bare_key()),
            KeySpelling::Hex => hex::decode(secret.expose()).ok(),
        };
        decoded.filter(|key| !key.is_empty()).map(|key| Key::Shared(key.into()))
    }

    /// The one that was brought, or a new one: of the type that was `asked` for, or else of the `usual` one.
    pub fn choose_secret(
        &self,
        brought: Option<SigningSecret>,
        asked: Option<KeyType>,
        usual: KeyType,
    ) -> Result<SigningSecret, Invalid> {
        let is_possible = asked != Some(KeyType::Ed25519) || self.quirks.key_pairs.is_some();
        ensure(is_possible, "key_type", "no-key-pairs", "only formats standard and svix sign with ed25519")?;
        match (brought, asked.unwrap_or(usual)) {
            (Some(secret), _) if asked.is_none_or(|asked| asked == self.key_type(&secret)) => Ok(secret),
            (Some(_), _) => {
                let fix = "bring a whsk_ secret for key_type ed25519, and a whsec_ one for hmac";
                Err(Invalid::new("secret", "mismatch", fix))
            }
            (None, key_type) => Ok(self.generate_secret(key_type)),
        }
    }

    pub fn generate_secret(&self, key_type: KeyType) -> SigningSecret {
        match self.definition.key {
            _ if key_type == KeyType::Ed25519 && self.quirks.key_pairs.is_some() => {
                SigningSecret::generate_private_key()
            }
            KeySpelling::Hex => hex::encode(rand::random::<[u8; 32]>()).into(),
            KeySpelling::Text | KeySpelling::Base64 => SigningSecret::generate(),
        }
    }

    /// One that `is_brought` by a caller just now is held to a length, where the format has one.
    pub fn check_secret(&self, secret: &SigningSecret, is_brought: bool) -> Result<(), Invalid> {
        let is_strict = is_brought && self.quirks.needs_whsec;
        let needed = match (self.key(secret), self.definition.key) {
            (Some(Key::Shared(key)), _) if is_strict && key.len() < MIN_KEY_BYTES => None,
            (Some(_), _) => return Ok(()),
            _ if self.key_type(secret) == KeyType::Ed25519 => {
                Some("whsk_ and the base64 of a 32-byte seed, which its public key may follow")
            }
            _ if self.quirks.needs_whsec => None,
            (None, KeySpelling::Hex) => Some("pairs of hex digits"),
            (None, _) => Some("base64, after an optional whsec_"),
        };
        let whsec = format!("whsec_ and the base64 of at least {MIN_KEY_BYTES} bytes");
        let fix = format!("this format needs a secret of {}", needed.unwrap_or(&whsec));
        Err(Invalid::new("secret", "secret-malformed", fix))
    }
}
