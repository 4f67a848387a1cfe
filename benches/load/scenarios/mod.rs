//! What is measured.
mod failover;
mod growth;
mod isolation;
mod resources;
mod speed;
mod spend;
mod sql;

use crate::api::{Api, Teams};
use crate::database::Engine;
use crate::load::Load;
use crate::stand::Stand;
use anyhow::Result;
use std::fmt;

/// How many teams share a load, unless a scenario says otherwise.
const TEAMS: usize = 50;
/// Events a second at which latency is measured.
const CALM_RATE: u32 = 200;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Scenario {
    /// Deliveries a second with 1 and 10 destinations for each team, beside the relay
    Throughput,
    /// Publish-to-arrival p99 at 200 events a second, beside the relay
    Latency,
    /// Healthy teams beside 200 hanging destinations with 1,000,000 due deliveries, and beside a flood
    Isolation,
    /// 500 destinations, and one alone, that take 200 ms to answer
    SlowReceivers,
    /// Throughput with 100,000 and 1,000,000 stored events
    ManyEvents,
    /// Throughput with 10,000 and 100,000 teams
    ManyTeams,
    /// Database and WAL size while retention deletes behind the publishers
    Retention,
    /// Memory and CPU when idle; memory under load and with 1 MiB payloads
    Memory,
    /// More publishes than can be stored
    Overload,
    /// Bytes stored and written for each delivery
    Storage,
    /// Commit-to-arrival p99 of publishes in SQL
    SqlLatency,
    /// What outhook.publish adds to a transaction under pgbench (PostgreSQL)
    Pgbench,
    /// The gap in deliveries after the leader is killed or stopped
    Failover,
    /// A spend check of 100,000 billed teams
    Spend,
    /// The cost of a transaction that stays open for five minutes (PostgreSQL)
    OpenTransaction,
}

impl Scenario {
    pub fn applies_to(self, engine: Engine) -> bool {
        engine == Engine::Postgres || !matches!(self, Self::Pgbench | Self::OpenTransaction)
    }

    pub async fn run(self, stand: &Stand<'_>) -> Result<()> {
        match self {
            Self::Throughput => speed::throughput(stand).await,
            Self::Latency => speed::latency(stand).await,
            Self::Isolation => isolation::run(stand).await,
            Self::SlowReceivers => speed::slow_receivers(stand).await,
            Self::ManyEvents => growth::many_events(stand).await,
            Self::ManyTeams => growth::many_teams(stand).await,
            Self::Retention => growth::retention(stand).await,
            Self::Memory => resources::memory(stand).await,
            Self::Overload => resources::overload(stand).await,
            Self::Storage => resources::storage(stand).await,
            Self::SqlLatency => sql::latency(stand).await,
            Self::Pgbench => sql::pgbench(stand).await,
            Self::Failover => failover::run(stand).await,
            Self::Spend => spend::run(stand).await,
            Self::OpenTransaction => sql::open_transaction(stand).await,
        }
    }
}

/// The service that some teams get: throughput flat out, and latency at the calm rate.
#[derive(Clone, Copy)]
struct Service {
    per_second: f64,
    p99_ms: f64,
}

impl Service {
    async fn measure(stand: &Stand<'_>, api: &Api, teams: &Teams) -> Result<Self> {
        let run = async || {
            let busy = Load::flat_out(stand.scaled(15_000)).measure(api, teams).await?;
            let calm = Load::steady(stand.scaled(400), CALM_RATE).measure(api, teams).await?;
            Ok([busy.per_second, calm.p99_ms])
        };
        let [per_second, p99_ms] = stand.medians(run).await?;
        Ok(Self { per_second, p99_ms })
    }

    fn beside(self, before: Self) -> String {
        format!("{self} ({:.0}% of the throughput)", 100.0 * self.per_second / before.per_second)
    }
}

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}/s, p99 {:.1} ms", self.per_second, self.p99_ms)
    }
}
