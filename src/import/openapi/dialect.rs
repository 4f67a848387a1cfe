//! Says in plain JSON Schema what OpenAPI says in words of its own. Documents of 3.1 use those of 3.0 too.
use super::document::Document;
use super::node::Node;
use super::schema::{Fields, is_annotation};
use std::collections::HashMap;

/// Each of these can refuse null whatever the `type` is.
const BEYOND_TYPE: [&str; 7] = ["$ref", "allOf", "anyOf", "oneOf", "not", "if", "const"];

/// One level of a schema, without `nullable` and without a boolean `exclusiveMinimum` or `exclusiveMaximum`.
pub fn plain(mut fields: Fields) -> Node {
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if take_flag(&mut fields, exclusive)
            && let Some((key, _)) = fields.iter_mut().find(|(key, _)| key == bound)
        {
            *key = exclusive.into();
        }
    }
    if !take_flag(&mut fields, "nullable") {
        return Node::Map(fields);
    }
    if fields.iter().any(|(key, _)| BEYOND_TYPE.contains(&key.as_str())) {
        let (mut annotations, rules): (Fields, _) =
            fields.into_iter().partition(|(key, _)| is_annotation(key));
        let either = vec![Node::Map(rules), Node::map([("type", "null".into())])];
        annotations.push(("anyOf".into(), Node::List(either)));
        return Node::Map(annotations);
    }
    for (key, value) in &mut fields {
        match (key.as_str(), &mut *value) {
            ("type", Node::Text(only)) if only != "null" => {
                *value = Node::List(vec![only.as_str().into(), "null".into()]);
            }
            ("type", Node::List(types)) if types.iter().all(|one| one.text() != Some("null")) => {
                types.push("null".into());
            }
            ("enum", Node::List(values)) if !values.iter().any(|one| one.is("null")) => {
                values.push(Node::Literal("null".into()));
            }
            _ => {}
        }
    }
    Node::Map(fields)
}

/// Removes the keyword if it is a boolean.
fn take_flag(fields: &mut Fields, keyword: &str) -> bool {
    let is_flag = |(key, value): &(String, Node)| key == keyword && (value.is("true") || value.is("false"));
    fields.iter().position(is_flag).is_some_and(|place| fields.remove(place).1.is("true"))
}

/// Has each alternative in the copy of `schema` ask for the values that its `discriminator.mapping` leads there,
/// which may be all that tells the alternatives apart.
pub fn apply_mapping<'a>(document: &Document<'a>, schema: &'a Node, copy: &mut Fields) {
    let Some(discriminator) = schema.get("discriminator") else { return };
    let Some(property) = discriminator.get("propertyName").and_then(Node::text) else { return };
    let target_of = |target: &str| match target.starts_with('#') {
        true => document.at(target).ok(),
        false => document.at(&format!("#/components/schemas/{target}")).ok(),
    };
    let mut values = HashMap::<*const Node, Vec<Node>>::new();
    for (value, target) in discriminator.get("mapping").map_or(&[][..], Node::fields) {
        if let Some(target) = target.text().and_then(target_of) {
            values.entry(target).or_default().push(value.as_str().into());
        }
    }
    for (key, copies) in copy.iter_mut().filter(|(key, _)| key == "oneOf" || key == "anyOf") {
        let (Node::List(copies), Some(originals)) = (copies, schema.get(key)) else { continue };
        for (copy, original) in copies.iter_mut().zip(originals.items()) {
            if document.constant(original, property).is_some() {
                continue;
            }
            let target = original.reference().and_then(target_of);
            if let Some(values) = target.and_then(|target| values.remove(&std::ptr::from_ref(target))) {
                let tag = Node::map([(property, Node::map([("enum", Node::List(values))]))]);
                let both =
                    vec![std::mem::replace(copy, Node::Map(Vec::new())), Node::map([("properties", tag)])];
                *copy = Node::map([("allOf", Node::List(both))]);
            } else if schema.get("anyOf").is_none() {
                // Nothing keeps it from matching another's data, which `oneOf` would then refuse.
                *key = "anyOf".into();
            }
        }
    }
}
