//! The command line.
mod consumer;
mod copy;
mod dev;
mod formats;
mod import;
mod listen;
mod migrate;
mod receiver;
mod remote;
mod serve;
mod terminal;
mod upkeep;

use crate::config::{self, Config, Database};
use clap::error::ContextKind;
use clap::{CommandFactory, FromArgMatches, Parser};
use remote::Remote;
use std::process::ExitCode;

/// Outhook delivers a platform's events to its customers' webhooks, Slack and Discord.
#[derive(Parser)]
#[command(name = "outhook", version, max_term_width = 110)]
enum Command {
    /// Run the API, the console and the dispatcher
    Serve(Box<Config>),
    /// Run a server for development, and show it deliver an event and a spend alert
    Dev(Box<dev::Args>),
    /// Receive or pull webhooks locally: print each request and verify its signature
    Listen(Box<listen::Args>),
    /// Show who leads and what is waiting
    Status(remote::client::Api),
    /// List, add, change and delete teams
    Teams(remote::teams::Args),
    /// Manage a team's destinations
    Webhooks(Remote<remote::webhooks::Action>),
    /// Publish one event
    Publish(remote::publish::Args),
    /// Find and show a team's events
    Events(Remote<remote::events::Action>),
    /// Inspect, retry and cancel deliveries
    Deliveries(Remote<remote::deliveries::Action>),
    /// List and describe event types
    EventTypes(Remote<remote::event_types::Action>),
    /// Manage formats of your own, and check one against a captured request
    Formats(Remote<formats::Action>),
    /// Report usage from a file
    Usage(Remote<remote::usage::Action>),
    /// List, add and revoke keys
    Keys(Remote<remote::keys::Action>),
    /// Print a link that signs someone in to a team's console
    ConsoleLink(remote::console_link::Args),
    /// Sign your staff in to the console, and list and end their sessions
    Staff(Remote<remote::staff::Action>),
    /// List who changed what, newest first
    Audit(remote::audit::Args),
    /// Stop sending, for all teams or for one; publishing goes on
    Suspend(remote::suspension::Suspend),
    /// Start sending again
    Resume(remote::suspension::Resume),
    /// Migrate the database and exit
    Migrate(migrate::Args),
    /// Print a new operator token, for when the last one is lost
    Token(Box<Config>),
    /// Copy a SQLite database, also while it is in use
    Backup(upkeep::Backup),
    /// Hold a database that came from a snapshot or another tool's backup, before its first start
    Restored(Database),
    /// Move an installation from SQLite to PostgreSQL
    Copy(copy::Args),
    /// Encrypt stored secrets afresh under the secret key
    Rekey(Database),
    /// Remove every URL, credential and token, for a staging copy or after the secret key is lost
    Detach(Box<upkeep::Detach>),
    /// Bring settings over from an older system
    #[command(subcommand)]
    Import(Box<import::Source>),
    /// Print a script that completes these commands in a shell
    Completions {
        /// The shell that is to load it
        shell: clap_complete::Shell,
    },
}

pub async fn run() -> ExitCode {
    match execute(parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", terminal::clean(format_args!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

async fn execute(command: Command) -> anyhow::Result<()> {
    config::refuse_near_misses(&Command::command())?;
    match command {
        Command::Serve(config) => serve::run(*config).await,
        Command::Dev(args) => dev::run(*args).await,
        Command::Listen(args) => listen::run(*args).await,
        Command::Status(api) => remote::status::run(api).await,
        Command::Teams(args) => remote::teams::run(args).await,
        Command::Webhooks(Remote { action, api }) => remote::webhooks::run(action, api).await,
        Command::Publish(args) => remote::publish::run(args).await,
        Command::Events(Remote { action, api }) => remote::events::run(action, api).await,
        Command::Deliveries(Remote { action, api }) => remote::deliveries::run(action, api).await,
        Command::EventTypes(Remote { action, api }) => remote::event_types::run(action, api).await,
        Command::Formats(Remote { action, api }) => formats::run(action, api).await,
        Command::Usage(Remote { action, api }) => remote::usage::run(action, api).await,
        Command::Keys(Remote { action, api }) => remote::keys::run(action, api).await,
        Command::Staff(Remote { action, api }) => remote::staff::run(action, api).await,
        Command::ConsoleLink(args) => remote::console_link::run(args).await,
        Command::Audit(args) => remote::audit::run(args).await,
        Command::Suspend(args) => remote::suspension::suspend(args).await,
        Command::Resume(args) => remote::suspension::resume(args).await,
        Command::Migrate(args) => migrate::run(args).await,
        Command::Token(config) => upkeep::token(&config).await,
        Command::Backup(args) => upkeep::backup(args),
        Command::Restored(database) => upkeep::restored(database).await,
        Command::Copy(args) => copy::run(args).await,
        Command::Rekey(database) => upkeep::rekey(database).await,
        Command::Detach(args) => upkeep::detach(*args).await,
        Command::Import(source) => import::run(*source).await,
        Command::Completions { shell } => completions(shell),
    }
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "outhook", &mut script);
    anstream::print!("{}", String::from_utf8(script)?);
    Ok(())
}

fn parse() -> Command {
    let matches = config::matches(Command::command());
    matches.and_then(|matches| Command::from_arg_matches(&matches)).unwrap_or_else(|error| {
        // clap names only the flag, even when the value came from the environment.
        let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
        let name = flag.split([' ', '[']).next().unwrap_or_default().trim_start_matches('-');
        let variable = format!("OUTHOOK_{}", name.to_uppercase().replace('-', "_"));
        if config::variable(&variable).is_some() {
            eprintln!("{variable} is set in the environment.");
        }
        error.exit()
    })
}
