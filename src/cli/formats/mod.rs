//! `outhook formats`
mod capture;
mod check;
pub mod reading;

use super::remote::Page;
use super::remote::client::{Api, Route};
use super::terminal::clean;
use crate::import::file::read_up_to;
use crate::model::format::{Definition, Format, FormatName};
use crate::model::json::in_plain_words;
use anstream::println;
use anyhow::{Context, Result, anyhow, bail, ensure};
use hyper::Method;
use serde_json::Value;
use std::path::{Path, PathBuf};

const MAX_FILE_BYTES: usize = 4 << 20;
/// What the API says of a format besides its definition.
const FACTS: [&str; 3] = ["name", "built_in", "fixed"];

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the formats
    List(Page),
    /// Print one, as a file that put takes
    Show {
        /// The format's name
        name: FormatName,
    },
    /// Add a format, or replace one that no destination has used
    Put {
        /// 1 to 32 of a-z, 0-9 and -
        name: FormatName,
        /// Its definition, in JSON
        file: PathBuf,
    },
    /// Remove one that nothing needs
    Delete {
        /// The format's name
        name: FormatName,
    },
    /// Say whether a format gives a request that your old sender made; needs no server
    Check(check::Args),
}

pub async fn run(action: Action, api: Api) -> Result<()> {
    let formats = Route::top("formats");
    match action {
        Action::List(page) => {
            api.get(&formats, page).await?.list(&["name", "title", "built_in", "fixed"], "No formats.")
        }
        Action::Show { name } => api.get(&formats.join(name), ()).await?.show(|format| {
            format!("{:#}", definition_of(format.clone()))
                .lines()
                .for_each(|line| println!("{}", clean(line)))
        }),
        Action::Put { name, file } => {
            api.send(Method::PUT, &formats.join(name), read_json(&file)?).await?.say(format!("Saved {name}."))
        }
        Action::Delete { name } => api.delete(&formats.join(name)).await?.say(format!("Deleted {name}.")),
        Action::Check(args) => check::run(args, api.json)?,
    }
    Ok(())
}

pub fn from_file(path: &Path) -> Result<Format> {
    compile(read_json(path)?).with_context(|| format!("{} is not a format", path.display()))
}

pub async fn from_server(api: &Api, name: FormatName) -> Result<Format> {
    let reply = api.get(&Route::top("formats").join(name), ()).await;
    compile(definition_of(reply.context("cannot ask for the format; --format-file needs no server")?.value))
}

fn compile(definition: Value) -> Result<Format> {
    Ok(serde_path_to_error::deserialize::<_, Definition>(definition)
        .map_err(|it| anyhow!("{it}"))?
        .compile()?)
}

fn definition_of(mut format: Value) -> Value {
    if let Some(fields) = format.as_object_mut() {
        fields.retain(|field, _| !FACTS.contains(&field.as_str()));
    }
    format
}

fn read_json(path: &Path) -> Result<Value> {
    let text = read_text(path)?;
    match serde_json::from_str(&text) {
        Ok(format @ Value::Object(_)) => Ok(definition_of(format)),
        Ok(_) => bail!("{} is not a format: write it as a JSON object", path.display()),
        Err(error) => bail!("{} is not valid JSON: {}", path.display(), in_plain_words(&text, &error)),
    }
}

/// Spaces may be part of a secret, so only line breaks are trimmed.
pub fn read_secret(path: &Path) -> Result<String> {
    let secret = read_text(path)?.trim_matches(['\r', '\n']).to_owned();
    ensure!(!secret.is_empty(), "{} is empty; put the secret in it", path.display());
    Ok(secret)
}

fn read_text(path: &Path) -> Result<String> {
    String::from_utf8(read(path)?).map_err(|_| anyhow!("save {} as UTF-8", path.display()))
}

/// A file's own bytes, or its text in UTF-8 if it begins with a byte order mark.
fn read(path: &Path) -> Result<Vec<u8>> {
    let bytes =
        read_up_to(path, MAX_FILE_BYTES).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.len() <= MAX_FILE_BYTES, "{} is larger than 4 MiB", path.display());
    Ok(match encoding_rs::Encoding::for_bom(&bytes) {
        Some((encoding, _)) => encoding.decode_with_bom_removal(&bytes).0.into_owned().into(),
        None => bytes,
    })
}
