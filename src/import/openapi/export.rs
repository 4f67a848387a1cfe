//! Writes the catalogue as an OpenAPI 3.1 document, a few types at a time. Each entry has a line of its own.
use super::document::Document;
use super::node::{MAX_DEPTH, Node};
use super::reader::Reader;
use super::schema;
use crate::model::catalogue::EventType;
use serde_json::json;
use serde_json::value::RawValue;

/// At the top of an export. Its keys are names, and nothing in it has to be guessed.
pub const MARK: &str = "x-outhook-catalogue";
/// Leaves room for the levels of the document around it.
const MAX_PART_DEPTH: usize = MAX_DEPTH - 8;

/// Takes every type for `webhooks`, and then again those that had a schema, for `schemas`.
pub struct Export {
    text: String,
    has_entries: bool,
}

impl Export {
    pub fn new(brand: &str) -> Self {
        let info = json!({"title": format!("{brand} events"), "version": "1"});
        let text = format!("{{\"openapi\":\"3.1.0\",\"info\":{info},\"{MARK}\":true,\"webhooks\":{{");
        Self { text, has_entries: false }
    }

    pub fn webhook(&mut self, event_type: &EventType) {
        let EventType { name, description, example, schema, .. } = event_type;
        let reference = || Node::map([("$ref", Node::Text(format!("#/components/schemas/{name}")))]);
        let media =
            [("schema", schema.as_ref().map(|_| reference())), ("example", parse(example.as_deref()))];
        let media = media.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect();
        let content = Node::map([("application/json", Node::Map(media))]);
        let operation = Node::map([
            ("description", description.as_str().into()),
            ("requestBody", Node::map([("required", Node::Literal("true".into())), ("content", content)])),
            ("responses", Node::map([("2XX", Node::map([("description", "Received".into())]))])),
        ]);
        self.entry(name, &Node::map([("post", operation)]));
    }

    pub fn begin_schemas(&mut self) {
        self.text += "\n},\"components\":{\"schemas\":{";
        self.has_entries = false;
    }

    /// Its webhook refers to it, so one that is gone by now or cannot be read is written as allowing anything.
    pub fn schema(&mut self, name: &str, stored: Option<&RawValue>) {
        match parse(stored).and_then(|stored| schema::components(name, &stored).ok()) {
            Some(components) => components.iter().for_each(|(name, schema)| self.entry(name, schema)),
            None => self.entry(name, &Node::map([])),
        }
    }

    /// The rest of the text.
    pub fn end(self) -> String {
        self.text + "\n}}}\n"
    }

    /// What has been written since the last call.
    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.text)
    }

    fn entry(&mut self, key: &str, value: &Node) {
        let comma = if std::mem::replace(&mut self.has_entries, true) { "," } else { "" };
        self.text += &format!("{comma}\n{}:{value}", Node::from(key));
    }
}

/// None also for what would keep the whole document from being read.
fn parse(json: Option<&RawValue>) -> Option<Node> {
    Node::from_json(json?.get(), MAX_PART_DEPTH).ok()
}

/// What importing a type's export gives, which says the same but may be spelled otherwise.
pub fn read_back(stored: &EventType) -> Option<EventType> {
    let mut export = Export::new("");
    export.webhook(stored);
    export.begin_schemas();
    export.schema(&stored.name, stored.schema.as_deref());
    let root = Node::parse(&export.end()).ok()?;
    Reader::read(&Document::new(&root), &stored.name, root.get("webhooks")?.get(&stored.name)?)
        .event_type
        .ok()
}
