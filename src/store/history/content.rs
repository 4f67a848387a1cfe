//! Erasing a payload or a receiver's reply, while the record of what was sent stays.
use crate::model::attempt::ERASED_RESPONSE;
use crate::model::audit::AuditEntry;
use crate::model::id::{AttemptId, EventId, TeamId};
use crate::store::db::params;
use crate::store::{Result, Store};

const DELIVERIES_OF_EVENT: &str = "delivery_id IN (SELECT id FROM outhook.deliveries WHERE event_id = $1)";

impl Store {
    /// With any body that a script made of it.
    pub async fn erase_payload(&self, entry: AuditEntry, team: TeamId, id: EventId) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let erase = "UPDATE outhook.events SET data = '', message = NULL WHERE id = $1 AND team_id = $2";
        if tx.execute(erase, params![id, team]).await? == 0 {
            return Ok(false);
        }
        let erase =
            format!("UPDATE outhook.transformed_requests SET body = NULL WHERE {DELIVERIES_OF_EVENT}");
        tx.execute(&erase, params![id]).await?;
        tx.leave_note_of_erasure(team).await?;
        tx.audit(Some(entry)).await?;
        self.commit_edit(tx, team).await.map(|()| true)
    }

    pub async fn erase_response(&self, entry: AuditEntry, event: EventId, id: AttemptId) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let erase =
            format!("UPDATE outhook.attempts SET response = $3 WHERE {DELIVERIES_OF_EVENT} AND id = $2");
        if tx.execute(&erase, params![event, id, ERASED_RESPONSE]).await? == 0 {
            return Ok(false);
        }
        tx.audit(Some(entry)).await?;
        tx.commit().await.map(|()| true)
    }
}
