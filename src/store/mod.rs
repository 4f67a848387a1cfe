//! All SQL, cut at whole atomic operations. Each file adds one topic's methods to [`Store`].
mod accounts;
mod backlog;
mod backup;
pub mod billing;
mod catalogue;
mod db;
mod deliveries;
pub mod destinations;
mod erasure;
mod error;
mod events;
mod health;
mod import;
pub mod leases;
mod listing;
mod location;
mod members;
mod migrate;
mod outage;
pub mod publish;
pub mod queue;
mod replay;
pub mod sessions;
mod teams;
pub mod tokens;
pub mod troubles;
mod vault;

pub use backup::backup;
pub use db::postgres::finish_cancel_requests;
pub use error::{Error, Result};
pub use location::Location;
pub use migrate::{migrate, migration_sql};
pub use outage::Outage;
pub use vault::{Key, Keys};

use crate::clock::Clock;
use db::{Db, params};
use error::unless_duplicate;
use publish::Intake;
use std::sync::Arc;
use std::time::Duration;
use vault::Vault;

const HISTORY_READERS: usize = 4;
const HISTORY_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Store {
    db: Db,
    /// For reads that may walk a team's whole history, so that they cannot hold up authentication or a write.
    history: Db,
    vault: Arc<Vault>,
    intake: Intake,
}

impl Store {
    pub async fn open(location: &Location, keys: Keys, may_migrate: bool, clock: Clock) -> Result<Self> {
        let db = Db::connect(location).await?;
        migrate::prepare(&db, location, may_migrate).await?;
        let vault = Arc::new(Vault::open(&db, keys).await?);
        Ok(Self {
            intake: Intake::start(&db, clock),
            history: db.reserve(HISTORY_READERS, HISTORY_TIMEOUT),
            db,
            vault,
        })
    }

    /// The same store on connections of its own, so that a busy API cannot starve the caller.
    pub fn reserve(&self, connections: usize, timeout: Duration) -> Self {
        Self { db: self.db.reserve(connections, timeout), ..self.clone() }
    }

    /// Fails if the database does not answer or is read-only. Writes nothing.
    pub async fn ping(&self) -> Result<()> {
        let is_read_only = self.db.either(
            "SELECT 0 FROM outhook.installation",
            "SELECT current_setting('transaction_read_only') = 'on' FROM outhook.installation",
        );
        if self.db.one(is_read_only, params![]).await? {
            return Err(Error::Unavailable("it is read-only".into()));
        }
        Ok(())
    }
}
