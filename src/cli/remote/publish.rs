//! `outhook publish`
use super::client::Api;
use super::reply::cell;
use super::{OfTeam, parse_json, parse_time};
use crate::model::event::MAX_DATA_BYTES;
use crate::model::time::Time;
use anyhow::{Context, ensure};
use hyper::Method;
use hyper::header::{HeaderName, HeaderValue};
use serde::Serialize;
use serde_json::value::RawValue;
use std::io::Read;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    team: OfTeam,
    /// Dotted words, such as order.paid
    #[arg(value_name = "TYPE")]
    event_type: String,
    /// Any JSON, or - to read it from standard input
    #[arg(default_value = "{}", allow_negative_numbers = true)]
    data: String,
    /// Makes a repeat with the same key a no-op
    #[arg(long, value_name = "KEY")]
    dedupe_key: Option<String>,
    /// When it happened: a time, or an age such as 2h
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    occurred_at: Option<Time>,
    /// A W3C trace context, of which each attempt becomes a span
    #[arg(long, value_name = "CONTEXT")]
    traceparent: Option<HeaderValue>,
    #[command(flatten)]
    labels: Labels,
    #[command(flatten)]
    api: Api,
}

#[derive(clap::Args, Serialize)]
struct Labels {
    /// The channels that it is in, such as project-7,eu
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    #[serde(skip_serializing_if = "Option::is_none")]
    channels: Option<Vec<String>>,
    /// A text to find it by; repeat it for more
    #[arg(long = "tag", value_name = "TEXT")]
    #[serde(skip_serializing_if = "Option::is_none")]
    tags: Option<Vec<String>>,
    /// Ordered destinations get the events of one key one at a time
    #[arg(long, value_name = "KEY")]
    #[serde(skip_serializing_if = "Option::is_none")]
    ordering_key: Option<String>,
}

#[derive(Serialize)]
struct Event {
    #[serde(rename = "type")]
    event_type: String,
    data: Box<RawValue>,
    dedupe_key: Option<String>,
    occurred_at: Option<Time>,
    #[serde(flatten)]
    labels: Labels,
}

pub async fn run(
    Args { team, event_type, data, dedupe_key, occurred_at, traceparent, labels, api }: Args,
) -> anyhow::Result<()> {
    let input = if data == "-" { "standard input" } else { "DATA" };
    let data = read_data(data).with_context(|| format!("cannot publish {input}"))?;
    let event = serde_json::to_string(&Event { event_type, data, dedupe_key, occurred_at, labels })?;
    let mut request = api.request(Method::POST, &team.route().join("events"), (), event)?;
    request
        .headers_mut()
        .extend(traceparent.map(|context| (HeaderName::from_static("traceparent"), context)));
    let reply = api.call(request).await?;
    let verb = if reply.value["duplicate"] == true { "Already published as" } else { "Published" };
    reply.say(format!("{verb} {}", cell(&reply.value["id"])));
    Ok(())
}

/// Standard input is UTF-8, or what a byte order mark says.
fn read_data(mut data: String) -> anyhow::Result<Box<RawValue>> {
    if data == "-" {
        // UTF-16 takes twice the bytes, and a mark and a line's end are no part of the data.
        let (room, mut bytes) = (2 * MAX_DATA_BYTES + 6, Vec::new());
        std::io::stdin().take(room as u64 + 1).read_to_end(&mut bytes)?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(bytes.len() <= room && text.trim().len() <= MAX_DATA_BYTES, "keep it within 1 MiB");
        ensure!(!is_malformed, "it is not UTF-8 text; save it as UTF-8");
        data = text.into();
    }
    parse_json(&data).map_err(anyhow::Error::msg)
}
