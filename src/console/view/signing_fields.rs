//! The fields that choose a destination's format and its type of key.
use super::form::{Form, Values};
use crate::console::i18n::Language;
use crate::console::problem::Problem;
use crate::console::visit::TeamVisit;
use crate::model::destination::Destination;
use crate::model::format::FormatName;
use crate::model::secret::KeyType;
use maud::Markup;
use std::collections::BTreeMap;

const KEY_TYPES: [(&str, KeyType); 2] = [("hmac", KeyType::Hmac), ("ed25519", KeyType::Ed25519)];

/// Those that a visitor is offered, each with any title that the operator gave it.
#[derive(Default)]
pub struct Formats(BTreeMap<FormatName, Option<String>>);

impl Formats {
    pub async fn offered(visit: &TeamVisit, destinations: &[Destination]) -> Result<Self, Problem> {
        let offered = visit.service.offered_formats(&visit.caller, destinations).await?;
        Ok(Self(offered.into_iter().map(|(name, own)| (name, own.and_then(|own| own.title))).collect()))
    }

    pub fn has_choice(&self) -> bool {
        self.0.len() > 1
    }

    pub fn title(&self, language: Language, name: FormatName) -> String {
        match name.is_built_in() {
            true => language.text(&format!("format-{name}")),
            false => self.0.get(&name).cloned().flatten().unwrap_or_else(|| name.into()),
        }
    }

    /// What was chosen stays chosen, even if it is no longer offered.
    pub fn select(&self, language: Language, form: &Form, field: &str, label: &str) -> Markup {
        let chosen = form.values.required(field).ok().filter(|name| !self.0.contains_key(name));
        let names = self.0.keys().copied().chain(chosen);
        form.select(field, label, names.map(|name| (name.into(), self.title(language, name))))
    }
}

pub fn key_type(form: &Form) -> Markup {
    form.select("key_type", "field-key-type", form.choices("key", &KEY_TYPES.map(|(name, _)| name)))
}

pub fn read_key_type(values: &Values) -> Option<KeyType> {
    KEY_TYPES.into_iter().find(|(name, _)| *name == values.text("key_type")).map(|(_, key_type)| key_type)
}
