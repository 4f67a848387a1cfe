//! Following `$ref`s within a document. Nothing outside it is ever read.
use super::node::Node;
use std::cell::RefCell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

const MAX_CHAIN: usize = 64;
/// A map with more keys than this gets an index.
const SEARCHED_IN_ORDER: usize = 16;
/// Sizes bound each webhook's work, but thousands can each refer to the same costly parts.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Document<'a> {
    pub root: &'a Node,
    indexes: RefCell<HashMap<*const Node, HashMap<&'a str, &'a Node>>>,
    deadline: Instant,
}

impl<'a> Document<'a> {
    pub fn new(root: &'a Node) -> Self {
        Self { root, indexes: RefCell::default(), deadline: Instant::now() + PATIENCE }
    }

    pub fn check_time(&self) -> Result<(), String> {
        let late = || format!("following its $refs takes more than {} seconds", PATIENCE.as_secs());
        (Instant::now() < self.deadline).then_some(()).ok_or_else(late)
    }

    /// What a `$ref` points at.
    pub fn at(&self, reference: &str) -> Result<&'a Node, String> {
        let Some(pointer) = reference.strip_prefix("#/") else {
            return Err(format!(
                "$ref {reference:.200} is no path within this file; bundle the document into one first"
            ));
        };
        let pointer = percent_encoding::percent_decode_str(pointer).decode_utf8_lossy();
        let target = pointer.split('/').try_fold(self.root, |node, step| match node {
            Node::List(items) => items.get(step.parse::<usize>().ok()?),
            _ if step.contains('~') => self.field(node, &step.replace("~1", "/").replace("~0", "~")),
            _ => self.field(node, step),
        });
        target.ok_or_else(|| format!("$ref {reference:.200} points at nothing"))
    }

    /// `node`, or the end of its chain of `$ref`s.
    pub fn resolve(&self, mut node: &'a Node) -> Result<&'a Node, String> {
        for _ in 0..MAX_CHAIN {
            let Some(reference) = node.reference() else { return Ok(node) };
            node = self.at(reference)?;
        }
        Err(format!("$ref {:.200} leads only to other $refs", node.reference().unwrap_or_default()))
    }

    /// The one text that a schema, or a part of its `allOf`, allows for a property.
    pub fn constant(&self, schema: &'a Node, property: &str) -> Option<&'a str> {
        let schema = self.resolve(schema).ok()?;
        let parts = schema.get("allOf").map_or(&[][..], Node::items).iter().take(MAX_CHAIN);
        [schema].into_iter().chain(parts).find_map(|part| {
            let field = self.resolve(self.resolve(part).ok()?.get("properties")?.get(property)?).ok()?;
            match field.get("enum").map(Node::items) {
                Some([only]) => only.text(),
                _ => field.get("const")?.text(),
            }
        })
    }

    fn field(&self, map: &'a Node, key: &str) -> Option<&'a Node> {
        if map.fields().len() <= SEARCHED_IN_ORDER {
            return map.get(key);
        }
        let index = || map.fields().iter().map(|(key, value)| (key.as_str(), value)).collect();
        self.indexes.borrow_mut().entry(map).or_insert_with(index).get(key).copied()
    }
}
