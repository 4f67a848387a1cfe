//! A destination's fields: shown in the forms that add and edit one, and read back from them.
use super::edit::{self, Edit};
use super::form::{Changed, Form, Values};
use super::signing_fields::{self, Formats};
use super::{aws_fields, credential_fields, event_type_picker, retry_fields};
use crate::console::i18n::Language;
use crate::console::visit::TeamVisit;
use crate::model::auth::Auth;
use crate::model::destination::{Destination, Field, Kind};
use crate::model::format::FormatName;
use crate::model::invalid::Invalid;
use crate::model::secret::KeyType;
use crate::model::version::{Precondition, Version};
use crate::service::destinations::{DestinationChange, NewDestination};
use maud::{Markup, html};
use std::collections::{BTreeMap, BTreeSet};
use strum::VariantArray;

const FOLDED: [&str; 3] = ["channels", "description", "ordered"];
/// Each setting that the edit form changes, its label, and the others that a change to it rests on.
/// Credentials are meant for one URL, a move takes them away, and a format may end a rotation's overlap.
const SETTINGS: [(&str, &str, &[&str]); 16] = [
    ("name", "field-destination-name", &[]),
    ("url", "field-url", &["headers", "auth", "tls", "transformation"]),
    ("target", "field-aws-target", &[]),
    ("region", "field-region", &[]),
    ("event_types", "field-event-types", &[]),
    ("format", "field-format", &["secret"]),
    ("retry", "field-retry", &[]),
    ("timeout", "field-timeout", &[]),
    ("rate_limit", "field-rate-limit", &[]),
    ("channels", "field-channels", &[]),
    ("description", "field-description", &[]),
    ("ordered", "field-ordered", &[]),
    ("headers", "field-headers", &["url"]),
    ("auth", "field-auth", &["url"]),
    ("tls", "label-certificates", &["url"]),
    ("disabled", "field-disabled", &[]),
];

pub fn blank(language: Language, default_format: FormatName) -> Form {
    let values = Values::default().with_variant("kind", Some(Kind::Webhook));
    Form::new(language, values.with("format", default_format.as_str()))
}

