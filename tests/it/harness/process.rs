//! A child process whose output is kept, and which dies with its test.
use super::{Duration, PATIENCE, Value, eventually, within};
use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, prlimit};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use tempfile::NamedTempFile;

pub struct Process {
    name: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    last_signal: Signal,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let name = format!("{:?}", command.get_program());
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let child = command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn();
        let child =
            child.unwrap_or_else(|error| panic!("cannot run {name} (scripts/test installs it): {error}"));
        Self { name, child, stdout, stderr, last_signal: Signal::KILL }
    }

    /// Runs a command to its end.
    pub async fn run(command: &mut Command) -> Output {
        Self::spawn(command.stdin(Stdio::null())).wait().await
    }

    /// For a program that must end its own children.
    pub fn ended_by(mut self, signal: Signal) -> Self {
        self.last_signal = signal;
        self
    }

    pub fn stdout(&self) -> String {
        read(&self.stdout)
    }

    /// Standard error so far.
    pub fn logs(&self) -> String {
        read(&self.stderr)
    }

    /// Waits for a whole line of standard output with `marker` in it, and gives what follows the marker.
    pub async fn line_after(&mut self, marker: &str) -> String {
        eventually(&format!("{marker:?} from {}", self.name), async || {
            let (running, stdout) = (self.is_running(), self.stdout());
            let line = stdout.split_once(marker).and_then(|(_, rest)| rest.split_once('\n'));
            assert!(running || line.is_some(), "{} ended before it printed {marker:?}", self.name);
            Some(line?.0.to_owned())
        })
        .await
    }

    pub async fn until_listening(&mut self, address: SocketAddr) {
        super::until(&format!("a server at {address}"), async || {
            assert!(self.is_running());
            tokio::net::TcpStream::connect(address).await.is_ok()
        })
        .await;
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sets a soft limit, or lifts it.
    pub fn limit(&self, resource: Resource, current: Option<u64>) {
        prlimit(Some(Pid::from_child(&self.child)), resource, Rlimit { current, maximum: None }).unwrap();
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    /// `kill -9`
    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.child.wait().unwrap();
    }

    pub fn freeze(&mut self) {
        self.signal(Signal::STOP);
    }

    pub fn thaw(&mut self) {
        self.signal(Signal::CONT);
    }

    /// Sends SIGTERM and waits for the end.
    pub async fn terminate(&mut self) -> Output {
        self.signal(Signal::TERM);
        self.wait().await
    }

    pub async fn wait(&mut self) -> Output {
        self.wait_up_to(PATIENCE).await
    }

    pub async fn wait_up_to(&mut self, patience: Duration) -> Output {
        let what = format!("{} to end", self.name);
        let status = within(patience, &what, async || self.child.try_wait().unwrap()).await;
        Output { code: status.code(), stdout: self.stdout(), stderr: self.logs() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(self.last_signal);
        self.child.wait().ok();
        if std::thread::panicking() {
            let output = self.stdout() + &self.logs();
            let tail = &output[output.floor_char_boundary(output.len().saturating_sub(4000))..];
            eprintln!("--- the last output of {} ({})\n{tail}", self.name, self.child.id());
        }
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned()
}

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Asserts exit code 0, and gives standard output.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Asserts an orderly failure, and gives standard error.
    #[track_caller]
    pub fn failure(self) -> String {
        assert!(matches!(self.code, Some(1..=100)), "{self:?}");
        self.stderr
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.success()).unwrap()
    }
}
