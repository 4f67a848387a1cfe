//! Where a setting's text comes from: a flag, a variable or a file. Each is trimmed alike.
use crate::model::credential::Credential;
use anyhow::{Context, Result, bail, ensure};
use clap::{Arg, ArgMatches, Command};
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

/// `echo` leaves a line break after a value, and some editors a byte order mark before it.
fn trimmed(text: &str) -> &str {
    text.trim_matches(|letter: char| letter.is_whitespace() || letter == '\u{feff}')
}

/// Compose files and unit files leave a variable empty to mean that it is unset.
pub fn variable(name: impl AsRef<OsStr>) -> Option<String> {
    Some(trimmed(&std::env::var(name).ok()?).to_owned()).filter(|value| !value.is_empty())
}

/// Reads this process's arguments and variables. A setting is any flag that has a variable.
pub fn matches(command: Command) -> Result<ArgMatches, clap::Error> {
    let arguments = trimmed_arguments(&command);
    with_trimmed_variables(command).try_get_matches_from(arguments)
}

fn trimmed_arguments(command: &Command) -> Vec<OsString> {
    let mut arguments = Vec::from_iter(std::env::args_os());
    let mut follows_setting = false;
    for argument in arguments.iter_mut().take_while(|argument| *argument != "--") {
        let is_value = std::mem::take(&mut follows_setting);
        let Some(text) = argument.to_str() else { continue };
        match text.split_once('=') {
            Some((flag, value)) if is_setting(command, flag) => {
                *argument = format!("{flag}={}", trimmed(value)).into()
            }
            _ if is_setting(command, text) => follows_setting = true,
            _ if is_value => *argument = trimmed(text).into(),
            _ => {}
        }
    }
    arguments
}

fn is_setting(command: &Command, flag: &str) -> bool {
    let Some(name) = flag.strip_prefix("--") else { return false };
    command.get_arguments().any(|arg| arg.get_env().is_some() && arg.get_long() == Some(name))
        || command.get_subcommands().any(|command| is_setting(command, flag))
}

/// clap cannot be given another value for a variable, so the trimmed one stands in as a default that no help shows.
fn with_trimmed_variables(command: Command) -> Command {
    let trim = |arg: Arg| {
        let Some(given) = arg.get_env().and_then(|name| std::env::var(name).ok()) else { return arg };
        match trimmed(&given) {
            "" => arg.env(None),
            value if value == given => arg,
            value => {
                let value: &str = value.to_owned().leak();
                arg.env(None).required(false).default_value(value).hide_default_value(true)
            }
        }
    };
    command.mut_args(trim).mut_subcommands(with_trimmed_variables)
}

/// A secret setting, from its value or from its `…_FILE` form.
pub fn secret(name: &str, value: &Option<Credential>, file: &Option<PathBuf>) -> Result<Option<Credential>> {
    let secret: Credential = match (value, file) {
        (None, None) => return Ok(None),
        (Some(_), Some(_)) => bail!("OUTHOOK_{name} and OUTHOOK_{name}_FILE are both set; keep one"),
        (Some(value), None) => value.clone(),
        (None, Some(file)) => {
            let cannot = || format!("OUTHOOK_{name}_FILE: cannot read {}", file.display());
            trimmed(&std::fs::read_to_string(file).with_context(cannot)?).into()
        }
    };
    ensure!(!secret.expose().is_empty(), "OUTHOOK_{name} is empty; give it a value or unset it");
    Ok(Some(secret))
}
