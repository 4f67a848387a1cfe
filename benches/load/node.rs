//! One running sender, and what Linux says it uses.
use crate::api::Api;
use crate::receiver::Receiver;
use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use std::process::Stdio;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

pub const CLOCK_TICKS_PER_SECOND: f64 = 100.0;

/// Killed when dropped.
pub struct Node {
    pub api: Api,
    child: Child,
    pid: Pid,
}

impl Node {
    pub async fn start(command: &mut Command, receiver: &'static Receiver) -> Result<Self> {
        let mut child = command.stdout(Stdio::piped()).stderr(log_file()?).kill_on_drop(true).spawn()?;
        let pid = child.id().and_then(|id| Pid::from_raw(id as i32)).context("the process has ended")?;
        let mut lines = BufReader::new(child.stdout.as_mut().context("no output")?).lines();
        let origin = loop {
            let line = lines.next_line().await?.with_context(|| format!("it did not start; see {LOG}"))?;
            if let Some(origin) = line.strip_prefix("Listening on ") {
                break origin.to_owned();
            }
        };
        Ok(Self { api: Api::new(origin, receiver), child, pid })
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(self.pid, signal)?)
    }

    pub async fn kill(&mut self) -> Result<()> {
        Ok(self.child.kill().await?)
    }

    pub async fn stop(mut self) -> Result<()> {
        self.signal(Signal::TERM)?;
        let status = self.child.wait().await?;
        ensure!(status.success(), "it stopped with {status}; see {LOG}");
        Ok(())
    }

    pub fn memory_mb(&self) -> Result<f64> {
        Ok(self.proc_value("status", "VmRSS:")? * 1024.0 / 1e6)
    }

    pub fn peak_memory_mb(&self) -> Result<f64> {
        Ok(self.proc_value("status", "VmHWM:")? * 1024.0 / 1e6)
    }

    pub fn bytes_written_to_disk(&self) -> Result<f64> {
        self.proc_value("io", "write_bytes:")
    }

    pub fn cpu_seconds(&self) -> Result<f64> {
        let stat = self.proc_file("stat")?;
        let (_, after_name) = stat.rsplit_once(')').context("an unknown format")?;
        let user_and_system = after_name.split_whitespace().skip(11).take(2);
        Ok(user_and_system.map(str::parse::<f64>).sum::<Result<f64, _>>()? / CLOCK_TICKS_PER_SECOND)
    }

    fn proc_value(&self, file: &str, label: &str) -> Result<f64> {
        let text = self.proc_file(file)?;
        let value = text.split_whitespace().skip_while(|word| *word != label).nth(1);
        Ok(value.with_context(|| format!("no {label} in {file}"))?.parse()?)
    }

    fn proc_file(&self, file: &str) -> Result<String> {
        Ok(std::fs::read_to_string(format!("/proc/{}/{file}", self.pid.as_raw_nonzero()))?)
    }
}

const LOG: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/load.log");

fn log_file() -> std::io::Result<std::fs::File> {
    std::fs::File::options().create(true).append(true).open(LOG)
}
