//! How a destination has been answering, which decides whom its requests queue with.
use std::time::Duration;
use strum::{EnumString, IntoStaticStr};

const PROMPT_WITHIN: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Standing {
    /// Its last attempt ended within a second, whatever the result.
    Prompt,
    Slow,
    /// Never tried, or timed out once after it had been answering.
    Unproven,
    Hanging,
}

impl Standing {
    pub const ALL: [Self; 4] = [Self::Prompt, Self::Slow, Self::Unproven, Self::Hanging];

    /// After an attempt that began under this standing, so that many which time out together count once.
    pub fn after(self, took: Duration, timed_out: bool) -> Self {
        match self {
            Self::Prompt | Self::Slow if timed_out => Self::Unproven,
            Self::Unproven | Self::Hanging if timed_out => Self::Hanging,
            _ if took < PROMPT_WITHIN => Self::Prompt,
            _ => Self::Slow,
        }
    }
}
