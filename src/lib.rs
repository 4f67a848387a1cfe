//! Outhook, an outbound webhook service. `docs/architecture.md` is the map of these modules.
//! This is a library only so that the fuzzers can reach the parsers: it offers no API.
mod api;
mod chores;
mod cli;
mod clock;
mod config;
mod console;
mod dispatch;
mod egress;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod health;
mod http;
mod import;
mod model;
mod mutex;
mod open_files;
mod send;
mod service;
mod store;
mod telemetry;
mod tls;

#[doc(hidden)]
pub fn main() -> std::process::ExitCode {
    // A child that runs scripts has no use for the runtime's threads and descriptors.
    if send::transform::child::is_this_process() { send::transform::child::run() } else { run_command() }
}

#[tokio::main]
async fn run_command() -> std::process::ExitCode {
    let code = cli::run().await;
    store::finish_cancel_requests().await;
    code
}
