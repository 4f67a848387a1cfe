//! Event types by resource. The catalogue can hold hundreds of megabytes, so a page is chosen by names and sizes.
use super::catalogue::CatalogueFilter;
use crate::model::catalogue::{EventType, Resource, resource_of};
use crate::model::page::{Page, Paging, Window};
use crate::service::{Caller, Need, Result, Service};
use std::collections::HashMap;

const DESCRIPTIONS_AT_ONCE: usize = 200;

pub struct Summary {
    pub name: String,
    pub description: String,
}

/// A resource's types, or as many of them as fill a page.
struct Part<'a> {
    sizes: &'a [(String, usize)],
    /// The resource, or if more of it follows, the last type. No type fills a page alone, so that has a dot.
    cursor: &'a str,
}

impl Service {
    pub async fn list_resources(
        &self,
        caller: &Caller,
        filter: &CatalogueFilter,
        paging: &Paging,
    ) -> Result<Page<Resource>> {
        caller.require(Need::ReadCatalogue)?;
        let window = paging.window::<String>()?;
        let mut sizes = Vec::from_iter(self.sizes(filter, "", usize::MAX).await?);
        sizes.retain(|(name, _)| match window.after.as_deref() {
            Some(after) if after.contains('.') => place(after) < place(name),
            after => after < Some(resource_of(name)),
        });
        sizes.sort_by(|(one, _), (other, _)| place(one).cmp(&place(other)));
        let mut parts = Vec::new();
        for mut rest in sizes.chunk_by(|(one, _), (next, _)| resource_of(one) == resource_of(next)) {
            while !rest.is_empty() {
                let all = Window::<String>::first(rest.len());
                let (sizes, later) =
                    rest.split_at(all.within_bytes(rest.iter().map(|(_, size)| *size)).limit);
                let last = sizes[sizes.len() - 1].0.as_str();
                parts.push(Part { sizes, cursor: if later.is_empty() { resource_of(last) } else { last } });
                rest = later;
            }
        }
        let totals = parts.iter().map(|part| part.sizes.iter().map(|(_, size)| size).sum());
        let page = window.within_bytes(totals).page(parts, |part| part.cursor.into());
        let names =
            Vec::from_iter(page.items.iter().flat_map(|part| part.sizes).map(|(name, _)| name.clone()));
        Ok(Page { items: Resource::group(self.event_types(&names).await?), next_cursor: page.next_cursor })
    }

    /// Those that are `wanted` and not archived, by group. Descriptions are searched here, a batch at a time, since
    /// SQLite, and PostgreSQL in some locales, know the letter case of ASCII alone.
    pub async fn find_event_types(
        &self,
        caller: &Caller,
        wanted: impl Fn(&Summary) -> bool,
        paging: &Paging,
    ) -> Result<Page<Summary>> {
        let (mut names, window) = (self.event_type_names(caller).await?, paging.window::<String>()?);
        let order = |one: &str, other: &str| {
            let forward = (group_of(one), one).cmp(&(group_of(other), other));
            if window.backward { forward.reverse() } else { forward }
        };
        names.retain(|name| window.after.as_ref().is_none_or(|after| order(after, name).is_lt()));
        names.sort_by(|one, other| order(one, other));
        let mut found = Vec::new();
        for batch in names.chunks(DESCRIPTIONS_AT_ONCE) {
            let described = self.store.event_type_descriptions(batch).await?;
            let built_in = EventType::built_in().into_iter().map(|ours| (ours.name, ours.description));
            let mut by_name: HashMap<_, _> = built_in.chain(described).collect();
            let read = batch.iter().filter_map(|name| by_name.remove_entry(name));
            found.extend(read.map(|(name, description)| Summary { name, description }).filter(&wanted));
            if found.len() > window.limit {
                break;
            }
        }
        Ok(window.page(found, |it| it.name.clone()))
    }
}

/// Resources are not in the order of their types' names: `vm-image.built` precedes `vm.started`.
fn place(name: &str) -> (&str, &str) {
    (resource_of(name), name)
}

/// The heading that a type is shown under: its resource, or `check` for a name with no dot such as `check-run-created`.
pub fn group_of(name: &str) -> &str {
    if name.contains('.') {
        resource_of(name)
    } else {
        name.split(['-', '_']).find(|word| !word.is_empty()).unwrap_or(name)
    }
}
