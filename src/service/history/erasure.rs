//! Erasing what a team's history holds of an event, a payload or a reply.
use crate::model::audit::{AuditEntry, Subject};
use crate::model::id::{AttemptId, EventId, TeamId, TeamRef};
use crate::service::{Caller, Error, Need, Result, Service, found};

impl Service {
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
