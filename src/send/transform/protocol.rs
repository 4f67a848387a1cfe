//! What passes between Outhook and a child, as one line of JSON each. The child begins with a [`Greeting`]. Then it
//! is given lists of [`Job`]s, and gives an [`Answer`] to as many of each as it begins within [`TURN`].
use crate::model::attempt::Signal;
use crate::model::credential::Credential;
use crate::model::error_code::ErrorCode;
use serde::{Deserialize, Serialize, Serializer};
use std::collections::BTreeMap;
use std::time::Duration;

/// The one argument that makes this binary a child.
pub const CHILD_ARGUMENT: &str = "run-transformations";
/// The exit code of a child whose script used up its time.
pub const OUT_OF_TIME: i32 = 3;
pub const MOST_CPU: Duration = Duration::from_millis(50);
/// After this much CPU a child begins no further job of a list, as other teams may be waiting.
pub const TURN: Duration = Duration::from_millis(10);
pub const MOST_MEMORY: usize = 32 << 20;

/// Why the child could not confine itself, if it could not.
pub type Greeting = Result<(), String>;

#[derive(Serialize, Deserialize)]
pub struct Job {
    #[serde(serialize_with = "exposed")]
    pub script: Credential,
    /// Without one the script is only loaded.
    pub webhook: Option<Webhook>,
}

fn exposed<S: Serializer>(script: &Credential, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(script.expose())
}

impl Job {
    pub fn payload_bytes(&self) -> usize {
        self.webhook.as_ref().map_or(0, |webhook| webhook.payload.len())
    }

    /// The dispatcher reserves memory by an event's size, so a request may not outgrow that by much.
    pub fn most_returned_bytes(&self) -> usize {
        2 * self.payload_bytes() + (32 << 10)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Webhook {
    pub event_type: String,
    /// Masked if it is a credential.
    pub url: String,
    pub payload: String,
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub result: Result<Returned, Unsent>,
    pub cpu: Duration,
}

/// What `handler` returned, not yet checked.
#[derive(Default, Serialize, Deserialize)]
pub struct Returned {
    pub method: Option<String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// None if the payload is as it was.
    pub body: Option<String>,
}

/// Why a destination with a script was sent nothing. A script can write some of these words, so they are cut short.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
pub enum Unsent {
    #[error("the transformation cancelled it")]
    Cancelled,
    #[error("the transformation failed{}: {message:.500}", .line.map(|line| format!(" at line {line}")).unwrap_or_default())]
    Threw { message: String, line: Option<u32> },
    #[error("the transformation's result is not allowed: {0:.500}")]
    Forbidden(String),
    #[error("the transformation used more than {MOST_CPU:?} of CPU")]
    OutOfTime,
    #[error("the transformation used more than {} MiB of memory", MOST_MEMORY >> 20)]
    OutOfMemory,
    #[error("the process that ran the transformation crashed or was killed")]
    Crashed,
    #[error("no process was free to run the transformation")]
    Busy,
    #[error("the destination has a transformation, but the operator has switched transformations off")]
    Off,
}

impl Unsent {
    pub fn too_large(most_bytes: usize) -> Self {
        Self::Forbidden(format!(
            "keep the body and headers within {most_bytes} bytes, twice the payload and 32 KiB"
        ))
    }

    pub fn code(&self) -> ErrorCode {
        match self {
            Self::Cancelled => ErrorCode::TransformationCancelled,
            Self::Threw { .. } => ErrorCode::TransformationThrew,
            Self::Forbidden(_) => ErrorCode::TransformationForbidden,
            Self::OutOfTime => ErrorCode::TransformationCpu,
            Self::OutOfMemory => ErrorCode::TransformationMemory,
            Self::Crashed => ErrorCode::TransformationCrashed,
            Self::Busy => ErrorCode::TransformationBusy,
            Self::Off => ErrorCode::TransformationsOff,
        }
    }

    pub fn signal(&self) -> Signal {
        match self {
            Self::Cancelled => Signal::Cancelled,
            Self::Busy => Signal::Postponed,
            _ => Signal::None,
        }
    }
}

pub fn line(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).expect("a message holds strings and numbers");
    line.push(b'\n');
    line
}
