//! A destination's headers, `auth` and certificates. The fields are named as the API names them in a refusal.
//! A form that comes back holds none of the credentials that were typed.
use super::aws_fields;
use super::edit::Edit;
use super::form::{Form, Values};
use super::parts::{fact, time};
use crate::console::i18n::Language;
use crate::model::auth::{Auth, AuthSummary, TokenParams};
use crate::model::credential::Credential;
use crate::model::destination::{Destination, Field, Kind};
use crate::model::invalid::Invalid;
use crate::model::target::Target;
use crate::model::tls::TlsPem;
use axum::http::HeaderName;
use maud::{Markup, html};
use std::collections::BTreeMap;
use std::fmt::Display;
use url::Url;

const AUTH_TYPES: [&str; 2] = ["basic", "oauth2"];

/// `has_tls` offers to remove it.
pub fn for_webhook(language: Language, form: &Form, has_tls: bool) -> Markup {
    let types = AUTH_TYPES.map(|name| (name.into(), language.name("auth", name)));
    html! {
        (form.textarea_with("headers", "field-headers", 3, &header_lines(header_names(&form.values))))
        (form.radios("auth.type", "field-auth", form.or_unset("label-none", types)))
        div.columns.for-basic {
            (form.input("auth.username", "field-username"))
            (form.password("auth.password", "field-password"))
        }
        div.columns.for-oauth2 {
            (url(form, "auth.token_url", "field-token-url", false))
            (form.input("auth.client_id", "field-client-id"))
            (form.password("auth.client_secret", "field-client-secret"))
            (form.input("auth.scopes", "field-scopes"))
            (form.input("auth.audience", "field-audience"))
            (form.textarea("auth.params", "field-params", 2))
        }
        div.columns {
            (certificates(form, "tls.client_certificate", "field-client-certificate"))
            (form.textarea_with("tls.client_key", "field-client-key", 3, ""))
            (certificates(form, "tls.ca", "field-ca"))
        }
        @if has_tls { (form.checkbox("tls.remove", "field-remove-tls")) }
    }
}

/// `is_chat` says that whatever was typed is meant as a chat service's URL.
pub fn url(form: &Form, name: &str, label: &str, is_chat: bool) -> Markup {
    let typed = form.values.text(name);
    // It may have been refused for its scheme, or for having none.
    let parsed = Url::parse(&format!("https://{}", typed.split_once("://").map_or(typed, |(_, rest)| rest)));
    let may_hold_key =
        is_chat || typed.contains(['?', '@']) || Target::stored(Kind::Webhook, parsed.ok()).is_masked();
    match may_hold_key && Edit::of(&form.values).changes(name) {
        true => form.emptied_input(name, label),
        false => form.input(name, label),
    }
}

/// One file often holds a certificate and its key.
fn certificates(form: &Form, name: &str, label: &str) -> Markup {
    let typed = form.values.untrimmed(name);
    form.textarea_with(name, label, 3, if typed.contains("PRIVATE KEY") { "" } else { typed })
}

/// A line that does not start with a name may be a bare value.
fn header_names(values: &Values) -> Vec<String> {
    let names = values.text("headers").lines().filter_map(|line| Some(line.split_once(':')?.0.trim()));
    names.filter(|name| name.parse::<HeaderName>().is_ok()).map(String::from).collect()
}

/// Browsers send a line break as two characters.
fn header_lines(names: impl IntoIterator<Item = impl Display>) -> String {
    Vec::from_iter(names.into_iter().map(|name| format!("{name}:"))).join("\r\n")
}

/// Adds to what was typed the headers that were stored after the page was drawn, or the next save would remove them.
pub fn refill_headers(values: Values, edit: &Edit, destination: &Destination) -> Values {
    let known = [header_names(&edit.shown), header_names(&values)].concat();
    let is_new = |name: &&String| !known.iter().any(|other| other.eq_ignore_ascii_case(name));
    let added = header_lines(destination.headers.keys().filter(is_new));
    let lines = format!("{added}\r\n{}", values.text("headers"));
    if added.is_empty() { values } else { values.with("headers", lines) }
}

pub fn are_used(form: &Form) -> bool {
    ["headers", "auth.", "tls."].iter().any(|start| form.uses(start))
}

/// All but the secrets.
pub fn fill(values: Values, destination: &Destination) -> Values {
    let values = values.with("headers", header_lines(destination.headers.keys()));
    match destination.auth.as_ref().map(Auth::summary) {
        None => values,
        Some(AuthSummary::Basic { username }) => {
            values.with("auth.type", "basic").with("auth.username", username)
        }
        Some(AuthSummary::OAuth2 { token_url, client_id, scopes, audience, params }) => values
            .with("auth.type", "oauth2")
            .with("auth.token_url", token_url)
            .with("auth.client_id", client_id)
            .with("auth.scopes", scopes.unwrap_or_default().join(" "))
            .with("auth.audience", audience.unwrap_or_default())
            .with("auth.params", param_lines(params.unwrap_or_default())),
        Some(AuthSummary::Aws { access_key_id }) => values.with("auth.access_key_id", access_key_id),
        Some(AuthSummary::AwsRole { role_arn }) => {
            values.with(aws_fields::AUTH_TYPE, aws_fields::ROLE).with("auth.role_arn", role_arn)
        }
    }
}

