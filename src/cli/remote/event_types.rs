//! `outhook event-types`
use super::client::{Api, Route};
use super::reply::cell;
use super::{Page, parse_json};
use crate::cli::import::event_types::{check_all_imported, print_report, read_document};
use crate::cli::terminal::clean;
use crate::service::tenancy::catalogue_import::{ImportOptions, Report};
use anstream::{eprintln, println};
use anyhow::{Context, ensure};
use hyper::Method;
use serde::Serialize;
use serde_json::value::RawValue;
use std::path::PathBuf;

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
    /// Make the catalogue follow an OpenAPI document
    Sync(Sync),
    /// Print the catalogue as an OpenAPI 3.1 document
    Export,
}

#[derive(clap::Args)]
pub struct Sync {
    /// An OpenAPI document with webhooks or x-webhooks, as JSON or YAML
    file: PathBuf,
    /// Store nothing, and exit with 1 if anything would change
    #[arg(long)]
    check: bool,
    /// Archive the types that the file lacks, and bring back those that it has
    #[arg(long)]
    archive_missing: bool,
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
        Action::Sync(args) => sync(args, &api, &types.join("import")).await?,
        Action::Export => {
            api.get(&Route::top("catalogue"), ())
                .await?
                .text
                .lines()
                .for_each(|line| println!("{}", clean(line)));
        }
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

async fn sync(Sync { file, check, archive_missing }: Sync, api: &Api, route: &Route) -> anyhow::Result<()> {
    let cannot = || format!("cannot sync {}", file.display());
    let options = ImportOptions { dry_run: check, archive_missing, ..ImportOptions::default() };
    let document = read_document(&file).with_context(cannot)?;
    let reply = api.call(api.request(Method::POST, route, options, document)?).await.with_context(cannot)?;
    let report: Report = serde_json::from_str(&reply.text).context("the server's reply cannot be read")?;
    reply.show(|_| print_report(&report, options));
    check_all_imported(&report)?;
    let is_same = [report.new, report.changed, report.archived].iter().all(Vec::is_empty);
    ensure!(is_same || !check, "the catalogue differs from {}; run this without --check", file.display());
    Ok(())
}
