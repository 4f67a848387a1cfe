//! Actions on any number of deliveries or events. Each shows its count and asks first.
use super::client::{Api, Route};
use super::reply::Reply;
use super::{Span, one_of};
use crate::model::delivery::DeliveryStatus;
use anstream::eprint;
use anyhow::{Context, Result, ensure};
use hyper::Method;
use serde_json::{Value, json};

#[derive(clap::Args)]
pub struct Bulk {
    #[command(flatten)]
    span: Span,
    /// Only events of these types, such as order.paid,vm.*
    #[arg(long, value_name = "TYPES", value_delimiter = ',')]
    types: Option<Vec<String>>,
    #[command(flatten)]
    consent: Consent,
}

#[derive(clap::Args)]
pub struct Recovery {
    /// Those in these states; it asks first if you give any [default: pending,failed]
    #[arg(long, value_name = "STATUSES", value_delimiter = ',', value_parser = one_of::<DeliveryStatus>())]
    statuses: Option<Vec<String>>,
    #[command(flatten)]
    bulk: Bulk,
}

#[derive(clap::Args)]
pub struct Consent {
    /// Only count them
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first
    #[arg(long, short, conflicts_with = "dry_run")]
    yes: bool,
}

/// How an action speaks of its count.
pub struct Wording {
    /// The reply's field.
    pub field: &'static str,
    pub to_do: &'static str,
    pub done: &'static str,
}

impl Bulk {
    /// `body` has the action's own fields.
    pub async fn run(self, api: &Api, route: &Route, mut body: Value, wording: Wording) -> Result<()> {
        (body["since"], body["types"]) = (json!(self.span.since), json!(self.types));
        body["until"] = json!(self.span.until);
        self.consent.run(api, route, body, wording).await
    }
}

impl Recovery {
    pub async fn run(mut self, api: &Api, route: &Route) -> Result<()> {
        // Sending what is still owed needs no question.
        self.bulk.consent.yes |= self.statuses.is_none() && !self.bulk.consent.dry_run;
        let wording = Wording {
            field: "recovered",
            to_do: "Deliveries to send again",
            done: "Deliveries being sent again",
        };
        self.bulk.run(api, route, json!({"statuses": self.statuses}), wording).await
    }
}

impl Consent {
    pub async fn run(self, api: &Api, route: &Route, mut body: Value, wording: Wording) -> Result<()> {
        let Wording { field, to_do, done } = wording;
        let mut post = async |dry_run: bool| {
            body["dry_run"] = json!(dry_run);
            api.send(Method::POST, route, &body).await
        };
        let count = |reply: &Reply| reply.value[field].as_u64().context("the reply has no count");
        if !self.yes {
            let counted = post(true).await?;
            if self.dry_run || count(&counted)? == 0 {
                counted.say(format!("{to_do}: {}", count(&counted)?));
                return Ok(());
            }
            confirm(&format!("{to_do}: {}. Go ahead?", count(&counted)?))?;
        }
        let reply = post(false).await?;
        reply.say(format!("{done}: {}", count(&reply)?));
        Ok(())
    }
}

/// The end of the input is a no, so a script that forgets `--yes` changes nothing.
fn confirm(question: &str) -> Result<()> {
    eprint!("{question} [y/N] ");
    let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
    let is_yes = matches!(&*answer.trim().to_lowercase(), "y" | "yes");
    ensure!(is_yes, "nothing was changed; answer y, or add --yes");
    Ok(())
}
