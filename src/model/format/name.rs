//! What a format is called.
use crate::model::json::serde_as_text;
use std::fmt;
use std::str::FromStr;

const MAX_LENGTH: usize = 32;

/// Padded with zeros, so that it is copied and compared with no allocation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, utoipa::ToSchema)]
#[schema(value_type = String, pattern = "^[a-z0-9-]{1,32}$", example = "standard")]
#[schema(description = "`standard`, `nn`, `svix`, or one of the operator's own formats")]
pub struct FormatName([u8; MAX_LENGTH]);

const NOT_A_NAME: &str =
    "write standard, nn, svix, or the name of one of the operator's formats: 1 to 32 of a-z, 0-9 and -";

impl FormatName {
    pub const STANDARD: Self = Self::padded("standard");
    pub const NN: Self = Self::padded("nn");
    pub const SVIX: Self = Self::padded("svix");
    pub const BUILT_IN: [Self; 3] = [Self::STANDARD, Self::NN, Self::SVIX];

    const fn padded(name: &str) -> Self {
        let mut bytes = [0; MAX_LENGTH];
        bytes.split_at_mut(name.len()).0.copy_from_slice(name.as_bytes());
        Self(bytes)
    }

    pub fn as_str(&self) -> &str {
        let length = self.0.iter().position(|byte| *byte == 0).unwrap_or(MAX_LENGTH);
        str::from_utf8(&self.0[..length]).expect("a name is ASCII")
    }

    pub fn is_built_in(self) -> bool {
        Self::BUILT_IN.contains(&self)
    }
}

impl FromStr for FormatName {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        let is_name = (1..=MAX_LENGTH).contains(&name.len()) && name.bytes().all(is_allowed);
        is_name.then(|| Self::padded(name)).ok_or(NOT_A_NAME)
    }
}

serde_as_text!(FormatName);

impl From<FormatName> for String {
    fn from(name: FormatName) -> Self {
        name.as_str().into()
    }
}

impl fmt::Display for FormatName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for FormatName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
