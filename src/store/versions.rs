//! Refusing a change whose precondition no longer holds.
use super::{Error, Result, Store};
use crate::model::version::{Precondition, Version, Versioned};

impl Store {
    pub fn version(&self, thing: &impl Versioned) -> Version {
        thing.settings().version(|setting| self.vault.digest(setting))
    }

    /// Only a check of what was read under the row's lock is final.
    pub fn require(&self, precondition: &Precondition, thing: &impl Versioned) -> Result<()> {
        if precondition.is_none() {
            return Ok(());
        }
        let now = self.version(thing);
        let setting = precondition.changed(&now).first().copied().unwrap_or_default();
        precondition.holds(&now).then_some(()).ok_or(Error::Stale { setting })
    }
}
