//! One installation of Outhook: a database, settings, a clock, and the outside world that it may reach.
use super::database::Database;
use super::dns::Dns;
use super::receiver::{CHAT_HOSTS, HOST};
use super::{Client, Duration, Engine, Output, Process, Receiver, Sql, Team, Value, certificates, json};
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use tempfile::TempDir;

pub const OPERATOR_TOKEN: &str = "operator-token-for-tests-0123456789abcdefghij";
pub const SECRET_KEY: &str = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";

pub struct Site {
    pub engine: Engine,
    pub receiver: Receiver,
    pub dns: Dns,
    pub database: Database,
    /// Names without `OUTHOOK_`.
    settings: BTreeMap<String, String>,
    clock_offset: Mutex<Duration>,
    dir: TempDir,
}

impl Site {
    /// An empty database, with nothing running on it yet.
    pub async fn new(engine: Engine) -> Self {
        let dir = TempDir::new().unwrap();
        Self::around(engine, Database::create(engine, dir.path()).await, dir).await
    }

    /// On a database that the test has made itself.
    pub async fn on(url: &str) -> Self {
        let engine = if url.starts_with("sqlite:") { Engine::Sqlite } else { Engine::Postgres };
        Self::around(engine, Database::at(url.into()), TempDir::new().unwrap()).await
    }

    async fn around(engine: Engine, database: Database, dir: TempDir) -> Self {
        let (receiver, dns) = (Receiver::start("127.0.0.1").await, Dns::start().await);
        dns.set(HOST, &["127.0.0.1"]);
        std::fs::write(dir.path().join("ca.pem"), certificates::authority_pem()).unwrap();
        let file = |name| dir.path().join(name).display().to_string();
        let settings = [
            ("DATABASE_URL", database.url.clone()),
            ("LISTEN", "127.0.0.1:0".into()),
            ("OPERATOR_TOKEN", OPERATOR_TOKEN.into()),
            ("SECRET_KEY", SECRET_KEY.into()),
            ("ALLOW_NETWORKS", "127.0.0.1/32".into()),
            ("CA_FILE", file("ca.pem")),
            ("DNS_SERVERS", dns.address.to_string()),
            ("CONNECT_TO", CHAT_HOSTS.map(|host| format!("{host}={}", receiver.address)).join(",")),
            ("TEST_CLOCK", file("clock")),
            // A debug build on a busy machine can miss the defaults, and would then send twice.
            ("CONNECT_TIMEOUT", "40s".into()),
            ("REQUEST_TIMEOUT", "40s".into()),
            ("DELIVERY_DEADLINE", "40s".into()),
            ("LEASE", "40s".into()),
        ];
        let settings = settings.map(|(name, value)| (name.to_owned(), value)).into();
        Self { engine, receiver, dns, database, settings, clock_offset: Mutex::default(), dir }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.set(name, value);
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.unset(name);
        self
    }

    pub fn unset(&mut self, name: &str) {
        self.settings.remove(name);
    }

    /// A request that hangs stays in flight for the whole test.
    pub fn without_timeouts(self) -> Self {
        self.with("REQUEST_TIMEOUT", "10m").with("DELIVERY_DEADLINE", "10m")
    }

    /// For the processes started from now on.
    pub fn set(&mut self, name: &str, value: &str) {
        self.settings.insert(name.into(), value.into());
    }

    pub async fn start(self) -> App {
        let server = self.serve().await;
        self.served_by(server)
    }

    pub fn served_by(self, server: Server) -> App {
        App { api: server.api.clone(), server, site: self }
    }

    /// One more `outhook serve` on this database.
    pub async fn serve(&self) -> Server {
        Server::listening(Process::spawn(&mut self.command(&["serve"]))).await
    }

    /// Runs `outhook` with these arguments to its end.
    pub async fn run(&self, arguments: &[&str]) -> Output {
        Process::run(&mut self.command(arguments)).await
    }

    /// `outhook` in the site's folder, with the site's settings as its whole environment.
    pub fn command(&self, arguments: &[&str]) -> Command {
        self.command_under(&[], arguments)
    }

