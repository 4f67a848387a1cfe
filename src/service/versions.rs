//! Versions of what a caller has read, for the preconditions of their changes.
use super::{Result, Service};
use crate::model::version::{Precondition, Version, Versioned};

impl Service {
    pub fn version(&self, thing: &impl Versioned) -> Version {
        self.store.version(thing)
    }

    pub fn require(&self, precondition: &Precondition, thing: &impl Versioned) -> Result<()> {
        Ok(self.store.require(precondition, thing)?)
    }
}
