//! `outhook console-link`
use super::client::Api;
use super::reply::cell;
use super::{OfTeam, one_of};
use crate::model::console::{Language, Theme};
use crate::model::team::Role;
use hyper::Method;
use serde::Serialize;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    team: OfTeam<Link>,
    #[command(flatten)]
    api: Api,
}

#[derive(clap::Args, Serialize)]
struct Link {
    /// Whom it signs in
    email: String,
    /// Their role in the team from now on
    #[arg(long, value_parser = one_of::<Role>())]
    role: String,
    /// Where it lands, such as deliveries
    #[arg(long)]
    page: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    options: Options,
}

#[derive(clap::Args, Serialize)]
pub struct Options {
    /// For a frame in the platform's page
    #[arg(long)]
    embed: bool,
    /// Without it the browser decides
    #[arg(long, value_parser = one_of::<Theme>())]
    theme: Option<String>,
    /// Without it the browser decides
    #[arg(long, value_parser = one_of::<Language>())]
    language: Option<String>,
    /// A page of the platform, which the console links back to
    #[arg(long, value_name = "URL")]
    return_url: Option<String>,
}

pub async fn run(Args { team, api }: Args) -> anyhow::Result<()> {
    let reply = api.send(Method::POST, &team.route().join("console-links"), team.flags).await?;
    reply.say(cell(&reply.value["url"]));
    Ok(())
}
