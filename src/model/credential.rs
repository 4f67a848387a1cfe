//! Text that opens something: a password, a key, a header's value, a script that may hold one.
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use std::fmt;
use std::sync::Arc;

/// What is shown in place of a credential.
pub const MASK: &str = "[hidden]";

/// It has no `Display`, `Serialize` or SQL form, so it reaches a log, a reply or a row only through [`Self::expose`].
/// Its clones share the text.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "String")]
pub struct Credential(Arc<SecretString>);

impl Credential {
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// For a reader who may know only that there is one.
    pub fn conceal(&mut self) {
        *self = MASK.into();
    }

    pub fn is_mask(&self) -> bool {
        self.expose() == MASK
    }

    /// A mask that is sent back means "unchanged".
    pub fn or_stored(self, stored: Option<&Self>) -> Self {
        stored.filter(|_| self.is_mask()).cloned().unwrap_or(self)
    }
}

impl PartialEq for Credential {
    fn eq(&self, other: &Self) -> bool {
        self.expose() == other.expose()
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

impl From<String> for Credential {
    fn from(text: String) -> Self {
        Self(Arc::new(text.into()))
    }
}

impl From<&str> for Credential {
    fn from(text: &str) -> Self {
        Self(Arc::new(text.into()))
    }
}
