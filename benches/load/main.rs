//! Outhook's benchmark. It drives the real binary from outside, receives every delivery over TLS, verifies
//! it, and prints a Markdown table. Run it with `scripts/bench`, which supplies PostgreSQL.
mod api;
mod database;
mod distance;
mod load;
mod node;
mod receiver;
mod relay;
mod scenarios;
mod seed;
mod signature;
mod stand;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use database::Engine;
use receiver::Receiver;
use scenarios::Scenario;
use stand::Stand;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::runtime::Builder;

/// Measures Outhook, and counts missing, duplicate and badly signed deliveries
#[derive(Parser)]
#[command(bin_name = "scripts/bench")]
struct Options {
    /// What to measure [default: everything]
    scenarios: Vec<Scenario>,
    /// Scenarios to leave out
    #[arg(long, value_delimiter = ',', hide_possible_values = true)]
    skip: Vec<Scenario>,
    #[arg(long, value_delimiter = ',', default_value = "sqlite,postgres")]
    engine: Vec<Engine>,
    /// Rates and latencies are medians of this many runs
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// Multiplies every count and duration; 0.01 shows quickly that the scenarios work
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// The outhook binary to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_outhook"), hide_default_value = true)]
    binary: PathBuf,
    /// A PostgreSQL superuser's URL; each scenario makes and drops a database there
    #[arg(long, env = "OUTHOOK_TEST_POSTGRES")]
    postgres: Option<url::Url>,
    /// Added to each of Outhook's round trips to PostgreSQL, such as 5ms
    #[arg(long, value_parser = humantime::parse_duration)]
    distance: Option<Duration>,
    /// Be the relay, trusting this certificate
    #[arg(long, hide = true)]
    relay: Option<PathBuf>,
    /// Passed by `cargo bench`
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    rlimit::increase_nofile_limit(u64::MAX)?;
    match &options.relay {
        Some(ca_file) => Builder::new_multi_thread().enable_all().build()?.block_on(relay::serve(ca_file)),
        // One thread publishes and receives, which leaves the other cores to the sender.
        None => Builder::new_current_thread().enable_all().build()?.block_on(run_scenarios(&options)),
    }
}

async fn run_scenarios(options: &Options) -> Result<()> {
    let receiver = Receiver::start()?;
    let named = if options.scenarios.is_empty() { Scenario::value_variants() } else { &options.scenarios };
    let mut failures = 0;
    stand::print_header();
    for scenario in named.iter().filter(|scenario| !options.skip.contains(scenario)) {
        for &engine in options.engine.iter().filter(|&&engine| scenario.applies_to(engine)) {
            let started = Instant::now();
            match scenario.run(&Stand { options, engine, receiver }).await {
                Ok(()) => eprintln!("{scenario:?} on {engine} took {:.0?}", started.elapsed()),
                Err(error) => {
                    eprintln!("{scenario:?} on {engine} failed: {error:#}; {:?}", receiver.take_faults());
                    failures += 1;
                }
            }
        }
    }
    ensure!(failures == 0, "{failures} scenarios failed");
    Ok(())
}

fn tls_provider() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::aws_lc_rs::default_provider().into()
}
