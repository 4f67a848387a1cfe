//! All SQL, cut at whole atomic operations. Each file adds one topic's methods to [`Store`].
pub mod audit;
mod backup;
pub mod billing;
mod contention;
mod copy;
mod db;
mod detach;
mod edits;
mod error;
mod filters;
pub mod formats;
mod grants;
mod history;
pub mod idempotency;
pub mod inbox;
mod key_use;
pub mod leases;
mod listing;
mod location;
mod migrate;
mod outage;
mod partition;
pub mod queue;
mod rekey;
mod restores;
mod schemas;
mod sealed_columns;
mod suspensions;
mod svix_database;
pub mod tenancy;
mod turns;
#[path = "migrations/0003/upgrade.rs"]
mod upgrade;
mod vault;
mod versions;

pub use backup::backup;
pub use copy::{Copied, CopyProgress, copy};
pub use db::postgres::finish_cancel_requests;
#[cfg(any(test, fuzzing))]
pub use db::postgres::parameters::Parameters;
pub use db::step_size::StepSize;
pub use db::walk::Walks;
pub use detach::{Detached, detach};
pub use error::{Error, Result};
pub use grants::Role;
pub use location::Location;
pub use migrate::{has_schema, migrate, migration_sql};
pub use outage::Outage;
pub use partition::TeamKey;
pub use rekey::rekey;
pub use svix_database::svix_headers;
pub use vault::{Key, Keys};

use contention::Contention;
use db::{Db, params};
use edits::Edits;
use error::unless_duplicate;
use inbox::Intake;
use std::sync::Arc;
use std::time::Duration;
use turns::Turns;
use vault::Vault;

const HISTORY_READERS: usize = 4;
const BULK_WRITERS: usize = 2;
const LONG_STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Store {
    db: Db,
    /// For writes that a customer can ask for, which may queue for one row's lock while they hold a connection.
    edit_turns: Arc<Turns>,
    /// For reads that may walk a team's whole history, so that they cannot hold up authentication or a write.
    history: Db,
    history_turns: Arc<Turns>,
    /// For operations that rewrite any number of a team's deliveries, a step at a time.
    bulk: Db,
    bulk_turns: Arc<Turns>,
    /// Apart from those, so that erasing waits for no team, and cancelling for no erasure.
    erasure_turns: Arc<Turns>,
    compiled: Arc<filters::Compiled>,
    judge: Arc<filters::Judge>,
    schemas: Arc<schemas::Schemas>,
    /// For filters that a person tries.
    trial_turns: Arc<Turns>,
    vault: Arc<Vault>,
    keyring: Arc<history::payload::Keyring>,
    contention: Contention,
    intake: Intake,
    pub edits: Arc<Edits>,
    suspensions: Arc<suspensions::LastRead>,
    holds_restored: bool,
}

impl Store {
    pub async fn open(
        location: &Location,
        keys: Keys,
        may_migrate: bool,
        holds_restored: bool,
    ) -> Result<Self> {
        let db = Db::connect(location).await?;
        migrate::prepare(&db, location, may_migrate).await?;
        let vault = Vault::open(&db, keys).await?;
        vault.check_may_write(&db).await?;
        let store = Self { holds_restored, ..Self::assemble(db, vault) };
        // A restore has to be noticed before any write makes its data look newer.
        store.read_suspensions().await?;
        store.upgrade_rows().await.map(|()| store)
    }

    fn assemble(db: Db, vault: Vault) -> Self {
        let contention = Contention::new(&db);
        Self {
            intake: Intake::start(&db, contention.clone()),
            contention,
            history: db.reserve(HISTORY_READERS, LONG_STATEMENT_TIMEOUT),
            history_turns: Turns::new(HISTORY_READERS / 2),
            bulk: db.reserve(BULK_WRITERS, LONG_STATEMENT_TIMEOUT).primary_only(),
            bulk_turns: Turns::new(BULK_WRITERS / 2),
            erasure_turns: Turns::new(1),
            db,
            edit_turns: Turns::new(2),
            compiled: Arc::default(),
            judge: Arc::default(),
            schemas: Arc::default(),
            trial_turns: Turns::new(1),
            vault: Arc::new(vault),
            keyring: Arc::default(),
            edits: Arc::default(),
            suspensions: Arc::default(),
            holds_restored: true,
        }
    }

    /// The same store on connections of its own, so that a busy API cannot starve the caller.
    /// It is for those who act on what they read: a standby may still show what was sent, and lack what was accepted.
    pub fn reserve(&self, connections: usize, timeout: Duration) -> Self {
        Self { db: self.db.reserve(connections, timeout).primary_only(), ..self.clone() }
    }

    /// Fails unless the database answers and takes writes, and this process has the keys for it.
    /// Writes nothing while publishes go through.
    pub async fn ping(&self) -> Result<()> {
        let is_read_only = self.db.either(
            "SELECT 0 FROM outhook.installation",
            "SELECT current_setting('transaction_read_only') = 'on' FROM outhook.installation",
        );
        if self.db.one(is_read_only, params![]).await? {
            return Err(Error::Unavailable("it is read-only".into()));
        }
        self.vault.check_may_write(&self.db).await?;
        self.vault.check_reads_all(&self.db).await?;
        self.check_last_commit().await
    }
}
