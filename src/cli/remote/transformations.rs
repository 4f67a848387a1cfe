//! Trying a destination's filter and script, for `outhook webhooks`.
use super::client::{Api, Route};
use super::parse_json;
use super::reply::cell;
use crate::cli::terminal::{clean, print_indented};
use crate::model::id::EventId;
use anstream::println;
use anyhow::{Result, ensure};
use hyper::Method;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

#[derive(clap::Args, Serialize)]
#[group(skip)]
pub struct Preview {
    /// One of the team's stored events [default: the test event]
    #[arg(long = "event", value_name = "ID")]
    event_id: Option<EventId>,
    /// The type of a made-up event
    #[arg(long = "type", value_name = "TYPE")]
    #[serde(rename = "type")]
    event_type: Option<String>,
    /// That event's data [default: the catalogue's example]
    #[arg(long, value_name = "JSON", value_parser = parse_json)]
    data: Option<Box<RawValue>>,
    /// A script to try in place of the stored one
    #[arg(long, value_name = "FILE", value_parser = read_script)]
    transformation: Option<String>,
    /// A filter to try in place of the stored one
    #[arg(long, value_name = "JSON", value_parser = parse_json)]
    #[serde(skip_serializing_if = "Option::is_none")]
    filter: Option<Box<RawValue>>,
}

/// UTF-8, or what a byte order mark says.
pub fn read_script(path: &str) -> Result<String, String> {
    let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
    let (script, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed { Err("save it as UTF-8".into()) } else { Ok(script.into()) }
}

pub async fn preview(api: &Api, destination: Route, preview: Preview) -> Result<()> {
    let reply = api.send(Method::POST, &destination.join("preview"), preview).await?;
    reply.show(|preview| match &preview["request"] {
        _ if preview["matches"] == false => println!("The event does not match the filter."),
        Value::Null if preview["cancelled"] == true => println!("The delivery would be cancelled."),
        Value::Null => {}
        request => {
            println!("{} {}", clean(cell(&request["method"])), clean(cell(&request["url"])));
            for (name, value) in request["headers"].as_object().into_iter().flatten() {
                println!("{}: {}", clean(name), clean(cell(value)));
            }
            print_indented(&cell(&request["body"]));
        }
    });
    let error = &reply.value["error"];
    ensure!(error.is_null(), "nothing would be sent: {}", cell(error));
    Ok(())
}
