//! Reads event types from the `webhooks` of an OpenAPI document.
mod node;
mod schema;

use crate::model::catalogue::{EventType, MAX_EVENT_TYPES};
use crate::service::tenancy::catalogue_import::Webhook;
use node::Node;
use serde_json::value::RawValue;
use std::collections::BTreeSet;

pub const MAX_DOCUMENT_BYTES: usize = 32 << 20;
/// For an example or a schema: what a request could carry.
const MAX_JSON_BYTES: usize = 256 << 10;
/// In order of preference.
const METHODS: [&str; 5] = ["post", "put", "patch", "delete", "get"];

/// Takes JSON or YAML. An error says why none of it can be used.
pub fn read_webhooks(bytes: &[u8]) -> Result<Vec<Webhook>, String> {
    if bytes.len() > MAX_DOCUMENT_BYTES {
        return Err("it is larger than 32 MiB".into());
    }
    // The YAML parser takes tens of kilobytes of stack for each level.
    let parser = std::thread::Builder::new().stack_size(32 << 20);
    let document = std::thread::scope(|scope| {
        let parsing = parser.spawn_scoped(scope, || Node::parse(bytes)).map_err(|error| error.to_string())?;
        parsing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    let mut listed = Vec::new();
    for section in ["webhooks", "x-webhooks"] {
        match document.get(section).map(|webhooks| document.resolve(webhooks)).transpose()? {
            Some(Node::Map(webhooks)) => listed.extend(webhooks),
            Some(other) if !other.is("null") => return Err(format!("give {section} as a map by event type")),
            _ => {}
        }
    }
    if listed.is_empty() {
        return Err(
            "it has no webhooks or x-webhooks at its top level; paths and callbacks are not read".into()
        );
    }
    if listed.len() > MAX_EVENT_TYPES {
        return Err(format!("it has more webhooks than the {MAX_EVENT_TYPES} that the catalogue holds"));
    }

    let (mut webhooks, mut names, mut total_bytes) = (Vec::new(), BTreeSet::new(), 0);
    for (name, path_item) in listed {
        if !names.insert(name) {
            return Err(format!("\"{name:.255}\" is in both webhooks and x-webhooks; remove one"));
        }
        let mut reader = Reader { document: &document, warnings: Vec::new() };
        let event_type = reader.event_type(name, path_item);
        let parts = event_type.iter().flat_map(|read| read.example.iter().chain(&read.schema));
        total_bytes += parts.map(|json| json.get().len()).sum::<usize>();
        if total_bytes > MAX_DOCUMENT_BYTES {
            return Err("its schemas and examples come to more than 32 MiB once $refs are followed".into());
        }
        webhooks.push(Webhook { name: name.clone(), event_type, warnings: reader.warnings });
    }
    Ok(webhooks)
}

struct Reader<'a> {
    document: &'a Node,
    warnings: Vec<String>,
}

impl<'a> Reader<'a> {
    fn event_type(&mut self, name: &str, path_item: &'a Node) -> Result<EventType, String> {
        let resolved = self.document.resolve(path_item)?;
        let operation = self.operation(resolved)?;
        let body = self.child(operation, "requestBody")?;
        let media = self.json_media(body)?;
        let schema = media.and_then(|media| media.get("schema"));
        let example = media.map(|media| self.example(media)).transpose()?.flatten();

        // A description may stand beside a `$ref`, as well as in its target.
        let described = [Some(operation), Some(path_item), Some(resolved), body];
        let description = (described.into_iter().flatten())
            .flat_map(|node| ["description", "summary"].map(|key| node.get(key)))
            .filter_map(|text| Some(text?.text()?.trim()))
            .find(|text| !text.is_empty());
        if description.is_none() {
            self.warn("it has no description or summary, so its name describes it");
        }
        if operation.get("deprecated").is_some_and(|deprecated| deprecated.is("true")) {
            self.warn("it is deprecated, and stays listed until you archive it");
        }
        let properties = schema.map(|schema| self.document.resolve(schema)).transpose()?;
        let shapes = [example, properties.and_then(|schema| schema.get("properties"))];
        if shapes.into_iter().flatten().any(is_envelope) {
            self.warn(
                "its body looks like an envelope around data, but all of it is taken as the event's data",
            );
        }

        let event_type = EventType {
            name: name.into(),
            description: description.unwrap_or(name).into(),
            example: example.map(|example| to_json("example", example)).transpose()?,
            schema: schema.map(|schema| schema::extract(self.document, schema)).transpose()?,
            archived: false,
            enforce: false,
        };
        event_type.check().map(|()| event_type).map_err(|invalid| invalid.message)
    }

    fn operation(&mut self, path_item: &'a Node) -> Result<&'a Node, String> {
        check_object("it", path_item)?;
        let mut methods = METHODS.into_iter().filter(|method| path_item.get(method).is_some());
        let first = methods.next().ok_or("it has no operation; describe it under post")?;
        for other in methods {
            self.warn(format!("its {other} is left out, as its {first} is read"));
        }
        self.child(path_item, first)?.ok_or_else(|| format!("its {first} is empty"))
    }

    fn json_media(&mut self, body: Option<&'a Node>) -> Result<Option<&'a Node>, String> {
        let content = body.map(|body| self.child(body, "content")).transpose()?.flatten();
        let essence = |name: &str| name.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let names = || content.iter().flat_map(|content| content.fields()).map(|(name, _)| name);
        let is_json = |name: &&String| essence(name).ends_with("json") || name.ends_with("/*");
        let chosen =
            names().find(|name| essence(name) == "application/json").or_else(|| names().find(is_json));
        let Some((content, chosen)) = content.zip(chosen) else {
            self.warn("it has no JSON requestBody, and so no schema or example");
            return Ok(None);
        };
        for other in names().filter(is_json).filter(|name| *name != chosen) {
            self.warn(format!("its {other:.100} body is left out, as {chosen:.100} is read"));
        }
        let media = self.child(content, chosen)?;
        if media.is_none_or(|media| media.get("schema").is_none()) {
            self.warn("its body has no schema");
        }
        Ok(media)
    }

    /// The body's own, else the first of its named ones, else its schema's.
    fn example(&mut self, media: &'a Node) -> Result<Option<&'a Node>, String> {
        let mut example = media.get("example");
        if let Some(named) = self.child(media, "examples")?
            && let Some((name, _)) = named.fields().first()
            && example.is_none()
        {
            example =
                self.child(named, name)?.and_then(|first| first.get("value").or(first.get("dataValue")));
            match (example, named.fields().len()) {
                (None, _) => self.warn(format!("its example {name:.100} is left out, as it has no value")),
                (_, 1) => {}
                _ => self.warn(format!("of its examples only the first, {name:.100}, is kept")),
            }
        }
        let schema = media.get("schema");
        let resolved = schema.map(|schema| self.document.resolve(schema)).transpose()?;
        let own = |schema: &'a Node| {
            schema.get("example").or(schema.get("examples").and_then(|all| all.items().first()))
        };
        let example = example.or(schema.and_then(own)).or(resolved.and_then(own));
        match example {
            Some(Node::Text(text)) if text.trim_start().starts_with(['{', '[']) => {
                self.warn("its example is a text that looks like JSON, and is kept as a text");
            }
            Some(example) if example.to_string().contains("\"$ref\":") => {
                self.warn("its example has a $ref, which in an example is data and is not followed");
            }
            _ => {}
        }
        Ok(example)
    }

    /// The object under `key`, with any `$ref` followed.
    fn child(&self, parent: &'a Node, key: &str) -> Result<Option<&'a Node>, String> {
        let Some(child) = parent.get(key).filter(|child| !child.is("null")) else { return Ok(None) };
        let child = self.document.resolve(child)?;
        check_object(&format!("its {key:.100}"), child).map(|()| Some(child))
    }

    fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }
}

/// Takes a node whose `$ref`s have been followed.
fn check_object(what: &str, node: &Node) -> Result<(), String> {
    match node {
        // In YAML an unquoted `#` begins a comment.
        _ if node.get("$ref").is_some() => Err("a $ref is not a text; put quotes around it".into()),
        Node::Map(_) => Ok(()),
        _ => Err(format!("{what} is not an object")),
    }
}

/// Outhook puts `data` in such an envelope itself.
fn is_envelope(object: &Node) -> bool {
    object.get("data").is_some() && object.get("type").or(object.get("event")).is_some()
}

fn to_json(what: &str, node: &Node) -> Result<Box<RawValue>, String> {
    let json =
        Some(node.to_string()).filter(|json| json.len() <= MAX_JSON_BYTES).ok_or_else(|| too_large(what))?;
    RawValue::from_string(json).map_err(|error| format!("its {what} is not JSON: {error}"))
}

fn too_large(what: &str) -> String {
    format!("its {what} is larger than 256 KiB")
}
