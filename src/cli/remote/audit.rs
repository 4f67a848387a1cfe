//! `outhook audit`
use super::client::{Api, Route};
use super::reply::cell;
use super::{Page, Span, parse_team};
use crate::model::id::TeamRef;
use serde::Serialize;
use serde_json::Value;

#[derive(clap::Args)]
pub struct Args {
    /// The team's ID, or ext: and its external ID [default: all teams, and what belongs to none]
    #[arg(value_parser = parse_team)]
    team: Option<TeamRef>,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    api: Api,
}

#[derive(clap::Args, Serialize)]
struct Filter {
    /// Only those by this email, or by the key of this name
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    /// Only those of this action, such as webhook.updated
    #[arg(long)]
    action: Option<String>,
    /// Only those about this
    #[arg(long, value_name = "ID")]
    target: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    span: Span,
    #[command(flatten)]
    #[serde(flatten)]
    page: Page,
}

pub async fn run(Args { team, filter, api }: Args) -> anyhow::Result<()> {
    let route =
        team.as_ref().map_or(Route::top("audit"), |team| Route::top("teams").join(team).join("audit"));
    let mut reply = api.get(&route, filter).await?;
    for entry in reply.value["items"].as_array_mut().into_iter().flatten() {
        entry["changes"] = summary(entry).into();
    }
    let mut columns = vec!["created_at", "team_id", "actor", "action", "target", "target_name", "changes"];
    columns.retain(|column| team.is_none() || *column != "team_id");
    reply.list(&columns, "No changes.");
    Ok(())
}

fn summary(entry: &Value) -> String {
    let fields = |name| entry[name].as_object().into_iter().flatten();
    let changes = fields("changes")
        .map(|(name, change)| format!("{name}: {} → {}", cell(&change["from"]), cell(&change["to"])));
    let details = fields("details").map(|(name, value)| format!("{name}: {}", cell(value)));
    changes.chain(details).collect::<Vec<_>>().join("; ")
}
