//! The flags that give a destination its fields, other than its credentials.
use super::transformations::read_script;
use super::{Metadata, given, one_of, parse_json, unsetting};
use crate::cli::formats::read_secret;
use crate::model::destination::{Field, Kind};
use crate::model::retry::Retry;
use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::path::PathBuf;
use url::Url;

pub const KEY_TYPES: [&str; 2] = ["hmac", "ed25519"];

#[derive(clap::Args, Serialize)]
pub struct NewWebhook {
    /// What people call it
    name: String,
    /// Where to send; kind pull has none
    #[arg(id = "destination_url", value_name = "URL")]
    url: Option<String>,
    /// What receives the events
    #[arg(long, default_value = "webhook", value_parser = one_of::<Kind>())]
    kind: String,
    /// Sign with a shared secret, the default, or with a key pair
    #[arg(long, value_name = "TYPE", value_parser = KEY_TYPES)]
    key_type: Option<String>,
    /// A file with the secret that its receiver already holds
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    secret_file: Option<PathBuf>,
    #[command(flatten)]
    #[serde(flatten)]
    options: Options,
}

/// A body with a filter as it was typed, since a `Value` would round its numbers.
#[derive(Serialize)]
pub struct Filtered {
    #[serde(flatten)]
    body: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    filter: Option<Box<RawValue>>,
}

impl NewWebhook {
    pub fn with_filter(self, body: Value) -> Filtered {
        Filtered { body, filter: self.options.filter }
    }

    pub fn body(&self) -> Result<Value> {
        ensure!(
            self.url.is_some() || self.kind.parse().is_ok_and(|kind: Kind| !kind.takes(Field::Url)),
            "give url after the name, as in `outhook webhooks create TEAM NAME URL`; --url is Outhook's own address"
        );
        let mut body = given(self);
        if let Some(file) = &self.secret_file {
            body["secret"] = read_secret(file)?.into();
        }
        Ok(body)
    }
}

/// Takes the place of the server's `--url`, which here reads as the destination's.
fn refused_url() -> clap::Arg {
    let fix = "give the destination's address with --new-url, and Outhook's own in OUTHOOK_URL";
    clap::Arg::new("url")
        .long("url")
        .value_name("URL")
        .hide(true)
        .value_parser(move |_: &str| Err::<Url, _>(fix))
}

#[derive(clap::Args, Serialize)]
#[command(arg = refused_url())]
pub struct WebhookChange {
    /// What people call it
    #[arg(long)]
    name: Option<String>,
    /// Where to send. Moving to another origin clears its headers, auth and tls
    #[arg(id = "new_url", long = "new-url", value_name = "URL")]
    url: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    options: Options,
    /// Unset these, such as channels,ordered
    #[arg(long, value_name = "FIELDS", value_delimiter = ',')]
    #[serde(skip)]
    unset: Vec<String>,
}

impl WebhookChange {
    pub fn body(self) -> Result<Filtered> {
        let (body, filter) = (unsetting(given(&self), self.unset)?, self.options.filter);
        ensure!(filter.is_none() || body.get("filter").is_none(), "filter is both given and unset; keep one");
        ensure!(body != json!({}) || filter.is_some(), "say what to change; --help lists the flags");
        Ok(Filtered { body, filter })
    }
}

#[derive(clap::Args, Serialize)]
struct Options {
    /// Send only these types, such as order.paid,vm.*
    #[arg(long, value_name = "TYPES", value_delimiter = ',')]
    event_types: Option<Vec<String>>,
    /// Send only events in one of these channels
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    channels: Option<Vec<String>>,
    /// Send only events that match this, such as '{"data": {"status": "paid"}}'
    #[arg(long, value_name = "JSON", value_parser = parse_json)]
    #[serde(skip)]
    filter: Option<Box<RawValue>>,
    /// Send the events of each ordering key one at a time
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    ordered: bool,
    /// The body and signature that it expects: standard, nn, svix, or one of `outhook formats list`
    #[arg(long, value_name = "NAME")]
    format: Option<String>,
    /// Your own ID for it; a second one with the same is refused
    #[arg(long, value_name = "ID")]
    external_id: Option<String>,
    /// exponential, stepped, or the waits between tries, such as 1m,30m,4h
    #[arg(long, value_name = "POLICY")]
    retry: Option<Retry>,
    /// Time for a request, 1s to 60s
    #[arg(long, value_name = "TIME")]
    timeout: Option<String>,
    /// The most requests a second
    #[arg(long, value_name = "COUNT")]
    rate_limit: Option<u32>,
    /// JavaScript that defines handler(webhook), which changes each request
    #[arg(long, value_name = "FILE", value_parser = read_script)]
    transformation: Option<String>,
    /// The bus or stream, for kinds eventbridge and kinesis
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    /// The region of AWS, for a host that names none
    #[arg(long, value_name = "NAME")]
    region: Option<String>,
    /// What it is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    metadata: Metadata,
}
