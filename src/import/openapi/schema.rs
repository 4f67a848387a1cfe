//! Takes a schema out of its document, together with all that it refers to.
use super::node::Node;
use super::{MAX_JSON_BYTES, to_json};
use serde_json::value::RawValue;

/// Common JSON parsers stop at 128 levels.
const MAX_DEPTH: usize = 100;
/// Their values hold schemas by name, so a key there is no keyword.
const BY_NAME: [&str; 6] =
    ["properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"];
/// Their values are data, in which `$ref` is a key like any other.
const DATA: [&str; 5] = ["example", "examples", "default", "enum", "const"];
/// Beside a `$ref`, these can replace the target's own without changing what is valid.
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

/// Each `$ref` is replaced by its target, which is the easiest to read. One that is recursive points into `$defs`
/// instead, and if the result is too large all of them do.
pub fn extract(document: &Node, schema: &Node) -> Result<Box<RawValue>, String> {
    let attempt =
        |inlines| Extraction { document, inlines, open: Vec::new(), defs: Vec::new(), bytes: 0 }.run(schema);
    attempt(true).or_else(|_| attempt(false))
}

struct Extraction<'a> {
    document: &'a Node,
    inlines: bool,
    /// The targets that are being copied now.
    open: Vec<&'a Node>,
    /// The targets that go into `$defs`, with their names there.
    defs: Vec<(String, &'a Node)>,
    /// At most the size of what has been copied, so that a schema that multiplies is stopped early.
    bytes: usize,
}

impl<'a> Extraction<'a> {
    fn run(mut self, schema: &'a Node) -> Result<Box<RawValue>, String> {
        let mut fields = match self.schema(schema, 0)? {
            Node::Map(fields) => fields,
            anything if anything.is("true") => Vec::new(),
            _ => return Err("its schema is not an object".into()),
        };
        let mut defs = Vec::new();
        while let Some((name, target)) = self.defs.get(defs.len()).cloned() {
            self.open = vec![target];
            defs.push((name, self.schema(target, 2)?));
        }
        if !defs.is_empty() {
            // Every `$ref` now points at one of ours, so nothing uses any `$defs` that it had.
            fields.retain(|(key, _)| key != "$defs");
            fields.push(("$defs".into(), Node::Map(defs)));
        }
        to_json("schema", &Node::Map(fields))
    }

    fn schema(&mut self, node: &'a Node, depth: usize) -> Result<Node, String> {
        if depth > MAX_DEPTH {
            return Err(format!("its schema is more than {MAX_DEPTH} levels deep"));
        }
        self.count(1)?;
        match (node, node.reference()) {
            (_, Some(reference)) => self.reference(node, reference, depth),
            (Node::Map(_), None) => self.keywords(node, depth).map(Node::Map),
            (Node::List(items), _) => items
                .iter()
                .map(|item| self.schema(item, depth + 1))
                .collect::<Result<_, _>>()
                .map(Node::List),
            _ => self.data(node),
        }
    }

    /// All but `$ref`.
    fn keywords(&mut self, schema: &'a Node, depth: usize) -> Result<Vec<(String, Node)>, String> {
        let mut copied = Vec::new();
        for (key, value) in schema.fields() {
            self.count(key.len())?;
            let value = match value {
                Node::Text(_) if key == "$ref" => continue,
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
        Ok(copied)
    }

    fn reference(&mut self, node: &'a Node, reference: &str, depth: usize) -> Result<Node, String> {
        let (target, end) = (self.document.at(reference)?, self.document.resolve(node)?);
        let mut beside = self.keywords(node, depth)?;
        let only_annotates =
            |(key, _): &(String, Node)| ANNOTATIONS.contains(&key.as_str()) || key.starts_with("x-");
        let is_recursive = self.open.iter().any(|open| std::ptr::eq(*open, target));
        if !self.inlines || is_recursive || !matches!(end, Node::Map(_)) || !beside.iter().all(only_annotates)
        {
            beside.insert(
                0,
                ("$ref".into(), Node::Text(format!("#/$defs/{}", self.define(reference, target)))),
            );
            return Ok(Node::Map(beside));
        }
        self.open.push(target);
        let mut fields = self.schema(target, depth + 1)?.fields().to_vec();
        self.open.pop();
        fields.retain(|(key, _)| beside.iter().all(|(replaced, _)| replaced != key));
        Ok(Node::Map([fields, beside].concat()))
    }

    /// The target's name in `$defs`.
    fn define(&mut self, reference: &str, target: &'a Node) -> String {
        if let Some((name, _)) = self.defs.iter().find(|(_, defined)| std::ptr::eq(*defined, target)) {
            return name.clone();
        }
        let last_step = reference.rsplit('/').next().unwrap_or_default();
        let mut name = format!("{last_step:.100}").replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if self.defs.iter().any(|(taken, _)| *taken == name) {
            name = format!("{name}-{}", self.defs.len());
        }
        self.defs.push((name.clone(), target));
        name
    }

    fn data(&mut self, node: &Node) -> Result<Node, String> {
        self.count(node.to_string().len()).map(|()| node.clone())
    }

    fn count(&mut self, bytes: usize) -> Result<(), String> {
        self.bytes += bytes;
        (self.bytes <= MAX_JSON_BYTES).then_some(()).ok_or_else(|| super::too_large("schema"))
    }
}
