//! Takes a schema out of its document, together with all that it refers to, and puts one into a document.
use super::dialect;
use super::document::Document;
use super::node::Node;
use super::{MAX_JSON_BYTES, to_json};
use serde_json::value::RawValue;
use std::collections::HashSet;

/// Common JSON parsers stop at 128 levels.
const MAX_DEPTH: usize = 100;
/// Their values hold schemas by name, so a key there is no keyword.
const BY_NAME: [&str; 6] =
    ["properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"];
/// Their values are data, in which `$ref` is a key like any other.
const DATA: [&str; 5] = ["example", "examples", "default", "enum", "const"];
const ANNOTATIONS: [&str; 9] = [
    "title",
    "summary",
    "description",
    "example",
    "examples",
    "default",
    "deprecated",
    "readOnly",
    "writeOnly",
];

/// In an export, between a type's name and that of a part of its schema. No type's name has it.
const PART: &str = "..";

/// Such a keyword says nothing about what is valid.
pub fn is_annotation(keyword: &str) -> bool {
    ANNOTATIONS.contains(&keyword) || keyword.starts_with("x-")
}

/// Each `$ref` is replaced by its target, which is the easiest to read. One that is recursive points into `$defs`
/// instead, and if the result is too large all of them do.
pub fn extract<'a>(document: &Document<'a>, schema: &'a Node) -> Result<Box<RawValue>, String> {
    let attempt = |style| {
        let (mut fields, defs) = Extraction::new(document, style).run(schema)?;
        if !defs.is_empty() {
            // Every `$ref` now points at one of ours, so nothing uses any `$defs` that it had.
            fields.retain(|(key, _)| key != "$defs");
            fields.push(("$defs".into(), Node::Map(defs)));
        }
        to_json("schema", &Node::Map(fields))
    };
    attempt(Style::Inlined).or_else(|_| attempt(Style::Defined))
}

/// The other way: a stored schema as `components.schemas` of a document, which is where generators look for targets.
/// The first has the type's name.
pub fn components(name: &str, schema: &Node) -> Result<Fields, String> {
    let (mut fields, parts) = Extraction::new(&Document::new(schema), Style::Components(name)).run(schema)?;
    fields.retain(|(key, _)| key != "$defs" && key != "definitions");
    let parts = parts.into_iter().map(|(part, schema)| (format!("{name}{PART}{part}"), schema));
    Ok([(name.into(), Node::Map(fields))].into_iter().chain(parts).collect())
}

pub type Fields = Vec<(String, Node)>;

/// Where the targets of `$ref`s go.
#[derive(Clone, Copy, PartialEq)]
enum Style<'a> {
    Inlined,
    Defined,
    /// Of the type of this name.
    Components(&'a str),
}

struct Extraction<'a, 'd> {
    document: &'d Document<'a>,
    style: Style<'a>,
    /// The targets that are being copied now.
    open: Vec<&'a Node>,
    /// The targets that go into `$defs`, with their names there.
    defs: Vec<(String, &'a Node)>,
    /// At most the size of what has been copied, so that a schema that multiplies is stopped early.
    bytes: usize,
}

impl<'a, 'd> Extraction<'a, 'd> {
    fn new(document: &'d Document<'a>, style: Style<'a>) -> Self {
        Self { document, style, open: Vec::new(), defs: Vec::new(), bytes: 0 }
    }

    /// The schema, and the targets that it still refers to.
    fn run(mut self, schema: &'a Node) -> Result<(Fields, Fields), String> {
        let fields = match self.schema(schema, 0)? {
            Node::Map(fields) => fields,
            anything if anything.is("true") => Vec::new(),
            _ => return Err("its schema is not an object".into()),
        };
        let mut defs = Vec::new();
        while let Some((name, target)) = self.defs.get(defs.len()).cloned() {
            self.open = vec![target];
            defs.push((name, self.schema(target, 2)?));
        }
        Ok((fields, defs))
    }

    fn schema(&mut self, node: &'a Node, depth: usize) -> Result<Node, String> {
        if depth > MAX_DEPTH {
            return Err(format!("its schema is more than {MAX_DEPTH} levels deep"));
        }
        self.count(1)?;
        match (node, node.reference()) {
            (_, Some(reference)) => self.reference(node, reference, depth).map(dialect::plain),
            (Node::Map(_), None) => self.keywords(node, depth).map(dialect::plain),
            (Node::List(items), _) => items
                .iter()
                .map(|item| self.schema(item, depth + 1))
                .collect::<Result<_, _>>()
                .map(Node::List),
            _ => self.data(node),
        }
    }

