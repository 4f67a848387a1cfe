//! Choosing a destination's event types: a box for each in the catalogue, and a field for prefixes and any others.
use super::edit::Edit;
use super::form::{Form, Values};
use super::parts::{Tone, notice};
use crate::console::i18n::{Language, t};
use crate::model::alert::{NOTICES, is_notice};
use crate::model::destination::Destination;
use crate::model::selection::matches;
use maud::{Markup, html};
use std::collections::BTreeSet;

const FIELD: &str = "event_types";
const BOX: &str = "event_types:";
const MOST_NAMED: usize = 3;

pub fn fields(language: Language, form: &Form, offered: &[String]) -> Markup {
    // A type may have left the catalogue since it was ticked. Without its box the next save would drop it.
    let known = BTreeSet::from_iter(offered.iter().map(String::as_str));
    let retired = ticked(&form.values).filter(|name| !known.contains(name));
    let boxes =
        Vec::from_iter(offered.iter().map(String::as_str).chain(retired).filter(|name| !is_notice(name)));
    let checkbox = |name: &str, label: &str| {
        let field = format!("{BOX}{name}");
        html! { label { input type="checkbox" name=(field) checked[form.values.is_checked(&field)] autocomplete="off"; (label) } }
    };
    html! {
        @if boxes.is_empty() {
            (form.input(FIELD, "field-event-types"))
        } @else {
            fieldset {
                legend { (language.text("field-event-types")) }
                div.choices.many { @for name in boxes { (checkbox(name, name)) } }
            }
            (form.input(FIELD, "field-other-types"))
        }
        fieldset {
            legend { (language.text("field-notices")) }
            div.choices {
                @for name in NOTICES {
                    (checkbox(name, &language.text(&name.replace("outhook.destination", "field-notices"))))
                }
            }
            p.hint { (language.text("field-notices.hint")) }
        }
    }
}

pub fn fill(values: Values, patterns: &[String], offered: &[String]) -> Values {
    let offered = BTreeSet::from_iter(offered);
    let (boxed, typed): (Vec<_>, Vec<_>) =
        patterns.iter().cloned().partition(|name| offered.contains(name) || is_notice(name));
    let values = values.with(FIELD, typed.join(", "));
    boxed.iter().fold(values, |values, name| values.with_checkbox(&format!("{BOX}{name}"), true))
}

pub fn read(values: &Values) -> Option<Vec<String>> {
    let mut patterns = values.names(FIELD).unwrap_or_default();
    patterns.retain(|typed| !values.is_checked(&format!("{BOX}{typed}")));
    patterns.extend(ticked(values).map(String::from));
    Some(patterns).filter(|patterns| !patterns.is_empty())
}

/// Sets `values` to the types that are stored now, with what the person added and took out.
pub fn refill(values: Values, edit: &Edit, stored: &[String], offered: &[String]) -> Values {
    let patterns = edit.onto_list(stored.into(), |values| read(values).unwrap_or_default());
    let boxes = Vec::from_iter(ticked(&values).map(|name| format!("{BOX}{name}")));
    fill(boxes.iter().fold(values, |values, name| values.with_checkbox(name, false)), &patterns, offered)
}

fn ticked(values: &Values) -> impl Iterator<Item = &str> {
    values.all_filled().filter_map(|(field, _)| field.strip_prefix(BOX))
}

/// A misspelt type would otherwise show only in that nothing arrives.
pub fn warning(language: Language, destination: &Destination, offered: &[String]) -> Option<Markup> {
    let is_unknown =
        |pattern: &&String| !is_notice(pattern) && !offered.iter().any(|name| matches(pattern, name));
    let unknown =
        Vec::from_iter(destination.event_types.iter().flatten().filter(is_unknown).take(MOST_NAMED));
    let nearest = |pattern: &str| {
        let distances = offered.iter().map(|name| (strsim::levenshtein(pattern, name), name));
        distances.min().filter(|(distance, _)| *distance <= 3).map(|(_, name)| name)
    };
    (!offered.is_empty() && !unknown.is_empty()).then(|| {
        let content = html! {
            strong { (t!(language, "note-unknown-type", name = &destination.name)) }
            @for pattern in unknown {
                p {
                    code { (pattern) }
                    @if let Some(name) = nearest(pattern) { " · " (t!(language, "note-unknown-type.nearest", nearest = name)) }
                }
            }
        };
        notice(Tone::Warn, content)
    })
}
