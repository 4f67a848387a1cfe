//! `outhook import event-types`, and what `outhook event-types sync` shares with it.
use crate::cli::terminal::clean;
use crate::config::Config;
use crate::import::file::read_up_to;
use crate::import::openapi::{MAX_DOCUMENT_BYTES, decode, read_webhooks};
use crate::service::Caller;
use crate::service::tenancy::catalogue_import::{ImportOptions, Remark, Report};
use anstream::{eprintln, println};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};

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
    let document = read_document(&file).with_context(cannot)?;
    let service = crate::cli::upkeep::service(&config).await?;
    let options = ImportOptions { dry_run, ..ImportOptions::default() };
    let import = service.begin_import(&Caller::OPERATOR).await?;
    let report =
        import.run(move || read_webhooks(document.as_bytes()), options).await.with_context(cannot)?;
    print_report(&report, options);
    check_all_imported(&report)
}

pub fn read_document(file: &Path) -> Result<String> {
    Ok(decode(&read_up_to(file, MAX_DOCUMENT_BYTES)?).map_err(anyhow::Error::msg)?.into())
}

pub fn print_report(report: &Report, options: ImportOptions) {
    let Report { new, changed, unchanged, archived, bad, errors, warnings, written } = report;
    for (word, names) in [("new", new), ("changed", changed), ("archived", archived)] {
        for name in names {
            let has = |part: &Option<_>| if part.is_some() { "yes" } else { "no" };
            // A server's reply has the names alone.
            let parts = (written.iter().find(|one| one.name == *name))
                .map(|one| format!(" (schema: {}, example: {})", has(&one.schema), has(&one.example)));
            println!("{}: {word}{}", clean(name), parts.unwrap_or_default());
        }
    }
    for (word, remarks) in [("warning", warnings), ("not imported", errors)] {
        for Remark { name, message } in remarks {
            eprintln!("{}: {word}: {}", clean(name), clean(message));
        }
    }
    let [new, changed, unchanged, archived, bad] = [new, changed, unchanged, archived, bad].map(Vec::len);
    let prefix = if options.dry_run { "Dry run: " } else { "" };
    let archived = if options.archive_missing { format!("{archived} archived, ") } else { String::new() };
    println!("{prefix}{new} new, {changed} changed, {unchanged} unchanged, {archived}{bad} bad");
}

pub fn check_all_imported(report: &Report) -> Result<()> {
    ensure!(report.bad.is_empty(), "mend the webhooks above and run this again");
    Ok(())
}
