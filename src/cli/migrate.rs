//! `outhook migrate`
use crate::config;
use crate::store::{self, Location, Role};
use anyhow::ensure;
use std::io::Write;

#[derive(clap::Args)]
pub struct Args {
    /// Print the statements for the application's own migration tool, and change nothing
    #[arg(long)]
    print_sql: bool,
    /// With --print-sql: leave out what a schema at this version already has
    #[arg(long, value_name = "VERSION", default_value = "0", requires = "print_sql")]
    from: usize,
    /// On PostgreSQL, when another role owns the schema: grant this one all that Outhook needs to run
    #[arg(long, value_name = "ROLE")]
    grant_to: Option<Role>,
    /// Mark the database as one for tests, which may then clear its events even though Outhook runs on it
    #[arg(long, conflicts_with = "print_sql")]
    for_tests: bool,
    #[command(flatten)]
    database: config::Database,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let location = args.database.location()?;
    ensure!(
        args.grant_to.is_none() || matches!(location, Location::Postgres { .. }),
        "SQLite has no roles; leave out --grant-to, or set OUTHOOK_DATABASE_URL to a postgres:// URL"
    );
    if args.print_sql {
        let grants = args.grant_to.as_ref().map(Role::grants).unwrap_or_default();
        write!(std::io::stdout(), "{}{grants}", store::migration_sql(&location, args.from))?;
    } else {
        let version = store::migrate(&location, args.grant_to.as_ref(), args.for_tests).await?;
        println!("The schema is at version {version}.");
    }
    Ok(())
}
