//! The event catalogue. Every signed-in caller may read it.
use super::{Caller, Error, Result, Service, Written};
use crate::model::catalogue::{EventType, Resource};
use crate::model::event::{check_own_type, check_type};
use crate::model::invalid::check_text;
use crate::model::page::{Page, Paging};
use crate::model::token::Scope;
use serde::Deserialize;
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use utoipa::ToSchema;

const MAX_EVENT_TYPES: usize = 2000;
const MAX_DESCRIPTION: usize = 10_000;

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewEventType {
    #[schema(min_length = 1, max_length = 10_000)]
    pub description: String,
    /// The `data` of such an event
    #[schema(value_type = Value)]
    pub example: Box<RawValue>,
    /// A JSON Schema of `data`
    #[schema(value_type = Option<Object>)]
    pub schema: Option<Box<RawValue>>,
}

impl Service {
    /// Everything, by name. The operator's own words for a built-in type replace Outhook's.
    pub async fn catalogue(&self, caller: &Caller) -> Result<Vec<Resource>> {
        caller.require_signed_in()?;
        let mut resources = BTreeMap::<String, Vec<_>>::new();
        for event_type in self.event_types().await? {
            resources.entry(event_type.resource().into()).or_default().push(event_type);
        }
        Ok(resources.into_iter().map(|(name, events)| Resource { name, events }).collect())
    }

    async fn event_types(&self) -> Result<Vec<EventType>> {
        let all = EventType::built_in().into_iter().chain(self.store.event_types().await?);
        Ok(all.map(|entry| (entry.name.clone(), entry)).collect::<BTreeMap<_, _>>().into_values().collect())
    }

    pub async fn list_event_types(&self, caller: &Caller, paging: &Paging) -> Result<Page<EventType>> {
        caller.require_signed_in()?;
        page_by_name(self.event_types().await?, paging, |entry| &entry.name)
    }

    pub async fn list_resources(&self, caller: &Caller, paging: &Paging) -> Result<Page<Resource>> {
        page_by_name(self.catalogue(caller).await?, paging, |resource| &resource.name)
    }

    pub async fn event_type(&self, caller: &Caller, name: &str) -> Result<EventType> {
        caller.require_signed_in()?;
        check_type("name", name).map_err(|_| Error::NotFound("event type"))?;
        let built_in = || EventType::built_in().into_iter().find(|entry| entry.name == name);
        self.store.event_type(name).await?.or_else(built_in).ok_or(Error::NotFound("event type"))
    }

    pub async fn put_event_type(
        &self,
        caller: &Caller,
        name: String,
        new: NewEventType,
    ) -> Result<Written<EventType>> {
        caller.require(Scope::Operator)?;
        check_own_type("name", &name)?;
        check_text("description", &new.description, MAX_DESCRIPTION)?;
        if new.schema.as_ref().is_some_and(|schema| !schema.get().starts_with('{')) {
            return Err(Error::invalid("schema", "malformed", "give schema as a JSON object"));
        }
        let entry =
            EventType { name, description: new.description, example: new.example, schema: new.schema };
        let full = || {
            let fix = format!("the catalogue holds {MAX_EVENT_TYPES} event types; delete one first");
            Error::conflict("", "limit-reached", fix)
        };
        let is_new = self.store.put_event_type(&entry, MAX_EVENT_TYPES).await?.ok_or_else(full)?;
        Ok(Written::new(is_new, entry))
    }

    pub async fn delete_event_type(&self, caller: &Caller, name: &str) -> Result<()> {
        caller.require(Scope::Operator)?;
        self.event_type(caller, name).await?;
        let built_in = || Error::conflict("", "built-in-type", "a built-in event type is always listed");
        self.store.delete_event_type(name).await?.then_some(()).ok_or_else(built_in)
    }
}

fn page_by_name<T>(mut sorted: Vec<T>, paging: &Paging, name: fn(&T) -> &String) -> Result<Page<T>> {
    let window = paging.window::<String>()?;
    sorted.retain(|item| Some(name(item)) > window.after.as_ref());
    Ok(window.page(sorted, |item| name(item).clone()))
}
