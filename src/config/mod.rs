//! Settings. Each is a flag and an environment variable, and a secret one can also come from a file.
mod aws;
mod console;
mod database;
mod delivery;
mod near_misses;
pub mod parse;
mod sources;

pub use aws::Aws;
pub use console::Console;
pub use database::Database;
pub use delivery::{Delivery, Network};
pub use near_misses::refuse_near_misses;
pub use sources::{matches, secret, variable};

use crate::model::credential::Credential;
use crate::model::format::FormatName;
use anyhow::{Result, ensure};
use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Args, ValueEnum, value_parser};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;
use tracing::level_filters::LevelFilter;
use url::Url;

trait Switch {
    /// Off unless it is given, alone or with a value such as `true` or `0`.
    fn switch(self) -> Self;
}

impl Switch for Arg {
    fn switch(self) -> Self {
        let arg = self.action(ArgAction::Set).num_args(0..=1).value_parser(BoolishValueParser::new());
        arg.value_name("BOOL").default_value("false").default_missing_value("true")
    }
}

/// Everything that `serve` takes.
#[derive(Args, Clone, Debug)]
pub struct Config {
    #[command(flatten)]
    pub server: Server,
    #[command(flatten)]
    pub console: Console,
    #[command(flatten)]
    pub database: Database,
    #[command(flatten)]
    pub network: Network,
    #[command(flatten)]
    pub delivery: Delivery,
    #[command(flatten)]
    pub aws: Aws,
}

impl Config {
    /// Svix keeps a message for 90 days, and its SDKs ask for that.
    pub fn retain_for(&self) -> Duration {
        let days = if self.server.svix_api { 90 } else { 30 };
        self.delivery.retain_for.unwrap_or(Duration::from_hours(days * 24))
    }
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Server")]
pub struct Server {
    /// Where the API and the console listen
    #[arg(long, env = "OUTHOOK_LISTEN", value_name = "IP:PORT", default_value = "127.0.0.1:8040", value_parser = parse::address)]
    pub listen: SocketAddr,
    /// Where browsers reach Outhook, with any path prefix [default: from --listen]
    #[arg(long, env = "OUTHOOK_PUBLIC_URL", value_name = "URL", value_parser = parse::base_url)]
    pub public_url: Option<Url>,
    /// The platform's own login, where a signed-out visitor is sent
    #[arg(long, env = "OUTHOOK_LOGIN_URL", value_name = "URL", value_parser = parse::web_url)]
    pub login_url: Option<Url>,
    /// An operator token of your own making [default: one is generated at first start]
    #[arg(long, env = "OUTHOOK_OPERATOR_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    pub operator_token: Option<Credential>,
    /// A file that holds the operator token
    #[arg(long, env = "OUTHOOK_OPERATOR_TOKEN_FILE", value_name = "FILE")]
    pub operator_token_file: Option<PathBuf>,
    /// The platform's name in Discord, the console and User-Agent
    #[arg(long, env = "OUTHOOK_BRAND", value_name = "NAME", default_value = "Outhook", value_parser = parse::brand)]
    pub brand: String,
    /// The format of a new webhook destination that names none: standard, nn, svix or one of your own [default: standard, or svix in
    /// Svix's portal]
    #[arg(long, env = "OUTHOOK_DEFAULT_FORMAT", value_name = "FORMAT")]
    pub default_format: Option<FormatName>,
    /// What the headers of format nn start with
    #[arg(long, env = "OUTHOOK_HEADER_PREFIX", value_name = "PREFIX", default_value = "NN", value_parser = parse::header_prefix)]
    pub header_prefix: String,
    /// Most destinations for one team
    #[arg(long, env = "OUTHOOK_MAX_DESTINATIONS", value_name = "N", default_value = "10")]
    #[arg(value_parser = value_parser!(u16).range(1..=1000))]
    pub max_destinations: u16,
    /// Serve Svix's API under /api/v1, for its SDKs
    #[arg(long, env = "OUTHOOK_SVIX_API", switch())]
    pub svix_api: bool,
    /// The least severe level that is logged: error, warn, info or debug
    #[arg(long, env = "OUTHOOK_LOG", value_name = "LEVEL", default_value = "info")]
    pub log: LevelFilter,
    /// How logs are written to standard error
    #[arg(long, env = "OUTHOOK_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

impl Server {
    pub fn operator_token(&self) -> Result<Option<Credential>> {
        let token = secret("OPERATOR_TOKEN", &self.operator_token, &self.operator_token_file)?;
        let fits_a_header = |token: &Credential| token.expose().bytes().all(|b| b.is_ascii_graphic());
        ensure!(
            token.as_ref().is_none_or(fits_a_header),
            "OUTHOOK_OPERATOR_TOKEN may hold only printable ASCII and no spaces; make one with: openssl rand -hex 32"
        );
        Ok(token)
    }

    /// `bound` is the listener's real address, which differs from the setting when that asked for port 0.
    pub fn public_url(&self, mut bound: SocketAddr) -> Url {
        if bound.ip().is_unspecified() {
            bound.set_ip([127, 0, 0, 1].into());
        }
        let own = || {
            format!("http://{}", SocketAddr::new(bound.ip(), bound.port()))
                .parse()
                .expect("an address is a host")
        };
        self.public_url.clone().unwrap_or_else(own)
    }
}
