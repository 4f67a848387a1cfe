//! Cancelling pending deliveries.
use crate::model::audit::{AuditEntry, Subject};
use crate::model::delivery::{Delivery, DeliveryStatus};
use crate::model::id::{DeliveryId, TeamRef};
use crate::model::invalid::Invalid;
use crate::model::selection::Selection;
use crate::model::time::Time;
use crate::service::{Caller, Error, Need, Result, Service};
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Cancellation {
    /// Created at or after this time
    pub since: Time,
    /// Created before this time; by default, up to now
    pub until: Option<Time>,
    /// Event types, or prefixes such as `vm.*`; by default, all
    #[schema(min_items = 1, max_items = 256)]
    pub types: Option<Vec<String>>,
    /// A team's ID, or `ext:` and its external ID; by default, every team
    #[schema(value_type = Option<String>, pattern = r"^([0-9A-Za-z]{22}|ext:[^\x00]{1,255})$")]
    pub team_id: Option<TeamRef>,
    /// Count them, and cancel nothing
    #[serde(default)]
    pub dry_run: bool,
}

impl Service {
    /// Returns how many.
    pub async fn cancel_deliveries(&self, caller: &Caller, cancellation: Cancellation) -> Result<u64> {
        let Cancellation { since, until, types, team_id, dry_run } = cancellation;
        caller.require(Need::CancelMany)?;
        let team = match &team_id {
            Some(team) => {
                Some(self.team_id(caller, team, Need::CancelMany).await.map_err(|error| match error {
                    Error::NotFound(_) => {
                        Error::Missing(Invalid::new("team_id", "unknown-team", "no such team; check team_id"))
                    }
                    other => other,
                })?)
            }
            None => caller.require(Need::Operate).map(|()| None)?,
        };
        let now = self.now();
        let selection = Selection::new(since, until, types, now)?;
        let subject = team.map(Subject::team).unwrap_or_default();
        let entry =
            AuditEntry::of_bulk(&caller.actor(), "deliveries.cancelled", subject, selection.request(), now);
        Ok(self.store.cancel_deliveries(&entry, team, &selection, dry_run, now).await?)
    }

    /// A repeat changes nothing.
    pub async fn cancel_delivery(&self, caller: &Caller, team: &TeamRef, id: DeliveryId) -> Result<Delivery> {
        let access = self.authorize(caller, team, Need::Cancel).await?;
        let (team, mut delivery) = (access.team.id, self.find_delivery(&access, id).await?);
        if delivery.status == DeliveryStatus::Pending {
            let (subject, now) = (Subject::new(Some(team), id, &delivery.event_type), self.now());
            let entry = AuditEntry::of_bulk(&caller.actor(), "delivery.cancelled", subject, json!({}), now);
            let by_team = !caller.may(Need::CancelMany);
            self.store.cancel_delivery(&entry, (id, team, delivery.webhook_id), by_team, now).await?;
            delivery = self.find_delivery(&access, id).await?;
        }
        if let DeliveryStatus::Delivered | DeliveryStatus::Failed = delivery.status {
            let fix = "this delivery has ended already; only a pending one can be cancelled";
            return Err(Error::conflict("", "not-pending", fix));
        }
        Ok(delivery)
    }
}
