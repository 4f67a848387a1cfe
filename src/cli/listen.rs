//! `outhook listen`
use super::receiver::Receiver;
use super::terminal::{DIM, clean, print_indented};
use crate::config::{self, parse};
use anstream::println;
use anyhow::Context;
use secrecy::{ExposeSecret, SecretString};
use std::net::SocketAddr;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// Where to receive, over plain HTTP
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:9040", value_parser = parse::address)]
    listen: SocketAddr,
    /// The destination's secret; a request that it did not sign is answered 401
    #[arg(long, env = "OUTHOOK_SECRET", hide_env_values = true)]
    secret: Option<SecretString>,
    /// A file that holds the secret
    #[arg(long, env = "OUTHOOK_SECRET_FILE", value_name = "FILE")]
    secret_file: Option<PathBuf>,
    /// The status to answer with
    #[arg(long, default_value = "200", value_parser = clap::value_parser!(u16).range(200..600))]
    status: u16,
    /// What the headers of format nn start with
    #[arg(long, env = "OUTHOOK_HEADER_PREFIX", value_name = "PREFIX", default_value = "NN")]
    #[arg(value_parser = parse::header_prefix)]
    header_prefix: String,
}

pub async fn run(Args { listen, secret, secret_file, status, header_prefix }: Args) -> anyhow::Result<()> {
    let secret =
        config::secret("SECRET", &secret, &secret_file)?.map(|text| text.expose_secret().to_owned().into());
    let listener = tokio::net::TcpListener::bind(listen).await;
    let listener = listener.with_context(|| format!("cannot listen on {listen}; choose another --listen"))?;
    println!("Listening on http://{}", listener.local_addr()?);

    let mut arrivals = Receiver { secret, header_prefix, status: status.try_into()? }.start(listener);
    while let Some(arrival) = arrivals.recv().await {
        println!("\n{}", arrival.headline());
        for (name, value) in &arrival.head.headers {
            println!("  {DIM}{name}: {}{DIM:#}", clean(String::from_utf8_lossy(value.as_bytes())));
        }
        print_indented(&String::from_utf8_lossy(&arrival.body));
    }
    Ok(())
}
