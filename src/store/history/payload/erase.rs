//! Erasing a payload or a receiver's reply, while the record of what was sent stays.
use super::Payload;
use crate::model::attempt::ERASED_RESPONSE;
use crate::model::audit::AuditEntry;
use crate::model::error_code::ErrorCode;
use crate::model::id::{AttemptId, DeliveryId, EventId, TeamId};
use crate::model::retry::PAYLOAD_ERASED;
use crate::model::time::Time;
use crate::store::db::{Tx, Value, params};
use crate::store::history::summaries::SummaryChanges;
use crate::store::inbox::{Entry, Ticket};
use crate::store::{Result, Store};

impl Store {
    /// With all that may quote it. Its pending deliveries fail.
    pub async fn erase_payload(
        &self,
        entry: &AuditEntry,
        team: TeamId,
        id: EventId,
        now: Time,
    ) -> Result<bool> {
        // No filter can be applied to it afterwards.
        let (entry, settled) = (entry.clone(), self.settled_entry(team, id).await?);
        let write = async move |tx: &mut Tx| {
            let is_erased = tx.erase_payload(team, id, settled, now).await?;
            tx.audit(is_erased.then_some(entry)).await.map(|()| is_erased)
        };
        self.edit(team, write).await
    }

    pub async fn erase_response(&self, entry: AuditEntry, event: EventId, id: AttemptId) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let erase = "UPDATE outhook.attempts
            SET response = $3, encrypted_response = NULL, headers = NULL, encrypted_headers = NULL
            WHERE delivery_id IN (SELECT id FROM outhook.deliveries WHERE event_id = $1) AND id = $2";
        if tx.execute(erase, params![event, id, ERASED_RESPONSE]).await? == 0 {
            return Ok(false);
        }
        tx.audit(Some(entry)).await?;
        tx.commit().await.map(|()| true)
    }
}

impl Tx {
    pub async fn erase_payload(
        &mut self,
        team: TeamId,
        id: EventId,
        settled: Option<Entry>,
        now: Time,
    ) -> Result<bool> {
        // Whoever queues a delivery of the event takes this row's lock too.
        let erase = format!(
            "UPDATE outhook.events SET {} WHERE id = $1 AND coalesce(team_id, '') = $2 RETURNING ticket",
            Payload::ERASE
        );
        let Some(ticket) = self.optional::<Ticket>(&erase, params![id, team]).await? else {
            return Ok(false);
        };
        let mut summaries = SummaryChanges::default();
        self.file_one(team, ticket, settled, &mut summaries, now).await?;
        let deliveries: Vec<DeliveryId> =
            self.all("SELECT id FROM outhook.deliveries WHERE event_id = $1", params![id]).await?;
        let deliveries = Value::texts(deliveries);
        self.fail(deliveries.clone(), Time::MAX, PAYLOAD_ERASED, now).await?;
        self.erase_quotations(deliveries).await?;
        self.leave_note_of_erasure(team).await?;
        self.summarise(summaries).await.map(|()| true)
    }

    /// Does to stored attempts what `Attempt::without_payload` does.
    async fn erase_quotations(&mut self, deliveries: Value) -> Result<()> {
        // Makes a late attempt that is being recorded land before the statements below.
        let lock = "SELECT 1 FROM outhook.deliveries WHERE id = ANY($1) ORDER BY id FOR UPDATE";
        self.all::<i64>(lock, params![deliveries]).await?;
        let requests = "UPDATE outhook.transformed_requests
            SET sealed_url = NULL, sealed_body = NULL, encrypted_url = NULL, encrypted_body = NULL WHERE delivery_id = ANY($1)";
        self.execute(requests, params![deliveries]).await?;
        let replies = "UPDATE outhook.attempts SET response = $2, encrypted_response = NULL WHERE delivery_id = ANY($1) AND response != ''";
        self.execute(replies, params![deliveries, ERASED_RESPONSE]).await?;
        let headers = "UPDATE outhook.attempts SET headers = NULL, encrypted_headers = NULL
            WHERE delivery_id = ANY($1) AND (headers IS NOT NULL OR encrypted_headers IS NOT NULL)";
        self.execute(headers, params![deliveries]).await?;
        let errors = "UPDATE outhook.attempts SET error = $3, encrypted_error = NULL WHERE delivery_id = ANY($1) AND error_code = $2";
        let each = ErrorCode::QUOTING.map(|(code, unquoted)| params![deliveries, code, unquoted]);
        self.execute_each(errors, each.into()).await.map(drop)
    }
}
