//! A form's values, and fields that show them again beside what is wrong with them.
use super::parts::Tone;
use crate::console::i18n::{Language, t};
use crate::model::invalid::Invalid;
use crate::model::time::Time;
use crate::service;
use jiff::tz::Offset;
use maud::{Markup, html};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

/// What was typed, or what a form starts with.
#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct Values(BTreeMap<String, String>);

impl Values {
    pub fn with(mut self, name: &str, value: impl Into<String>) -> Self {
        self.0.insert(name.into(), value.into());
        self
    }

    pub fn with_variant(self, name: &str, variant: Option<impl Into<&'static str>>) -> Self {
        self.with(name, variant.map_or("", Into::into))
    }

    pub fn with_checkbox(self, name: &str, checked: bool) -> Self {
        self.with(name, if checked { "on" } else { "" })
    }

    pub fn text(&self, name: &str) -> &str {
        self.untrimmed(name).trim()
    }

    pub fn untrimmed(&self, name: &str) -> &str {
        self.0.get(name).map_or("", |value| value)
    }

    pub fn filled(&self, name: &str) -> Option<&str> {
        Some(self.text(name)).filter(|text| !text.is_empty())
    }

    /// Whether the form had this field, even if it was left empty.
    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn is_checked(&self, name: &str) -> bool {
        self.filled(name).is_some()
    }

    pub fn required<T: FromStr>(&self, name: &str) -> Result<T, Invalid> {
        self.text(name).parse().map_err(|_| Invalid::new(name, "unreadable", format!("check {name}")))
    }

    pub fn optional<T: FromStr>(&self, name: &str) -> Result<Option<T>, Invalid> {
        self.filled(name).map(|_| self.required(name)).transpose()
    }

    /// A list with commas, semicolons or spaces between its names. None if it is empty.
    pub fn names(&self, name: &str) -> Option<Vec<String>> {
        let names = self.text(name).split(|c: char| c == ',' || c == ';' || c.is_whitespace());
        Some(Vec::from_iter(names.filter(|name| !name.is_empty()).map(String::from)))
            .filter(|it| !it.is_empty())
    }

    /// A whole number, with or without commas between its thousands.
    pub fn number(&self, name: &str) -> Result<Option<u32>, Invalid> {
        let is_grouped = self.text(name).split(',').skip(1).all(|group| group.len() == 3);
        let digits = if is_grouped { self.text(name).replace(',', "") } else { self.text(name).into() };
        Self::default().with(name, digits).optional(name)
    }

    /// A time with no offset is in UTC, as its field says where no script has added the reader's. A date alone
    /// stands for its start.
    pub fn time(&self, name: &str) -> Result<Option<Time>, Invalid> {
        self.moment(name, Duration::ZERO)
    }

    /// The same for the end of a period, which takes in the whole of a date alone.
    pub fn end(&self, name: &str) -> Result<Option<Time>, Invalid> {
        self.moment(name, Duration::from_hours(24))
    }

    fn moment(&self, name: &str, into_day: Duration) -> Result<Option<Time>, Invalid> {
        let (date, clock) = (self.text(name), self.filled(&format!("{name}.clock")));
        if date.is_empty() && clock.is_none() {
            return Ok(None);
        }
        self.required(name).map(Some).or_else(|fault| {
            let typed = clock.map_or(date.into(), |clock| format!("{date}T{clock}"));
            let civil = typed.parse().ok().and_then(|civil| Offset::UTC.to_timestamp(civil).ok());
            let time = Time::from(civil.ok_or(fault)?);
            Ok(Some(if typed.contains(['T', 't', ' ']) { time } else { time + into_day }))
        })
    }

    /// Values that one field holds as a query.
    pub fn pairs(&self, name: &str) -> Self {
        serde_urlencoded::from_str(self.text(name)).unwrap_or_default()
    }

    pub fn all_filled(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.keys().filter_map(|name| Some((name.as_str(), self.filled(name)?)))
    }

    /// Of those that are filled.
    pub fn query_string(&self) -> String {
        serde_urlencoded::to_string(Vec::from_iter(self.all_filled())).expect("pairs of strings make a query")
    }

    /// `url` with the values that are filled as its query.
    pub fn onto(self, url: &str) -> String {
        let query = self.query_string();
        if query.is_empty() { url.into() } else { format!("{url}?{query}") }
    }
}

/// A broken rule in the reader's language. A string for the very field wins over the rule's general one.
pub fn explain(language: Language, fault: &Invalid) -> String {
    let Invalid { field, reason, message } = fault;
    [format!("invalid-{reason}.{field}"), format!("invalid-{reason}")]
        .iter()
        .find_map(|id| language.optional_text(id))
        .unwrap_or_else(|| t!(language, "invalid-other", message = message))
}

