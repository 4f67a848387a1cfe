//! The formats: the envelope around an event's data, and its signature.
mod signature;

pub use signature::{NN_HEADERS, sign};

use crate::model::destination::Format;
use crate::model::event::Event;
use serde::de::IgnoredAny;
use std::collections::BTreeMap;
use std::fmt::{Arguments, Write};

/// Room for an envelope around a type of ordinary length.
const ENVELOPE_BYTES: usize = 192;

pub fn body(event: &Event, data: &str, format: Format) -> Vec<u8> {
    let Event { id, event_type, created_at, team_id, .. } = event;
    let occurred_at = event.occurred_at.unwrap_or(*created_at);
    let test = if event.is_test { r#","test":true"# } else { "" };
    match format {
        Format::Svix => data.into(),
        Format::Nn => {
            envelope(format_args!(r#""event":"{event_type}","occurred_at":"{occurred_at}"{test}"#), data)
        }
        Format::Standard => envelope(
            format_args!(
                r#""id":"{id}","type":"{event_type}","timestamp":"{created_at}","team_id":"{team_id}"{test}"#
            ),
            data,
        ),
    }
}

/// Format `nn` signs no ID, so a test keeps its mark in whatever object a script has made of the envelope.
pub fn mark_as_test(body: &mut String) {
    let Ok(members) = serde_json::from_str::<BTreeMap<String, IgnoredAny>>(body) else { return };
    if let Some(open) = body.find('{').filter(|_| !members.contains_key("test")) {
        body.insert_str(open + 1, if members.is_empty() { r#""test":true"# } else { r#""test":true,"# });
    }
}

/// `data` goes in as it is. An event's type has no character that JSON escapes.
fn envelope(members: Arguments, data: &str) -> Vec<u8> {
    let mut body = String::with_capacity(ENVELOPE_BYTES + data.len());
    write!(body, r#"{{{members},"data":{data}}}"#).expect("a string takes any text");
    body.into()
}
