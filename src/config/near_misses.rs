//! A mistyped variable would leave its setting at the default in silence: an empty database, or a range left open.
use super::variable;
use anyhow::{Result, bail};
use clap::Command;

const PREFIX: &str = "OUTHOOK_";
const MOST_TYPOS: usize = 2;
/// A name that is shorter is two typos away from too many other words.
const LETTERS_FOR_EACH_TYPO: usize = 5;

/// `commands` has every subcommand, since their variables may all be set in one shell.
pub fn refuse_near_misses(commands: &Command) -> Result<()> {
    let settings = variables(commands);
    let given = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let misses = given.filter(|name| variable(name).is_some()).filter_map(|name| {
        let meant = meant_by(&name, &settings)?;
        Some(format!("{name} is not a setting; rename it to {meant}, or unset it"))
    });
    let misses = Vec::from_iter(misses);
    if !misses.is_empty() {
        bail!("{}", misses.join(". "));
    }
    Ok(())
}

fn variables(command: &Command) -> Vec<String> {
    let own = command.get_arguments().filter_map(|arg| Some(arg.get_env()?.to_str()?.to_owned()));
    own.chain(command.get_subcommands().flat_map(variables)).filter(|name| name.starts_with(PREFIX)).collect()
}

fn meant_by<'a>(name: &str, settings: &'a [String]) -> Option<&'a str> {
    if settings.iter().any(|setting| setting == name) || belongs_to_another_program(name) {
        return None;
    }
    let name = name.to_uppercase();
    let near = settings.iter().filter_map(|setting| {
        let allowed = ((setting.len() - PREFIX.len()) / LETTERS_FOR_EACH_TYPO).clamp(1, MOST_TYPOS);
        let typos = strsim::damerau_levenshtein(&name, setting);
        let lacks_last_word = setting.rsplit_once('_').is_some_and(|(start, _)| start == name);
        (typos <= allowed || lacks_last_word && name.starts_with(PREFIX)).then_some((typos, setting.as_str()))
    });
    near.min().map(|(_, setting)| setting)
}

/// Those of Microsoft's Outlook, those of the tests, and those that Kubernetes makes for a Service.
fn belongs_to_another_program(name: &str) -> bool {
    name.starts_with("OUTLOOK_")
        || name.strip_prefix(PREFIX).is_some_and(|rest| {
            rest.starts_with("TEST_")
                || rest.contains("SERVICE_")
                || rest.split('_').any(|word| word == "PORT")
        })
}
