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

/// What the migrations store, besides their own numbers.
const FIRST_ROWS: [&str; 2] = [
    "INSERT INTO outhook.installation (partitions) VALUES (1)",
    "INSERT INTO outhook.teams (id, name, external_id, created_at) VALUES ('0000000000000000000000', 'Outhook', 'outhook', 0)",
];
/// Tells the newest schema from earlier ones where no row does.
const NEWEST_TABLE: &str = "holds";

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
    if may_migrate && is_bare(&db, &mut db.read().await?).await? {
        add_first_rows(&db).await?;
    }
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

async fn has_table(db: &Db, tx: &mut Tx, name: &str) -> Result<bool> {
    let sql = db.either(
        "SELECT 1 FROM sqlite_schema WHERE name = 'outhook_' || $1",
        "SELECT 1 FROM pg_tables WHERE schemaname = 'outhook' AND tablename = $1",
    );
    Ok(tx.optional::<i64>(sql, params![name]).await?.is_some())
}

/// Whether it is the newest schema without its rows, as an application's dump of the schema alone makes it.
async fn is_bare(db: &Db, tx: &mut Tx) -> Result<bool> {
    let is_empty =
        "SELECT NOT EXISTS (SELECT 1 FROM outhook.migrations UNION ALL SELECT 1 FROM outhook.installation)";
    Ok(has_table(db, tx, NEWEST_TABLE).await?
        && has_table(db, tx, "migrations").await?
        && tx.one(is_empty, params![]).await?)
}

async fn add_first_rows(db: &Db) -> Result<()> {
    let mut tx = db.begin().await?;
    tx.script(db.either("", POSTGRES_LOCK)).await?;
    if is_bare(db, &mut tx).await? {
        for statement in FIRST_ROWS {
            tx.execute(statement, params![]).await?;
        }
        let versions =
            MIGRATIONS.iter().zip(1_usize..).map(|(one, version)| params![version, one.compatible_from]);
        tx.insert_rows("outhook.migrations (version, compatible_from)", versions.collect(), "").await?;
    }
    tx.commit().await
}

pub(super) async fn version(db: &Db, tx: &mut Tx) -> Result<usize> {
    if !has_table(db, tx, "migrations").await? {
        return copy::refuse_unfinished(tx).await.map(|()| 0);
    }
    let newest = "SELECT max(version), max(compatible_from) FROM outhook.migrations HAVING count(*) > 0";
    match tx.optional::<(usize, usize)>(newest, params![]).await? {
        None => Err(Error::Setup(
            "the schema has no record of its version, as when it was dumped without its rows; \
             if it is this release's run outhook migrate, and else make it again"
                .into(),
        )),
        Some((version, compatible_from)) if compatible_from > MIGRATIONS.len() => Err(Error::Setup(format!(
            "the schema is at version {version}, which this release is too old to use; upgrade Outhook"
        ))),
        Some((version, _)) => Ok(version),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_table_is_made_by_the_newest_migration() {
        let Migration { sqlite, postgres, .. } = MIGRATIONS.last().unwrap();
        assert!(sqlite.concat().contains(&format!("CREATE TABLE outhook_{NEWEST_TABLE} (")));
        assert!(postgres.concat().contains(&format!("CREATE TABLE outhook.{NEWEST_TABLE} (")));
    }
}
