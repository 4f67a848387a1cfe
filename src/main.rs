//! Outhook, an outbound webhook service. `docs/architecture.md` is the map of these modules.
mod api;
mod chores;
mod cli;
mod clock;
mod config;
mod console;
mod dispatch;
mod egress;
mod health;
mod http;
mod model;
mod open_files;
mod send;
mod service;
mod store;
mod telemetry;
mod tls;

/// Most of the work is buffers freed on another thread, where glibc's allocator is slow.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // A child that runs scripts has no use for the runtime's threads and descriptors.
    if send::transform::child::is_this_process() { send::transform::child::run() } else { run_command() }
}

#[tokio::main]
async fn run_command() -> std::process::ExitCode {
    let code = cli::run().await;
    store::finish_cancel_requests().await;
    code
}
