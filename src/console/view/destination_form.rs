//! A destination's fields: shown in the forms that add and edit one, and read back from them.
use super::form::{Form, Values};
use crate::console::i18n::Language;
use crate::model::destination::{Destination, Format, Kind};
use crate::model::invalid::Invalid;
use crate::model::retry::RetryPolicy;
use crate::service::destinations::{DestinationChange, NewDestination};
use maud::{Markup, html};
use strum::VariantArray;

const FORMATS: [Format; 3] = [Format::Standard, Format::Nn, Format::Svix];
const FOLDED: [&str; 3] = ["channels", "description", "ordered"];
/// The hidden field that holds what the edit form began with.
const SHOWN: &str = "shown";

pub fn blank(language: Language, default_format: Format) -> Form {
    let values = Values::default().with_variant("kind", Some(Kind::Webhook));
    Form::new(language, values.with_variant("format", Some(default_format)))
}

pub fn fields_to_add(language: Language, form: &Form) -> Markup {
    let unfolded =
        form.values.filled("event_types").is_some() || form.is_wrong("format") || uses_folded(form);
    html! {
        (form.general_fault())
        (form.radios("kind", "field-kind", form.choices("kind", Kind::VARIANTS)))
        div.columns {
            (form.input("name", "field-destination-name"))
            div.unless-pull { (form.input("url", "field-url")) }
        }
        @for kind in Kind::VARIANTS.iter().map(<&str>::from) {
            p.hint.{ "for-" (kind) } { (language.text(&format!("kind-{kind}.hint"))) }
        }
        details.fold open[unfolded] {
            summary { (language.text("action-more-options")) }
            div.fields {
                div.columns {
                    (form.input("event_types", "field-event-types"))
                    div.unless-chat { (form.select("format", "field-format", form.choices("format", &FORMATS))) }
                }
                (folded(form))
            }
        }
    }
}

fn folded(form: &Form) -> Markup {
    html! {
        div.columns { (form.input("channels", "field-channels")) (form.input("description", "field-description")) }
        (form.checkbox("ordered", "field-ordered"))
    }
}

fn uses_folded(form: &Form) -> bool {
    FOLDED.iter().any(|name| form.values.filled(name).is_some())
}

pub fn read_new(values: &Values, default_format: Format) -> Result<NewDestination, Invalid> {
    let kind: Kind = values.required("kind")?;
    Ok(NewDestination {
        event_types: Some(names(values, "event_types")),
        channels: Some(names(values, "channels")),
        description: Some(values.optional("description")?),
        ordered: Some(values.is_checked("ordered")),
        // The browser posts the format and the URL even while the kind hides them.
        format: values
            .optional("format")?
            .filter(|format| kind.signs() && *format != default_format)
            .map(Some),
        ..NewDestination::new(kind, values.text("name"), (kind != Kind::Pull).then(|| values.text("url")))
    })
}

/// A chat URL is a credential, so its field starts empty.
pub fn filled(language: Language, destination: &Destination) -> Form {
    let is_masked = destination.target.chat_kind().is_some();
    let values = Values::default()
        .with("name", &destination.name)
        .with("url", if is_masked { String::new() } else { destination.target.to_string() })
        .with("event_types", destination.event_types.as_deref().unwrap_or_default().join(", "))
        .with("channels", destination.channels.as_deref().unwrap_or_default().join(", "))
        // A browser would drop line ends from the field, and the text would then seem edited.
        .with(
            "description",
            destination.description.as_deref().unwrap_or_default().replace(['\r', '\n'], " "),
        )
        .with_checkbox("ordered", destination.ordered)
        .with("rate_limit", destination.rate_limit.map(|rate| rate.to_string()).unwrap_or_default())
        .with_variant(
            "format",
            destination.kind().signs().then(|| destination.format.unwrap_or(Format::Standard)),
        )
        .with_variant("retry", destination.retry)
        .with_checkbox("disabled", destination.disabled);
    let shown = values.query_string();
    Form::new(language, values.with(SHOWN, shown))
}

pub fn fields_to_edit(language: Language, form: &Form, destination: &Destination) -> Markup {
    let policies = form.choices("retry", &[RetryPolicy::Exponential, RetryPolicy::Stepped]);
    html! {
        (form.general_fault())
        input type="hidden" name=(SHOWN) value=(form.values.text(SHOWN));
        div.columns {
            (form.input("name", "field-destination-name"))
            @if !destination.is_pulled() {
                (form.input("url", if destination.target.chat_kind().is_some() { "field-chat-url" } else { "field-url" }))
            }
        }
        (form.input("event_types", "field-event-types"))
        div.columns {
            @if destination.kind().signs() {
                (form.select("format", "field-format", form.choices("format", &FORMATS)))
            }
            @if !destination.is_pulled() {
                (form.select("retry", "field-retry", form.or_unset("retry-default", policies)))
                (form.input("rate_limit", "field-rate-limit"))
            }
        }
        details.fold open[uses_folded(form)] {
            summary { (language.text("action-routing-options")) }
            div.fields { (folded(form)) }
        }
        (form.checkbox("disabled", "field-disabled"))
    }
}

/// Only what the person edited, so that saving undoes nothing that changed while the page was open.
pub fn read_change(values: &Values) -> Result<DestinationChange, Invalid> {
    let shown: Values = serde_urlencoded::from_str(values.text(SHOWN)).unwrap_or_default();
    let edited = |name| values.text(name) != shown.text(name);
    Ok(DestinationChange {
        name: edited("name").then(|| values.text("name").into()),
        url: edited("url").then(|| values.text("url").into()),
        event_types: edited("event_types").then(|| names(values, "event_types")),
        channels: edited("channels").then(|| names(values, "channels")),
        description: edited("description").then_some(values.optional("description")?),
        ordered: edited("ordered").then(|| values.is_checked("ordered")),
        format: edited("format").then_some(values.optional("format")?),
        retry: edited("retry").then_some(values.optional("retry")?),
        rate_limit: edited("rate_limit").then_some(values.optional("rate_limit")?),
        disabled: edited("disabled").then(|| values.is_checked("disabled")),
        ..DestinationChange::default()
    })
}

fn names(values: &Values, field: &str) -> Option<Vec<String>> {
    let names = values.text(field).split(|c: char| c == ',' || c == ';' || c.is_whitespace());
    Some(names.filter(|name| !name.is_empty()).map(String::from).collect::<Vec<_>>())
        .filter(|names| !names.is_empty())
}
