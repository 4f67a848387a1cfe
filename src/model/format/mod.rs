//! Formats: the envelope around an event's data, and how it is signed. A [`Definition`] is compiled once into a
//! [`Format`], which `send/format/` fills in. Other code asks a format what it can do, never its name.
mod built_in;
mod definition;
mod keys;
mod name;
mod paths;
mod template;

pub use definition::{Algorithm, Definition, Encoding, KeySpelling, NamedFormat};
pub use keys::Key;
pub use name::FormatName;
pub use template::{Piece, Placeholder, Template};

use super::id::FormatId;
use super::invalid::Invalid;
use super::retry::RetryPolicy;

pub const STANDARD_HEADERS: [&str; 3] = ["webhook-id", "webhook-timestamp", "webhook-signature"];

#[derive(Debug)]
pub struct Format {
    /// Of one that is stored. An ID stands for one definition for ever, whatever becomes of its name.
    pub id: Option<FormatId>,
    /// Without its title, which may change.
    pub definition: Definition,
    pub body: Template,
    pub signed: Template,
    pub signature: Template,
    pub headers: Vec<(String, Template)>,
    pub quirks: Quirks,
}

/// What a definition has no field for. The default is as for a format of the operator's own.
#[derive(Debug, Default)]
pub struct Quirks {
    /// Otherwise a test is told by `test_` before its ID.
    pub body_marks_tests: bool,
    /// It signs no ID, so a test keeps its mark in whatever object a script has made of the envelope.
    pub marks_tests_after_scripts: bool,
    /// A secret needs its prefix, and one that is brought a key of some length.
    pub needs_whsec: bool,
    /// How it signs with Ed25519, if it can.
    pub key_pairs: Option<KeyPairScheme>,
    /// An event that has a content type of its own is sent as that, not as a JSON string.
    pub sends_raw_bodies: bool,
    /// The operator may read the secret and the header values again.
    pub reveals_credentials: bool,
    /// For a destination that names none.
    pub retry: Option<RetryPolicy>,
}

#[derive(Clone, Copy, Debug)]
pub enum KeyPairScheme {
    /// Signs the bytes themselves.
    V1a,
    /// Signs the SHA-256 of the destination's ID, a dot and the bytes.
    V2a,
}

impl Format {
    /// Whether it has room for more than one signature.
    pub fn can_overlap(&self) -> bool {
        self.definition.separator.is_some()
    }

    pub fn uses(&self, placeholder: Placeholder) -> bool {
        let headers = self.headers.iter().map(|(_, value)| value);
        [&self.body, &self.signed].into_iter().chain(headers).any(|template| template.has(placeholder))
    }

    pub fn header_names(&self) -> impl Iterator<Item = &str> {
        let added = STANDARD_HEADERS.into_iter().filter(|_| self.definition.also_standard);
        self.headers.iter().map(|(name, _)| name.as_str()).chain(added.map(|name| -> &str { name }))
    }

    pub fn owns_header(&self, name: &str) -> bool {
        self.header_names().any(|own| own.eq_ignore_ascii_case(name))
    }

    /// For the headers of a destination or of its script.
    pub fn check_other_headers<'a>(
        &self,
        mut names: impl Iterator<Item = &'a String>,
    ) -> Result<(), Invalid> {
        names.find(|name| self.owns_header(name)).map_or(Ok(()), |name| {
            Err(Invalid::new("headers", "header-reserved", format!("remove {name}: the format sets it")))
        })
    }
}
