//! `outhook keys`
use super::client::{Api, Route};
use super::suspension::parse_end;
use super::{Page, one_of};
use crate::model::time::Time;
use crate::model::token::Scope;
use hyper::Method;
use serde::Serialize;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List keys, newest first
    List(Page),
    /// Add a key, and print its token, this once
    Create(NewKey),
    /// Revoke a key
    Delete {
        /// The key's ID
        id: String,
    },
}

#[derive(clap::Args, Serialize)]
pub struct NewKey {
    /// What the audit log calls it
    name: String,
    /// What it may do
    #[arg(long, value_parser = one_of::<Scope>())]
    scope: String,
    /// When it stops working: a time, or a span such as 90d
    #[arg(long, value_name = "TIME", value_parser = parse_end)]
    expires_at: Option<Time>,
}

pub async fn run(action: Action, api: Api) -> anyhow::Result<()> {
    let keys = Route::top("keys");
    match action {
        Action::List(page) => api
            .get(&keys, page)
            .await?
            .list(&["id", "name", "scope", "created_at", "expires_at", "last_used_at"], "No keys."),
        Action::Create(key) => {
            api.send(Method::POST, &keys, key).await?.object(&["id", "name", "scope", "token"])
        }
        Action::Delete { id } => api.delete(&keys.join(&id)).await?.say(format!("Revoked {id}.")),
    }
    Ok(())
}
