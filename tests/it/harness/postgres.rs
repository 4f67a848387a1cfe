//! A PostgreSQL cluster or a PgBouncer that belongs to one test.
use super::{Process, Sql, certificates, until};
use rustix::process::{Signal, geteuid};
use std::env::temp_dir;
use std::fs::Permissions;
use std::net::Ipv4Addr;
use std::os::unix::{fs::PermissionsExt, process::CommandExt};
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;
use url::Url;

/// Outside the range that the system hands out, so that nothing takes it during a restart.
const PORT: u16 = 15432;
/// Neither program runs as root.
const NOBODY: u32 = 65534;

pub struct Cluster {
    /// For the superuser `postgres`.
    pub url: String,
    host: Ipv4Addr,
    server: Option<Process>,
    home: Home,
}

impl Cluster {
    pub async fn start() -> Self {
        Self::start_in(&temp_dir()).await
    }

    pub async fn start_in(folder: &Path) -> Self {
        Self::create(folder).await.started().await
    }

    /// Takes TLS connections alone, with a certificate from the test authority.
    pub async fn start_with_tls() -> Self {
        let cluster = Self::create(&temp_dir()).await;
        let (certificate, key) = certificates::issue(&[&cluster.host.to_string()]);
        cluster.home.write("data/server.crt", &certificate.pem());
        cluster.home.write("data/server.key", &key.serialize_pem());
        cluster.home.write("data/postgresql.auto.conf", "ssl = on");
        cluster.home.write("data/pg_hba.conf", "hostssl all all 127.0.0.0/8 trust");
        cluster.started().await
    }

    /// Stops, and starts again with these files in the data folder.
    pub async fn restart_with(&mut self, files: &[(&str, &str)]) {
        self.stop().await;
        files.iter().for_each(|(name, content)| self.home.write(&format!("data/{name}"), content));
        self.resume().await;
    }

    /// A copy that streams this cluster's log, and serves reads.
    pub async fn start_standby(&self) -> Self {
        let standby = Self::at(Home::new(self.home.0.path().parent().unwrap()));
        let options = ["-D", "data", "--checkpoint=fast", "--no-sync", "-d", &self.url];
        Process::run(standby.home.command("pg_basebackup").args(options)).await.success();
        standby.follow(self);
        standby.started().await
    }

    /// From the next start on, it is a standby of `primary`.
    pub fn follow(&self, primary: &Self) {
        self.home.write("data/standby.signal", "");
        self.home.write("data/postgresql.auto.conf", &format!("primary_conninfo = '{}'", primary.url));
    }

    pub async fn promote(&self) {
        assert_eq!(Sql::connect(&self.url).await.rows("SELECT pg_promote()").await, [["t"]]);
    }

    /// In good order, so that a standby gets the whole log first.
    pub async fn stop(&mut self) {
        let mut server = self.server.take().unwrap();
        server.signal(Signal::INT);
        server.wait().await.success();
    }

    pub fn logs(&self) -> String {
        self.server.as_ref().unwrap().logs()
    }

    /// `HOST:PORT`
    pub fn address(&self) -> String {
        format!("{}:{PORT}", self.host)
    }

    /// The folder of its Unix socket.
    pub fn socket_folder(&self) -> &str {
        self.home.0.path().to_str().unwrap()
    }

    fn at(home: Home) -> Self {
        let host = own_loopback_address();
        Self { url: format!("postgres://postgres@{host}:{PORT}/postgres"), host, server: None, home }
    }

    async fn create(folder: &Path) -> Self {
        let home = Home::new(folder);
        let options = "-D data -U postgres -A trust -E UTF8 --no-locale --no-sync";
        Process::run(home.command("initdb").args(options.split(' '))).await.success();
        Self::at(home)
    }

    async fn started(mut self) -> Self {
        self.resume().await;
        self
    }

    /// Stops at once with no checkpoint, so that the next start recovers from the log.
    pub fn crash(&mut self) {
        self.server = None;
    }

    /// Until the next start, the server's writes past this offset in any file fail.
    pub async fn limit_file_size(&self, bytes: u64) {
        let server = self.server.as_ref().unwrap().id();
        let children = std::fs::read_to_string(format!("/proc/{server}/task/{server}/children")).unwrap();
        let limit = |pid| format!("prlimit --fsize={bytes} --pid {pid};");
        // A child may have ended since, so the server comes last and gives the exit code.
        let script: String = children.split_whitespace().chain([&*server.to_string()]).map(limit).collect();
        Process::run(self.home.command("sh").args(["-c", &script])).await.success();
    }

    pub async fn resume(&mut self) {
        let mut command = self.home.command("postgres");
        command.args(["-D", "data", "-F", "-h", &self.host.to_string(), "-p", &PORT.to_string()]);
        // A standby that was cut off has to find the log that it missed.
        command.args(["-k", self.socket_folder(), "-c", "wal_keep_size=512MB"]);
        let server = self.server.insert(Process::spawn(&mut command).ended_by(Signal::QUIT));
        until("PostgreSQL to start", async || {
            assert!(server.is_running());
            server.logs().contains("database system is ready to accept")
        })
        .await;
    }
}

/// In transaction mode, with few server connections so that clients really share them.
pub struct PgBouncer {
    /// The database's URL, by way of PgBouncer.
    pub url: String,
    pub process: Process,
    _home: Home,
}

impl PgBouncer {
    pub async fn to(database_url: &str) -> Self {
        let (home, host, mut url) =
            (Home::new(&temp_dir()), own_loopback_address(), Url::parse(database_url).unwrap());
        let (server, port, user) = (url.host_str().unwrap(), url.port().unwrap_or(5432), url.username());
        let settings = format!(
            "[databases]\n* = host={server} port={port} user={user}\n\
             [pgbouncer]\nlisten_addr = {host}\nlisten_port = {PORT}\nunix_socket_dir =\nauth_type = any\n\
             pool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n"
        );
        home.write("pgbouncer.ini", &settings);
        let process = Process::spawn(home.command("pgbouncer").arg("pgbouncer.ini"));
        url.set_host(Some(&host.to_string())).unwrap();
        url.set_port(Some(PORT)).unwrap();
        until("PgBouncer to start", async || Sql::try_connect(url.as_str()).await.is_ok()).await;
        Self { url: url.into(), process, _home: home }
    }
}

/// All of 127/8 is loopback, so tests side by side need not agree on ports.
pub fn own_loopback_address() -> Ipv4Addr {
    Ipv4Addr::new(127, rand::random_range(1..255), rand::random(), rand::random_range(1..255))
}

/// A folder, and commands that run in it, of an ordinary user.
struct Home(TempDir);

impl Home {
    fn new(folder: &Path) -> Self {
        let home = Self(TempDir::new_in(folder).unwrap());
        hand_over(home.0.path());
        home
    }

    fn write(&self, name: &str, content: &str) {
        let file = self.0.path().join(name);
        std::fs::write(&file, content).unwrap();
        std::fs::set_permissions(&file, Permissions::from_mode(0o600)).unwrap();
        hand_over(&file);
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0);
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

fn hand_over(path: &Path) {
    if geteuid().is_root() {
        std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}
