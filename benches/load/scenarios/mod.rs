//! What is measured.
mod failover;
mod filters;
mod growth;
mod incidents;
mod isolation;
mod order;
mod resources;
mod schemas;
mod speed;
mod spend;
mod sql;
mod transformations;

use crate::database::Engine;
use crate::receiver::{AT_ONCE, NEVER};
use crate::stand::Stand;
use anyhow::Result;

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
    /// Healthy teams' waits with nothing beside them
    Alone,
    /// Their waits beside one team that publishes 200,000 deliveries to healthy destinations
    Flood,
    /// Beside the same flood to hanging destinations
    HangingFlood,
    /// Beside 200 hanging destinations just given 50,000 events
    HangingBacklog,
    /// Beside 10,000 hanging destinations, also after a kill; and the wait of one that was never tried
    ManyHanging,
    /// Beside one event for each of 100,000 teams that answer at once
    Broadcast,
    /// Beside six teams of 10 destinations that answer after 8 s
    SlowTeams,
    /// With 50 KiB events, beside a destination that takes 1 MB ones in 8 s
    LargeEvents,
    /// With 140 KB events, beside 1,000 teams whose receivers hang on 1 MB ones
    LargeHanging,
    /// An ordered destination, beside 1,500 that refuse connections and retry
    ManyRefusing,
    /// Beside 1,000 destinations that refuse connections, and are retried every second
    EagerRetries,
    /// Beside 1,000 hanging destinations with a timeout of 60 s; and the wait of one that was never tried
    LongTimeouts,
    /// After one timeout, beside 2,240 destinations that answer after 8 s
    AfterATimeout,
    /// On Discord, beside a webhook that answers 403 to a backlog of 6,000
    DiscordRejections,
    /// Beside 100 parallel calls to recover
    ParallelRecoveries,
    /// Beside 320 hanging destinations, with 1,024 open files
    FewFiles,
    /// 500 destinations, and one alone, that take 200 ms to answer
    SlowReceivers,
    /// Catching up after a receiver pauses for 2 s at 500 events a second, 20 ms from the database (PostgreSQL)
    CatchingUp,
    /// Ordered destinations with 1 and 1,000 keys, and with a script that cancels; a pull consumer's rate and wait
    Order,
    /// Deliveries a second through a script, and their wait beside another team's endless one
    Transformations,
    /// Deliveries a second with a filter of three fields on every destination, beside none
    Filters,
    /// Healthy teams' waits beside the worst 8 KiB filter on 1 MiB events
    CostlyFilter,
    /// Deliveries a second of a type whose schema is enforced, beside one whose is not
    Schemas,
    /// Cancelling and replaying a million, and healthy teams' waits beside that
    Bulk,
    /// Erasing 100,000 events by their tag, and healthy teams' waits beside that
    BulkErasure,
    /// Each list filter and stats among 10,000,000 deliveries
    Search,
    /// Throughput and CPU with 100,000 and 1,000,000 stored events
    ManyEvents,
    /// Throughput and CPU with 10,000 and 100,000 teams
    ManyTeams,
    /// Database and WAL size while retention deletes behind the publishers
    Retention,
    /// Memory and CPU when idle; memory under load and with 1 MiB payloads
    Memory,
    /// Memory with 300 destinations that each have 20 headers of 4 KiB
    LargeHeaders,
    /// More publishes than can be stored
    Overload,
    /// Bytes stored and written for each delivery
    Storage,
    /// Commit-to-arrival p99 of publishes in SQL
    SqlLatency,
    /// outhook.publish against a hand-made outbox row under pgbench (PostgreSQL)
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
        engine == Engine::Postgres
            || !matches!(self, Self::CatchingUp | Self::Pgbench | Self::OpenTransaction)
    }

    pub async fn run(self, stand: &Stand<'_>) -> Result<()> {
        match self {
            Self::Throughput => speed::throughput(stand).await,
            Self::Latency => speed::latency(stand).await,
            Self::Alone => isolation::alone(stand).await,
            Self::Flood => isolation::flood(stand, AT_ONCE).await,
            Self::HangingFlood => isolation::flood(stand, NEVER).await,
            Self::HangingBacklog => isolation::hanging_backlog(stand).await,
            Self::ManyHanging => isolation::many_hanging(stand).await,
            Self::Broadcast => isolation::broadcast(stand).await,
            Self::SlowTeams => isolation::slow_teams(stand).await,
            Self::LargeEvents => isolation::large_events(stand).await,
            Self::LargeHanging => isolation::large_hanging(stand).await,
            Self::ManyRefusing => isolation::many_refusing(stand).await,
            Self::EagerRetries => isolation::eager_retries(stand).await,
            Self::LongTimeouts => isolation::long_timeouts(stand).await,
            Self::AfterATimeout => isolation::after_a_timeout(stand).await,
            Self::DiscordRejections => isolation::discord_rejections(stand).await,
            Self::ParallelRecoveries => isolation::parallel_recoveries(stand).await,
            Self::FewFiles => isolation::few_files(stand).await,
            Self::SlowReceivers => speed::slow_receivers(stand).await,
            Self::CatchingUp => speed::catching_up(stand).await,
            Self::Order => order::run(stand).await,
            Self::Transformations => transformations::run(stand).await,
            Self::Filters => filters::throughput(stand).await,
            Self::CostlyFilter => filters::costly(stand).await,
            Self::Schemas => schemas::throughput(stand).await,
            Self::Bulk => incidents::bulk(stand).await,
            Self::BulkErasure => incidents::bulk_erasure(stand).await,
            Self::Search => incidents::search(stand).await,
            Self::ManyEvents => growth::many_events(stand).await,
            Self::ManyTeams => growth::many_teams(stand).await,
            Self::Retention => growth::retention(stand).await,
            Self::Memory => resources::memory(stand).await,
            Self::LargeHeaders => resources::large_headers(stand).await,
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
