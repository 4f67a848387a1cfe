//! The operator's own formats, which are listed together with the built-in ones.
use crate::model::destination::Destination;
use crate::model::format::{Definition, Format, FormatName, NamedFormat};
use crate::model::page::{Page, Paging, Scan};
use crate::service::{Caller, Error, Need, Result, Service, Written};
use crate::store::formats::Deletion;
use std::collections::BTreeMap;
use std::sync::Arc;

const MOST_OFFERED: i64 = 100;
const UNKNOWN: Error = Error::NotFound("format");

fn changeable(name: FormatName) -> Result<FormatName> {
    let fix = format!("{name} is built in and cannot change; use another name");
    if name.is_built_in() { Err(Error::conflict("name", "format-built-in", fix)) } else { Ok(name) }
}

impl Service {
    /// By name.
    pub async fn list_formats(&self, caller: &Caller, paging: &Paging) -> Result<Page<NamedFormat>> {
        caller.require(Need::Oversee)?;
        let window = paging.window()?;
        let mut formats = self.store.formats(window.after, window.rows_to_read()).await?;
        formats.extend(FormatName::BUILT_IN.into_iter().filter_map(|name| self.built_in_format(name)));
        Ok(Scan { window, ascending: true }.pick(formats, |format| format.name))
    }

    pub async fn format(&self, caller: &Caller, name: &str) -> Result<NamedFormat> {
        caller.require(Need::Oversee)?;
        let name = name.parse().map_err(|_| UNKNOWN)?;
        match self.built_in_format(name) {
            Some(format) => Ok(format),
            None => self.store.format(name).await?.ok_or(UNKNOWN),
        }
    }

    pub async fn put_format(
        &self,
        caller: &Caller,
        name: &str,
        definition: Definition,
    ) -> Result<Written<NamedFormat>> {
        caller.require(Need::Operate)?;
        let malformed =
            |_| Error::invalid("name", "malformed", "write the name as 1 to 32 of a-z, 0-9 and -");
        let (name, format) = (changeable(name.parse().map_err(malformed)?)?, definition.compile()?);
        let saved = self.store.put_format(&caller.actor(), name, definition.title, &format).await?;
        let fix =
            "a destination has used this format, so only its title can change; save it under a new name";
        let (is_new, format) = saved.ok_or_else(|| Error::conflict("", "format-in-use", fix))?;
        Ok(Written::new(is_new, format))
    }

    pub async fn delete_format(&self, caller: &Caller, name: &str) -> Result<()> {
        caller.require(Need::Operate)?;
        let name = changeable(name.parse().map_err(|_| UNKNOWN)?)?;
        let fix = match self.store.delete_format(&caller.actor(), name).await? {
            Deletion::Deleted => return Ok(()),
            Deletion::Unknown => return Err(UNKNOWN),
            Deletion::HasDestination => "a destination has this format; give it another first",
            Deletion::HasAttempt => {
                "stored attempts are shown through this format; wait until retention has removed them"
            }
            Deletion::MayHaveAttempt => {
                "its former destinations and their teams' deliveries are too many to search for an attempt in it; \
                wait until retention has removed that history"
            }
        };
        Err(Error::conflict("", "format-in-use", fix))
    }

    /// What a form offers to a team that has these destinations, each with its definition if it is the operator's own.
    /// The operator is offered all.
    pub async fn offered_formats(
        &self,
        caller: &Caller,
        destinations: &[Destination],
    ) -> Result<BTreeMap<FormatName, Option<Definition>>> {
        let names = destinations.iter().map(Destination::format_name);
        let names = names.chain([self.offered_format(caller), FormatName::STANDARD]);
        let mut offered = BTreeMap::from_iter(names.map(|name| (name, None)));
        for (name, definition) in offered.iter_mut().filter(|(name, _)| !name.is_built_in()) {
            *definition = self.store.format(*name).await?.map(|format| format.definition);
        }
        if caller.may(Need::Oversee) {
            let own = self.store.formats(None, MOST_OFFERED).await?;
            offered.extend(own.into_iter().map(|format| (format.name, Some(format.definition))));
            offered.extend(FormatName::BUILT_IN.map(|name| (name, None)));
        }
        Ok(offered)
    }

    /// What a destination that names this format has to hold. None for a built-in one.
    pub(in crate::service) async fn own_format(
        &self,
        name: Option<FormatName>,
    ) -> Result<Option<Arc<Format>>> {
        let Some(name) = name.filter(|name| !name.is_built_in()) else { return Ok(None) };
        let unknown = || {
            let fix = format!("there is no format {name}; name another, or have the operator add it");
            Error::invalid("format", "format-unknown", fix)
        };
        self.store.compiled_format(name).await?.map(Some).ok_or_else(unknown)
    }

    fn built_in_format(&self, name: FormatName) -> Option<NamedFormat> {
        let definition = match name {
            FormatName::NN => Format::nn(&self.settings.header_prefix).definition,
            _ => Format::built_in(name)?.definition.clone(),
        };
        Some(NamedFormat { name, built_in: true, fixed: true, definition, id: None })
    }
}
