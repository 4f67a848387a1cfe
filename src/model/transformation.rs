//! What a destination's script may be, and what it may make of a request.
use super::credential::Credential;
use super::invalid::{Invalid, check_text};
use serde::Serialize;
use std::collections::BTreeMap;
use strum::{EnumString, IntoStaticStr};
use url::Url;
use utoipa::ToSchema;

const MAX_SCRIPT: usize = 64 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ToSchema, EnumString, IntoStaticStr)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE", ascii_case_insensitive)]
pub enum Method {
    #[default]
    Post,
    Put,
    Patch,
}

/// A script's changes to a request. The default changes nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Transformed {
    pub method: Method,
    /// At the destination's origin.
    pub url: Option<Url>,
    /// They may hold credentials, so they are not stored with the attempt.
    pub headers: BTreeMap<String, Credential>,
    pub body: Option<String>,
}

impl Transformed {
    /// What an attempt has to keep in order to show its request later, if anything.
    pub fn into_kept(self) -> Option<Box<Self>> {
        Some(Self { headers: BTreeMap::new(), ..self }).filter(|kept| *kept != Self::default()).map(Box::new)
    }
}

pub fn check_script(script: &Credential) -> Result<(), Invalid> {
    check_text("transformation", script.expose(), MAX_SCRIPT)
}
