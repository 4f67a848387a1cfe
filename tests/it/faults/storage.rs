//! The run's database, and the ways to break it. On PostgreSQL it is a primary and a standby.
use crate::harness::*;
use std::env::{temp_dir, var_os};
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;
use tempfile::TempDir;
use tokio::time::sleep;

/// From Outhook to PostgreSQL and back.
const ROUND_TRIP: Duration = Duration::from_millis(5);

pub struct Storage {
    /// The primary comes first.
    clusters: Vec<Cluster>,
    /// The way of Outhook to each of them.
    links: Vec<Link>,
    folder: TempDir,
}

/// An ext4 file system that the run may fill. Mounting one takes a privilege, so only a long run has it.
pub fn small_disk() -> Option<PathBuf> {
    var_os("OUTHOOK_TEST_SMALL_DISK").map(Into::into)
}

impl Storage {
    pub async fn start(engine: Engine) -> (Self, Site) {
        let disk = small_disk().unwrap_or_else(temp_dir);
        let mut storage =
            Self { clusters: Vec::new(), links: Vec::new(), folder: TempDir::new_in(&disk).unwrap() };
        if engine == Engine::Sqlite {
            let url = format!("sqlite://{}/outhook.db", storage.folder.path().display());
            return (storage, Site::on(&url).await);
        }
        let primary = Cluster::start_in(&disk).await;
        let standby = primary.start_standby().await;
        let url = format!("postgres://postgres@{},{}/postgres", primary.address(), standby.address());
        storage.links = vec![Link::to(&primary.url).await, Link::to(&standby.url).await];
        for link in &storage.links {
            link.delay(ROUND_TRIP);
            let (sql, asked_at) = (Sql::connect(&link.url).await, Instant::now());
            sql.execute("SELECT 1").await;
            assert!(asked_at.elapsed() >= ROUND_TRIP, "the database is nearer than it should be");
        }
        storage.clusters = vec![primary, standby];
        let [first, second] = [0, 1].map(|link| storage.links[link].address);
        let linked = format!("postgres://postgres@{first},{second}/postgres");
        // Outhook has to find the primary without being told to.
        let site = Site::on(&format!("{url}?target_session_attrs=read-write")).await;
        (storage, site.with("DATABASE_URL", &linked).with("PARTITIONS", "2"))
    }

    pub fn primary(&self) -> Option<&Cluster> {
        self.clusters.first()
    }

    pub async fn crash_primary(&mut self, outage: Duration) {
        self.clusters[0].crash();
        sleep(outage).await;
        self.clusters[0].resume().await;
    }

    pub async fn switch_over(&mut self, outage: Duration) {
        let [old, new] = &mut self.clusters[..] else { unreachable!() };
        let sql = Sql::connect(&old.url).await;
        let streams = async || sql.count("pg_stat_replication WHERE state = 'streaming'").await == 1;
        until("the standby to catch up", streams).await;
        old.stop().await;
        sleep(outage).await;
        new.promote().await;
        old.follow(new);
        old.resume().await;
        self.clusters.reverse();
        self.links.reverse();
    }

    /// Once the primary has been sent this many more bytes.
    pub async fn cut_silently(&self, mut bytes_left: usize, outage: Duration) {
        let link = &self.links[0];
        link.silence(move |bytes| {
            let passed = (bytes_left < bytes.len()).then_some(bytes_left);
            bytes_left = bytes_left.saturating_sub(bytes.len());
            passed
        });
        until("the cut", async || link.has_tripped()).await;
        sleep(outage).await;
        link.leave_half_open();
    }

    pub async fn fill_disk(&mut self, outage: Duration) {
        let ballast = self.folder.path().join("ballast");
        // On ext4, the blocks that it got stay with the file.
        let filling = Process::run(Command::new("fallocate").arg("--length=1T").arg(&ballast)).await;
        assert_contains(&filling.stderr, "No space left");
        sleep(outage).await;
        std::fs::remove_file(ballast).unwrap();
        // PostgreSQL stops when it cannot write its log, and its operator starts it again.
        for cluster in &mut self.clusters {
            cluster.crash();
            cluster.resume().await;
        }
    }
}
