//! `outhook event-types`
use super::client::{Api, Route};
use super::reply::cell;
use super::{Page, parse_json};
use crate::cli::terminal::clean;
use anstream::eprintln;
use hyper::Method;
use serde::Serialize;
use serde_json::value::RawValue;

const COLUMNS: [&str; 4] = ["name", "archived", "enforce", "description"];

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the catalogue
    List(Filter),
    /// Add a type, or replace all that is stored of it
    Put {
        /// Dotted words, such as order.paid
        name: String,
        #[command(flatten)]
        event_type: EventType,
    },
}

#[derive(clap::Args, Serialize)]
pub struct Filter {
    /// Also list the archived types
    #[arg(long)]
    include_archived: bool,
    #[command(flatten)]
    #[serde(flatten)]
    page: Page,
}

#[derive(clap::Args, Serialize)]
pub struct EventType {
    /// What it means, in Markdown
    description: String,
    /// The data of such an event
    #[arg(long, value_name = "JSON", value_parser = parse_json)]
    #[serde(skip_serializing_if = "Option::is_none")]
    example: Option<Box<RawValue>>,
    /// A JSON Schema of its data
    #[arg(long, value_name = "JSON", value_parser = parse_json)]
    schema: Option<Box<RawValue>>,
    /// Leave it out of the lists and the console
    #[arg(long)]
    archived: bool,
    /// Never send an event whose data does not match the schema
    #[arg(long, requires = "schema")]
    enforce: bool,
}

pub async fn run(action: Action, api: Api) -> anyhow::Result<()> {
    let types = Route::top("event-types");
    match action {
        Action::List(filter) => api.get(&types, filter).await?.list(&COLUMNS, "No event types."),
        Action::Put { name, event_type } => {
            let saved = api.send(Method::PUT, &types.join(name), event_type).await?;
            saved.object(&COLUMNS);
            for warning in saved.value["warnings"].as_array().into_iter().flatten() {
                eprintln!("Warning: {}", clean(cell(warning)));
            }
        }
    }
    Ok(())
}
