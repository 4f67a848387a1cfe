//! An event type as it is sent and as it is shown.
use super::error::{Error, Result};
use crate::model::catalogue::EventType;
use crate::model::invalid::ensure;
use crate::model::time::Time;
use crate::service::nullable;
use crate::service::tenancy::catalogue::NewEventType;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::collections::BTreeMap;

/// JSON Schemas by version. Outhook keeps one.
pub type Schemas = BTreeMap<String, Box<RawValue>>;

/// What Svix keeps of an event type and Outhook does not.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Extras {
    deprecated: Option<bool>,
    group_name: Option<String>,
    feature_flag: Option<String>,
    feature_flags: Option<Vec<String>>,
}

impl Extras {
    pub fn in_use(&self) -> impl Iterator<Item = &'static str> {
        let fields = [
            ("deprecated", self.deprecated == Some(true)),
            ("groupName", self.group_name.is_some()),
            ("featureFlag", self.feature_flag.is_some()),
            ("featureFlags", self.feature_flags.as_ref().is_some_and(|flags| !flags.is_empty())),
        ];
        fields.into_iter().filter_map(|(field, is_used)| is_used.then_some(field))
    }
}

/// The schema of the highest version, and the first of its examples.
pub fn schema_and_example(schemas: Schemas) -> (Option<Box<RawValue>>, Option<Box<RawValue>>) {
    #[derive(Deserialize)]
    struct WithExamples {
        examples: Vec<Box<RawValue>>,
    }
    let schema =
        schemas.into_iter().max_by_key(|(version, _)| version.parse::<u64>().ok()).map(|(_, schema)| schema);
    let examples = schema.as_ref().and_then(|schema| serde_json::from_str::<WithExamples>(schema.get()).ok());
    (schema, examples.and_then(|found| found.examples.into_iter().next()))
}

/// Svix lets it be empty.
pub fn description_or_name(description: String, name: &str) -> String {
    if description.trim().is_empty() { name.into() } else { description }
}

/// A whole event type, or a patch.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct EventTypeIn {
    pub name: Option<String>,
    description: Option<String>,
    archived: Option<bool>,
    #[serde(deserialize_with = "nullable")]
    schemas: Option<Option<Schemas>>,
    deprecated: Option<bool>,
    group_name: Option<String>,
    feature_flag: Option<String>,
    feature_flags: Option<Vec<String>>,
}

impl EventTypeIn {
    pub fn archiving() -> Self {
        Self { archived: Some(true), ..Self::default() }
    }

    /// What is left out comes from `before`.
    pub fn over(self, name: &str, before: Option<EventType>) -> Result<NewEventType> {
        let Self { deprecated, group_name, feature_flag, feature_flags, .. } = self;
        if let Some(field) = (Extras { deprecated, group_name, feature_flag, feature_flags }).in_use().next()
        {
            return Err(Error::unsupported(field, "Outhook's catalogue has no such field"));
        }
        let mut new = match before {
            Some(EventType { description, example, schema, archived, .. }) => {
                NewEventType { description, example, schema, archived, enforce: false }
            }
            None if self.description.is_some() => NewEventType::default(),
            None => return Err(Error::invalid("description", "give description; it is required")),
        };
        if let Some(schemas) = self.schemas.map(Option::unwrap_or_default) {
            ensure(schemas.len() <= 1, "schemas", "malformed", "give one version; Outhook keeps no more")?;
            (new.schema, new.example) = schema_and_example(schemas);
        }
        new.description = description_or_name(self.description.unwrap_or(new.description), name);
        Ok(NewEventType { archived: self.archived.unwrap_or(new.archived), ..new })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EventTypeOut {
    name: String,
    description: String,
    archived: bool,
    deprecated: bool,
    schemas: Option<Schemas>,
    /// The SDKs need these two, and the catalogue keeps no times.
    created_at: Time,
    updated_at: Time,
}

impl EventTypeOut {
    pub fn new(EventType { name, description, schema, archived, .. }: EventType, with_content: bool) -> Self {
        let schemas = schema.filter(|_| with_content).map(|schema| [("1".into(), schema)].into());
        Self {
            name,
            description,
            archived,
            deprecated: false,
            schemas,
            created_at: Time::EPOCH,
            updated_at: Time::EPOCH,
        }
    }
}
