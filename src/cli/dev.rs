//! `outhook dev`: a real server with a sample team, shown at work.
use super::receiver::{Arrival, Receiver};
use super::serve;
use super::terminal::{BOLD, DIM, clean, print_indented};
use crate::config::{self, Config, Database};
use crate::model::billing::{Budget, NewPlan};
use crate::model::destination::Kind;
use crate::model::event::{Message, NewEvent};
use crate::model::format::FormatName;
use crate::model::id::{EventId, TeamRef};
use crate::model::money::Amount;
use crate::model::secret::SigningSecret;
use crate::model::team::Role;
use crate::model::token::Scope;
use crate::model::usage::{Category, UsageRecord};
use crate::model::version::Precondition;
use crate::service::destinations::NewDestination;
use crate::service::tenancy::sessions::NewConsoleLink;
use crate::service::tenancy::teams::NewTeam;
use crate::service::tenancy::tokens::NewKey;
use crate::service::{Caller, Service};
use anstream::println;
use anyhow::{Context, Result};
use ipnet::IpNet;
use serde_json::Value;
use serde_json::value::RawValue;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};
use tokio::net::TcpListener;
use tokio::sync::mpsc;

const FOLDER: &str = "outhook-dev";
const RECEIVER_ID: &str = "built-in";
const OPERATOR: &Caller = &Caller::OPERATOR;
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[command(mut_arg("log", |log| log.default_value("error")))]
pub struct Args {
    #[command(flatten)]
    server: config::Server,
    #[command(flatten)]
    console: config::Console,
    #[command(flatten)]
    network: config::Network,
    #[command(flatten)]
    delivery: config::Delivery,
    #[command(flatten)]
    aws: config::Aws,
}

pub async fn run(Args { server, console, mut network, mut delivery, aws }: Args) -> Result<()> {
    network.allow_http = true;
    network
        .allow_networks
        .extend(["127.0.0.0/8", "::1/128"].map(|net| net.parse::<IpNet>().expect("a network")));
    delivery.partitions = 1;
    let database_url = Some(format!("sqlite://{FOLDER}/outhook.db").into());
    let database = Database { database_url, migrate: true, hold_restored: true, ..Database::default() };
    let running = serve::start(Config { server, console, database, network, delivery, aws }).await?;
    println!("{BOLD}Outhook for development{BOLD:#}, with its data in ./{FOLDER}");
    println!("Listening on http://{}", running.address);

    let (service, address) = (running.service.clone(), running.address);
    tokio::select! {
        stopped = running.until_stopped() => stopped,
        failed = Tour::give(service, address) => failed,
    }
}

struct Tour {
    service: Service,
    team: TeamRef,
    arrivals: mpsc::Receiver<Arrival>,
}

impl Tour {
    async fn give(service: Service, address: SocketAddr) -> Result<()> {
        let mut tour = Self::prepare(service).await?;
        tour.publish_an_event().await?;
        tour.raise_an_alert().await?;
        tour.hand_over(address).await?;
        while let Some(arrival) = tour.arrivals.recv().await {
            println!();
            show(&arrival);
        }
        Ok(())
    }

    /// Makes the sample team. Its receiver has a new port at every start, and so a new destination.
    async fn prepare(service: Service) -> Result<Self> {
        let team = TeamRef::External("acme".into());
        service.put_team(OPERATOR, &team, NewTeam { name: "Acme".into(), ..NewTeam::default() }).await?;
        for old in service.destinations(OPERATOR, &team).await? {
            if old.external_id.as_deref() == Some(RECEIVER_ID) {
                service.delete_destination(OPERATOR, &team, &old.id.into(), &Precondition::None).await?;
            }
        }
        let (listener, secret) =
            (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?, SigningSecret::generate());
        let url = format!("http://{}/hooks", listener.local_addr()?);
        let destination = NewDestination {
            format: Some(Some(FormatName::STANDARD)),
            external_id: Some(Some(RECEIVER_ID.into())),
            secret: Some(secret.clone()),
            ..NewDestination::new(Kind::Webhook, "Built-in receiver", Some(&url))
        };
        service.create_destination(OPERATOR, &team, destination).await?;
        println!("The sample team {team} has a built-in receiver at {url}");

        let header_prefix = service.settings().header_prefix.clone();
        let receiver = Receiver {
            secret: Some(secret),
            own_format: None,
            webhook_id: None,
            header_prefix,
            status: hyper::StatusCode::OK,
        };
        Ok(Self { service, team, arrivals: receiver.start(listener) })
    }

