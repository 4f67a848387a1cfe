//! An attempt's row, whose reply and error may quote the event.
use super::Payload;
use crate::model::attempt::Attempt;
use crate::model::id::{DeliveryId, EventId};
use crate::store::Result;
use crate::store::db::{ToRow, Tx, Value, params, stored};
use crate::store::history::transformed;
use crate::store::vault::Vault;
use std::collections::{HashMap, HashSet};

pub const ATTEMPT_COLUMNS: &str = Attempt::COLUMNS;

stored!(Attempt {
    id, started_at, duration_ms, status, error, error_code, url_number, shape, signed_with, response;
    transformed: None
});

impl Tx {
    /// For deliveries that this transaction found pending, and holds. An erasure waits for it.
    pub(in crate::store) async fn insert_attempts(
        &mut self,
        vault: &Vault,
        attempts: &[(DeliveryId, &Attempt)],
    ) -> Result<()> {
        self.write_attempts(vault, attempts, false).await
    }

    /// For deliveries that someone else has ended or changed. Leaves out whatever was erased meanwhile, and any
    /// attempt that is stored already.
    pub(in crate::store) async fn insert_late_attempts(
        &mut self,
        vault: &Vault,
        attempts: &[(DeliveryId, &Attempt)],
    ) -> Result<()> {
        if attempts.is_empty() {
            return Ok(());
        }
        // An erasure takes this lock too. So it either shows in the next statement, or finds these attempts.
        let lock = "SELECT id, event_id FROM outhook.deliveries WHERE id = ANY($1) ORDER BY id FOR UPDATE";
        let ids = Value::texts(attempts.iter().map(|(delivery, _)| *delivery));
        let events: HashMap<DeliveryId, EventId> = self.all(lock, vec![ids]).await?.into_iter().collect();
        let whole =
            format!("SELECT id FROM outhook.events WHERE id = ANY($1) AND NOT {}", Payload::IS_ERASED);
        let whole: HashSet<EventId> =
            self.all(&whole, vec![Value::texts(events.values().copied())]).await?.into_iter().collect();
        let keep = |&(delivery, attempt): &(DeliveryId, &Attempt)| {
            let is_whole = whole.contains(events.get(&delivery)?);
            Some((delivery, if is_whole { attempt.clone() } else { attempt.without_payload() }))
        };
        let kept: Vec<_> = attempts.iter().filter_map(keep).collect();
        let kept: Vec<_> = kept.iter().map(|(delivery, attempt)| (*delivery, attempt)).collect();
        self.write_attempts(vault, &kept, true).await
    }

    async fn write_attempts(
        &mut self,
        vault: &Vault,
        attempts: &[(DeliveryId, &Attempt)],
        may_exist: bool,
    ) -> Result<()> {
        let row = |&(delivery, attempt): &(DeliveryId, &Attempt)| {
            params![..*attempt, delivery, attempt.transformed.as_deref().map(transformed::digest)]
        };
        let into = format!("outhook.attempts ({ATTEMPT_COLUMNS}, delivery_id, request_digest)");
        self.insert_transformed(vault, attempts).await?;
        self.insert_rows(&into, attempts.iter().map(row).collect(), may_exist).await
    }
}
