//! Erasing what a team's history holds of an event, a payload or a reply.
use crate::model::audit::{AuditEntry, Subject};
use crate::model::id::{AttemptId, EventId, TeamId, TeamRef};
use crate::model::labels::check_tag;
use crate::service::{Caller, Error, Need, Result, Service, found};
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

// A tag may name a person, so this has no `Debug`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Erasure {
    /// Matched whole, and in its letter case
    #[schema(min_length = 1, max_length = 128, pattern = r"^[^\x00]*$")]
    pub tag: String,
    /// Count them, and erase nothing
    #[serde(default)]
    pub dry_run: bool,
}

impl Service {
    /// Returns how many. The audit entry has that, and not the tag.
    pub async fn erase_events(&self, caller: &Caller, team: &TeamRef, erasure: Erasure) -> Result<u64> {
        let (team, now) = (self.team_id(caller, team, Need::Operate).await?, self.now());
        check_tag(&erasure.tag)?;
        let entry =
            AuditEntry::of_bulk(&caller.actor(), "events.erased", Subject::team(team), json!({}), now);
        Ok(self.store.erase_tagged(&entry, team, &erasure.tag, erasure.dry_run, now).await?)
    }

    pub async fn erase_event(&self, caller: &Caller, team: &TeamRef, id: EventId) -> Result<()> {
        let team = self.team_id(caller, team, Need::Operate).await?;
        found(self.store.erase_event(&caller.actor(), team, id, self.now()).await?, "event")
    }

    /// The event stays in the history, and what is still pending of it fails.
    pub async fn erase_payload(&self, caller: &Caller, team: &TeamRef, id: EventId) -> Result<()> {
        let team = self.team_id(caller, team, Need::Operate).await?;
        let entry = self.erasure(caller, "event.payload_erased", team, id);
        found(self.store.erase_payload(&entry, team, id, self.now()).await?, "event")
    }

    pub async fn erase_response(
        &self,
        caller: &Caller,
        team: &TeamRef,
        event: EventId,
        id: AttemptId,
    ) -> Result<()> {
        let team = self.team_id(caller, team, Need::Operate).await?;
        self.check_owner(team, event).await?;
        let entry = self.erasure(caller, "event.response_erased", team, event);
        found(self.store.erase_response(entry, event, id).await?, "attempt")
    }

    fn erasure(&self, caller: &Caller, action: &str, team: TeamId, event: EventId) -> AuditEntry {
        let subject = Subject { team_id: Some(team), id: Some(event.to_string()), name: None };
        AuditEntry::new(&caller.actor(), action.into(), subject, self.now())
    }

    pub(super) async fn check_owner(&self, team: TeamId, event: EventId) -> Result<()> {
        let origin = self.store.event_origin(event).await?;
        origin.filter(|(owner, _)| *owner == team).map(drop).ok_or(Error::NotFound("event"))
    }
}
