//! The audit log. An entry is written in the transaction of the change that it records.
use super::db::walk::{Rows, Walks};
use super::db::{FromRow, ToRow, Tx, Value, json_texts, params, stored, text_enums};
use super::listing::Conditions;
use super::{Error, Result, Store};
use crate::clock;
use crate::model::audit::{Actor, ActorKind, AuditEntry, AuditFilter, Audited, Change, Snapshot};
use crate::model::fair_share::FairShare;
use crate::model::id::{AuditId, Id, TeamId};
use crate::model::page::{Page, Window};
use crate::model::period::day_of;
use crate::model::time::Time;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

const COLUMNS: &str = AuditEntry::COLUMNS;
/// What a team's accounts may add in a day. They share it as teams share things, so one cannot lock out another.
const BYTES_IN_A_DAY: usize = 2 << 20;
/// About what a row takes besides its changes and details.
const ROW_BYTES: usize = 256;

text_enums!(ActorKind);
json_texts!(BTreeMap<String, Change>, BTreeMap<String, serde_json::Value>);
stored!(AuditEntry {
    id,
    team_id,
    actor,
    actor_kind,
    action,
    target,
    target_name,
    created_at,
    changes,
    details
});

/// Whose entries a list holds.
#[derive(Clone, Copy)]
pub enum AuditView {
    Everything,
    Team(TeamId),
    /// Without the changes to the team itself, since only the operator may read a team.
    TeamForOwner(TeamId),
}

pub(super) fn entry(actor: &Actor, before: Option<Snapshot>, after: Option<Snapshot>) -> Option<AuditEntry> {
    AuditEntry::of_change(actor, before, after, clock::now())
}

impl Store {
    /// Runs a `DELETE` that returns at most one `T`, records it, and says whether there was one.
    pub(super) async fn delete_audited<T: Audited + FromRow>(
        &self,
        actor: &Actor,
        sql: &str,
        params: Vec<Value>,
    ) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let Some(deleted) = tx.optional::<T>(sql, params).await? else { return Ok(false) };
        tx.audit_change(actor, Some(&deleted), None).await?;
        tx.commit().await.map(|()| true)
    }

    /// Sizes are read first, so that a page of large entries is cut before it is in memory.
    pub async fn audit_entries(
        &self,
        view: AuditView,
        filter: &AuditFilter,
        window: Window<AuditId>,
    ) -> Result<Page<AuditEntry>> {
        let all = Conditions::default();
        let (team, conditions) = match view {
            AuditView::Everything => (TeamId::OPERATOR, all),
            AuditView::Team(team) => (team, all.and("team_id =", team)),
            AuditView::TeamForOwner(team) => {
                (team, all.and("team_id =", team).always("action NOT LIKE 'team.%'"))
            }
        };
        // An ID begins with its creation time, so times are bounds on the index that orders the list. Of two bounds on
        // one side, SQLite may begin at the farther.
        let [since, until] = [filter.since, filter.until].map(|time| time.map(AuditId::first_at));
        let (conditions, after) = match window.backward {
            true => (conditions.and_some("id <", until), window.after.max(since)),
            false => (conditions.and_some("id >=", since), window.after.into_iter().chain(until).min()),
        };
        let window = Window { after, ..window };
        let _turn = self.history_turns.take(team).await?;
        let found = self.audit_sizes(conditions, filter, window).await?;
        let window = window.within_bytes(found.items.iter().map(|(_, bytes)| *bytes));
        let page = window.page(found.items, |(id, _)| *id);
        let ids = Value::texts(page.items.iter().map(|(id, _)| *id));
        let read = format!("SELECT {COLUMNS} FROM outhook.audit WHERE id = ANY($1)");
        let mut items: Vec<AuditEntry> = self.history.by_ids(&read, ids).await?;
        items.sort_by_key(|entry| Reverse(entry.id));
        Ok(Page { items, next_cursor: page.next_cursor.or(found.next_cursor) })
    }

    async fn audit_sizes(
        &self,
        narrowed: Conditions,
        AuditFilter { actor, action, target, is_search, .. }: &AuditFilter,
        window: Window<AuditId>,
    ) -> Result<Page<(AuditId, usize)>> {
        let (db, key) = (&self.history, |(id, _): &(AuditId, usize)| *id);
        let name = target.as_deref().filter(|target| *is_search && target.parse::<AuditId>().is_err());
        let narrowed = narrowed.and_some("target =", target.as_ref().filter(|_| name.is_none()));
        if *is_search && (actor.is_some() || action.is_some() || name.is_some()) {
            let sought = |all: Conditions| {
                all.and_some("action =", action.as_ref())
                    .containing(db, "actor", actor.as_deref())
                    .containing(db, "coalesce(target_name, target)", name)
            };
            return db.search(("id, bytes", "audit"), narrowed, sought, window, key).await;
        }
        let (page, params) =
            narrowed.and_some("actor =", actor.as_ref()).and_some("action =", action.as_ref()).page(window);
        Ok(window.page(db.all(&format!("SELECT id, bytes FROM outhook.audit {page}"), params).await?, key))
    }

    /// One step. Returns whether more may be waiting.
    pub async fn delete_old_audit_entries(&self, walks: &mut Walks, before: Time) -> Result<bool> {
        let rows = Rows { table: "audit", key: "id", condition: "id < $3", order: "id", bytes: "bytes" };
        walks.delete(self, rows, params![AuditId::first_at(before)]).await
    }
}