    /// All but `$ref`.
    fn keywords(&mut self, schema: &'a Node, depth: usize) -> Result<Fields, String> {
        let mut copied = Vec::new();
        for (key, value) in schema.fields() {
            self.count(key.len())?;
            let value = match value {
                // An `$id` would change where the `$ref`s below it lead.
                Node::Text(_) if key == "$ref" || key == "$id" => continue,
                Node::Text(uri) if key == "$schema" && uri.contains("//spec.openapis.org/") => continue,
                Node::Map(_) if key == "discriminator" => continue,
                // In YAML an unquoted `#` begins a comment.
                _ if key == "$ref" => return Err("a $ref is not a text; put quotes around it".into()),
                _ if DATA.contains(&key.as_str()) || key.starts_with("x-") => self.data(value)?,
                Node::Map(schemas) if BY_NAME.contains(&key.as_str()) => {
                    let copy = |(name, schema): &'a (String, Node)| {
                        self.count(name.len())?;
                        Ok((name.clone(), self.schema(schema, depth + 2)?))
                    };
                    Node::Map(schemas.iter().map(copy).collect::<Result<_, String>>()?)
                }
                _ => self.schema(value, depth + 1)?,
            };
            copied.push((key.clone(), value));
        }
        dialect::apply_mapping(self.document, schema, &mut copied);
        Ok(copied)
    }

    fn reference(&mut self, node: &'a Node, reference: &str, depth: usize) -> Result<Fields, String> {
        self.document.check_time()?;
        let mut beside = self.keywords(node, depth)?;
        let found = self.document.at(reference).and_then(|target| Ok((target, self.document.resolve(node)?)));
        let pointer = match (self.style, found) {
            (Style::Components(name), _) if reference == "#" => format!("#/components/schemas/{name}"),
            (Style::Components(name), Ok((target, _))) => {
                format!("#/components/schemas/{name}{PART}{}", self.define(reference, target))
            }
            // A generator would fetch it or fail, and one type must not spoil an export.
            (Style::Components(_), Err(_)) => return Ok(beside),
            (_, Err(cause)) => return Err(cause),
            (Style::Inlined, Ok((target, Node::Map(_))))
                if beside.iter().all(|(key, _)| is_annotation(key) || key == "nullable")
                    && !self.open.iter().any(|open| std::ptr::eq(*open, target)) =>
            {
                self.open.push(target);
                let Node::Map(mut fields) = self.schema(target, depth + 1)? else { return Ok(beside) };
                self.open.pop();
                let replaced: HashSet<_> = beside.iter().map(|(key, _)| key).collect();
                fields.retain(|(key, _)| !replaced.contains(key));
                fields.append(&mut beside);
                return Ok(fields);
            }
            (_, Ok((target, _))) => format!("#/$defs/{}", self.define(reference, target)),
        };
        beside.insert(0, ("$ref".into(), Node::Text(pointer)));
        Ok(beside)
    }

    /// The target's name in `$defs`.
    fn define(&mut self, reference: &str, target: &'a Node) -> String {
        if let Some((name, _)) = self.defs.iter().find(|(_, defined)| std::ptr::eq(*defined, target)) {
            return name.clone();
        }
        let last_step =
            reference.rsplit('/').next().and_then(|step| step.rsplit(PART).next()).unwrap_or_default();
        let mut name = format!("{last_step:.100}").replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if self.defs.iter().any(|(taken, _)| *taken == name) {
            name = format!("{name}-{}", self.defs.len());
        }
        self.defs.push((name.clone(), target));
        name
    }

    fn data(&mut self, node: &Node) -> Result<Node, String> {
        self.count(node.text().map_or_else(|| node.to_string().len(), str::len)).map(|()| node.clone())
    }

    fn count(&mut self, bytes: usize) -> Result<(), String> {
        self.bytes += bytes;
        (self.bytes <= MAX_JSON_BYTES).then_some(()).ok_or_else(|| super::too_large("schema"))
    }
}
