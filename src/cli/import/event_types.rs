//! `outhook import event-types`
use crate::cli::terminal::clean;
use crate::config::Config;
use crate::import::openapi::{MAX_DOCUMENT_BYTES, read_webhooks};
use crate::model::catalogue::Saved;
use crate::service::Caller;
use crate::service::tenancy::catalogue_import::ImportedType;
use anstream::{eprintln, println};
use anyhow::{Context, Result, ensure};
use std::io::Read;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// An OpenAPI document with webhooks or x-webhooks, as JSON or YAML
    file: PathBuf,
    /// Report what would happen, and import nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    config: Config,
}

pub async fn run(Args { file, dry_run, config }: Args) -> Result<()> {
    let cannot = || format!("cannot import {}", file.display());
    let mut document = Vec::new();
    let opened = std::fs::File::open(&file).with_context(cannot)?;
    opened.take(MAX_DOCUMENT_BYTES as u64 + 1).read_to_end(&mut document).with_context(cannot)?;
    let service = crate::cli::upkeep::service(&config).await?;
    let imported = service
        .import_event_types(&Caller::OPERATOR, move || read_webhooks(&document), dry_run)
        .await
        .with_context(cannot)?;

    let [mut new, mut changed, mut unchanged, mut bad] = [0; 4];
    for ImportedType { name, outcome, warnings } in imported {
        let name = clean(format!("{name:.255}"));
        match outcome {
            Ok((Saved::Unchanged, _)) => unchanged += 1,
            Ok((saved, stored)) => {
                let (count, word) =
                    if saved == Saved::Created { (&mut new, "new") } else { (&mut changed, "changed") };
                let has = |part: &Option<_>| if part.is_some() { "yes" } else { "no" };
                println!(
                    "{name}: {word} (schema: {}, example: {})",
                    has(&stored.schema),
                    has(&stored.example)
                );
                *count += 1;
            }
            Err(cause) => {
                eprintln!("{name}: not imported: {}", clean(cause));
                bad += 1;
                continue;
            }
        }
        warnings.iter().for_each(|warning| eprintln!("{name}: warning: {}", clean(warning)));
    }
    let prefix = if dry_run { "Dry run: " } else { "" };
    println!("{prefix}{new} new, {changed} changed, {unchanged} unchanged, {bad} bad");
    ensure!(bad == 0, "mend the webhooks above and run this again");
    Ok(())
}
