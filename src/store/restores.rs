//! Noticing that the database came from a backup, and holding it. A hold is the suspension of all teams, together
//! with a row in `holds`.
use super::db::{Db, Tx, from_row, params};
use super::history::summaries::BLOCK_SIZE;
use super::{Result, Store};
use crate::clock;
use crate::model::audit::Actor;
use crate::model::hold::{Hold, Holds, Restored};
use crate::model::id::{DeliveryId, TeamId};
use crate::model::suspension::Suspension;
use crate::model::time::Time;

/// Earlier ones could only matter to a delivery that has been pending through this many restores.
const HOLDS_READ: usize = 100;

/// A condition on `installation`: this is a copy, or a PostgreSQL schema that Outhook has yet to note.
///
/// A dump gives a row another table and another transaction, while `VACUUM FULL`, `pg_upgrade` and physical copies
/// keep both. The table alone would not do: two restores into new clusters number their tables alike.
pub(super) fn is_unfamiliar(db: &Db) -> &'static str {
    db.either(
        "backed_up_at IS NOT NULL",
        "(SELECT bool_and(noted = tableoid::text || ':' || xmin::text) FROM outhook.origin) IS NOT TRUE",
    )
}

from_row!(Hold { began_at, ends_at, restored });
from_row!(Restored { data_as_of });

impl Store {
    /// For a copy that Outhook cannot tell from the original.
    pub async fn hold(&self) -> Result<Restored> {
        let mut tx = self.db.begin().await?;
        let restored = tx.begin_hold(None).await?;
        self.commit_edit(tx, TeamId::OPERATOR).await.map(|()| restored)
    }

    /// Makes an unfamiliar database Outhook's own, and holds it if it was restored.
    pub(super) async fn adopt(&self) -> Result<()> {
        let mut tx = self.db.begin().await?;
        tx.lock_installation().await?;
        let look = format!("SELECT {} FROM outhook.installation", is_unfamiliar(&self.db));
        if !tx.one::<bool>(&look, params![]).await? {
            return Ok(());
        }
        let (was_restored, backed_up_at) = match self.db {
            Db::Sqlite(_) => (true, tx.take_backup_mark().await?),
            Db::Postgres(_) => {
                tx.skip_used_tickets().await?;
                (tx.note_origin().await?, None)
            }
        };
        if was_restored && self.holds_restored {
            tx.begin_hold(backed_up_at).await?;
        } else if was_restored {
            tracing::warn!(
                "this database was restored, and is not held because OUTHOOK_HOLD_RESTORED is false"
            );
            tx.outdate_known_suspensions(clock::now()).await?;
            tx.restate_pauses(clock::now()).await?;
        }
        self.commit_edit(tx, TeamId::OPERATOR).await
    }

    pub(super) async fn holds(&self) -> Result<Holds> {
        let sql = "SELECT began_at, ends_at, data_as_of FROM outhook.holds ORDER BY began_at DESC LIMIT $1";
        self.db.all(sql, params![HOLDS_READ]).await.map(Holds)
    }
}

impl Tx {
    /// A backup of a held database goes on with that hold, since what it lacked is still missing.
    async fn begin_hold(&mut self, backed_up_at: Option<Time>) -> Result<Restored> {
        let now = clock::now();
        self.outdate_known_suspensions(now).await?;
        let before = self.suspension_to_change(None, now).await?;
        if let Some(restored) = before.and_then(|before| before.restored) {
            return Ok(restored);
        }
        let restored = Restored { data_as_of: backed_up_at.or(self.last_known_activity().await?) };
        let add = "INSERT INTO outhook.holds VALUES ($1, $2, $3)
            ON CONFLICT (began_at) DO UPDATE SET ends_at = $2, data_as_of = $3";
        self.execute(add, params![now, Time::MAX, restored.data_as_of]).await?;
        let held = Suspension { team_id: None, created_at: now, until: None, restored: Some(restored) };
        self.write_suspension(&held).await?;
        self.audit_change(&Actor::SYSTEM, before.as_ref(), Some(&held)).await?;
        Ok(restored)
    }

    pub(super) async fn end_hold(&mut self, now: Time) -> Result<()> {
        self.execute("UPDATE outhook.holds SET ends_at = $1 WHERE ends_at = $2", params![now, Time::MAX])
            .await?;
        // The platform may have heard a later state than the backup's.
        self.restate_pauses(now).await
    }

    async fn take_backup_mark(&mut self) -> Result<Option<Time>> {
        let backed_up_at = self.one("SELECT backed_up_at FROM outhook.installation", params![]).await?;
        self.execute("UPDATE outhook.installation SET backed_up_at = NULL", params![]).await?;
        Ok(backed_up_at)
    }

    /// Returns whether it was restored. With no teams it is only a schema, as an application's own dump makes one.
    pub(super) async fn note_origin(&mut self) -> Result<bool> {
        let was_noted = self.execute("DELETE FROM outhook.origin", params![]).await? > 0;
        let note = "INSERT INTO outhook.origin
            VALUES ('outhook.origin'::regclass::oid::text || ':' || pg_current_xact_id()::xid::text)";
        self.execute(note, params![]).await?;
        if !was_noted {
            return Ok(false);
        }
        // The processes that the dump names lead another database.
        self.script("DELETE FROM outhook.nodes; UPDATE outhook.leases SET expires_at = 0").await?;
        let team = "SELECT 1 FROM outhook.teams WHERE id != $1 LIMIT 1";
        Ok(self.optional::<i64>(team, params![TeamId::OPERATOR]).await?.is_some())
    }

    /// Logical replication leaves a sequence at its start, and later events would then go ahead of earlier ones.
    /// No index leads to the highest ticket, but it is in the inbox or within a block of what these find.
    async fn skip_used_tickets(&mut self) -> Result<()> {
        let skip = "SELECT setval('outhook.tickets', used + $1) FROM outhook.tickets, greatest(
                (SELECT max(ticket) FROM outhook.inbox),
                (SELECT max(ticket) FROM (SELECT ticket FROM outhook.events ORDER BY id DESC LIMIT $1) AS newest),
                (SELECT max(block) * $1 FROM outhook.summaries)
            ) AS used WHERE used > last_value OR used = last_value AND NOT is_called";
        self.execute(skip, params![BLOCK_SIZE]).await.map(drop)
    }

    /// Not by events, which an application may have published in SQL since the restore.
    async fn last_known_activity(&mut self) -> Result<Option<Time>> {
        let delivery = "SELECT id FROM outhook.deliveries ORDER BY id DESC LIMIT 1";
        let delivery = self.optional::<DeliveryId>(delivery, params![]).await?;
        let entry = "SELECT created_at FROM outhook.audit ORDER BY id DESC LIMIT 1";
        Ok(self.optional(entry, params![]).await?.max(delivery.map(|id| id.created_at())))
    }

    /// A process that ran through the restore may know any version that came after the backup's.
    async fn outdate_known_suspensions(&mut self, now: Time) -> Result<()> {
        let leap = "UPDATE outhook.installation SET suspensions_version = suspensions_version + $1";
        self.execute(leap, params![now]).await.map(drop)
    }
}
