//! What the operator tells its customers about each event type.
use super::event::check_own_type;
use super::invalid::{Invalid, check_text, ensure};
use super::schema::Schema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use utoipa::ToSchema;

pub const MAX_EVENT_TYPES: usize = 2000;
pub const MAX_DESCRIPTION: usize = 10_000;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct EventType {
    pub name: String,
    pub description: String,
    /// The `data` of such an event. Left out if it has none
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value)]
    pub example: Option<Box<RawValue>>,
    /// A JSON Schema of `data`
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Value>)]
    pub schema: Option<Box<RawValue>>,
    /// Left out while false
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub archived: bool,
    /// An event whose `data` does not match `schema` is never sent. Left out while false
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub enforce: bool,
}

impl EventType {
    /// The events that Outhook itself publishes.
    pub fn built_in() -> Vec<Self> {
        serde_json::from_str(include_str!("built_in_events.json")).expect("the file lists event types")
    }

    pub fn enforced_schema(&self) -> Option<&str> {
        self.schema.as_deref().filter(|_| self.enforce).map(RawValue::get)
    }

    /// In bytes, without its name.
    pub fn size(&self) -> usize {
        self.description.len()
            + self.example.iter().chain(&self.schema).map(|json| json.get().len()).sum::<usize>()
    }

    /// The rules for one that the operator describes.
    pub fn check(&self) -> Result<(), Invalid> {
        check_own_type("name", &self.name)?;
        check_text("description", &self.description, MAX_DESCRIPTION)?;
        let is_object = self.schema.as_ref().is_none_or(|schema| schema.get().starts_with('{'));
        ensure(is_object, "schema", "malformed", "give schema as a JSON object")?;
        let is_built_in = || Self::built_in().iter().any(|ours| ours.name == self.name);
        let fix = "leave out enforce: Outhook decides what its own events hold";
        ensure(!(self.enforce && is_built_in()), "enforce", "built-in-type", fix)?;
        let fix = "leave out archived: a built-in event type is always listed";
        ensure(!(self.archived && is_built_in()), "archived", "built-in-type", fix)
    }

    /// Tries the schema, and the example against it. A fault is a warning, unless the type is enforced. It blocks.
    pub fn review(&self) -> Result<Option<String>, Invalid> {
        match self.try_schema() {
            Err(fault) if !self.enforce => Ok(Some(fault.message)),
            tried => tried.map(|()| None),
        }
    }

    fn try_schema(&self) -> Result<(), Invalid> {
        let Some(schema) = &self.schema else {
            return ensure(!self.enforce, "schema", "empty", "give a schema, since the type is enforced");
        };
        let schema = Schema::compile(schema.get()).map_err(|fault| {
            Invalid::new("schema", "malformed", format!("schema cannot be enforced: {fault}"))
        })?;
        match self.example.as_ref().and_then(|example| schema.check_at_leisure(example.get())) {
            Some(why) => {
                Err(Invalid::new("example", "schema", format!("example does not match schema: {why}")))
            }
            None => Ok(()),
        }
    }
}

/// The first word of a type's name.
pub fn resource_of(name: &str) -> &str {
    name.split_once('.').map_or(name, |(first, _)| first)
}

/// What describing a type did to the catalogue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Saved {
    Created,
    Updated,
    Unchanged,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Resource {
    pub name: String,
    pub events: Vec<EventType>,
}

impl Resource {
    /// Sorted by name, each with its types in the order given.
    pub fn group(types: Vec<EventType>) -> Vec<Self> {
        let mut resources = BTreeMap::<String, Vec<_>>::new();
        for event_type in types {
            resources.entry(resource_of(&event_type.name).into()).or_default().push(event_type);
        }
        resources.into_iter().map(|(name, events)| Self { name, events }).collect()
    }
}
