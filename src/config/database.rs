//! The settings of every command that opens the database.
use super::secret;
use crate::model::credential::Credential;
use crate::store::{Key, Keys, Location, Store};
use anyhow::{Context, Result};
use clap::{ArgAction, Args, builder::BoolishValueParser};
use std::path::PathBuf;

const DEFAULT_URL: &str = "sqlite://outhook-data/outhook.db";

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Database")]
pub struct Database {
    /// sqlite://PATH or postgres://… [default: sqlite://outhook-data/outhook.db]
    #[arg(long, env = "OUTHOOK_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    pub database_url: Option<Credential>,
    /// A file that holds the database URL
    #[arg(long, env = "OUTHOOK_DATABASE_URL_FILE", value_name = "FILE")]
    pub database_url_file: Option<PathBuf>,
    /// Migrate at start; false refuses to start on an older schema
    #[arg(long, env = "OUTHOOK_MIGRATE", value_name = "BOOL", default_value = "true")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    pub migrate: bool,
    /// Send nothing from a restored database until `outhook resume`; false is for moves and automated recovery
    #[arg(long, env = "OUTHOOK_HOLD_RESTORED", value_name = "BOOL", default_value = "true")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    pub hold_restored: bool,
    /// Base64 of 32 bytes, which encrypts stored secrets [default on SQLite: a file beside the database]
    #[arg(long, env = "OUTHOOK_SECRET_KEY", value_name = "KEY", hide_env_values = true)]
    pub secret_key: Option<Credential>,
    /// A file that holds the secret key
    #[arg(long, env = "OUTHOOK_SECRET_KEY_FILE", value_name = "FILE")]
    pub secret_key_file: Option<PathBuf>,
    /// The key being replaced, which opens whatever `rekey` has not reached yet
    #[arg(long, env = "OUTHOOK_PREVIOUS_SECRET_KEY", value_name = "KEY", hide_env_values = true)]
    pub previous_secret_key: Option<Credential>,
    /// A file that holds the previous key
    #[arg(long, env = "OUTHOOK_PREVIOUS_SECRET_KEY_FILE", value_name = "FILE")]
    pub previous_secret_key_file: Option<PathBuf>,
    /// Store payloads and receivers' replies encrypted; what is stored already follows in the background
    #[arg(long, env = "OUTHOOK_ENCRYPT_PAYLOADS", value_name = "BOOL", default_value = "false")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    pub encrypt_payloads: bool,
    /// PEM roots to trust besides the system's, for receivers and for PostgreSQL
    #[arg(long, env = "OUTHOOK_CA_FILE", value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
}

impl Database {
    pub fn location(&self) -> Result<Location> {
        let url = secret("DATABASE_URL", &self.database_url, &self.database_url_file)?;
        Location::parse(url.as_ref().map_or(DEFAULT_URL, |url| url.expose()), self.ca_file.as_deref())
            .context(
                "OUTHOOK_DATABASE_URL is malformed; write sqlite://PATH or postgres://USER@HOST/DATABASE",
            )
    }

    pub fn keys(&self) -> Result<Keys> {
        Ok(Keys {
            current: key("SECRET_KEY", &self.secret_key, &self.secret_key_file)?,
            previous: key("PREVIOUS_SECRET_KEY", &self.previous_secret_key, &self.previous_secret_key_file)?,
            encrypts_payloads: self.encrypt_payloads,
        })
    }

    pub async fn open(&self) -> Result<Store> {
        let keys = self.keys()?;
        Ok(Store::open(&self.location()?, keys, self.migrate, self.hold_restored).await?)
    }
}

fn key(name: &str, value: &Option<Credential>, file: &Option<PathBuf>) -> Result<Option<Key>> {
    let fix =
        || format!("OUTHOOK_{name} is not the base64 of 32 bytes; make a key with: openssl rand -base64 32");
    secret(name, value, file)?.map(|text| Key::parse(text.expose()).with_context(fix)).transpose()
}
