//! Outhook's end of one child process.
use super::protocol::{self, Answer, CHILD_ARGUMENT, Greeting, Job, OUT_OF_TIME, Unsent};
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

/// A child keeps to its own limit on CPU. This is for one that is stopped, or no longer does as it should.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);
const MOST_GREETING_BYTES: usize = 4096;
const ASSUMED_MEMORY: usize = 8 << 20;
/// JSON may spell one byte as six.
const ESCAPED: usize = 6;

/// Dropping it kills the child.
pub struct Runner {
    child: Child,
    jobs: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Runner {
    pub async fn start() -> io::Result<Self> {
        let mut child = Command::new(this_binary()?)
            .arg0("outhook")
            .arg(CHILD_ARGUMENT)
            .env_clear()
            .current_dir("/")
            // Ctrl-C is for the server, which lets attempts in flight finish.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        let (jobs, answers) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let mut runner = Self { child, jobs, answers: BufReader::new(answers) };
        let greeting = timeout(LONGEST_SILENCE, runner.read_line(MOST_GREETING_BYTES)).await??;
        serde_json::from_slice::<Greeting>(&greeting)?.map_err(io::Error::other)?;
        Ok(runner)
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// The bytes that it shares with no other process, where the system tells.
    pub fn memory(&self) -> usize {
        let kib = || {
            let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id()?)).ok()?;
            status.split_once("RssAnon:")?.1.split_whitespace().next()?.parse::<usize>().ok()
        };
        kib().map_or(ASSUMED_MEMORY, |kib| kib << 10)
    }

    /// Answers the first job at least. After an error the child cannot be used again.
    pub async fn run(&mut self, jobs: &[&Job]) -> Result<Vec<Answer>, Unsent> {
        timeout(LONGEST_SILENCE, self.exchange(jobs)).await.unwrap_or(Err(Unsent::Crashed))
    }

    async fn exchange(&mut self, jobs: &[&Job]) -> Result<Vec<Answer>, Unsent> {
        let most_bytes = jobs.iter().map(|job| job.most_returned_bytes()).sum();
        self.jobs.write_all(&protocol::line(&jobs)).await.map_err(|_| Unsent::Crashed)?;
        let line = self.read_line(ESCAPED * most_bytes).await.map_err(|_| Unsent::Crashed)?;
        if line.ends_with(b"\n") {
            let answers: Option<Vec<_>> = serde_json::from_slice(&line).ok();
            return answers.filter(|answers| !answers.is_empty()).ok_or(Unsent::Crashed);
        }
        if line.len() == ESCAPED * most_bytes {
            return Err(Unsent::too_large(most_bytes));
        }
        match self.child.wait().await.map(|status| status.code()) {
            Ok(Some(OUT_OF_TIME)) => Err(Unsent::OutOfTime),
            _ => Err(Unsent::Crashed),
        }
    }

    async fn read_line(&mut self, most_bytes: usize) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        (&mut self.answers).take(most_bytes as u64).read_until(b'\n', &mut line).await?;
        Ok(line)
    }
}

/// On Linux it is the running release even after an upgrade has replaced the file.
fn this_binary() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}
