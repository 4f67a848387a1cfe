//! Staff's links and sessions, which are rows beside those of customers, and the record of what staff have opened.
use crate::model::audit::{Actor, AuditEntry, Subject};
use crate::model::console::LinkOptions;
use crate::model::id::{AuditId, EventId, Id, TokenId};
use crate::model::page::{Page, Window};
use crate::model::staff::{Staff, StaffRole, StaffSession};
use crate::model::time::Time;
use crate::model::token::TokenHash;
use crate::store::db::{ToRow, from_row, params, text_enums};
use crate::store::listing::Conditions;
use crate::store::{Result, Store};
use serde_json::json;

text_enums!(StaffRole);
from_row!(StaffSession { id, email, role, created_at, expires_at });

/// `details` is a JSON object.
fn entry(actor: &Actor, action: &str, email: &str, details: serde_json::Value, now: Time) -> AuditEntry {
    let subject = Subject { id: Some(email.into()), ..Subject::default() };
    AuditEntry::of_bulk(actor, action, subject, details, now)
}

impl Store {
    pub async fn insert_staff_link(
        &self,
        actor: &Actor,
        (hash, expires_at): (TokenHash, Time),
        Staff { email, role }: &Staff,
        options: LinkOptions,
        now: Time,
    ) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let columns = "hash, id, staff_email, staff_role, created_at, expires_at, is_link";
        let row = params![..options, hash, TokenId::new(now), email, *role, now, expires_at, true];
        tx.insert(&format!("outhook.sessions ({}, {columns})", LinkOptions::COLUMNS), row).await?;
        tx.audit(Some(entry(actor, "staff_link.created", email, json!({"role": role}), now))).await?;
        tx.sweep("sessions", "hash", now).await?;
        tx.commit().await
    }

    pub async fn staff_sessions(
        &self,
        email: Option<String>,
        window: Window<TokenId>,
        now: Time,
    ) -> Result<Page<StaffSession>> {
        let open = Conditions::default().always("id IS NOT NULL AND NOT is_link").and("expires_at >", now);
        let (page, params) = open.and_some("staff_email =", email).page(window);
        let sql = format!(
            "SELECT id, staff_email, staff_role, created_at, expires_at FROM outhook.sessions {page}"
        );
        Ok(window.page(self.db.all(&sql, params).await?, |session: &StaffSession| session.id))
    }

    /// Unused links go too, and count.
    pub async fn delete_staff_sessions(&self, actor: &Actor, email: &str, now: Time) -> Result<u64> {
        let mut tx = self.db.begin().await?;
        let delete =
            "DELETE FROM outhook.sessions WHERE id IS NOT NULL AND staff_email = $1 AND expires_at > $2";
        let count = tx.execute(delete, params![email, now]).await? as u64;
        tx.audit(entry(actor, "staff_sessions.ended", email, json!({}), now).counting(count)).await?;
        tx.commit().await.map(|()| count)
    }

    /// Writes the entry unless the same person has one for this event since then.
    pub async fn note_view(&self, entry: AuditEntry, event: EventId, since: Time) -> Result<()> {
        let mut tx = self.db.begin().await?;
        // Pages that open at once take turns. An event that was erased meanwhile may have taken its team with it.
        let lock = "SELECT 1 FROM outhook.events WHERE id = $1 FOR UPDATE";
        let earlier = "SELECT 1 FROM outhook.audit
            WHERE team_id = $1 AND id >= $2 AND action = $3 AND target = $4 AND actor = $5 LIMIT 1";
        let same = params![entry.team_id, AuditId::first_at(since), entry.action, event, entry.actor];
        if tx.optional::<i64>(lock, params![event]).await?.is_some()
            && tx.optional::<i64>(earlier, same).await?.is_none()
        {
            tx.audit(Some(entry)).await?;
        }
        tx.commit().await
    }
}
