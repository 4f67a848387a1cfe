//! Filling a format in: the envelope around an event's data, and its signature.
mod signature;
mod values;

pub use signature::headers;
pub use values::Values;

use super::kinds::{Sending, Unusable};
use crate::model::event::Event;
use crate::model::format::Format;
use crate::model::id::Id;
use serde::de::IgnoredAny;
use std::collections::BTreeMap;

/// `data` goes in as it is.
pub fn body(format: &Format, values: &Values, data: &str) -> Vec<u8> {
    let mut body = Vec::with_capacity(format.body.usual_bytes + data.len());
    values.fill(&format.body, data.as_bytes(), true, &mut body);
    body
}

/// The ID of a test whose body does not say that it is one.
pub(super) fn marked_id(event: &Event, body_marks_tests: bool) -> Option<String> {
    (event.is_test && !body_marks_tests).then(|| format!("test_{}", event.id))
}

/// The headers that sign `body` on its way to `url`.
pub(super) fn sign<'a>(
    body: &[u8],
    url: &str,
    sending: &Sending<'a, '_>,
) -> Result<Vec<(&'a str, String)>, Unusable> {
    let &Sending { delivery, event, destination, identity, now, has_scripted_body } = sending;
    let format = identity.format_of(destination);
    let marked_id = marked_id(event, format.quirks.body_marks_tests && !has_scripted_body);
    let values = Values::of(event, &delivery, destination.team_external_id.as_deref());
    let id = marked_id.as_deref().unwrap_or(values.id);
    let values = Values { id, now, url, destination_id: destination.id.as_str(), ..values };
    headers(format, &values, body, destination.signing_secrets(now))
        .ok_or(Unusable("the destination has no secret that suits its format"))
}

/// Puts the mark back into whatever object a script has made of the envelope.
pub(super) fn mark_as_test(body: &mut String) {
    let Ok(members) = serde_json::from_str::<BTreeMap<String, IgnoredAny>>(body) else { return };
    if let Some(open) = body.find('{').filter(|_| !members.contains_key("test")) {
        body.insert_str(open + 1, if members.is_empty() { r#""test":true"# } else { r#""test":true,"# });
    }
}
