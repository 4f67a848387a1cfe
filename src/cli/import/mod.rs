//! `outhook import`
mod event_types;
mod svix;

use super::terminal::clean;
use crate::config::Config;
use crate::import::file::{self, SPEND_WEBHOOKS};
use crate::model::secret::SigningSecret;
use crate::service::tenancy::import::{Imported, OldWebhook};
use anstream::{eprintln, println};
use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Source {
    /// Make a destination of each team's old spend webhook, with the same HMAC key
    SpendWebhooks(Args),
    /// Fill the catalogue from an OpenAPI document's webhooks
    EventTypes(event_types::Args),
    /// Copy event types, applications and endpoints from Svix, with their secrets
    Svix(svix::Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// CSV or JSON with team, webhook_url and webhook_secret
    file: PathBuf,
    /// Report what would happen, and import nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    config: Config,
}

pub async fn run(source: Source) -> Result<()> {
    match source {
        Source::SpendWebhooks(args) => spend_webhooks(args).await,
        Source::EventTypes(args) => event_types::run(args).await,
        Source::Svix(args) => svix::run(args).await,
    }
}

async fn spend_webhooks(Args { file, dry_run, config }: Args) -> Result<()> {
    let table = file::load(&file).and_then(|bytes| SPEND_WEBHOOKS.read(&bytes));
    let rows = table.with_context(|| format!("cannot import {}", file.display()))?.rows;
    let (mut numbers, mut webhooks, mut bad, mut skipped) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for file::Row { number, values } in rows {
        match values {
            Ok([_, url, secret]) if url.trim().is_empty() || secret.is_empty() => skipped += 1,
            Ok([team, url, secret]) => {
                numbers.push(number);
                webhooks.push(OldWebhook { team, url, secret: SigningSecret::from_key(secret.as_bytes()) });
            }
            Err(cause) => bad.push((number, cause)),
        }
    }

    let service = super::upkeep::service(&config).await?;
    let style = ProgressStyle::with_template("{bar:40} {human_pos}/{human_len} rows")?;
    let bar = ProgressBar::new(webhooks.len() as u64).with_style(style);
    let outcomes = service.import_spend_webhooks(&webhooks, dry_run, |rows| bar.inc(rows as u64)).await;
    bar.finish_and_clear();

    let (mut created, mut there) = (0, 0);
    for (number, outcome) in
        numbers.into_iter().zip(outcomes.context("the import stopped; it is safe to run again")?)
    {
        match outcome {
            Imported::Created => created += 1,
            Imported::AlreadyThere => there += 1,
            Imported::Refused(cause) => bad.push((number, cause)),
        }
    }
    bad.sort();
    for (number, cause) in &bad {
        eprintln!("row {number}: {}", clean(cause));
    }
    let done = if dry_run { format!("Dry run: {created} to import") } else { format!("{created} imported") };
    println!("{done}, {there} already there, {skipped} skipped, {} bad", bad.len());
    ensure!(bad.is_empty(), "mend the rows above and run this again; no row is imported twice");
    Ok(())
}
