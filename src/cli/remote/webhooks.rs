//! `outhook webhooks`
use super::bulk::{Bulk, Recovery, Wording};
use super::client::{Api, Route};
use super::credentials::{Credentials, Removals};
use super::reply::cell;
use super::transformations::{self, Preview, read_script};
use super::webhook_fields::{KEY_TYPES, NewWebhook, WebhookChange};
use super::{OfTeam, Page, Span, parse_destination};
use crate::model::id::DestinationRef;
use crate::model::options::with_options;
use anyhow::ensure;
use hyper::Method;
use serde_json::json;

const COLUMNS: [&str; 6] = ["id", "kind", "name", "url", "event_types", "disabled"];
const STATS: [&str; 7] =
    ["pending", "delivered", "failed", "cancelled", "failing_since", "last_error", "last_success_at"];

macro_rules! fields {
    ($($(#[$doc:meta])* $option:ident: $type:ty [$($schema:tt)*],)*) => {
        const FIELDS: &[&str] = &[
            "id", "kind", "name", "url", "target", "created_at", "updated_at", $(stringify!($option),)*
            "transformation", "disabled_reason", "disabled_through", "headers", "auth", "tls",
            "key_type", "public_key", "secret", "token",
        ];
    };
}
with_options!(fields);

#[derive(clap::Subcommand)]
pub enum Action {
    /// List a team's destinations
    List(OfTeam<Page>),
    /// Add a destination, and print its secret and any token, this once
    Create {
        #[command(flatten)]
        webhook: OfTeam<Box<NewWebhook>>,
        #[command(flatten)]
        credentials: Box<Credentials>,
    },
    /// Show one destination
    Show(Webhook),
    /// Change what is given, and leave the rest
    Update(Webhook<Box<WebhookChange>>),
    /// Send it one test event, and fail unless it answers 2xx. Kind pull gets it at the next pull
    Test {
        #[command(flatten)]
        webhook: Webhook,
        /// Send the catalogue's example of this type
        #[arg(long = "type", value_name = "TYPE")]
        event_type: Option<String>,
    },
    /// Give it a script that changes each request, or remove the script
    Transform {
        #[command(flatten)]
        webhook: Webhook,
        /// JavaScript that defines handler(webhook)
        #[arg(value_name = "FILE", value_parser = read_script, required_unless_present = "remove")]
        script: Option<String>,
        /// Send its requests unchanged again
        #[arg(long, conflicts_with = "script")]
        remove: bool,
    },
    /// Show what it would be sent for an event, and send nothing
    Preview(Webhook<Preview>),
    /// Hold its deliveries
    Disable(Webhook),
    /// Let its deliveries go again
    Enable(Webhook),
    /// Replace or remove its headers, its auth or its certificates
    SetCredentials {
        #[command(flatten)]
        webhook: Webhook,
        #[command(flatten)]
        credentials: Box<Credentials>,
        #[command(flatten)]
        removals: Removals,
    },
    /// Give it a new secret, and print that, this once
    RotateSecret {
        #[command(flatten)]
        webhook: Webhook,
        /// How long the old secret signs too; by default 24h, if its format has room for two
        #[arg(long, value_name = "DURATION")]
        overlap: Option<String>,
        /// Change to a shared secret or to a key pair
        #[arg(long, value_name = "TYPE", value_parser = KEY_TYPES)]
        key_type: Option<String>,
        /// Change its format in the same step, for one that its secret does not suit
        #[arg(long, value_name = "NAME")]
        format: Option<String>,
    },
    /// Give a pull destination a new token, and print that, this once
    RotateToken(Webhook),
    /// Send again its deliveries since a time
    #[command(mut_arg("since", |since| since.required(true)))]
    Recover(Webhook<Recovery>),
    /// Send it the stored events since a time that it never had
    #[command(mut_arg("since", |since| since.required(true)))]
    Replay(Webhook<Bulk>),
    /// Count its deliveries by status, and show its last error and success
    Stats(Webhook<Span>),
    /// Remove it; its pending deliveries fail
    Delete(Webhook),
}

#[derive(clap::Args)]
pub struct Webhook<F: clap::Args = ()> {
    #[command(flatten)]
    team: OfTeam,
    /// The destination's ID, or ext: and its external ID
    #[arg(value_parser = parse_destination)]
    id: DestinationRef,
    #[command(flatten)]
    flags: F,
}

impl<F: clap::Args> Webhook<F> {
    fn route(&self) -> Route {
        self.team.route().join("webhooks").join(&self.id)
    }
}

pub async fn run(action: Action, api: Api) -> anyhow::Result<()> {
    let post = async |route: Route, verb, body| api.send(Method::POST, &route.join(verb), body).await;
    let set_disabled = async |webhook: Webhook, disabled: bool| {
        api.send(Method::PATCH, &webhook.route(), json!({"disabled": disabled})).await
    };
    match action {
        Action::List(team) => {
            api.get(&team.route().join("webhooks"), team.flags).await?.list(&COLUMNS, "No destinations.");
        }
        Action::Create { webhook, credentials } => {
            let (route, body) =
                (webhook.route().join("webhooks"), credentials.add_to(webhook.flags.body()?)?);
            api.send(Method::POST, &route, webhook.flags.with_filter(body)).await?.object(FIELDS);
        }
        Action::SetCredentials { webhook, credentials, removals } => {
            let body = credentials.add_to(removals.body())?;
            ensure!(body != json!({}), "say what to set or remove; --help lists the flags");
            api.send(Method::PATCH, &webhook.route(), body).await?.object(FIELDS);
        }
        Action::Update(webhook) => {
            api.send(Method::PATCH, &webhook.route(), webhook.flags.body()?).await?.object(FIELDS)
        }
        Action::Show(webhook) => api.get(&webhook.route(), ()).await?.object(FIELDS),
        Action::Test { webhook, event_type } => {
            let attempt = post(webhook.route(), "test", json!({"type": event_type})).await?;
            let error = &attempt.value["error"];
            if error.is_null() && attempt.value["status"].is_null() {
                attempt.say("The test is ready. The next pull gets it.");
            } else {
                attempt.object(&["started_at", "duration_ms", "status", "response"]);
            }
            ensure!(error.is_null(), "the test event was not delivered: {}", cell(error));
        }
        Action::Transform { webhook, script, remove } => {
            let reply = api.send(Method::PATCH, &webhook.route(), json!({"transformation": script})).await?;
            reply.say(if remove { "Removed its transformation." } else { "Saved its transformation." });
        }
        Action::Preview(webhook) => transformations::preview(&api, webhook.route(), webhook.flags).await?,
        Action::Disable(webhook) => {
            let reply = set_disabled(webhook, true).await?;
            reply.say(match reply.value["disabled_through"].is_null() {
                true => "Disabled. Its deliveries wait.",
                false => "It is disabled already, as in Svix, and misses new events. To hold them, enable it first.",
            })
        }
        Action::Enable(webhook) => set_disabled(webhook, false).await?.say("Enabled."),
        Action::RotateSecret { webhook, overlap, key_type, format } => {
            let rotation = json!({"overlap": overlap, "key_type": key_type, "format": format});
            post(webhook.route(), "rotate-secret", rotation).await?.object(&["secret", "public_key"]);
        }
        Action::RotateToken(webhook) => {
            post(webhook.route(), "rotate-token", json!({})).await?.object(&["token"])
        }
        Action::Recover(webhook) => {
            let route = webhook.route().join("recover");
            webhook.flags.run(&api, &route).await?;
        }
        Action::Replay(webhook) => {
            let wording = Wording { field: "queued", to_do: "Events to send it", done: "Deliveries queued" };
            let route = webhook.route().join("replay");
            webhook.flags.run(&api, &route, json!({}), wording).await?;
        }
        Action::Stats(webhook) => {
            api.get(&webhook.route().join("stats"), webhook.flags).await?.object(&STATS)
        }
        Action::Delete(webhook) => {
            api.delete(&webhook.route()).await?.say(format!("Deleted {}.", webhook.id))
        }
    }
    Ok(())
}
