//! Bringing the schema up to date.
#[path = "migrations/0003/first_format.rs"]
mod first_format;

use super::db::{Db, Tx, params};
use super::{Error, Location, Result, Role, copy, leases};
use std::time::Duration;

const LONGEST_MIGRATION: Duration = Duration::from_secs(3600);
const TRIES: u32 = 100;
/// A migration that queued for a table's lock would make the application queue behind it.
const POSTGRES_PRELUDE: &str = "SET LOCAL lock_timeout = '200ms'";
/// Held by whoever changes the schema.
pub(super) const POSTGRES_LOCK: &str = "SELECT pg_advisory_xact_lock(8040804080408040)";

struct Migration {
    /// The oldest newest-migration with which a release can run on the result.
    compatible_from: usize,
    sqlite: &'static [&'static str],
    postgres: &'static [&'static str],
}

const MIGRATIONS: [Migration; 3] = [
    Migration {
        compatible_from: 1,
        sqlite: &[
            include_str!("migrations/0001/sqlite_tables.sql"),
            include_str!("migrations/0001/sqlite.sql"),
        ],
        postgres: &[
            include_str!("migrations/0001/postgres_tables.sql"),
            include_str!("migrations/0001/postgres_publish.sql"),
            include_str!("migrations/0001/postgres_dispatch.sql"),
        ],
    },
    Migration {
        compatible_from: 2,
        sqlite: &[
            include_str!("migrations/0002/sqlite.sql"),
            include_str!("migrations/0002/sqlite_attempts.sql"),
            include_str!("migrations/0002/sqlite_audit.sql"),
            include_str!("migrations/0002/sqlite_catalogue.sql"),
            include_str!("migrations/0002/sqlite_usage.sql"),
            include_str!("migrations/0002/sqlite_incidents.sql"),
            include_str!("migrations/0002/sqlite_console.sql"),
            include_str!("migrations/0002/sqlite_moving.sql"),
            include_str!("migrations/0002/sqlite_order.sql"),
            include_str!("migrations/0002/sqlite_publish.sql"),
            include_str!("migrations/0002/sqlite_testing.sql"),
        ],
        postgres: &[
            include_str!("migrations/0002/postgres_guard.sql"),
            include_str!("migrations/0002/postgres_usage.sql"),
            include_str!("migrations/0002/postgres.sql"),
            include_str!("migrations/0002/postgres_attempts.sql"),
            include_str!("migrations/0002/postgres_audit.sql"),
            include_str!("migrations/0002/postgres_catalogue.sql"),
            include_str!("migrations/0002/postgres_console.sql"),
            include_str!("migrations/0002/postgres_inbox.sql"),
            include_str!("migrations/0002/postgres_incidents.sql"),
            include_str!("migrations/0002/postgres_moving.sql"),
            include_str!("migrations/0002/postgres_order.sql"),
            include_str!("migrations/0002/postgres_publish.sql"),
            include_str!("migrations/0002/postgres_testing.sql"),
        ],
    },
    Migration {
        compatible_from: 3,
        sqlite: &[
            // The tables of no one topic.
            include_str!("migrations/0003/sqlite.sql"),
            include_str!("migrations/0003/sqlite_aws.sql"),
            include_str!("migrations/0003/sqlite_erasure.sql"),
            include_str!("migrations/0003/sqlite_filters.sql"),
            include_str!("migrations/0003/sqlite_formats.sql"),
            include_str!("migrations/0003/sqlite_keys.sql"),
            include_str!("migrations/0003/sqlite_schemas.sql"),
            include_str!("migrations/0003/sqlite_publish.sql"),
            include_str!("migrations/0003/sqlite_restores.sql"),
            include_str!("migrations/0003/sqlite_sessions.sql"),
            include_str!("migrations/0003/sqlite_spend.sql"),
        ],
        postgres: &[
            include_str!("migrations/0003/postgres_guard.sql"),
            include_str!("migrations/0003/postgres_spend.sql"),
            // The tables of no one topic.
            include_str!("migrations/0003/postgres.sql"),
            include_str!("migrations/0003/postgres_aws.sql"),
            include_str!("migrations/0003/postgres_election.sql"),
            include_str!("migrations/0003/postgres_erasure.sql"),
            include_str!("migrations/0003/postgres_filters.sql"),
            include_str!("migrations/0003/postgres_formats.sql"),
            include_str!("migrations/0003/postgres_keys.sql"),
            include_str!("migrations/0003/postgres_schemas.sql"),
            include_str!("migrations/0003/postgres_publish.sql"),
            include_str!("migrations/0003/postgres_restores.sql"),
            include_str!("migrations/0003/postgres_sessions.sql"),
        ],
    },
];

