//! PostgreSQL, used as PgBouncer's transaction mode allows: nothing outlives a transaction, so there are
//! no session settings and no statements kept prepared. Hot paths keep their plans in PL/pgSQL functions.
mod cancel;
mod connect;
mod connection;
mod errors;
mod failover;
mod files;
pub mod parameters;
mod session;
mod settings;
pub mod silent;
mod tls;
mod types;

pub use cancel::finish_cancel_requests;
pub use connection::Connection;

use crate::model::credential::Credential;
use crate::store::{Error, Result};
use deadpool::Runtime;
use deadpool::managed::{Manager, Metrics, Pool, PoolError, RecycleError, RecycleResult};
use failover::Hosts;
use session::Session;
use settings::Settings;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

const CONNECTIONS: usize = 8;
const POOL_WAIT: Duration = Duration::from_secs(3);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);
/// The timeouts free the locks of a process that freezes between two statements. [`silent`] deals with the rest.
pub const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '5s'; SET LOCAL lock_timeout = '5s'; SET LOCAL jit = off";
pub const BEGIN_SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
    SET LOCAL idle_in_transaction_session_timeout = '5s'; SET LOCAL jit = off";

#[derive(Clone)]
pub struct Database {
    hosts: Arc<Hosts>,
    pool: Pool<Sessions>,
    timeout: Duration,
    pub(super) needs_primary: bool,
}

impl Database {
    pub fn new(url: &Credential, ca_file: Option<&Path>) -> Result<Self> {
        let settings = Settings::new(url.expose(), ca_file)?;
        Ok(Self::with(Arc::new(Hosts::new(settings)), CONNECTIONS, STATEMENT_TIMEOUT))
    }

    pub fn reserve(&self, connections: usize, timeout: Duration) -> Self {
        Self::with(self.hosts.clone(), connections, timeout)
    }

    pub fn round_trip(&self) -> Duration {
        self.hosts.round_trip()
    }

    fn with(hosts: Arc<Hosts>, size: usize, timeout: Duration) -> Self {
        let pool = Pool::builder(Sessions(hosts.clone()))
            .max_size(size)
            .runtime(Runtime::Tokio1)
            .wait_timeout(Some(POOL_WAIT.min(timeout)))
            .build()
            .expect("the pool has a runtime for its timeouts");
        Self { hosts, pool, timeout, needs_primary: false }
    }

    pub async fn connection(&self) -> Result<Connection> {
        let session = self.pool.get().await.map_err(|error| match error {
            PoolError::Timeout(_) => Error::Unavailable("no connection came free".into()),
            PoolError::Backend(error) => error,
            error => Error::Unavailable(error.to_string()),
        })?;
        if self.needs_primary && session.defaults.is_read_only {
            return Err(failover::no_primary());
        }
        Ok(Connection::new(session, self.hosts.clone(), self.timeout))
    }
}

/// Fills a pool.
struct Sessions(Arc<Hosts>);

impl Manager for Sessions {
    type Type = Session;
    type Error = Error;

    async fn create(&self) -> Result<Session> {
        self.0.connect().await
    }

    async fn recycle(&self, session: &mut Session, _: &Metrics) -> RecycleResult<Error> {
        if session.client.is_closed() || self.0.has_retired(session) {
            return Err(RecycleError::message("closed or retired"));
        }
        Ok(())
    }
}