    async fn publish_an_event(&mut self) -> Result<()> {
        println!("\n{BOLD}1. Publishing an event{BOLD:#}");
        let data = RawValue::from_string(r#"{"order":7,"total":"42.00"}"#.into())?;
        let event = NewEvent::new("order.paid".into(), data);
        let started = Instant::now();
        self.service.publish(OPERATOR, self.team.clone(), event).await?;
        self.wait_for("order.paid").await?;
        println!("  Stored, signed and delivered in {} ms.", started.elapsed().as_millis());
        Ok(())
    }

    /// An alert fires once for each budget, so every start sets one whose half has not been spent yet.
    async fn raise_an_alert(&mut self) -> Result<()> {
        let before = self.service.spend(OPERATOR, &self.team).await?;
        let currency = before.billing.plan.currency;
        let plan =
            NewPlan { billed: true, currency, monthly_credit_minor: 0, period_start_day: None, from: None };
        self.service.set_plan(OPERATOR, &self.team, plan, &Precondition::None).await?;
        let spend = self.service.spend(OPERATOR, &self.team).await?.spend_minor;
        let budget = (spend / 5000 + 1) * 10_000;
        self.service
            .set_budget(OPERATOR, &self.team, Budget::new(Some(budget), false)?, &Precondition::None)
            .await?;

        let used = budget / 2 + 250 - spend;
        let [used_text, budget_text] = [used, budget].map(|minor| currency.format(minor));
        println!("\n{BOLD}2. Reporting {used_text} of usage, against a budget of {budget_text}{BOLD:#}");
        let record = UsageRecord {
            id: format!("dev-{}", self.service.now()),
            category: Category::Compute,
            amount_minor: Amount::from_parts(used, 0),
            occurred_at: None,
            revision: None,
            currency: None,
        };
        self.service.report_usage(OPERATOR, &self.team, vec![record]).await?;
        let id = self.wait_for("billing.spend.threshold_reached").await?;
        let stored = self.service.event(OPERATOR, &self.team, id).await?.event;
        let message: Message = serde_json::from_slice(&stored.message.unwrap_or_default())?;
        println!("  In Slack or Discord: {}", clean(message.text));
        Ok(())
    }

    async fn hand_over(&self, address: SocketAddr) -> Result<()> {
        let visitor = NewConsoleLink::new("owner@example.com", Role::Owner);
        let link = self.service.create_console_link(OPERATOR, &self.team, visitor).await?;
        let key = NewKey { name: "outhook dev".into(), scope: Scope::Operator, expires_at: None };
        let (_, token) = self.service.create_key(OPERATOR, key).await?;
        let (url, token, team) = (format!("http://{address}"), token.expose(), &self.team);
        println!(
            r#"
{BOLD}3. Your turn{BOLD:#}
Open the console as Acme's owner (the link works once, within 10 minutes):
  {}
Point the other commands at this server, with an operator token:
  export OUTHOOK_URL={url} OUTHOOK_TOKEN={token}
Publish from another terminal, and watch it arrive below:
  curl {url}/v1/teams/{team}/events -H 'Authorization: Bearer {token}' -d '{{"type":"order.shipped","data":{{"order":7}}}}'

{DIM}Every route is described at {url}/docs. Ctrl-C stops the server.{DIM:#}"#,
            link.url
        );
        Ok(())
    }

    /// Shows what arrives, up to and including an event of this type, and returns its ID.
    async fn wait_for(&mut self, event_type: &str) -> Result<EventId> {
        loop {
            let arrival = tokio::time::timeout(PATIENCE, self.arrivals.recv()).await.ok().flatten();
            let fix =
                || format!("{event_type} did not arrive; stop any other `outhook dev`, or delete ./{FOLDER}");
            let arrival = arrival.with_context(fix)?;
            show(&arrival);
            let body: Value = serde_json::from_slice(&arrival.body).unwrap_or_default();
            if body["type"] == event_type {
                return Ok(serde_json::from_value(body["id"].clone())?);
            }
        }
    }
}

fn show(arrival: &Arrival) {
    println!("  {}", arrival.headline());
    print_indented(&String::from_utf8_lossy(&arrival.body));
}