/// The headers that were given a value, and the names of those of `stored` that were given none and so stay.
pub fn read_headers(
    values: &Values,
    stored: &BTreeMap<String, Credential>,
) -> Result<(BTreeMap<String, Credential>, Vec<String>), Invalid> {
    let (mut given, mut kept) = (BTreeMap::new(), Vec::new());
    let malformed = || Invalid::new("headers", "header-malformed", "write each header once, as Name: value");
    for line in values.text("headers").lines().filter(|line| !line.trim().is_empty()) {
        let (name, value) = line.split_once(':').ok_or_else(malformed)?;
        let (name, value) = (name.trim(), value.trim());
        if value.is_empty() {
            kept.push(
                stored.keys().find(|old| old.eq_ignore_ascii_case(name)).ok_or_else(malformed)?.clone(),
            );
        } else if given.insert(name.to_owned(), value.into()).is_some() {
            return Err(malformed());
        }
    }
    Ok((given, kept))
}

pub fn read_auth(values: &Values, kind: Kind) -> Option<Auth> {
    let field = |name: &str| values.text(&format!("auth.{name}")).to_owned();
    match values.text("auth.type") {
        _ if kind.takes(Field::AwsAuth) => Some(aws_fields::read_auth(values)),
        _ if !kind.takes(Field::HttpAuth) => None,
        "basic" => Some(Auth::Basic { username: field("username"), password: field("password").into() }),
        "oauth2" => Some(Auth::OAuth2 {
            token_url: field("token_url"),
            client_id: field("client_id"),
            client_secret: field("client_secret").into(),
            scopes: values.filled("auth.scopes").map(|_| read_scopes(values)),
            audience: values.filled("auth.audience").map(Into::into),
            params: values.filled("auth.params").map(read_params),
        }),
        _ => None,
    }
}

/// A scope may have a comma in it. One that was just typed at its end is meant as in "read, write".
fn read_scopes(values: &Values) -> Vec<String> {
    let is_edited = Edit::of(values).changes("auth.scopes");
    let scopes = values.text("auth.scopes").split_whitespace();
    let scopes = scopes.map(|scope| if is_edited { scope.trim_end_matches(',') } else { scope });
    scopes.filter(|scope| !scope.is_empty()).map(String::from).collect()
}

fn param_lines(TokenParams(params): TokenParams) -> String {
    Vec::from_iter(params.iter().map(|(name, value)| format!("{name}={value}"))).join("\r\n")
}

/// A name that has no value, or two, gets an empty one, which the rules refuse.
fn read_params(lines: &str) -> TokenParams {
    let mut params = BTreeMap::new();
    for line in lines.lines().filter(|line| !line.trim().is_empty()) {
        let (name, value) = line.split_once('=').unwrap_or((line, ""));
        params.entry(name.trim().into()).and_modify(String::clear).or_insert(value.trim().into());
    }
    TokenParams(params)
}

pub fn read_tls(values: &Values) -> Option<TlsPem> {
    let [client_certificate, key, ca] = ["client_certificate", "client_key", "ca"]
        .map(|name| values.filled(&format!("tls.{name}")).map(String::from));
    (client_certificate.is_some() || key.is_some() || ca.is_some()).then(|| TlsPem {
        client_certificate,
        client_key: key.map(Into::into),
        ca,
    })
}

/// Entries of a `dl`.
pub fn facts(language: Language, destination: &Destination) -> Markup {
    let headers = Vec::from_iter(destination.headers.keys().map(String::as_str));
    let tls = destination.tls.as_ref().map(|tls| &tls.summary);
    let own = tls.iter().flat_map(|tls| &tls.client_certificate).map(|it| ("field-client-certificate", it));
    let authorities = tls.iter().flat_map(|tls| &tls.ca).map(|it| ("field-ca", it));
    html! {
        @if !headers.is_empty() { (fact(language, "field-headers", html! { code { (headers.join(", ")) } })) }
        @if let Some(auth) = &destination.auth {
            @let name = match auth {
                Auth::Basic { .. } => "basic",
                Auth::OAuth2 { .. } => "oauth2",
                Auth::Aws { .. } => "aws",
                Auth::AwsRole { .. } => "aws_role",
            };
            (fact(language, "field-auth", language.name("auth", name)))
        }
        @for (label, certificate) in own.chain(authorities) {
            (fact(language, label, html! {
                code { (certificate.subject) } br; (language.text("label-expires")) " " (time(certificate.expires_at))
            }))
        }
    }
}
