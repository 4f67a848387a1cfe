//! Sending deliveries again under the IDs that they had, and sending a destination the events that it never had.
use super::{Caller, Error, Need, Result, Service};
use crate::model::audit::{AuditEntry, Audited};
use crate::model::delivery::Delivery;
use crate::model::id::{DeliveryId, DestinationRef, TeamRef};
use crate::model::selection::Selection;
use crate::model::time::Time;
use serde::Deserialize;
use serde_json::json;
use std::time::Duration;
use utoipa::ToSchema;

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Recovery {
    /// Created at or after this time
    pub since: Time,
    /// Created before this time; by default, up to now
    pub until: Option<Time>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Replay {
    /// Events created at or after this time
    pub since: Time,
    /// Created before this time; by default, up to now
    pub until: Option<Time>,
    /// Event types, or prefixes such as `vm.*`; by default, all that the destination takes
    #[schema(min_items = 1, max_items = 256)]
    pub types: Option<Vec<String>>,
    /// Count them, and queue nothing
    #[serde(default)]
    pub dry_run: bool,
}

impl Service {
    /// Makes a delivery of each stored event that the destination takes now and has none of. Returns how many.
    pub async fn replay(
        &self,
        caller: &Caller,
        team: &TeamRef,
        name: &DestinationRef,
        replay: Replay,
    ) -> Result<u64> {
        let (destination, now) = (self.find_destination(caller, team, name, Need::Write).await?, self.now());
        let selection = Selection::new(replay.since, replay.until, replay.types, now)?;
        Ok(self.store.replay(&destination, &selection, replay.dry_run, now).await?)
    }

    pub async fn retry(&self, caller: &Caller, team: &TeamRef, id: DeliveryId) -> Result<Delivery> {
        let team = self.team_id(caller, team, Need::Write).await?;
        let delivery = self.find_delivery(team, id).await?;
        if self.store.destination(team, delivery.webhook_id).await?.is_none() {
            let fix = "this delivery's destination is deleted; publish the event again for a new one";
            return Err(Error::conflict("", "destination-deleted", fix));
        }
        self.store.retry(team, delivery.webhook_id, id, self.now()).await?;
        self.find_delivery(team, id).await
    }

    /// Returns how many deliveries are due again.
    pub async fn recover(
        &self,
        caller: &Caller,
        team: &TeamRef,
        name: &DestinationRef,
        recovery: Recovery,
    ) -> Result<u64> {
        let destination = self.find_destination(caller, team, name, Need::Write).await?;
        if recovery.until.is_some_and(|until| until < recovery.since) {
            return Err(Error::invalid("until", "until-before-since", "give an until that is after since"));
        }
        // Stopping at the present lets the walk end however fast events arrive.
        let now = self.now();
        let until = recovery.until.unwrap_or(Time::MAX).min(now + Duration::from_millis(1));
        let (subject, request) =
            (destination.snapshot().subject, json!({"since": recovery.since, "until": until}));
        let entry = AuditEntry::of_bulk(&caller.actor(), "webhook.recovered", subject, request, now);
        Ok(self
            .store
            .recover(&entry, destination.team_id, destination.id, (recovery.since, until), now)
            .await?)
    }
}