/// A setting that a save rests on, and that someone changed while the page was open.
pub struct Changed {
    pub label: &'static str,
    /// What it is now, if that can be shown.
    pub now: Option<Markup>,
}

/// Each field takes its label from a string, and its help from that string's `hint` attribute.
///
/// Every control has `autocomplete`, or the Back button would put old values into a page that was drawn afresh.
pub struct Form {
    language: Language,
    pub values: Values,
    pub fault: Option<Invalid>,
    changed: Vec<Changed>,
    is_unsaved: bool,
}

impl Form {
    pub fn new(language: Language, values: Values) -> Self {
        Self { language, values, fault: None, changed: Vec::new(), is_unsaved: false }
    }

    pub fn refused(language: Language, values: Values, fault: Invalid) -> Self {
        Self { fault: Some(fault), is_unsaved: true, ..Self::new(language, values) }
    }

    /// A posted form, drawn again over what is stored now.
    pub fn redrawn(self, values: Values, changed: Vec<Changed>) -> Self {
        // The list says more than such a fault does.
        let fault = self.fault.filter(|fault| changed.is_empty() || fault.reason != service::Error::STALE);
        Self { language: self.language, values, fault, changed, is_unsaved: true }
    }

    pub fn is_wrong(&self, name: &str) -> bool {
        self.fault.as_ref().is_some_and(|fault| fault.field == name)
    }

    /// Whether any field whose name starts so is filled or wrong, and so must not be folded away.
    pub fn uses(&self, start: &str) -> bool {
        let wrong = self.fault.iter().map(|fault| fault.field.as_str());
        self.values.all_filled().map(|(name, _)| name).chain(wrong).any(|name| name.starts_with(start))
    }

