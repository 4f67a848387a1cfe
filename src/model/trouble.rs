//! Trouble with a destination that the operator hears of.
use strum::{EnumString, IntoStaticStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Trouble {
    /// Deliveries were given up.
    Failed,
    /// Attempts have been failing with no success between them, or have stopped doing so.
    Failing,
    Disabled,
}
