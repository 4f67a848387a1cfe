//! Makes an event type of one webhook.
use super::document::Document;
use super::naming::{OwnName, own_name};
use super::node::Node;
use super::{export, schema, to_json};
use crate::model::catalogue::EventType;
use crate::service::tenancy::catalogue_import::Webhook;

/// In order of preference.
const METHODS: [&str; 5] = ["post", "put", "patch", "delete", "get"];
const MAX_WARNINGS: usize = 10;

pub struct Reader<'a, 'd> {
    document: &'d Document<'a>,
    is_export: bool,
    /// Once it is known.
    name: Option<String>,
    warnings: Vec<String>,
}

impl<'a, 'd> Reader<'a, 'd> {
    pub fn read(document: &'d Document<'a>, key: &'a str, path_item: &'a Node) -> Webhook {
        let is_export = document.at(&format!("#/{}", export::MARK)).is_ok();
        let name = (is_export || key.contains('.')).then(|| key.into());
        let mut reader = Self { document, is_export, name, warnings: Vec::new() };
        let event_type = reader.event_type(key, path_item);
        let Self { name, warnings, .. } = reader;
        Webhook {
            key: key.into(),
            is_name_known: name.is_some(),
            name: name.unwrap_or(key.into()),
            event_type,
            warnings,
        }
    }

    fn event_type(&mut self, key: &'a str, path_item: &'a Node) -> Result<EventType, String> {
        let resolved = self.document.resolve(path_item)?;
        let operation = self.operation(resolved)?;
        let body = self.child(operation, "requestBody")?;
        let media = self.json_media(body)?;
        let schema = media.and_then(|media| media.get("schema"));
        let properties = schema.map(|schema| self.document.resolve(schema)).transpose()?;
        let properties = properties.and_then(|schema| schema.get("properties"));
        let name = self.name(key, schema, properties.is_some_and(is_envelope));
        let example = media.map(|media| self.example(media)).transpose()?.flatten();

        // A description may stand beside a `$ref`, as well as in its target.
        let described = [Some(operation), Some(path_item), Some(resolved), body];
        let description = (described.into_iter().flatten())
            .flat_map(|node| ["description", "summary"].map(|key| node.get(key)))
            .filter_map(|text| text?.text())
            .map(|text| if self.is_export { text } else { text.trim() })
            .find(|text| !text.is_empty());
        if description.is_none() {
            self.warn("it has no description or summary, so its name describes it");
        }
        if operation.get("deprecated").is_some_and(|deprecated| deprecated.is("true")) {
            self.warn("it is deprecated, and stays listed until you archive it");
        }
        if [example, properties].into_iter().flatten().any(is_envelope) {
            self.warn(
                "its body looks like an envelope around data, but all of it is taken as the event's data",
            );
        }

        Ok(EventType {
            name: name.into(),
            description: description.unwrap_or(name).into(),
            example: example.map(|example| to_json("example", example)).transpose()?,
            schema: schema.map(|schema| schema::extract(self.document, schema)).transpose()?,
            archived: false,
            enforce: false,
        })
    }

    fn name(&mut self, key: &'a str, schema: Option<&'a Node>, is_envelope: bool) -> &'a str {
        let schema = schema.filter(|_| !self.is_export);
        let name = match schema.and_then(|schema| own_name(self.document, key, schema, is_envelope)) {
            Some(OwnName::Certain(name)) => name,
            Some(OwnName::Doubtful(name)) => {
                self.warn(format!(
                    "its body has the type {name}; if that is the event's name, make it the key"
                ));
                key
            }
            None => key,
        };
        self.name = Some(name.into());
        name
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
        let schema = media.get("schema").filter(|_| !self.is_export);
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
        if !self.is_export && self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(warning.into());
        }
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
