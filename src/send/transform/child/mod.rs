//! The child's side: it gives up all that it can, and then answers jobs until its input ends.
mod engine;
#[cfg(target_os = "linux")]
mod seccomp;
mod watchdog;

use super::protocol::{self, Answer, CHILD_ARGUMENT, Greeting, Job, TURN};
use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, nice, setrlimit};
use std::io::{self, Write};
use std::process::ExitCode;
use watchdog::{Watchdog, cpu_time};

/// Scripts give way to the server when both want the processor.
const NICENESS: i32 = 5;

pub fn is_this_process() -> bool {
    std::env::args_os().nth(1).is_some_and(|argument| argument == CHILD_ARGUMENT)
}

pub fn run() -> ExitCode {
    serve().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn serve() -> Result<()> {
    let watchdog = Watchdog::start();
    let greeting: Greeting = confine().map_err(|error| format!("{error:#}"));
    io::stdout().write_all(&protocol::line(&greeting))?;
    greeting.map_err(anyhow::Error::msg)?;
    for line in io::stdin().lines() {
        let (jobs, mut answers): (Vec<Job>, _) = (serde_json::from_str(&line?)?, Vec::new());
        let began = cpu_time();
        let mut now = began;
        for job in jobs {
            let (before, result) = (now, engine::run(&job, &watchdog)?);
            now = cpu_time();
            answers.push(Answer { result, cpu: now - before });
            if now - began >= TURN {
                break;
            }
        }
        io::stdout().write_all(&protocol::line(&answers))?;
    }
    Ok(())
}

/// The engine offers a script no way out. This is for a script that has broken the engine.
fn confine() -> Result<()> {
    nice(NICENESS).context("cannot lower its priority")?;
    for resource in [Resource::Nofile, Resource::Nproc, Resource::Fsize, Resource::Core] {
        setrlimit(resource, Rlimit { current: Some(0), maximum: Some(0) })
            .context("cannot lower its limits")?;
    }
    #[cfg(target_os = "linux")]
    seccomp::apply().context("cannot apply a seccomp filter")?;
    Ok(())
}
