//! Reads event types from the `webhooks` of an OpenAPI document, and writes them as one.
mod dialect;
mod document;
pub mod export;
mod naming;
mod node;
mod reader;
mod schema;

use crate::model::catalogue::{EventType, MAX_EVENT_TYPES};
use crate::service::tenancy::catalogue_import::{Webhook, Webhooks};
use document::Document;
use node::Node;
use reader::Reader;
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::collections::HashMap;

pub const MAX_DOCUMENT_BYTES: usize = 32 << 20;
/// For an example or a schema: what a request could carry.
const MAX_JSON_BYTES: usize = 256 << 10;

/// A file's text. An error says why none of it can be used.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    if bytes.len() > MAX_DOCUMENT_BYTES {
        return Err("it is larger than 32 MiB".into());
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed || text.contains('\0') {
        return Err("it is not UTF-8 text; save it as UTF-8".into());
    }
    Ok(text)
}

/// Takes JSON or YAML. An error says why none of it can be used.
pub fn read_webhooks(bytes: &[u8]) -> Result<Webhooks, String> {
    let root = Node::parse(&decode(bytes)?)?;
    let document = Document::new(&root);
    let (mut listed, mut places, mut total_bytes) = (Vec::<Webhook>::new(), HashMap::<_, usize>::new(), 0);
    for (key, path_item) in entries(&document)? {
        let key = naming::without_slashes(key);
        let webhook = Reader::read(&document, key, path_item);
        document.check_time()?;
        if let Some(first) = places.get(key).map(|place| &mut listed[*place]) {
            if !first.says_the_same_as(&webhook) {
                first.event_type =
                    Err("it has two entries in webhooks or x-webhooks that differ; remove one".into());
            }
            continue;
        }
        total_bytes += webhook.event_type.as_ref().map_or(0, EventType::size);
        if total_bytes > MAX_DOCUMENT_BYTES {
            return Err("its event types come to more than 32 MiB once $refs are followed".into());
        }
        places.insert(key, listed.len());
        listed.push(webhook);
    }
    Ok(Webhooks { listed, read_back: root.get(export::MARK).map(|_| export::read_back as _) })
}

fn entries<'a>(document: &Document<'a>) -> Result<Vec<&'a (String, Node)>, String> {
    // An export lists the built-in types too.
    let (mut entries, most) = (Vec::new(), MAX_EVENT_TYPES + EventType::built_in().len());
    for section in ["webhooks", "x-webhooks"] {
        match document.root.get(section).map(|webhooks| document.resolve(webhooks)).transpose()? {
            Some(Node::Map(webhooks)) if webhooks.len() > most => {
                return Err(format!(
                    "it has more webhooks than the {MAX_EVENT_TYPES} that the catalogue holds"
                ));
            }
            Some(Node::Map(webhooks)) => entries.extend(webhooks),
            Some(other) if !other.is("null") => return Err(format!("give {section} as a map by event type")),
            _ => {}
        }
    }
    let none = "it has no webhooks or x-webhooks at its top level; paths and callbacks are not read";
    if entries.is_empty() { Err(none.into()) } else { Ok(entries) }
}

fn to_json(what: &str, node: &Node) -> Result<Box<RawValue>, String> {
    let json =
        Some(node.to_string()).filter(|json| json.len() <= MAX_JSON_BYTES).ok_or_else(|| too_large(what))?;
    RawValue::from_string(json).map_err(|error| format!("its {what} is not JSON: {error}"))
}

fn too_large(what: &str) -> String {
    format!("its {what} is larger than 256 KiB")
}
