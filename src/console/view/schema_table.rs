//! The fields of an event type's schema, as a table.
use super::markdown;
use super::parts::{clipped, table};
use super::schema_fields::{self, Field, MAX_DEPTH, MAX_FIELDS};
use crate::console::i18n::{Language, t};
use maud::{Markup, html};

const LONGEST_DESCRIPTION: usize = 1000;
/// For the last column. Through `$ref`, every row can repeat one long description.
const MOST_BYTES: usize = 400 << 10;

pub fn render(language: Language, schema: &str) -> Markup {
    let Ok(schema) = serde_json::from_str(schema) else {
        return html! { p.muted { (language.text("schema-unreadable")) } };
    };
    let fields = schema_fields::read(&schema);
    let mut bytes = 0;
    let notes = Vec::from_iter(fields.iter().map(|field| {
        let note = if bytes < MOST_BYTES {
            about(language, &fields, field)
        } else {
            to_schema(language, "schema-rest")
        };
        bytes += note.0.len();
        note
    }));
    let headings = ["schema-field", "schema-type", "field-description"];
    html! {
        @if fields.iter().any(|field| field.is_cut) {
            p.muted { (t!(language, "schema-cut", fields = MAX_FIELDS, levels = MAX_DEPTH)) }
        }
        (table(language, &headings, rows(language, &fields, &notes, 0)))
    }
}

/// The field at `place`, and those within it.
fn rows(language: Language, fields: &[Field], notes: &[Markup], place: usize) -> Markup {
    let field = &fields[place];
    html! {
        tr id={ "row-" (place) } {
            td {
                div.nested {
                    @for _ in 0..field.depth { span.step {} }
                    div {
                        (name(language, field))
                        @if field.is_required { " " span.flag { (language.text("schema-required")) } }
                        @if field.is_deprecated { " " span.flag { (language.text("schema-deprecated")) } }
                    }
                }
            }
            td {
                @if !field.types.is_empty() {
                    code { (clipped(&field.types.join(" | "), 100)) }
                } @else if !field.is_cut && !field.has_more {
                    span.muted { (language.text("schema-any")) }
                }
                @if let Some(format) = field.format { small { (clipped(format, 40)) } }
            }
            td.wide { (notes[place]) }
        }
        @for child in &field.children { (rows(language, fields, notes, *child)) }
    }
}

fn name(language: Language, field: &Field) -> Markup {
    html! {
        @if let Some((number, count)) = field.option {
            em { (t!(language, "schema-option", number = number, count = count)) }
        } @else {
            code {
                span.muted { @for step in field.within.split_inclusive('.') { (step) wbr; } }
                strong { (field.name) }
            }
        }
    }
}

fn about(language: Language, fields: &[Field], field: &Field) -> Markup {
    html! {
        @if let Some(text) = field.description.or(field.title) {
            (markdown::render(&clipped(text, LONGEST_DESCRIPTION)))
        }
        @if !field.values.is_empty() {
            p.values {
                (t!(language, "schema-values", count = field.value_count))
                @for value in &field.values { " " code { (clipped(&value.to_string(), 60)) } }
                @if field.value_count > field.values.len() {
                    " " (t!(language, "schema-more-values", count = field.value_count - field.values.len()))
                }
            }
        }
        @if let Some(place) = field.same_as {
            @let first = &fields[place];
            p { (language.text("schema-same")) " " a href={ "#row-" (place) } { code { (first.within) (first.name) } } }
        }
        @if field.is_cut || field.has_more {
            (to_schema(language, if field.is_cut { "schema-rest" } else { "schema-rules" }))
        }
    }
}

fn to_schema(language: Language, label: &str) -> Markup {
    html! { p { a href="#card-schema" { (language.text(label)) } } }
}
