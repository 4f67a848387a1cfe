//! The event catalogue. Every signed-in caller may read it.
use super::catalogue_import::{blocking, take_step};
use crate::model::catalogue::{EventType, MAX_EVENT_TYPES, Saved};
use crate::model::event::check_type;
use crate::model::invalid::check_no_nul;
use crate::model::page::{Page, Paging, Scan};
use crate::service::{Caller, Error, Need, Result, Service, Written};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use std::collections::{BTreeMap, VecDeque};
use utoipa::{IntoParams, ToSchema};

/// It replaces all that was said of the type before.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewEventType {
    #[schema(min_length = 1, max_length = 10_000)]
    pub description: String,
    /// The `data` of such an event
    #[serde(default, deserialize_with = "any_json")]
    #[schema(value_type = Value)]
    pub example: Option<Box<RawValue>>,
    /// A JSON Schema of `data`
    #[schema(value_type = Option<Object>)]
    pub schema: Option<Box<RawValue>>,
    /// Leaves it out of the lists and the console. Such events are still published and sent
    #[serde(default)]
    pub archived: bool,
    /// Refuses an event whose `data` does not match `schema`. If it came by SQL, its deliveries fail
    #[serde(default)]
    pub enforce: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct SavedEventType {
    #[serde(flatten)]
    pub event_type: EventType,
    /// What would have been refused if the type were enforced. Left out if there is nothing
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// Null is an example too.
fn any_json<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Box<RawValue>>, D::Error> {
    Deserialize::deserialize(field).map(Some)
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct CatalogueFilter {
    /// Also list the archived types
    pub include_archived: bool,
}

const BYTES_IN_A_STEP: usize = 256 << 10;

/// Types that an export has still to read, by name and with their sizes.
#[derive(Default)]
pub struct Unread(VecDeque<(String, usize)>);

impl Unread {
    pub fn add(&mut self, event_type: &EventType) {
        self.0.push_back((event_type.name.clone(), event_type.size()));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// About the most that it and one step take.
    pub fn memory(&self) -> usize {
        let (names, sizes) =
            (self.0.iter().map(|(name, _)| name.len() + 32), self.0.iter().map(|(_, size)| *size));
        let step = BYTES_IN_A_STEP + sizes.clone().max().unwrap_or_default();
        names.sum::<usize>() + step.min(sizes.sum())
    }
}

impl Service {
    /// Those that the operator has described.
    pub async fn scan_event_types(
        &self,
        caller: &Caller,
        include_archived: bool,
        scan: Scan<String>,
    ) -> Result<Page<EventType>> {
        caller.require(Need::ReadCatalogue)?;
        let sizes = self.store.event_type_sizes(include_archived, "", usize::MAX).await?;
        let page = scan.pick(sizes, |(name, _)| name.clone());
        let window = scan.window.within_bytes(page.items.iter().map(|(_, size)| *size));
        let names = window.page(page.items.into_iter().map(|(name, _)| name).collect(), String::clone);
        let mut items = self.store.event_types(&names.items).await?;
        items.sort_by_cached_key(|item| names.items.iter().position(|name| *name == item.name));
        Ok(Page { items, next_cursor: names.next_cursor.or(page.next_cursor) })
    }

    /// The names alone, in order.
    pub async fn event_type_names(&self, caller: &Caller) -> Result<Vec<String>> {
        caller.require(Need::ReadCatalogue)?;
        Ok(self.sizes(&CatalogueFilter::default(), "", usize::MAX).await?.into_keys().collect())
    }

    pub async fn list_event_types(
        &self,
        caller: &Caller,
        filter: &CatalogueFilter,
        paging: &Paging,
    ) -> Result<Page<EventType>> {
        caller.require(Need::ReadCatalogue)?;
        let window = paging.window::<String>()?;
        let after = window.after.as_deref().unwrap_or_default();
        check_no_nul("cursor", after)?;
        let sizes = self.sizes(filter, after, window.limit + 1).await?;
        let names =
            window.within_bytes(sizes.values().copied()).page(sizes.into_keys().collect(), String::clone);
        Ok(Page { items: self.event_types(&names.items).await?, next_cursor: names.next_cursor })
    }

    /// All that are not archived, in order.
    pub async fn begin_export(&self, caller: &Caller) -> Result<Unread> {
        caller.require(Need::ReadCatalogue)?;
        Ok(Unread(self.sizes(&CatalogueFilter::default(), "", usize::MAX).await?.into_iter().collect()))
    }

    /// The next few names, each with its type unless that has been deleted since.
    pub async fn read_on(&self, unread: &mut Unread) -> Result<Vec<(String, Option<EventType>)>> {
        let step = take_step(&mut unread.0, BYTES_IN_A_STEP, |(_, size)| *size);
        let names = Vec::from_iter(step.into_iter().map(|(name, _)| name));
        let mut types = self.event_types(&names).await?.into_iter().peekable();
        let with_type = |name: String| {
            let found = types.next_if(|next| next.name == name);
            (name, found)
        };
        Ok(names.into_iter().map(with_type).collect())
    }

    /// The first `limit` described types after `after`, and the built-in ones after it.
    pub(super) async fn sizes(
        &self,
        filter: &CatalogueFilter,
        after: &str,
        limit: usize,
    ) -> Result<BTreeMap<String, usize>> {
        let described = self.store.event_type_sizes(filter.include_archived, after, limit).await?;
        let built_in = EventType::built_in().into_iter().filter(|ours| ours.name.as_str() > after);
        Ok(built_in.map(|ours| (ours.name, 0)).chain(described).collect())
    }

    /// By name. The operator's own words for a built-in type replace Outhook's.
    pub(super) async fn event_types(&self, names: &[String]) -> Result<Vec<EventType>> {
        let described = self.store.event_types(names).await?;
        let all =
            EventType::built_in().into_iter().filter(|ours| names.contains(&ours.name)).chain(described);
        Ok(all.map(|entry| (entry.name.clone(), entry)).collect::<BTreeMap<_, _>>().into_values().collect())
    }

    pub async fn event_type(&self, caller: &Caller, name: &str) -> Result<EventType> {
        caller.require(Need::ReadCatalogue)?;
        check_type("name", name).map_err(|_| Error::NotFound("event type"))?;
        self.event_types(&[name.into()]).await?.pop().ok_or(Error::NotFound("event type"))
    }

    pub async fn put_event_type(
        &self,
        caller: &Caller,
        name: String,
        new: NewEventType,
    ) -> Result<Written<SavedEventType>> {
        caller.require(Need::Operate)?;
        let NewEventType { description, example, schema, archived, enforce } = new;
        let entry = EventType { name, description, example, schema, archived, enforce };
        let (event_type, warning) = reviewed(entry).await?;
        let is_new = self.save_event_type(caller, &event_type, false).await? == Saved::Created;
        Ok(Written::new(is_new, SavedEventType { event_type, warnings: Vec::from_iter(warning) }))
    }

    /// The caller has checked it.
    pub(super) async fn save_event_type(
        &self,
        caller: &Caller,
        new: &EventType,
        dry_run: bool,
    ) -> Result<Saved> {
        let (names, replace) =
            (std::slice::from_ref(&new.name), |_, _: Option<&EventType>| Some(new.clone()));
        let saved =
            self.store.revise_event_types(&caller.actor(), names, MAX_EVENT_TYPES, dry_run, replace).await?;
        Ok(saved.ok_or_else(catalogue_is_full)?[0])
    }

    pub async fn delete_event_type(&self, caller: &Caller, name: &str) -> Result<()> {
        caller.require(Need::Operate)?;
        self.event_type(caller, name).await?;
        let built_in = || Error::conflict("", "built-in-type", "a built-in event type is always listed");
        self.store.delete_event_type(&caller.actor(), name).await?.then_some(()).ok_or_else(built_in)
    }
}

/// Checks it, and gives it back with its warning.
pub(super) async fn reviewed(entry: EventType) -> Result<(EventType, Option<String>)> {
    entry.check()?;
    Ok(blocking(move || entry.review().map(|warning| (entry, warning))).await??)
}

pub(super) fn catalogue_is_full() -> Error {
    let fix = format!("the catalogue holds at most {MAX_EVENT_TYPES} event types; delete some first");
    Error::conflict("", "limit-reached", fix)
}
