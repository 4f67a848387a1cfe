//! `outhook import webhooks` and `spend-webhooks`, which differ in what they make of a row.
use crate::api::svix::endpoint_fields::{name_for, split_credentials};
use crate::cli::terminal::clean;
use crate::config::Config;
use crate::import::file::{self, Columns, SPEND_WEBHOOKS, Table};
use crate::model::credential::MASK;
use crate::model::destination::Kind;
use crate::model::format::FormatName;
use crate::model::secret::SigningSecret;
use crate::service::destinations::NewDestination;
use crate::service::tenancy::import::{Origin, Outcome, Report, Row};
use anstream::{eprintln, println};
use anyhow::{Context, Result, anyhow, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use std::path::PathBuf;

const WEBHOOKS: Columns<11> = Columns {
    names: [
        "team",
        "url",
        "secret",
        "team_name",
        "name",
        "external_id",
        "format",
        "disabled",
        "event_types",
        "channels",
        "description",
    ],
    aliases: &[],
    required: 2,
    exact: Some(2),
    identifiers: &["team", "secret", "external_id", "channels"],
    any_json: &["disabled", "event_types", "channels"],
};
const MAX_SECRET_BYTES: usize = 16 << 10;
/// Without a terminal there is no bar, so a line is printed after this many rows.
const LINE_EVERY: u64 = 10_000;

#[derive(clap::Args)]
pub struct Args {
    /// CSV, JSON or JSON Lines
    file: PathBuf,
    /// Report what would happen, and import nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    config: Config,
}

pub async fn own_table(args: Args) -> Result<()> {
    import(args, Origin::OwnTable, WEBHOOKS, own_row).await
}

pub async fn spend_webhooks(args: Args) -> Result<()> {
    let read = |number, [team, url, secret]: [String; 3], _| {
        let new = NewDestination {
            secret: Some(SigningSecret::from_key(secret.as_bytes())),
            ..NewDestination::new(Kind::Webhook, "Spend alerts", Some(&url))
        };
        let has_both = !url.trim().is_empty() && !secret.is_empty();
        Ok(has_both.then_some(Row { number, team, team_name: None, new, is_named: true }))
    };
    import(args, Origin::SpendWebhooks, SPEND_WEBHOOKS, read).await
}

/// An empty filter or description removes the stored one, unless the file lacks that column.
fn own_row(number: usize, values: [String; 11], present: [bool; 11]) -> Result<Option<Row>> {
    let [team, url, secret, team_name, name, external_id, format, disabled, types, channels, description] =
        values;
    let [.., has_types, has_channels, has_description] = present;
    let given = |value: &str| Some(value.trim().to_owned()).filter(|value| !value.is_empty());
    ensure!(!url.trim().is_empty(), "give url; it is required");
    ensure!(!secret.trim().is_empty() && secret != MASK, "give secret, as its receiver has it");
    ensure!(secret.len() <= MAX_SECRET_BYTES, "its secret is longer than 16 KiB; check the column");
    let disabled = file::yes_or_no(&disabled).context("write disabled as true or false")?;
    let format = given(&format).map(|name| name.to_lowercase().parse::<FormatName>()).transpose();
    let filter = |value| {
        Some(file::list(value)).filter(|names| !names.is_empty() && !names.iter().any(|name| name == "*"))
    };
    let ((url, auth), name) = (split_credentials(url.trim()), given(&name));
    let new = NewDestination {
        secret: Some(secret.into()),
        auth: auth.map(Some),
        external_id: given(&external_id).map(Some),
        format: format.map_err(|fault| anyhow!("format: {fault}"))?.map(Some),
        // An import never enables.
        disabled: disabled.then_some(true),
        event_types: has_types.then(|| filter(&types)),
        channels: has_channels.then(|| filter(&channels)),
        description: has_description.then(|| given(&description)),
        ..NewDestination::new(Kind::Webhook, name.clone().unwrap_or_else(|| name_for("", &url)), Some(&url))
    };
    Ok(Some(Row { number, team, team_name: given(&team_name), new, is_named: name.is_some() }))
}

/// `read` gives none for a row that is skipped without a word.
async fn import<const N: usize>(
    Args { file, dry_run, config }: Args,
    origin: Origin,
    columns: Columns<N>,
    read: impl Fn(usize, [String; N], [bool; N]) -> Result<Option<Row>>,
) -> Result<()> {
    let table = file::load(&file).and_then(|bytes| columns.read(&bytes));
    let Table { rows: lines, present, ignored, .. } =
        table.with_context(|| format!("cannot import {}", file.display()))?;
    if !ignored.is_empty() {
        eprintln!("Ignoring the columns {}", clean(Vec::from_iter(ignored).join(", ")));
    }
    let (mut rows, mut unreadable, mut empty) = (Vec::new(), Vec::new(), 0);
    for file::Row { number, values } in lines {
        match values.and_then(|values| read(number, values, present).map_err(|error| error.to_string())) {
            Ok(Some(row)) => rows.push(row),
            Ok(None) => empty += 1,
            Err(cause) => unreadable.push((number, Outcome::Refused(cause))),
        }
    }

    let service = crate::cli::upkeep::service(&config).await?;
    let style = ProgressStyle::with_template("{bar:40} {human_pos}/{human_len} rows")?;
    let bar = ProgressBar::new(rows.len() as u64).with_style(style);
    let progress = |done: usize| {
        if bar.is_hidden() && done as u64 / LINE_EVERY > bar.position() / LINE_EVERY {
            eprintln!("{done} of {} rows", rows.len());
        }
        bar.set_position(done as u64);
    };
    let report = service.import_webhooks(origin, &rows, dry_run, progress).await;
    bar.finish_and_clear();
    let mut report = report.context("the import stopped; it is safe to run again")?;
    report.outcomes.extend(unreadable);
    print(report, origin, empty, dry_run)
}

fn print(
    Report { mut outcomes, new_teams }: Report,
    origin: Origin,
    mut skipped: usize,
    dry_run: bool,
) -> Result<()> {
    outcomes.sort_by_key(|(number, _)| *number);
    let (mut created, mut updated, mut there, mut bad) = (0, 0, 0, 0);
    for (number, outcome) in &outcomes {
        let (count, remarks) = match outcome {
            Outcome::Created => (&mut created, &[][..]),
            Outcome::Matched { is_changed: true, kept } => (&mut updated, &kept[..]),
            Outcome::Matched { kept, .. } => (&mut there, &kept[..]),
            Outcome::Skipped(why) => (&mut skipped, &[*why][..]),
            Outcome::Refused(cause) => (&mut bad, &[cause.as_str()][..]),
        };
        *count += 1;
        remarks.iter().for_each(|remark| eprintln!("row {number}: {}", clean(remark)));
    }
    let (start, [imported, changed]) =
        if dry_run { ("Dry run: ", ["to import", "to update"]) } else { ("", ["imported", "updated"]) };
    let rest = format!("{there} already there, {skipped} skipped, {bad} bad");
    match origin {
        Origin::OwnTable => {
            println!("{start}{created} {imported}, {updated} {changed}, {rest}; new teams: {new_teams}")
        }
        Origin::SpendWebhooks => println!("{start}{created} {imported}, {rest}"),
    }
    ensure!(bad == 0, "mend the rows above and run this again; no row is imported twice");
    Ok(())
}
