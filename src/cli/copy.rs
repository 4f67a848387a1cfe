//! `outhook copy`
use super::terminal::clean;
use crate::config::Database;
use crate::model::credential::Credential;
use crate::store::{self, Copied, CopyProgress, Location};
use anstream::{eprintln, println};
use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};

/// Without a terminal there is no bar, so a line is printed after this many rows.
const LINE_EVERY: u64 = 100_000;

#[derive(clap::Args)]
pub struct Args {
    /// The empty PostgreSQL database, as the role that is to own the schema. PGPASSWORD can give its password
    #[arg(long, value_name = "POSTGRES_URL")]
    to: Credential,
    /// Taken here, as the parser's own refusal would print a URL with its password.
    #[arg(hide = true)]
    stray: Vec<Credential>,
    #[command(flatten)]
    database: Database,
}

pub async fn run(Args { to, stray, mut database }: Args) -> Result<()> {
    ensure!(stray.is_empty(), "give the target with --to, and the source with --database-url");
    let Location::Sqlite(from) = database.location()? else {
        bail!("this copies from SQLite only; set OUTHOOK_DATABASE_URL to the sqlite:// database");
    };
    ensure!(from.exists(), "there is no database at {}; set OUTHOOK_DATABASE_URL", from.display());
    let Some(to @ Location::Postgres { .. }) = Location::parse(to.expose(), database.ca_file.as_deref())
    else {
        bail!("--to is not a PostgreSQL URL; write postgres://USER@HOST/DATABASE");
    };
    let name = to.name().context("--to")?;
    let key_file = std::path::absolute(from.with_added_extension("key"))?;
    let uses_key_file = database.secret_key.is_none() && database.secret_key_file.is_none();
    if uses_key_file {
        ensure!(
            key_file.exists(),
            "there is no {}; set OUTHOOK_SECRET_KEY as for `serve`",
            key_file.display()
        );
        database.secret_key_file = Some(key_file.clone());
    }
    let keys = database.keys()?;
    let has_previous_key = keys.previous.is_some();
    let (may_migrate, holds_restored) = (database.migrate, database.hold_restored);

    let style = ProgressStyle::with_template("{bar:40} {human_pos}/{human_len} rows {msg}")?;
    let bar = ProgressBar::no_length().with_style(style);
    let copied =
        store::copy(&from, &to, keys, may_migrate, holds_restored, |progress| show(&bar, progress)).await;
    bar.finish_and_clear();
    let Copied { tables, is_held } = copied.with_context(|| format!("cannot copy to {name}"))?;

    println!("{:<24} {:>12}  CHECKSUM", "TABLE", "ROWS");
    for (table, tally) in tables.iter().filter(|(_, tally)| tally.rows > 0) {
        println!("{table:<24} {:>12}  {:016x}", tally.rows, tally.checksum as u64);
    }
    println!("Copied to {}. Both sides have the same rows and checksums.", clean(name));
    for (table, tally) in tables.iter().filter(|(_, tally)| tally.respelled > 0) {
        println!("Texts in {table} that were not UTF-8 or held NUL, and are respelled: {}", tally.respelled);
    }
    println!(
        "Set OUTHOOK_DATABASE_URL to it, and have applications publish there: the SQLite file is left behind."
    );
    if uses_key_file {
        println!(
            "PostgreSQL has no key file. Set OUTHOOK_SECRET_KEY to the contents of {}.",
            clean(key_file.display())
        );
    } else {
        println!("Keep the same OUTHOOK_SECRET_KEY.");
    }
    if has_previous_key {
        println!("Keep OUTHOOK_PREVIOUS_SECRET_KEY too, until `outhook rekey` has run.");
    }
    if is_held {
        println!("The source came from a backup, so nothing is sent until `outhook resume`.");
    }
    Ok(())
}

fn show(bar: &ProgressBar, progress: CopyProgress) {
    match progress {
        CopyProgress::Upgrading => bar.suspend(|| eprintln!("Upgrading a private copy of the SQLite file")),
        CopyProgress::Comparing => bar.suspend(|| eprintln!("Comparing both sides")),
        CopyProgress::Copying { table, done, total } => {
            if bar.is_hidden() && (done == total || done / LINE_EVERY > bar.position() / LINE_EVERY) {
                eprintln!("{done} of {total} rows");
            }
            bar.set_length(total);
            bar.set_position(done);
            bar.set_message(table.to_owned());
        }
    }
}
