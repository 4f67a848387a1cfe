//! The PostgreSQL side of a copy.
//!
//! Until the copy commits, the schema goes by another name for everyone else. So no server can start on it, and a
//! SQL publish fails and does not wait.
use super::catalogue::{Table, quoted};
use crate::model::id::TeamId;
use crate::model::time::Time;
use crate::store::db::{Db, Tx, params};
use crate::store::inbox::Ticket;
use crate::store::{Error, Location, Result, migrate, migration_sql};
use std::time::Duration;

const UNFINISHED: &str = "outhook_unfinished_copy";
const LONGEST_STATEMENT: Duration = Duration::from_secs(3600);
/// The transaction may take as long as it needs, but must not outlive a machine that has gone away.
const SETTINGS: &str = "SELECT set_config(name, '0', TRUE) FROM pg_settings
        WHERE name IN ('statement_timeout', 'transaction_timeout', 'idle_in_transaction_session_timeout');
    SET LOCAL lock_timeout = '60s';
    SET LOCAL tcp_keepalives_idle = 10; SET LOCAL tcp_keepalives_interval = 5; SET LOCAL tcp_keepalives_count = 6";

pub struct Target<'a> {
    db: Db,
    location: &'a Location,
    may_migrate: bool,
    source_key_check: Option<Vec<u8>>,
}

impl<'a> Target<'a> {
    pub async fn connect(
        location: &'a Location,
        may_migrate: bool,
        source_key_check: Option<Vec<u8>>,
    ) -> Result<Self> {
        let db = Db::connect(location).await?.reserve(1, LONGEST_STATEMENT).primary_only();
        if !db.one::<bool>("SELECT has_database_privilege(current_database(), 'CREATE')", params![]).await? {
            let fix = "the role may not make or rename a schema; until the copy is done, GRANT CREATE ON DATABASE to it";
            return Err(Error::Setup(fix.into()));
        }
        Ok(Self { db, location, may_migrate, source_key_check })
    }

    /// The schema is made in the same commit, so it never stands there empty and ready to serve.
    pub async fn mark_unfinished(&self) -> Result<()> {
        let mut tx = self.begin().await?;
        tx.script(&format!("ALTER SCHEMA outhook RENAME TO {UNFINISHED}")).await?;
        tx.commit().await
    }

    /// A transaction in which the schema has its own name, is up to date, and holds nothing.
    pub async fn begin(&self) -> Result<Tx> {
        let mut tx = self.db.begin().await?;
        tx.script(&format!("{SETTINGS}; {}", migrate::POSTGRES_LOCK)).await?;
        if is_unfinished(&mut tx).await? {
            tx.script(&format!("ALTER SCHEMA {UNFINISHED} RENAME TO outhook")).await?;
        }
        let version = migrate::version(&self.db, &mut tx).await?;
        if version > 0 {
            self.refuse_data(&mut tx).await?;
        }
        let migrations = migration_sql(self.location, version);
        if !migrations.is_empty() && !self.may_migrate {
            let fix = "the target's schema is missing or old, and OUTHOOK_MIGRATE is false; migrate it first";
            return Err(Error::Setup(fix.into()));
        }
        tx.script(&migrations).await?;
        Ok(tx)
    }

    async fn refuse_data(&self, tx: &mut Tx) -> Result<()> {
        let holds_data = |what: &str| {
            let fix = "give an empty database, or one that was only migrated";
            Err(Error::Setup(format!("the target holds data ({what}); {fix}")))
        };
        match tx.one::<Option<Vec<u8>>>("SELECT key_check FROM outhook.installation", params![]).await? {
            None => {}
            check if check == self.source_key_check => {
                return holds_data("an earlier copy of this installation finished there");
            }
            Some(_) => return holds_data("Outhook has run on it"),
        }
        // A first publish makes a team, so this waits for any that is yet to commit.
        tx.script("LOCK TABLE outhook.teams IN SHARE MODE").await?;
        let tables = "SELECT tablename::text FROM pg_tables
            WHERE schemaname = 'outhook' AND tablename NOT IN ('installation', 'migrations') ORDER BY 1";
        for table in tx.all::<String>(tables, params![]).await? {
            let not_built_in =
                if table == "teams" { format!("WHERE id != '{}'", TeamId::OPERATOR) } else { String::new() };
            let any = format!("SELECT 1 FROM outhook.{} {not_built_in} LIMIT 1", quoted(&table));
            if tx.optional::<i64>(&any, params![]).await?.is_some() {
                return holds_data(&format!("in outhook.{table}"));
            }
        }
        Ok(())
    }
}

pub async fn refuse_unfinished(tx: &mut Tx) -> Result<()> {
    if matches!(tx, Tx::Postgres(_)) && is_unfinished(tx).await? {
        return Err(Error::Setup(format!(
            "a copy to this database has not finished; run `outhook copy` again, \
             or give it up with: DROP SCHEMA {UNFINISHED} CASCADE"
        )));
    }
    Ok(())
}

async fn is_unfinished(tx: &mut Tx) -> Result<bool> {
    tx.one("SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)", params![UNFINISHED]).await
}

/// Drops the rows that migrations made and the space that a killed run took. Stops triggers, since what they would
/// write is among the rows to come, and gives the statements that start them again.
pub async fn make_room(tx: &mut Tx, tables: &[Table]) -> Result<String> {
    let firing = "SELECT relname::text, tgname::text FROM pg_trigger JOIN pg_class ON pg_class.oid = tgrelid
        WHERE relnamespace = 'outhook'::regnamespace AND NOT tgisinternal AND tgenabled = 'O'";
    let triggers: Vec<(String, String)> = tx.all(firing, params![]).await?;
    let [disable, enable] = ["DISABLE", "ENABLE"].map(|to| {
        let alter = |(table, name): &(String, String)| {
            format!("ALTER TABLE outhook.{} {to} TRIGGER {};", quoted(table), quoted(name))
        };
        String::from_iter(triggers.iter().map(alter))
    });
    let tables = Vec::from_iter(tables.iter().map(Table::in_postgres)).join(", ");
    tx.script(&format!("{disable} TRUNCATE {tables}")).await.map(|()| enable)
}

/// Later events take later tickets, and the schema counts as an original, so that only a restore of it is held.
pub async fn finish(tx: &mut Tx, enable_triggers: &str, last_ticket: Option<Ticket>) -> Result<()> {
    tx.script(enable_triggers).await?;
    let go_on = "SELECT setval('outhook.tickets', greatest(1, $1, (SELECT max(ticket) FROM outhook.events)))";
    tx.one::<Ticket>(go_on, params![last_ticket]).await?;
    tx.note_origin().await.map(drop)
}

pub async fn is_held(tx: &mut Tx) -> Result<bool> {
    tx.one("SELECT EXISTS (SELECT FROM outhook.holds WHERE ends_at = $1)", params![Time::MAX]).await
}
