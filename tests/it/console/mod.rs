//! The console, through a real browser and through forms posted directly.
mod access;
mod aws;
mod browser;
mod catalogue;
mod claims;
mod credentials;
mod debugging;
mod embedded;
mod filter;
mod finding;
mod formats;
mod forms;
pub mod guest;
mod incidents;
mod journeys;
mod looks;
mod open_form;
mod people;
mod platform;
mod pull;
mod questions;
mod retries;
mod sign_in;
mod snippets;
mod staff;
mod stale;
mod transformation;
mod truth;
mod typed_credentials;
mod typing;
mod warnings;

use crate::harness::*;
use guest::Guest;

/// The team `ext:acme`, and its owner, signed in.
async fn acme(app: &App) -> (Team, Guest) {
    let team = app.team("acme").await;
    let owner = Guest::with_link(app, &link(&team, "owner").await).await;
    (team, owner)
}

fn hook_page(team: &Team, hook: &Hook) -> String {
    page(team, &format!("webhooks/{}", hook.id))
}

/// A console link for a new account in `team`.
async fn link(team: &Team, role: &str) -> String {
    link_with(team, role, json!({})).await
}

async fn link_with(team: &Team, role: &str, mut body: Value) -> String {
    (body["email"], body["role"]) = (json!(format!("{role}@example.com")), json!(role));
    text(&team.api.post(&team.path("/console-links"), body).await.expect(201)["url"])
}

/// The path of one of the team's pages.
fn page(team: &Team, rest: &str) -> String {
    format!("/console/teams/{}/{rest}", team.id)
}

async fn bill(team: &Team, currency: &str, credit: i64) {
    let plan = json!({"billed": true, "currency": currency, "monthly_credit_minor": credit});
    team.api.put(&team.path("/billing/plan"), plan).await.expect(200);
}

/// An installation where a delivery to a [`stepped`] destination fails for good at once.
async fn impatient(engine: Engine) -> App {
    Site::new(engine).await.with("RETRY_STEPS", "1ms").start().await
}

async fn stepped(team: &Team, path: &str, name: &str) -> Hook {
    team.webhook_with(path, json!({"name": name, "retry": "stepped"})).await
}
