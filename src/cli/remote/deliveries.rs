//! `outhook deliveries`
use super::bulk::{Bulk, Wording};
use super::client::{Api, Route};
use super::{OfTeam, Page, Span, one_of, parse_destination, parse_team};
use crate::model::delivery::DeliveryStatus;
use crate::model::id::{DeliveryId, DestinationRef, EventId, TeamRef};
use hyper::Method;
use serde::Serialize;
use serde_json::json;

const COLUMNS: [&str; 7] =
    ["id", "event_type", "webhook_id", "status", "attempts", "waiting_for", "last_error"];
const FIELDS: [&str; 11] = [
    "id",
    "event_id",
    "event_type",
    "webhook_id",
    "status",
    "attempts",
    "last_attempt_at",
    "last_status",
    "last_error",
    "next_attempt_at",
    "waiting_for",
];
const ATTEMPT_COLUMNS: [&str; 7] =
    ["started_at", "duration_ms", "url", "status", "error_code", "error", "response"];

#[derive(clap::Subcommand)]
pub enum Action {
    /// List a team's deliveries, newest first
    List(OfTeam<Filter>),
    /// Show one delivery
    Show(Delivery),
    /// List its attempts, newest first
    Attempts(Delivery<Page>),
    /// Send it now, under the same IDs
    Retry(Delivery),
    /// Cancel one pending delivery, or all since a time
    #[command(mut_arg("since", |since| since.required_unless_present("id")))]
    Cancel {
        /// The team's ID, or ext: and its external ID [default: all teams]
        #[arg(value_parser = parse_team)]
        team: Option<TeamRef>,
        /// The ID of the one delivery
        #[arg(conflicts_with_all = ["since", "until", "types", "dry_run"])]
        id: Option<DeliveryId>,
        #[command(flatten)]
        bulk: Bulk,
    },
}

#[derive(clap::Args)]
pub struct Delivery<F: clap::Args = ()> {
    #[command(flatten)]
    team: OfTeam,
    /// The delivery's ID
    id: DeliveryId,
    #[command(flatten)]
    flags: F,
}

impl<F: clap::Args> Delivery<F> {
    fn route(&self) -> Route {
        self.team.route().join("deliveries").join(self.id)
    }
}

#[derive(clap::Args, Serialize)]
pub struct Filter {
    /// Only those in this state
    #[arg(long, value_parser = one_of::<DeliveryStatus>())]
    status: Option<String>,
    /// Only those to this destination
    #[arg(long = "webhook", value_name = "ID", value_parser = parse_destination)]
    webhook_id: Option<DestinationRef>,
    /// Only those of this event
    #[arg(long = "event", value_name = "ID")]
    event_id: Option<EventId>,
    /// Only those of events of this type
    #[arg(long = "type", value_name = "TYPE")]
    #[serde(rename = "type")]
    event_type: Option<String>,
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
            api.get(&team.route().join("deliveries"), team.flags).await?.list(&COLUMNS, "No deliveries.");
        }
        Action::Show(delivery) => api.get(&delivery.route(), ()).await?.object(&FIELDS),
        Action::Attempts(delivery) => {
            let attempts = api.get(&delivery.route().join("attempts"), delivery.flags).await?;
            attempts.list(&ATTEMPT_COLUMNS, "No attempts yet.");
        }
        Action::Retry(delivery) => {
            let reply = api.send(Method::POST, &delivery.route().join("retry"), json!({})).await?;
            reply.say(match reply.value["waiting_for"].as_str() {
                None | Some("capacity" | "rate_limit" | "backoff") => {
                    format!("Sending {} again.", delivery.id)
                }
                Some(reason) => format!("Queued {}. It is waiting for: {reason}", delivery.id),
            });
        }
        Action::Cancel { team: Some(team), id: Some(id), .. } => {
            let route = Route::top("teams").join(team).join("deliveries").join(id).join("cancel");
            api.send(Method::POST, &route, json!({})).await?.say(format!("Cancelled {id}."));
        }
        Action::Cancel { team, bulk, .. } => {
            let wording = Wording {
                field: "cancelled",
                to_do: "Pending deliveries to cancel",
                done: "Deliveries cancelled",
            };
            bulk.run(&api, &Route::top("deliveries").join("cancel"), json!({"team_id": team}), wording)
                .await?;
        }
    }
    Ok(())
}
