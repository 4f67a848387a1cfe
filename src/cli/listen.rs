//! `outhook listen`
use super::consumer::Consumer;
use super::formats::{self, reading::Given};
use super::receiver::Receiver;
use super::remote::client::{Api, Route};
use crate::config::{self, parse};
use crate::model::credential::Credential;
use crate::model::format::FormatName;
use crate::model::id::DestinationId;
use anstream::println;
use anyhow::Context;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;
use url::Url;

#[derive(clap::Args)]
pub struct Args {
    /// Where to receive, over plain HTTP
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:9040", value_parser = parse::address)]
    listen: SocketAddr,
    /// The destination's secret or public key; a request that it did not sign is answered 401
    #[arg(long, env = "OUTHOOK_SECRET", hide_env_values = true)]
    secret: Option<Credential>,
    /// A file that holds the secret
    #[arg(long, env = "OUTHOOK_SECRET_FILE", value_name = "FILE")]
    secret_file: Option<PathBuf>,
    /// Verify this format of your own, which the server is asked for with an operator token
    #[arg(long, value_name = "NAME")]
    format: Option<FormatName>,
    /// Verify the format that this file defines
    #[arg(long, value_name = "FILE", conflicts_with = "format")]
    format_file: Option<PathBuf>,
    #[command(flatten)]
    given: Given,
    /// The destination's ID, which a key pair signs in format standard
    #[arg(long, value_name = "ID")]
    webhook_id: Option<DestinationId>,
    /// The status to answer with
    #[arg(long, default_value = "200", value_parser = clap::value_parser!(u16).range(200..600))]
    status: u16,
    /// What the headers of format nn start with
    #[arg(long, env = "OUTHOOK_HEADER_PREFIX", value_name = "PREFIX", default_value = "NN")]
    #[arg(value_parser = parse::header_prefix)]
    header_prefix: String,
    /// Take the events of this destination of kind pull from the server, and acknowledge each on a 2xx
    #[arg(long, num_args = 2, value_names = ["TEAM", "WEBHOOK"], action = clap::ArgAction::Set)]
    #[arg(conflicts_with = "listen")]
    pull: Option<Vec<String>>,
    /// Post each pulled event there, as a webhook would get it
    #[arg(long, value_name = "URL", value_parser = parse::web_url, requires = "pull", conflicts_with = "status")]
    forward_to: Option<Url>,
    /// How soon a pulled event comes again if it is not acknowledged
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse::duration, requires = "pull")]
    hide_for: Duration,
    #[command(flatten)]
    api: Api,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let Args { listen, header_prefix, pull, forward_to, hide_for, api, given, .. } = args;
    let secret = config::secret("SECRET", &args.secret, &args.secret_file)?;
    let secret = secret.map(|text| text.expose().to_owned().into());
    // The built-in formats are told apart by their headers.
    let own_format = match (args.format.filter(|name| !name.is_built_in()), args.format_file) {
        (Some(name), _) => Some(formats::from_server(&api, name).await?),
        (_, file) => file.as_deref().map(formats::from_file).transpose()?,
    };
    if let Some((format, secret)) = own_format.as_ref().zip(secret.as_ref()) {
        format.check_secret(secret, false)?;
    }
    let own_format = own_format.map(|format| (format, given));
    let webhook_id = args.webhook_id.or_else(|| pull.as_ref()?.last()?.parse().ok());
    let receiver =
        Receiver { secret, own_format, webhook_id, header_prefix, status: args.status.try_into()? };
    if let Some([team, destination]) = pull.as_deref() {
        let route = Route::top("teams").join(team).join("webhooks").join(destination);
        return Consumer { api, route, hide_for, receiver, forward_to }.run().await;
    }
    anyhow::ensure!(!api.json, "--json prints pulled items; add --pull, or leave it out");

    let listener = tokio::net::TcpListener::bind(listen).await;
    let listener = listener.with_context(|| format!("cannot listen on {listen}; choose another --listen"))?;
    println!("Listening on http://{}", listener.local_addr()?);
    let mut arrivals = receiver.start(listener);
    while let Some(arrival) = arrivals.recv().await {
        arrival.print();
    }
    Ok(())
}
