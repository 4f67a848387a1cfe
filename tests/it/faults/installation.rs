//! The processes under test, and the ways to break them.
use super::storage::{Storage, small_disk};
use crate::harness::*;
use rand::prelude::*;
use rustix::process::Resource;
use std::net::SocketAddr;
use std::time::Instant;
use tokio::time::sleep;

const LEASE: Duration = Duration::from_secs(3);
const NODES: usize = 2;
/// The other does not, so both settings meet, as in a rolling restart.
pub const ENCRYPTING_NODE: usize = 0;
/// What a leader logs when it ends its term with outcomes unrecorded.
const LAPSES: [&str; 3] = ["could not renew the lease", "outcomes were refused", "giving up leadership"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    /// On SQLite this is the database's restart: the next process recovers the log.
    KillAll,
    Terminate,
    Freeze,
    /// A file-size limit makes the database's writes fail part-way.
    FailingWrites,
    FullDisk,
    DatabaseCrash,
    Switchover,
    /// A connection to PostgreSQL stops at a random byte, and the server never learns that it is gone.
    SilentCut,
}

impl Fault {
    pub fn kinds(engine: Engine) -> Vec<Self> {
        use Fault::*;
        let mut kinds = vec![Kill, KillAll, Terminate, Freeze, FailingWrites];
        kinds.extend(small_disk().map(|_| FullDisk));
        if engine == Engine::Postgres {
            kinds.extend([DatabaseCrash, Switchover, SilentCut]);
        }
        kinds
    }

    /// Any other fault loses outcomes only if a leader loses its term to it.
    pub fn kills(self) -> bool {
        matches!(self, Self::Kill | Self::KillAll)
    }
}

pub struct Installation {
    nodes: Vec<Server>,
    pub site: Site,
    storage: Storage,
    /// Of the processes that have ended.
    logs: String,
}

impl Installation {
    pub async fn start(engine: Engine) -> Self {
        let (storage, site) = Storage::start(engine).await;
        let lease = format!("{}s", LEASE.as_secs());
        let site = site.with("LEASE", &lease).with("RETRY_BASE", "100ms").with("RETRY_CAP", "1s");
        // On a busy machine a timeout would repeat a request that the receiver had accepted.
        let site = site.with("REQUEST_TIMEOUT", "30s").with("DELIVERY_DEADLINE", "30s");
        let site = site.with("TRANSFORMATIONS", "true");
        let mut nodes = Vec::new();
        for node in 0..NODES {
            nodes.push(serve(&site, node, (own_loopback_address(), 8040).into()).await);
        }
        Self { nodes, site, storage, logs: String::new() }
    }

    /// They outlast restarts, since each node keeps its address.
    pub fn clients(&self) -> Vec<Client> {
        self.nodes.iter().map(|node| node.api.clone()).collect()
    }

    /// Returns when every process is ready again. Only those that the fault ended are restarted.
    pub async fn suffer(&mut self, fault: Fault, rng: &mut StdRng) {
        let outage = rng.random_range(LEASE / 10..LEASE * 3 / 2);
        let victim = self.leader_from(rng.random_range(0..NODES)).await;
        match fault {
            Fault::Kill => {
                self.nodes[victim].kill();
                sleep(outage).await;
                self.restart(victim).await;
            }
            Fault::KillAll => {
                self.nodes.iter_mut().for_each(|node| node.kill());
                for node in 0..NODES {
                    self.restart(node).await;
                }
            }
            Fault::Terminate => {
                self.nodes[victim].terminate().await.success();
                self.restart(victim).await;
            }
            Fault::Freeze => {
                self.nodes[victim].freeze();
                sleep(outage).await;
                self.nodes[victim].thaw();
            }
            Fault::FailingWrites => self.limit_file_size(rng.random_range(0..256 << 10), outage).await,
            Fault::FullDisk => self.storage.fill_disk(outage).await,
            Fault::DatabaseCrash => self.storage.crash_primary(outage).await,
            Fault::Switchover => self.storage.switch_over(outage).await,
            Fault::SilentCut => self.storage.cut_silently(rng.random_range(0..64 << 10), outage).await,
        }
        for node in &mut self.nodes {
            until(&format!("readiness after {fault:?}"), async || {
                assert!(node.is_running(), "a process ended at {fault:?}");
                node.api.try_send("GET", "/readyz", "").await.is_ok_and(|reply| reply.status == 200)
            })
            .await;
        }
    }

    /// Waits for as long as the backlog shrinks.
    pub async fn drain(&self) {
        let sql = self.site.sql().await;
        while let pending @ 1.. = sql.backlog().await {
            let shrunk = async || sql.backlog().await < pending;
            until(&format!("{pending} pending deliveries to move"), shrunk).await;
            sleep(SECOND / 4).await;
        }
    }

    /// Gives the times at which a leader lost its term, in order.
    pub async fn stop(mut self) -> Vec<Instant> {
        for node in &mut self.nodes {
            node.terminate().await.success();
            self.logs += &node.logs();
        }
        assert_eq!(self.logs.lines().find(|line| line.contains("panicked")), None);
        // They give the cause of a bad reply.
        self.logs
            .lines()
            .filter(|line| line.contains(" ERROR "))
            .take(20)
            .for_each(|line| println!("{line}"));
        let lapse = |line: &str| {
            let (time, _) = line.split_once(' ').filter(|_| LAPSES.iter().any(|it| line.contains(it)))?;
            Some(Instant::now() - jiff::Timestamp::now().duration_since(time.parse().ok()?).unsigned_abs())
        };
        sorted(self.logs.lines().filter_map(lapse))
    }

    /// The first node from `first` on that leads, or else `first`.
    async fn leader_from(&self, first: usize) -> usize {
        for node in (first..NODES).chain(0..first) {
            let status = self.nodes[node].api.get("/v1/status").await.json();
            let mut leaders = status["leaders"].as_array().into_iter().flatten();
            if leaders.any(|leader| leader["node"] == status["node"]) {
                return node;
            }
        }
        first
    }

    async fn restart(&mut self, node: usize) {
        self.logs += &self.nodes[node].logs();
        self.nodes[node] = serve(&self.site, node, self.nodes[node].api.address()).await;
    }

    async fn limit_file_size(&mut self, file_size: u64, outage: Duration) {
        if let Some(cluster) = self.storage.primary() {
            // PostgreSQL stops when it cannot write its log, and its operator starts it again.
            cluster.limit_file_size(file_size).await;
            sleep(outage).await;
            self.storage.crash_primary(Duration::ZERO).await;
        } else {
            self.nodes.iter().for_each(|node| node.limit(Resource::Fsize, Some(file_size)));
            sleep(outage).await;
            self.nodes.iter().for_each(|node| node.limit(Resource::Fsize, None));
        }
    }
}

async fn serve(site: &Site, node: usize, address: SocketAddr) -> Server {
    // With that signal ignored, a write past the file-size limit fails as on a full disk.
    let mut command = site.command_under(&["env", "--ignore-signal=XFSZ"], &["serve"]);
    command.env("OUTHOOK_ENCRYPT_PAYLOADS", (node == ENCRYPTING_NODE).to_string());
    Server::listening(Process::spawn(command.env("OUTHOOK_LISTEN", address.to_string()))).await
}