/// The statements that take a schema from version `from` to the newest.
pub fn migration_sql(location: &Location, from: usize) -> String {
    let mut parts = Vec::new();
    for (migration, version) in MIGRATIONS.iter().zip(1..).skip(from) {
        let (files, versions) = match location {
            Location::Sqlite(_) => (migration.sqlite, "outhook_migrations"),
            Location::Postgres { .. } => (migration.postgres, "outhook.migrations"),
        };
        parts.push(files.join("\n"));
        parts.push(format!("INSERT INTO {versions} VALUES ({version}, {});\n", migration.compatible_from));
    }
    parts.join("\n")
}

/// Migrates without opening the store, and so needs no key. Returns the schema's version.
pub async fn migrate(location: &Location, grant_to: Option<&Role>, is_for_tests: bool) -> Result<usize> {
    let db = Db::connect(location).await?;
    let version = prepare(&db, location, true).await?;
    if let Some(role) = grant_to {
        let mut tx = db.begin().await?;
        tx.script(&role.grants()).await?;
        tx.commit().await?;
    }
    if is_for_tests {
        db.execute("UPDATE outhook.installation SET is_for_tests = TRUE", params![]).await?;
    }
    Ok(version)
}

pub async fn has_schema(location: &Location) -> Result<bool> {
    let db = Db::connect(location).await?;
    Ok(version(&db, &mut db.read().await?).await? > 0)
}

/// Makes sure that this release can run on the schema, and returns its version.
pub(super) async fn prepare(db: &Db, location: &Location, may_migrate: bool) -> Result<usize> {
    let db = db.reserve(1, LONGEST_MIGRATION);
    for _ in 0..TRIES {
        let version = version(&db, &mut db.read().await?).await?;
        if version >= MIGRATIONS.len() {
            return first_format::upgrade(&db).await.map(|()| version);
        }
        if !may_migrate {
            return Err(Error::Setup(format!(
                "the schema is at version {version} and this release needs {}; \
                 check OUTHOOK_DATABASE_URL, and then run: outhook migrate",
                MIGRATIONS.len()
            )));
        }
        match apply(&db, location).await {
            Err(Error::Contended) => tokio::time::sleep(Duration::from_millis(300)).await,
            result => result?,
        }
    }
    Err(Error::Contended)
}

async fn apply(db: &Db, location: &Location) -> Result<()> {
    let mut tx = db.begin().await?;
    tx.script(db.either("", &format!("{POSTGRES_PRELUDE}; {POSTGRES_LOCK}"))).await?;
    let from = version(db, &mut tx).await?;
    // On PostgreSQL the migration itself checks this, also when an application's tool runs it.
    let _no_leader = match db {
        Db::Sqlite(database) if (1..MIGRATIONS.len()).contains(&from) => {
            let fix = "a process of an earlier release is using this database; stop them all, and then migrate again";
            Some(leases::keep_from_leading(database.path(), fix)?)
        }
        _ => None,
    };
    tx.script(&migration_sql(location, from)).await?;
    tx.commit().await
}

pub(super) async fn version(db: &Db, tx: &mut Tx) -> Result<usize> {
    let has_table = db.either(
        "SELECT 1 FROM sqlite_schema WHERE name = 'outhook_migrations'",
        "SELECT 1 FROM pg_tables WHERE schemaname = 'outhook' AND tablename = 'migrations'",
    );
    if tx.optional::<i64>(has_table, params![]).await?.is_none() {
        return copy::refuse_unfinished(tx).await.map(|()| 0);
    }
    let newest = "SELECT max(version), max(compatible_from) FROM outhook.migrations";
    match tx.one::<(usize, usize)>(newest, params![]).await? {
        (version, compatible_from) if compatible_from > MIGRATIONS.len() => Err(Error::Setup(format!(
            "the schema is at version {version}, which this release is too old to use; upgrade Outhook"
        ))),
        (version, _) => Ok(version),
    }
}