impl Tx {
    /// Records what `actor` changed, if anything. A creation has no `before` and a deletion no `after`.
    /// Call it while the row is locked, so that the entries about one thing are in the order of its changes.
    pub(super) async fn audit_change<T: Audited>(
        &mut self,
        actor: &Actor,
        before: Option<&T>,
        after: Option<&T>,
    ) -> Result<()> {
        self.audit(entry(actor, before.map(T::snapshot), after.map(T::snapshot))).await
    }

    /// Each step of a bulk action gives the same entry again, with [`AuditEntry::counting`], which updates it.
    pub(super) async fn audit(&mut self, entry: Option<AuditEntry>) -> Result<()> {
        self.audit_all(Vec::from_iter(entry)).await
    }

    pub(super) async fn audit_all(&mut self, entries: Vec<AuditEntry>) -> Result<()> {
        for entry in &entries {
            if entry.actor_kind == ActorKind::Account {
                self.check_allowance(entry).await?;
            }
        }
        let insert = format!(
            "INSERT INTO outhook.audit ({COLUMNS}, bytes)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, {ROW_BYTES} + octet_length($9) + octet_length($10))
             ON CONFLICT (id) DO UPDATE SET details = excluded.details"
        );
        self.execute_each(&insert, entries.iter().map(|entry| params![..*entry]).collect()).await.map(drop)
    }

    /// Refuses the change rather than drop old entries, which would let a person erase their own tracks.
    /// Only earlier entries count, so a bulk action that has begun can finish.
    async fn check_allowance(&mut self, entry: &AuditEntry) -> Result<()> {
        let today = day_of(entry.created_at);
        let added = "SELECT actor, CAST(sum(bytes) AS BIGINT) FROM outhook.audit
            WHERE team_id = $1 AND actor_kind = 'account' AND id >= $2 AND id < $3 GROUP BY actor";
        let added: Vec<(String, usize)> =
            self.all(added, params![entry.team_id, AuditId::first_at(today), entry.id]).await?;
        let mut allowance = FairShare::new(BYTES_IN_A_DAY);
        added.into_iter().for_each(|(actor, bytes)| allowance.take(actor, bytes));
        let wait = (today + Duration::from_hours(24)).since(entry.created_at);
        allowance.admits(&entry.actor).then_some(()).ok_or(Error::TooManyChanges { wait })
    }
}
