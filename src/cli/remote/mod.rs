//! The commands for daily work. Each is a call to a running server's API, which checks the values and the rights.
pub mod audit;
mod bulk;
pub mod client;
pub mod console_link;
mod credentials;
pub mod deliveries;
pub mod event_types;
pub mod events;
pub mod keys;
pub mod publish;
mod reply;
pub mod staff;
pub mod status;
pub mod suspension;
pub mod teams;
mod transformations;
pub mod usage;
mod webhook_fields;
pub mod webhooks;

use crate::clock;
use crate::model::id::{DestinationRef, TeamRef};
use crate::model::json::in_plain_words;
use crate::model::time::Time;
use clap::builder::PossibleValuesParser;
use client::{Api, Route};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use strum::VariantNames;

/// A command that has several actions.
#[derive(clap::Args)]
pub struct Remote<A: clap::Subcommand> {
    #[command(subcommand)]
    pub action: A,
    #[command(flatten)]
    pub api: Api,
}

// The team, and then the action's own flags.
#[derive(clap::Args)]
pub struct OfTeam<F: clap::Args = ()> {
    /// The team's ID, or ext: and its external ID
    #[arg(value_parser = parse_team)]
    team: TeamRef,
    #[command(flatten)]
    flags: F,
}

impl<F: clap::Args> OfTeam<F> {
    fn route(&self) -> Route {
        Route::top("teams").join(&self.team)
    }
}

fn parse_team(text: &str) -> Result<TeamRef, &'static str> {
    text.parse().map_err(|_| "give a team's ID, or ext: and its external ID; `outhook teams` lists them")
}

fn parse_destination(text: &str) -> Result<DestinationRef, &'static str> {
    text.parse()
        .map_err(|_| "give a destination's ID, or ext: and its external ID; `outhook webhooks list` has them")
}

fn one_of<T: VariantNames>() -> PossibleValuesParser {
    PossibleValuesParser::new(T::VARIANTS)
}

/// A body of the flags that were given, since to the API a null means "unset".
fn given(flags: impl Serialize) -> Value {
    let Value::Object(mut fields) = json!(flags) else { unreachable!("flags are a struct") };
    fields.retain(|_, value| !value.is_null());
    fields.into()
}

/// With a null for each field that `--unset` names.
fn unsetting(mut body: Value, fields: Vec<String>) -> anyhow::Result<Value> {
    for field in fields.iter().map(|field| field.replace('-', "_")) {
        anyhow::ensure!(body[&field].is_null(), "{field} is both given and unset; keep one");
        body[field] = Value::Null;
    }
    Ok(body)
}

/// `"$(cat FILE)"` passes a file's byte order mark on.
fn parse_json(text: &str) -> Result<Box<RawValue>, String> {
    let text = text.trim_start_matches('\u{feff}');
    serde_json::from_str(text)
        .map_err(|error| format!("it is not valid JSON: {}", in_plain_words(text, &error)))
}

#[derive(clap::Args, Serialize)]
struct Metadata {
    /// A text to keep with it; repeat it for more
    #[arg(long, value_name = "NAME=TEXT", value_parser = parse_pair)]
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "as_object")]
    metadata: Vec<(String, String)>,
}

fn parse_pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, text)| (name.into(), text.into())).ok_or("write it like plan=pro")
}

fn as_object<S: Serializer>(pairs: &[(String, String)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(name, text)| (name, text)))
}

#[derive(clap::Args, Serialize)]
pub struct Span {
    /// Created at or after this: a time, or an age such as 2h
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Time>,
    /// Created before this
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Time>,
}

/// A time, or how long ago.
fn parse_time(text: &str) -> Result<Time, &'static str> {
    let ago = || Some(clock::now() - humantime::parse_duration(text).ok()?);
    text.parse().ok().or_else(ago).ok_or("give a time such as 2026-03-01T09:30:00Z, or an age such as 2h")
}

#[derive(clap::Args, Default, Serialize)]
pub struct Page {
    /// How many to list, up to 250 [default: 50]
    #[arg(long, value_name = "COUNT")]
    limit: Option<u32>,
    /// Go on from where an earlier list ended
    #[arg(long)]
    cursor: Option<String>,
}
