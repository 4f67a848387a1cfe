//! `outhook token`, `backup`, `restored`, `rekey` and `detach`, which work on the database and need no running server.
use super::serve;
use super::terminal::clean;
use crate::clock;
use crate::config::{Config, Database};
use crate::model::token::Scope;
use crate::service::tenancy::tokens::NewKey;
use crate::service::{Caller, Service};
use crate::store::{self, Detached, Location};
use anstream::println;
use anyhow::{Result, bail, ensure};
use std::path::PathBuf;

/// The same database, unless it would have to be made. Given a mistyped one, these commands must not succeed.
fn existing(database: &Database) -> Result<Database> {
    if let Location::Sqlite(path) = database.location()? {
        let fix = "run this where `outhook serve` runs, or set OUTHOOK_DATABASE_URL";
        ensure!(path.exists(), "there is no database at {}; {fix}", path.display());
    }
    Ok(Database { migrate: false, ..database.clone() })
}

pub async fn service(config: &Config) -> Result<Service> {
    serve::open_service(config, &existing(&config.database)?).await
}

/// Prints the token alone, so that a script can take it.
pub async fn token(config: &Config) -> Result<()> {
    let key = NewKey { name: "outhook token".into(), scope: Scope::Operator, expires_at: None };
    let (_, token) = service(config).await?.create_key(&Caller::OPERATOR, key).await?;
    println!("{}", token.expose());
    Ok(())
}

#[derive(clap::Args)]
pub struct Backup {
    /// Where to write the copy; it must not exist yet
    file: PathBuf,
    #[command(flatten)]
    database: Database,
}

pub fn backup(Backup { file, database }: Backup) -> Result<()> {
    let Location::Sqlite(path) = existing(&database)?.location()? else {
        bail!("this copies SQLite only; for PostgreSQL run: pg_dump --schema=outhook");
    };
    ensure!(!file.exists(), "{} exists already; choose another name", file.display());
    let is_marked = store::backup(&path, &file, clock::now())?;
    println!("Copied {} to {}.", clean(path.display()), clean(file.display()));
    println!("The copy does not hold the secret key, and cannot be used without it.");
    if !is_marked {
        println!(
            "Its schema is too old to be marked as a backup: after restoring it, run `outhook restored`."
        );
    }
    Ok(())
}

/// Migrates as `serve` would, since a backup may be of an earlier format.
pub async fn restored(database: Database) -> Result<()> {
    let database = Database { migrate: database.migrate, hold_restored: true, ..existing(&database)? };
    let fix = "restore it first, or check OUTHOOK_DATABASE_URL";
    ensure!(store::has_schema(&database.location()?).await?, "Outhook has never used this database; {fix}");
    let restored = database.open().await?.hold().await?;
    println!("This database is held: nothing is sent from it until `outhook resume`.");
    if let Some(as_of) = restored.data_as_of {
        println!("Repeat the deletions, cancels and revocations that came after {as_of}.");
    }
    Ok(())
}

pub async fn rekey(database: Database) -> Result<()> {
    let count = store::rekey(&existing(&database)?.location()?, database.keys()?).await?;
    println!("Destinations now encrypted under OUTHOOK_SECRET_KEY: {count}");
    println!("Once every process runs with that key, OUTHOOK_PREVIOUS_SECRET_KEY can go.");
    Ok(())
}

#[derive(clap::Args)]
pub struct Detach {
    /// Do not ask first
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    config: Config,
}

/// Like `token`, it has the token alone on standard output.
pub async fn detach(Detach { yes, config }: Detach) -> Result<()> {
    let (location, keys) = (existing(&config.database)?.location()?, config.database.keys()?);
    if !yes {
        eprintln!(
            "In {}, every destination will lose its URL, credentials and script,",
            clean(location.name()?)
        );
        eprintln!(
            "pending deliveries will be cancelled, and all tokens and sessions will end. It cannot be undone."
        );
        eprint!("Type yes to go on: ");
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer)?;
        ensure!(answer.trim() == "yes", "nothing was changed; answer yes, or give --yes");
    }
    let Detached { destinations, cancelled } = store::detach(&location, keys).await?;
    eprintln!(
        "Destinations detached: {destinations}. Deliveries cancelled: {cancelled}. The new operator token:"
    );
    token(&config).await
}
