//! The command line.
mod migrate;

use clap::error::ContextKind;
use clap::{CommandFactory, FromArgMatches, Parser};
use std::process::ExitCode;

/// Outhook delivers a platform's events to its customers' webhooks, Slack and Discord.
#[derive(Parser)]
#[command(name = "outhook", version, max_term_width = 110)]
enum Command {
    /// Migrate the database and exit
    Migrate(migrate::Args),
}

pub async fn run() -> ExitCode {
    let result = match parse() {
        Command::Migrate(args) => migrate::run(args).await,
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn parse() -> Command {
    let matches = ignoring_empty_variables(Command::command()).try_get_matches();
    matches.and_then(|matches| Command::from_arg_matches(&matches)).unwrap_or_else(|error| {
        // clap names only the flag, even when the value came from the environment.
        let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
        let name = flag.split([' ', '[']).next().unwrap_or_default().trim_start_matches('-');
        let variable = format!("OUTHOOK_{}", name.to_uppercase().replace('-', "_"));
        if std::env::var_os(&variable).is_some() {
            eprintln!("{variable} is set in the environment.");
        }
        error.exit()
    })
}

/// Compose files and unit files leave a variable empty to mean that it is unset.
fn ignoring_empty_variables(command: clap::Command) -> clap::Command {
    let is_empty =
        |arg: &clap::Arg| arg.get_env().and_then(std::env::var_os).is_some_and(|value| value.is_empty());
    command
        .mut_args(|arg| if is_empty(&arg) { arg.env(None) } else { arg })
        .mut_subcommands(ignoring_empty_variables)
}