pub fn fields_to_add(visit: &TeamVisit, form: &Form, offered: &[String], formats: &Formats) -> Markup {
    let language = visit.language;
    let chosen = form.values.required::<Kind>("kind").ok();
    let has_credentials =
        chosen.is_some_and(|kind| kind.takes(Field::Headers)) && credential_fields::are_used(form);
    let is_chat = chosen.is_some_and(Kind::is_chat);
    let unfolded = form.uses("event_types")
        || form.is_wrong("format")
        || signing_fields::read_key_type(&form.values) == Some(KeyType::Ed25519)
        || uses_folded(form)
        || has_credentials;
    html! {
        (form.general_fault())
        (form.radios("kind", "field-kind", form.choices("kind", Kind::VARIANTS)))
        div.columns {
            (form.input("name", "field-destination-name"))
            div.takes-url { (credential_fields::url(form, "url", "field-url", is_chat)) }
        }
        @for kind in Kind::VARIANTS.iter().map(<&str>::from) {
            p.hint.{ "for-" (kind) } { (language.text(&format!("kind-{kind}.hint"))) }
        }
        (aws_fields::fields(visit, form, None))
        details.fold open[unfolded] {
            summary { (language.text("action-more-options")) }
            div.fields {
                (event_type_picker::fields(language, form, offered))
                div.columns.takes-format {
                    (formats.select(language, form, "format", "field-format"))
                    div.takes-secret { (signing_fields::key_type(form)) }
                }
                (folded(form))
                div.takes-headers { (credentials(language, form, has_credentials, false)) }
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

fn credentials(language: Language, form: &Form, is_open: bool, has_tls: bool) -> Markup {
    html! {
        details.fold open[is_open] {
            summary { (language.text("action-credential-options")) }
            div.fields { (credential_fields::for_webhook(language, form, has_tls)) }
        }
    }
}

fn uses_folded(form: &Form) -> bool {
    FOLDED.iter().any(|name| form.values.filled(name).is_some())
}

pub fn read_new(values: &Values, default_format: FormatName) -> Result<NewDestination, Invalid> {
    let kind: Kind = values.required("kind")?;
    let headers = kind
        .takes(Field::Headers)
        .then(|| credential_fields::read_headers(values, &BTreeMap::new()))
        .transpose()?;
    Ok(NewDestination {
        headers: headers.map(|(given, _)| given),
        auth: Some(credential_fields::read_auth(values, kind)),
        tls: Some(credential_fields::read_tls(values).filter(|_| kind.takes(Field::Tls))),
        event_types: Some(event_type_picker::read(values)),
        target: kind.takes(Field::Target).then(|| values.text("target").into()),
        region: Some(values.optional("region")?.filter(|_| kind.takes(Field::Region))),
        channels: Some(values.names("channels")),
        description: Some(values.optional("description")?),
        ordered: Some(values.is_checked("ordered")),
        // The browser posts the format and the URL even while the kind hides them.
        format: values
            .optional("format")?
            .filter(|format| kind.takes(Field::Format) && *format != default_format)
            .map(Some),
        key_type: signing_fields::read_key_type(values).filter(|_| kind.signs()),
        ..NewDestination::new(kind, values.text("name"), kind.takes(Field::Url).then(|| values.text("url")))
    })
}

/// A chat URL is a credential, so its field starts empty.
pub fn filled(language: Language, destination: &Destination, version: &Version, offered: &[String]) -> Form {
    let is_masked = destination.target.is_masked();
    // A browser would drop line ends from a field, and the text would then seem edited.
    let one_line = |text: &str| text.replace(['\r', '\n'], " ");
    let values = Values::default()
        .with("name", one_line(&destination.name))
        .with("url", if is_masked { String::new() } else { destination.target.to_string() })
        .with("target", destination.target_name.as_deref().unwrap_or_default())
        .with("region", destination.region.as_deref().unwrap_or_default())
        .with("channels", destination.channels.as_deref().unwrap_or_default().join(", "))
        .with("description", one_line(destination.description.as_deref().unwrap_or_default()))
        .with_checkbox("ordered", destination.ordered)
        .with("rate_limit", destination.rate_limit.map(|rate| rate.to_string()).unwrap_or_default())
        .with(
            "format",
            if destination.kind().takes(Field::Format) {
                destination.format_name().into()
            } else {
                String::new()
            },
        )
        .with_checkbox("disabled", destination.disabled);
    let values =
        event_type_picker::fill(values, destination.event_types.as_deref().unwrap_or_default(), offered);
    let values = retry_fields::fill(values, destination);
    Form::new(language, edit::begin(credential_fields::fill(values, destination), version))
}

/// The destination as it is now with the person's changes, and what others have changed under those.
pub fn refilled(
    language: Language,
    posted: Form,
    destination: &Destination,
    version: &Version,
    offered: &[String],
    formats: &Formats,
) -> Form {
    let (edit, fresh) = (Edit::of(&posted.values), filled(language, destination, version, offered).values);
    let stored_channels = destination.channels.clone().unwrap_or_default();
    let channels = edit.onto_list(stored_channels, |values| values.names("channels").unwrap_or_default());
    let values = edit.onto(&fresh).with("channels", channels.join(", "));
    let values = event_type_picker::refill(
        values,
        &edit,
        destination.event_types.as_deref().unwrap_or_default(),
        offered,
    );
    let values = credential_fields::refill_headers(values, &edit, destination);
    let changed = precondition(&edit)
        .changed(version)
        .into_iter()
        .map(|setting| describe(language, setting, destination, formats));
    posted.redrawn(values, changed.collect())
}

fn precondition(edit: &Edit) -> Precondition {
    let edited = SETTINGS.iter().filter(|(setting, ..)| edit.changes(setting));
    let settings = edited.flat_map(|(setting, _, others)| others.iter().chain([setting]).copied());
    edit.resting_on(BTreeSet::from_iter(settings))
}

/// One of a destination's settings, as it is now.
pub fn describe(language: Language, setting: &str, destination: &Destination, formats: &Formats) -> Changed {
    let label = match SETTINGS.iter().find(|(name, ..)| *name == setting) {
        Some((_, label, _)) => label,
        None if setting == "secret" => "card-signing",
        None => "field-transformation",
    };
    let switch = |is_on| Some(language.text(if is_on { "label-on" } else { "label-off" }));
    let now = match setting {
        "name" => Some(destination.name.clone()),
        "url" => destination.shown_url(),
        "target" => destination.target_name.clone(),
        "region" => destination.region.clone(),
        "event_types" => destination.event_types.as_ref().map(|patterns| patterns.join(", ")),
        "format" => Some(formats.title(language, destination.format_name())),
        "retry" => destination.retry.as_ref().map(|retry| retry_fields::describe(language, retry)),
        "timeout" => destination.timeout.clone().map(Into::into),
        "rate_limit" => destination.rate_limit.map(|rate| rate.to_string()),
        "channels" => destination.channels.as_ref().map(|channels| channels.join(", ")),
        "description" => destination.description.clone(),
        "ordered" => switch(destination.ordered),
        "disabled" => switch(destination.disabled),
        "headers" => {
            Some(Vec::from_iter(destination.headers.keys().cloned()).join(", ")).filter(|it| !it.is_empty())
        }
        _ => return Changed { label, now: None },
    };
    Changed { label, now: Some(html! { (now.unwrap_or_else(|| language.text("label-not-set"))) }) }
}

/// `is_posted` unfolds the credentials, which a refusal or a warning may be about.
pub fn fields_to_edit(
    visit: &TeamVisit,
    form: &Form,
    destination: &Destination,
    offered: &[String],
    formats: &Formats,
    is_posted: bool,
) -> Markup {
    let (language, kind) = (visit.language, destination.kind());
    html! {
        (form.general_fault())
        (edit::fields(&form.values))
        div.columns {
            (form.input("name", "field-destination-name"))
            @if kind.takes(Field::Url) {
                @let is_masked = destination.target.is_masked();
                (credential_fields::url(form, "url", if is_masked { "field-chat-url" } else { "field-url" }, is_masked))
            }
        }
        @if kind.takes(Field::AwsAuth) { (aws_fields::fields(visit, form, Some(kind))) }
        (event_type_picker::fields(language, form, offered))
        div.columns {
            @if kind.takes(Field::Format) {
                (formats.select(language, form, "format", "field-format"))
            }
            @if kind.takes(Field::RateLimit) { (form.input("rate_limit", "field-rate-limit")) }
        }
        @if kind.takes(Field::Retry) { (retry_fields::fields(language, form)) }
        details.fold open[uses_folded(form)] {
            summary { (language.text("action-routing-options")) }
            div.fields { (folded(form)) }
        }
        @if kind.takes(Field::Headers) {
            @let has_tls = destination.tls.is_some();
            (credentials(language, form, is_posted && (has_tls || credential_fields::are_used(form)), has_tls))
        }
        (form.checkbox("disabled", "field-disabled"))
    }
}

/// Only what the person edited, so that saving undoes nothing that changed while the page was open.
pub fn read_change(values: &Values, stored: &Destination) -> Result<DestinationChange, Invalid> {
    let edit = Edit::of(values);
    let edited = |setting| edit.changes(setting);
    let headers =
        edited("headers").then(|| credential_fields::read_headers(values, &stored.headers)).transpose()?;
    let (headers, kept_headers) = headers.unzip();
    // A role holds no secret, so the form can give it again for another host.
    let moves_role = edited("url") && matches!(stored.auth, Some(Auth::AwsRole { .. }));
    let auth = (edited("auth") || moves_role).then(|| credential_fields::read_auth(values, stored.kind()));
    // The stored secret is not in the form, and must not follow a change to where it is sent.
    if let Some((field, typed)) = auth.iter().flatten().flat_map(Auth::secrets).next()
        && typed.expose().is_empty()
        && stored
            .auth
            .iter()
            .flat_map(Auth::secrets)
            .any(|(name, old)| name == field && !old.expose().is_empty())
    {
        return Err(Invalid::new(format!("auth.{field}"), "secret-again", format!("give {field} again")));
    }
    let tls = credential_fields::read_tls(values);
    Ok(DestinationChange {
        name: edited("name").then(|| values.text("name").into()),
        url: edited("url").then(|| values.text("url").into()),
        target: edited("target").then(|| values.text("target").into()),
        region: edited("region").then_some(values.optional("region")?),
        event_types: edited("event_types").then(|| event_type_picker::read(values)),
        channels: edited("channels").then(|| values.names("channels")),
        description: edited("description").then_some(values.optional("description")?),
        ordered: edited("ordered").then(|| values.is_checked("ordered")),
        format: edited("format").then_some(values.optional("format")?),
        retry: edited("retry").then(|| retry_fields::read_retry(&edit)).transpose()?,
        timeout: edited("timeout").then_some(retry_fields::read_timeout(values)?),
        rate_limit: edited("rate_limit").then_some(values.number("rate_limit")?),
        disabled: edited("disabled").then(|| values.is_checked("disabled")),
        headers,
        kept_headers: kept_headers.unwrap_or_default(),
        auth,
        tls: (tls.is_some() || values.is_checked("tls.remove")).then_some(tls),
        keeps_other_tls: !values.is_checked("tls.remove"),
        precondition: precondition(&edit),
        ..DestinationChange::default()
    })
}
