//! `outhook import`
pub mod event_types;
mod svix;
mod webhooks;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Source {
    /// Make destinations of your own table of webhooks, with their secrets; safe to run again
    ///
    /// Each row has team (an external ID), url and secret, and may have team_name, name, external_id, format,
    /// event_types, channels, description and disabled.
    Webhooks(webhooks::Args),
    /// Make a destination of each team's old spend webhook, with the same HMAC key
    ///
    /// Each row has team, webhook_url and webhook_secret.
    SpendWebhooks(webhooks::Args),
    /// Fill the catalogue from an OpenAPI document's webhooks
    EventTypes(event_types::Args),
    /// Copy event types, applications and endpoints from Svix, with their secrets
    Svix(svix::Args),
}

pub async fn run(source: Source) -> Result<()> {
    match source {
        Source::Webhooks(args) => webhooks::own_table(args).await,
        Source::SpendWebhooks(args) => webhooks::spend_webhooks(args).await,
        Source::EventTypes(args) => event_types::run(args).await,
        Source::Svix(args) => svix::run(args).await,
    }
}
