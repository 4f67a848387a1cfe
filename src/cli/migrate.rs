//! `outhook migrate`
use crate::{config, store};
use std::io::Write;

#[derive(clap::Args)]
pub struct Args {
    /// Print the statements for the application's own migration tool, and change nothing
    #[arg(long)]
    print_sql: bool,
    /// With --print-sql: leave out what a schema at this version already has
    #[arg(long, value_name = "VERSION", default_value = "0", requires = "print_sql")]
    from: usize,
    #[command(flatten)]
    database: config::Database,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let location = args.database.location()?;
    if args.print_sql {
        write!(std::io::stdout(), "{}", store::migration_sql(&location, args.from))?;
    } else {
        println!("The schema is at version {}.", store::migrate(&location).await?);
    }
    Ok(())
}