    /// Notes a refusal that the person can correct in this form, and passes any other error on.
    pub fn take_refusal<T>(&mut self, outcome: service::Result<T>) -> service::Result<Option<T>> {
        match outcome {
            Err(service::Error::Invalid(fault) | service::Error::Conflict(fault)) => {
                self.fault = Some(fault);
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// What has changed under the form, and a fault that has no field to stand beside. It also tells the script of
    /// input that came back unsaved.
    pub fn general_fault(&self) -> Markup {
        html! {
            @if self.is_unsaved { span data-unsaved hidden {} }
            @if !self.changed.is_empty() {
                div.notice.(Tone::Warn) role="alert" tabindex="-1" autofocus {
                    strong { (self.language.text("note-stale")) }
                    @for Changed { label, now } in &self.changed {
                        div { (self.language.text(label)) @if let Some(now) = now { ": " (now) } }
                    }
                    p { (self.language.text("note-stale.about")) }
                }
            }
            @if let Some(fault) = self.fault.as_ref().filter(|fault| !self.values.has(&fault.field)) {
                p.notice.(Tone::Bad) role="alert" tabindex="-1" autofocus { (explain(self.language, fault)) }
            }
        }
    }

    pub fn input(&self, name: &str, label: &str) -> Markup {
        self.typed_input(name, label, "text", self.values.text(name))
    }

    /// A credential, which no page holds, whether it is stored or was just typed.
    pub fn password(&self, name: &str, label: &str) -> Markup {
        self.typed_input(name, label, "password", "")
    }

    /// An input that comes back empty, since what was typed there may be a credential.
    pub fn emptied_input(&self, name: &str, label: &str) -> Markup {
        self.typed_input(name, label, "text", "")
    }

    /// A date, and a time that may be left out. In UTC; the script turns it into the reader's zone.
    pub fn time(&self, name: &str, label: &str) -> Markup {
        self.moment(name, label, false)
    }

    /// The same for what [`Values::end`] reads.
    pub fn end(&self, name: &str, label: &str) -> Markup {
        self.moment(name, label, true)
    }

    fn moment(&self, name: &str, label: &str, is_end: bool) -> Markup {
        let time = if is_end { self.values.end(name) } else { self.values.time(name) }.ok().flatten();
        let part =
            |format| time.map(|time| time.timestamp().strftime(format).to_string()).unwrap_or_default();
        let (wrong, title) = (self.is_wrong(name), self.language.text(label));
        html! {
            div.field.moment.end[is_end] {
                label for=(name) { (title) span.zone { " (UTC)" } }
                div {
                    input type="date" id=(name) name=(name) value=(part("%Y-%m-%d")) max="9998-12-31" autocomplete="off"
                        aria-describedby={ (name) "-help" } aria-invalid=[wrong.then_some("true")] autofocus[wrong];
                    input type="time" step="1" name={ (name) ".clock" } value=(part("%H:%M:%S")) autocomplete="off"
                        aria-label=(t!(self.language, "label-time-of-day", field = &title));
                }
                (self.help(name, label))
            }
        }
    }

    fn typed_input(&self, name: &str, label: &str, kind: &str, value: &str) -> Markup {
        // Browsers ignore `off` on a password, and would fill in the platform's own.
        let (wrong, complete) =
            (self.is_wrong(name), if kind == "password" { "new-password" } else { "off" });
        let control = html! {
            input type=(kind) id=(name) name=(name) value=(value) autocomplete=(complete) autocapitalize="off"
                spellcheck="false" aria-describedby={ (name) "-help" } aria-invalid=[wrong.then_some("true")]
                autofocus[wrong];
            (self.left_out(name, value))
        };
        self.field(name, label, control)
    }

    pub fn textarea(&self, name: &str, label: &str, rows: u8) -> Markup {
        self.textarea_with(name, label, rows, self.values.untrimmed(name))
    }

    /// `text` is what was typed, less any credential.
    pub fn textarea_with(&self, name: &str, label: &str, rows: u8, text: &str) -> Markup {
        let wrong = self.is_wrong(name);
        let control = html! {
            textarea id=(name) name=(name) rows=(rows) autocomplete="off" autocapitalize="off" spellcheck="false"
                aria-describedby={ (name) "-help" } aria-invalid=[wrong.then_some("true")] autofocus[wrong] {
                // A browser drops one line break at the start.
                @if text.starts_with(['\r', '\n']) { "\n" }
                (text)
            }
            (self.left_out(name, text))
        };
        self.field(name, label, control)
    }

    /// Says so if the field does not get back all that was typed, or the next save would quietly go without it.
    fn left_out(&self, name: &str, kept: &str) -> Markup {
        let is_whole = kept.split_whitespace().eq(self.values.text(name).split_whitespace());
        html! { @if !is_whole { p.error { (self.language.text("note-type-again")) } } }
    }

    pub fn select(&self, name: &str, label: &str, options: impl IntoIterator<Item = Choice>) -> Markup {
        let control = html! {
            select id=(name) name=(name) autocomplete="off" aria-describedby={ (name) "-help" } {
                @for (value, text) in options {
                    option value=(value) selected[value == self.values.text(name)] { (text) }
                }
            }
        };
        self.field(name, label, control)
    }

    pub fn radios(&self, name: &str, label: &str, options: impl IntoIterator<Item = Choice>) -> Markup {
        html! {
            fieldset {
                legend { (self.language.text(label)) }
                div.choices {
                    @for (value, text) in options {
                        label {
                            input type="radio" name=(name) value=(value)
                                checked[value == self.values.text(name)] autocomplete="off";
                            (text)
                        }
                    }
                }
                (self.help(name, label))
            }
        }
    }

    pub fn checkbox(&self, name: &str, label: &str) -> Markup {
        html! {
            div.check {
                input type="checkbox" id=(name) name=(name) checked[self.values.is_checked(name)]
                    autocomplete="off" aria-describedby={ (name) "-help" };
                label for=(name) { (self.language.text(label)) }
                (self.help(name, label))
            }
        }
    }

    /// An enum's variants as options, named by the strings `family-variant`.
    pub fn choices<T: Copy + Into<&'static str>>(&self, family: &str, variants: &[T]) -> Vec<Choice> {
        variants.iter().map(|&variant| (variant.into().into(), self.language.name(family, variant))).collect()
    }

    /// `options` after one that leaves the field unset.
    pub fn or_unset(&self, label: &str, options: impl IntoIterator<Item = Choice>) -> Vec<Choice> {
        [(String::new(), self.language.text(label))].into_iter().chain(options).collect()
    }

    fn field(&self, name: &str, label: &str, control: Markup) -> Markup {
        html! {
            div.field { label for=(name) { (self.language.text(label)) } (control) (self.help(name, label)) }
        }
    }

    fn help(&self, name: &str, label: &str) -> Markup {
        html! {
            @if let Some(fault) = self.fault.as_ref().filter(|fault| fault.field == name) {
                p.error id={ (name) "-help" } role="alert" { (explain(self.language, fault)) }
            } @else {
                @let hint = self.language.optional_text(&format!("{label}.hint"));
                p.hint id={ (name) "-help" } hidden[hint.is_none()] { (hint.unwrap_or_default()) }
            }
        }
    }
}

/// An option's value, and its label.
pub type Choice = (String, String);
