//! `outhook teams`
use super::client::{Api, Route};
use super::{Metadata, OfTeam, Page, given, unsetting};
use anyhow::ensure;
use hyper::Method;
use serde::Serialize;

const COLUMNS: [&str; 5] = ["id", "name", "external_id", "paused", "created_at"];
const FIELDS: [&str; 9] = [
    "id",
    "name",
    "external_id",
    "paused",
    "metadata",
    "retain_for",
    "max_destinations",
    "created_at",
    "updated_at",
];

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    api: Api,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List teams, newest first (the default)
    List(Filter),
    /// Add a team
    Create(NewTeam),
    /// Show one team
    Show(OfTeam),
    /// Change what is given; --metadata replaces all of that
    Update {
        #[command(flatten)]
        team: OfTeam,
        #[command(flatten)]
        change: TeamChange,
        /// Unset these, such as retain_for,max_destinations
        #[arg(long, value_name = "FIELDS", value_delimiter = ',')]
        unset: Vec<String>,
    },
    /// Stop sending for a team, and erase all its data
    Delete {
        #[command(flatten)]
        team: OfTeam,
        /// Confirm it
        #[arg(long)]
        yes: bool,
    },
}

#[derive(clap::Args, Default, Serialize)]
struct Filter {
    /// Only those paused by their budget
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    paused: bool,
    #[command(flatten)]
    #[serde(flatten)]
    page: Page,
}

#[derive(clap::Args, Serialize)]
struct NewTeam {
    /// What people call it
    name: String,
    #[command(flatten)]
    #[serde(flatten)]
    options: Options,
}

#[derive(clap::Args, Serialize)]
struct Options {
    /// Your own ID for it, so that ext:ID names it
    #[arg(long, value_name = "ID")]
    external_id: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    metadata: Metadata,
    /// Keep its events for this long, such as 7d, whatever the server's setting
    #[arg(long, value_name = "TIME")]
    retain_for: Option<String>,
    /// Let it have this many destinations, whatever the server's setting
    #[arg(long, value_name = "N")]
    max_destinations: Option<u32>,
}

#[derive(clap::Args, Serialize)]
struct TeamChange {
    /// What people call it
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    options: Options,
}

pub async fn run(Args { action, api }: Args) -> anyhow::Result<()> {
    let teams = Route::top("teams");
    match action.unwrap_or(Action::List(Filter::default())) {
        Action::List(filter) => api.get(&teams, filter).await?.list(&COLUMNS, "No teams."),
        Action::Create(team) => api.send(Method::POST, &teams, given(team)).await?.object(&FIELDS),
        Action::Show(team) => api.get(&team.route(), ()).await?.object(&FIELDS),
        Action::Update { team, change, unset } => {
            api.send(Method::PATCH, &team.route(), unsetting(given(change), unset)?).await?.object(&FIELDS)
        }
        Action::Delete { team, yes } => {
            ensure!(yes, "this erases the team with its destinations, events and usage; add --yes to go on");
            api.delete(&team.route()).await?.say(format!("Deleted {}.", team.team));
        }
    }
    Ok(())
}
