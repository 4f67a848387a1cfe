//! A form that changes something stored. It carries what it began with, which tells what the person changed, and the
//! version that it was drawn from, which tells what others have changed since.
use super::form::Values;
use crate::model::version::{Precondition, Version};
use maud::{Markup, html};
use std::collections::BTreeSet;

const SHOWN: &str = "shown";
const VERSION: &str = "version";

/// `values` as the beginning of an edit.
pub fn begin(values: Values, version: &Version) -> Values {
    let shown = values.query_string();
    values.with(SHOWN, shown).with(VERSION, version.to_string())
}

/// The hidden fields of a form whose values come from [`begin`].
pub fn fields(values: &Values) -> Markup {
    html! {
        @for name in [SHOWN, VERSION] {
            input type="hidden" name=(name) value=(values.text(name)) autocomplete="off";
        }
    }
}

/// The hidden field of a form that always changes the same thing, such as a button.
pub fn version_field(version: &Version) -> Markup {
    html! { input type="hidden" name=(VERSION) value=(version) autocomplete="off"; }
}

/// Such a form, as it was posted.
pub struct Edit<'a> {
    pub typed: &'a Values,
    pub shown: Values,
}

impl<'a> Edit<'a> {
    pub fn of(typed: &'a Values) -> Self {
        Self { typed, shown: typed.pairs(SHOWN) }
    }

    /// Whether the person changed this field, or one under it such as `auth.type` under `auth`.
    pub fn changes(&self, setting: &str) -> bool {
        let is_under = |name: &str| name == setting || name.split(['.', ':']).next() == Some(setting);
        self.changed_fields().any(is_under)
    }

    /// That nobody has changed these settings since the page was drawn.
    pub fn resting_on(&self, settings: impl IntoIterator<Item = &'static str>) -> Precondition {
        match self.typed.filled(VERSION) {
            Some(version) => Precondition::Unchanged(Version::read(version), Vec::from_iter(settings)),
            None => Precondition::None,
        }
    }

    /// The person's changes, made to a form that has just begun.
    pub fn onto(&self, fresh: &Values) -> Values {
        let names = self.shown.all_filled().chain(fresh.all_filled()).map(|(name, _)| name);
        let untouched = names.filter(|name| [SHOWN, VERSION].contains(name) || !self.differs(name));
        let values = self.typed.clone().with(SHOWN, "");
        untouched.fold(values, |values, name| values.with(name, fresh.text(name)))
    }

    /// A list as it is `now`, with what the person added and without what they took out.
    pub fn onto_list(&self, mut now: Vec<String>, read: impl Fn(&Values) -> Vec<String>) -> Vec<String> {
        let (shown, typed) = (read(&self.shown), read(self.typed));
        let [had, has] = [&shown, &typed].map(BTreeSet::from_iter);
        now.retain(|item| has.contains(item) || !had.contains(item));
        let added = typed.iter().filter(|item| !had.contains(item) && !now.contains(item));
        let added = Vec::from_iter(added.cloned());
        [now, added].concat()
    }

    fn changed_fields(&self) -> impl Iterator<Item = &str> {
        let names = self.typed.all_filled().chain(self.shown.all_filled()).map(|(name, _)| name);
        names.filter(|name| self.differs(name))
    }

    fn differs(&self, name: &str) -> bool {
        self.typed.text(name) != self.shown.text(name)
    }
}
