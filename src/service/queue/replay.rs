//! Sending deliveries again under the IDs that they had, and sending a destination the events that it never had.
use crate::model::audit::{AuditEntry, Audited};
use crate::model::delivery::Delivery;
use crate::model::delivery::DeliveryStatus::{self, Cancelled, Delivered, Failed, Pending};
use crate::model::id::{DeliveryId, DestinationRef, TeamRef};
use crate::model::invalid::ensure;
use crate::model::selection::Selection;
use crate::model::time::Time;
use crate::service::error::ensure_state;
use crate::service::{Caller, Error, Need, Result, Service};
use crate::store::queue::{Cancels, Resendable, Retried};
use serde::Deserialize;
use serde_json::json;
use strum::VariantNames;
use utoipa::ToSchema;

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Recovery {
    /// Created at or after this time
    pub since: Time,
    /// Created before this time; by default, up to now
    pub until: Option<Time>,
    /// By default `pending` and `failed`. What the operator cancelled, only the operator recovers
    #[schema(min_items = 1, max_items = 4)]
    pub statuses: Option<Vec<DeliveryStatus>>,
    /// Event types, or prefixes such as `vm.*`; by default, all
    #[schema(min_items = 1, max_items = 256)]
    pub types: Option<Vec<String>>,
    /// Count them, and send nothing
    #[serde(default)]
    pub dry_run: bool,
    /// The console's period. As in its list of failures, a failed delivery counts by when it failed.
    #[serde(skip)]
    pub ended_since: Time,
}

impl Recovery {
    pub const USUAL_STATUSES: [DeliveryStatus; 2] = [Pending, Failed];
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
    /// Makes a delivery of each stored event that the destination takes now and has none of, unless the operator
    /// cancelled or erased it. Returns how many.
    pub async fn replay(
        &self,
        caller: &Caller,
        team: &TeamRef,
        name: &DestinationRef,
        replay: Replay,
    ) -> Result<u64> {
        let (destination, now) = (self.find_destination(caller, team, name, Need::Send).await?, self.now());
        let selection = Selection::new(replay.since, replay.until, replay.types, now)?;
        let subject = destination.snapshot().subject;
        let entry =
            AuditEntry::of_bulk(&caller.actor(), "webhook.replayed", subject, selection.request(), now);
        Ok(self.store.replay(&entry, &destination, &selection, replay.dry_run, now).await?)
    }

    /// A delivery that is delivered is sent once more only if `even_delivered`.
    pub async fn retry(
        &self,
        caller: &Caller,
        team: &TeamRef,
        id: DeliveryId,
        even_delivered: bool,
    ) -> Result<Delivery> {
        let access = self.authorize(caller, team, Need::Send).await?;
        let (team, delivery) = (access.team.id, self.find_delivery(&access, id).await?);
        let destination = self.store.destination(team, delivery.webhook_id).await?;
        let fix = "this delivery's destination is deleted; publish the event again for a new one";
        ensure_state(destination.is_some(), "", "destination-deleted", fix)?;
        let mut statuses = vec![Pending, Failed, Cancelled];
        statuses.extend(even_delivered.then_some(Delivered));
        let undoes = if caller.may(Need::CancelMany) { Cancels::All } else { Cancels::Single };
        let which = Resendable { statuses, undoes, ended_since: Time::EPOCH };
        match self.store.retry((id, team, delivery.webhook_id), which, self.now()).await? {
            Retried::Due => self.find_delivery(&access, id).await,
            Retried::Forbidden => {
                let fix = "this event's data does not match its type's schema; publish it again, or change the schema";
                Err(Error::conflict("", "still-mismatched", fix))
            }
            Retried::LeftAsItIs => {
                let keyed = self.store.event(team, delivery.event_id).await?;
                let fix = "this event's data was erased; publish it again if it is still wanted";
                ensure_state(keyed.is_none_or(|keyed| !keyed.event.is_erased()), "", "payload-erased", fix)?;
                let is_wanted = even_delivered || self.find_delivery(&access, id).await?.status != Delivered;
                ensure_state(is_wanted, "", "already-delivered", "this delivery is delivered already")?;
                let fix = "this was cancelled in bulk, and only the operator can send it again";
                Err(Error::conflict("", "withdrawn", fix))
            }
        }
    }

    /// Returns how many deliveries are due again.
    pub async fn recover(
        &self,
        caller: &Caller,
        team: &TeamRef,
        name: &DestinationRef,
        recovery: Recovery,
    ) -> Result<u64> {
        let destination = self.find_destination(caller, team, name, Need::Send).await?;
        let Recovery { since, until, statuses, types, dry_run, ended_since } = recovery;
        let (now, to) = (self.now(), (destination.team_id, destination.id));
        let selection = Selection::new(since, until, types, now)?;
        let statuses = statuses.unwrap_or(Recovery::USUAL_STATUSES.into());
        let fix = "give one to four of pending, failed, delivered and cancelled, or leave out statuses";
        ensure(
            (1..=DeliveryStatus::VARIANTS.len()).contains(&statuses.len()),
            "statuses",
            "unreadable",
            fix,
        )?;
        let mut request = selection.request();
        request["statuses"] = json!(statuses);
        request["ended_since"] = json!((ended_since > since).then_some(ended_since));
        let subject = destination.snapshot().subject;
        let entry = AuditEntry::of_bulk(&caller.actor(), "webhook.recovered", subject, request, now);
        let undoes = if caller.may(Need::CancelMany) { Cancels::All } else { Cancels::OfTheTeam };
        let which = Resendable { statuses, undoes, ended_since };
        Ok(self.store.recover(&entry, to, &selection, which, dry_run, now).await?)
    }
}
