//! `outhook staff`
use super::client::{Api, Route};
use super::console_link::Options;
use super::reply::cell;
use super::{Page, one_of};
use crate::model::staff::StaffRole;
use hyper::Method;
use serde::Serialize;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Print a link that signs one of your staff in to the console
    Link(Link),
    /// List staff sessions, newest first
    Sessions(Sessions),
    /// End a person's sessions and unused links
    End {
        /// Whose
        email: String,
    },
}

#[derive(clap::Args, Serialize)]
pub struct Link {
    /// Whom it signs in
    email: String,
    /// What they may do in this session
    #[arg(long, value_parser = one_of::<StaffRole>())]
    role: String,
    /// Where it lands, such as teams/ext:acme/deliveries
    #[arg(long)]
    page: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    options: Options,
}

#[derive(clap::Args, Serialize)]
pub struct Sessions {
    /// Only this person's
    #[arg(long)]
    email: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    page: Page,
}

pub async fn run(action: Action, api: Api) -> anyhow::Result<()> {
    let sessions = Route::top("staff-sessions");
    match action {
        Action::Link(link) => {
            let reply = api.send(Method::POST, &Route::top("staff-links"), link).await?;
            reply.say(cell(&reply.value["url"]));
        }
        Action::Sessions(query) => api
            .get(&sessions, query)
            .await?
            .list(&["email", "role", "created_at", "expires_at"], "No staff sessions."),
        Action::End { email } => {
            let reply =
                api.call(api.request(Method::DELETE, &sessions, [("email", email)], String::new())?).await?;
            reply.say(format!("Sessions and links ended: {}.", reply.value["ended"]));
        }
    }
    Ok(())
}
