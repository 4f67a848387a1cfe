//! How a change says what it rests on, so that it cannot undo one that it never saw.
use super::audit::{Audited, Snapshot, Subject};
use super::billing::{Billing, Plans};
use aws_lc_rs::digest::{SHA256, digest};
use serde_json::json;
use std::collections::BTreeMap;
use std::fmt;

/// A thing's settings at one moment: a keyed digest of each, by name. Without the key it tells nothing of their values.
#[derive(Clone, Debug, PartialEq)]
pub struct Version(pub(super) BTreeMap<String, String>);

impl Version {
    /// Reads what `Display` wrote. Any other text gives a version that nothing has.
    pub fn read(text: &str) -> Self {
        let parts = text.split_whitespace().filter_map(|part| part.split_once(':'));
        Self(parts.map(|(name, digest)| (name.into(), digest.into())).collect())
    }

    /// One word for all of it.
    pub fn tag(&self) -> String {
        hex::encode(&digest(&SHA256, self.to_string().as_bytes()).as_ref()[..16])
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(name, digest)| write!(f, "{name}:{digest} "))
    }
}

/// What has to be so for a change to be made.
#[derive(Clone, Debug, Default)]
pub enum Precondition {
    #[default]
    None,
    Exists,
    /// Its [`Version::tag`] is one of these.
    Tagged(Vec<String>),
    /// The named settings are as they were in this version.
    Unchanged(Version, Vec<&'static str>),
}

impl Precondition {
    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    pub fn holds(&self, now: &Version) -> bool {
        match self {
            Self::Tagged(tags) => tags.contains(&now.tag()),
            _ => self.changed(now).is_empty(),
        }
    }

    /// Those of the settings that it names which have changed.
    pub fn changed(&self, now: &Version) -> Vec<&'static str> {
        let Self::Unchanged(then, names) = self else { return Vec::new() };
        names.iter().copied().filter(|name| then.0.get(*name) != now.0.get(*name)).collect()
    }
}

pub trait Versioned {
    fn settings(&self) -> Snapshot;
}

/// What the audit log would call a change is one here too, and Outhook's own notes are not.
impl<T: Audited> Versioned for T {
    fn settings(&self) -> Snapshot {
        self.snapshot()
    }
}

impl Versioned for Plans {
    fn settings(&self) -> Snapshot {
        Snapshot::new("plan", Subject::default(), json!(self))
    }
}

/// The budget, with the currency that gives its number a meaning.
impl Versioned for Billing {
    fn settings(&self) -> Snapshot {
        let mut settings = json!(self.budget);
        settings["currency"] = json!(self.plan.currency);
        Snapshot::new("budget", Subject::default(), settings)
    }
}
