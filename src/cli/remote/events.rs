//! `outhook events`
use super::bulk::{Consent, Wording};
use super::client::Api;
use super::{OfTeam, Page, Span};
use crate::model::id::EventId;
use serde::Serialize;
use serde_json::json;

const COLUMNS: [&str; 6] = ["id", "type", "created_at", "dedupe_key", "channels", "tags"];
const FIELDS: [&str; 10] = [
    "id",
    "type",
    "created_at",
    "occurred_at",
    "dedupe_key",
    "channels",
    "tags",
    "ordering_key",
    "message",
    "data",
];

#[derive(clap::Subcommand)]
pub enum Action {
    /// List a team's events, newest first
    List(OfTeam<Filter>),
    /// Show one event, with its data
    Show {
        #[command(flatten)]
        team: OfTeam,
        /// The event's ID
        id: EventId,
    },
    /// Erase the events that have a tag, with their deliveries and attempts
    Erase {
        #[command(flatten)]
        team: OfTeam,
        /// The whole tag, such as user:42
        #[arg(long)]
        tag: String,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args, Serialize)]
pub struct Filter {
    /// Only those of this type
    #[arg(long = "type", value_name = "TYPE")]
    #[serde(rename = "type")]
    event_type: Option<String>,
    /// Only the one that was published with this key
    #[arg(long, value_name = "KEY")]
    dedupe_key: Option<String>,
    /// Only those with this tag
    #[arg(long)]
    tag: Option<String>,
    /// Only those in this channel
    #[arg(long, value_name = "NAME")]
    channel: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    span: Span,
    #[command(flatten)]
    #[serde(flatten)]
    page: Page,
}

pub async fn run(action: Action, api: Api) -> anyhow::Result<()> {
    match action {
        Action::List(team) => {
            api.get(&team.route().join("events"), team.flags).await?.list(&COLUMNS, "No events.")
        }
        Action::Show { team, id } => {
            api.get(&team.route().join("events").join(id), ()).await?.object(&FIELDS)
        }
        Action::Erase { team, tag, consent } => {
            let wording = Wording { field: "erased", to_do: "Events to erase", done: "Erased" };
            consent
                .run(&api, &team.route().join("events").join("erase"), json!({"tag": tag}), wording)
                .await?
        }
    }
    Ok(())
}
