//! A webhook's key may be the name of its event, a path, or a mere label.
use super::document::Document;
use super::node::Node;
use crate::model::event::check_own_type;

/// Where bodies carry their event's name.
const NAME_FIELDS: [&str; 4] = ["type", "event", "event_type", "eventType"];

/// `/AUTHORISATION` is `AUTHORISATION`.
pub fn without_slashes(key: &str) -> &str {
    key.trim_matches('/')
}

/// What a body says its event is called, where that is not `key`.
pub enum OwnName<'a> {
    Certain(&'a str),
    /// It may be that of a thing in the event, as `card` is in `payment_added`.
    Doubtful(&'a str),
}

pub fn own_name<'a>(
    document: &Document<'a>,
    key: &str,
    schema: &'a Node,
    is_envelope: bool,
) -> Option<OwnName<'a>> {
    let constants = NAME_FIELDS.iter().filter_map(|field| document.constant(schema, field));
    let names: Vec<_> = constants.filter(|name| check_own_type("name", name).is_ok()).collect();
    if names.contains(&key) {
        return None;
    }
    let is_label = !key.contains('.');
    let letters = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric(), "").to_ascii_lowercase();
    let is_respelled = |name: &str| {
        letters(key).strip_prefix(&letters(name)).is_some_and(|rest| ["", "event", "webhook"].contains(&rest))
    };
    let certain = names.iter().find(|name| is_respelled(name) || is_label && name.contains('.'));
    let certain = certain.or(names.first().filter(|_| is_label && is_envelope));
    let doubtful = || names.iter().find(|name| is_label || name.contains('.'));
    certain.copied().map(OwnName::Certain).or_else(|| doubtful().copied().map(OwnName::Doubtful))
}