    /// The same through a program that runs another, such as `nice`.
    pub fn command_under(&self, wrapper: &[&str], arguments: &[&str]) -> Command {
        let binary = std::env::var("OUTHOOK_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_outhook").into());
        let words = [wrapper, &[&binary], arguments].concat();
        let mut command = Command::new(words[0]);
        let settings = self.settings.iter().map(|(name, value)| (format!("OUTHOOK_{name}"), value));
        command.args(&words[1..]).current_dir(&self.dir).env_clear().envs(settings);
        command
    }

    /// The files of a certificate and its key, for a server of the test's own at `receiver.test`.
    pub fn receiver_certificate(&self) -> [PathBuf; 2] {
        let (certificate, key) = super::certificates::issue(&["receiver.test"]);
        [("receiver.crt", certificate.pem()), ("receiver.key", key.serialize_pem())].map(|(name, pem)| {
            std::fs::write(self.path(name), pem).unwrap();
            self.path(name)
        })
    }

    /// A file in the site's folder, where a SQLite database is `outhook.db`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// nginx in the site's folder, with one TLS server that has these directives.
    pub async fn nginx(&self, address: SocketAddr, server: &str) -> Process {
        let folders =
            ["client_body", "fastcgi", "proxy", "scgi", "uwsgi"].map(|name| format!("{name}_temp_path .;"));
        let settings = format!(
            "daemon off; master_process off; pid nginx.pid; events {{}}
             http {{ access_log off; {} server {{ listen {address} ssl; {server} }} }}",
            folders.concat()
        );
        std::fs::write(self.path("nginx.conf"), settings).unwrap();
        let mut nginx = Process::spawn(
            Command::new("nginx").args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(self.path("")),
        );
        nginx.until_listening(address).await;
        nginx
    }

    pub async fn sql(&self) -> Sql {
        Sql::connect(&self.database.url).await
    }

    /// On PostgreSQL: waits until some statement stands behind an open transaction.
    pub async fn until_a_lock_is_awaited(&self) {
        let waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        let sql = self.sql().await;
        super::until("a wait for a lock", async || sql.count(waiting).await > 0).await;
    }

    /// The time for the site's processes. SQL publishes and leases keep to the database's clock.
    pub fn now(&self) -> jiff::Timestamp {
        jiff::Timestamp::now() + *self.clock_offset.lock().unwrap()
    }

    pub fn advance(&self, by: Duration) {
        let mut offset = self.clock_offset.lock().unwrap();
        // The server reads whole milliseconds, and the two clocks must agree.
        *offset += Duration::from_millis(by.as_nanos().div_ceil(1_000_000) as u64);
        std::fs::write(self.path("clock.new"), offset.as_millis().to_string()).unwrap();
        std::fs::rename(self.path("clock.new"), self.path("clock")).unwrap();
    }

    /// Does nothing if that time has passed.
    pub fn advance_to(&self, time: jiff::Timestamp) {
        self.advance(time.duration_since(self.now()).try_into().unwrap_or_default());
    }
}

/// A running `outhook serve`.
pub struct Server {
    /// The operator's client.
    pub api: Client,
    process: Process,
}

impl Server {
    pub async fn listening(mut process: Process) -> Self {
        let address = process.line_after("Listening on http://").await.parse().unwrap();
        Self { api: Client::new(address).with_token(OPERATOR_TOKEN), process }
    }

    pub async fn status(&self) -> Value {
        self.api.get("/v1/status").await.expect(200)
    }
}

/// A site with one server on it.
pub struct App {
    /// The operator's client.
    pub api: Client,
    pub server: Server,
    site: Site,
}

impl App {
    pub async fn start(engine: Engine) -> Self {
        Site::new(engine).await.start().await
    }

    /// Stops the server in good order, if it still runs, and starts another. Existing clients follow it.
    pub async fn restart(&mut self) {
        self.server.terminate().await;
        self.server = self.site.serve().await;
        self.api.move_to(self.server.api.address());
    }

    /// Makes the team `ext:NAME`.
    pub async fn team(&self, name: &str) -> Team {
        Team::create(&self.api, &self.receiver, name).await
    }

    /// Sends an event of another team all the way, after which whatever was due and free to go has been taken up.
    /// This is how a test shows that something is not sent.
    pub async fn catch_up(&self) {
        let team = self.team(&format!("marker-{:08x}", rand::random::<u32>())).await;
        team.webhook("/marker").await;
        team.delivery_with(&team.publish("marker", json!({})).await, "status", "delivered").await;
    }

    /// Makes an account that is a member of `team`, and gives a client with its access token.
    pub async fn member(&self, team: &str, role: &str, verified: bool) -> Client {
        let email = format!("{role}-{:08x}@example.com", rand::random::<u32>());
        let account = self.api.post("/v1/accounts", json!({"email": email, "verified": verified})).await;
        let account = super::text(&account.expect(201)["id"]);
        let joined =
            self.api.put(&format!("/v1/teams/{team}/members/{account}"), json!({"role": role})).await;
        assert!(matches!(joined.status, 200 | 201), "{joined:?}");
        let token = self.api.post(&format!("/v1/accounts/{account}/tokens"), json!({"name": "test"})).await;
        self.api.with_token(&super::text(&token.expect(201)["token"]))
    }
}

macro_rules! lends {
    ($owner:ty, $field:ident: $part:ty) => {
        impl Deref for $owner {
            type Target = $part;

            fn deref(&self) -> &$part {
                &self.$field
            }
        }

        impl DerefMut for $owner {
            fn deref_mut(&mut self) -> &mut $part {
                &mut self.$field
            }
        }
    };
}
lends!(App, site: Site);
lends!(Server, process: Process);
