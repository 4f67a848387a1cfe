//! Lists in either direction, and erasing what a team's history holds of a payload or a reply.
use super::access::TeamAccess;
use super::{Caller, Error, Need, Result, Service};
use crate::model::audit::{AuditEntry, Subject};
use crate::model::catalogue::EventType;
use crate::model::delivery::{Delivery, DeliveryStatus};
use crate::model::event::KeyedEvent;
use crate::model::id::{AttemptId, DeliveryId, DestinationId, EventId, TeamId, TeamRef};
use crate::model::page::Page;
use crate::model::scan::{AttemptFilter, AttemptKey, HistoryFilter, PlacedAttempt, Scan};
use crate::model::team::Team;
use crate::model::token::Scope;
use std::collections::BTreeMap;

impl Service {
    /// All but the built-in one.
    pub async fn scan_teams(&self, caller: &Caller, scan: Scan<TeamId>) -> Result<Page<Team>> {
        caller.require(Scope::Operator)?;
        Ok(self.store.scan_teams(scan).await?)
    }

    /// Those that the operator has described.
    pub async fn scan_event_types(
        &self,
        caller: &Caller,
        include_archived: bool,
        scan: Scan<String>,
    ) -> Result<Page<EventType>> {
        caller.require_signed_in()?;
        let sizes = self.store.event_type_sizes(include_archived, "", usize::MAX).await?;
        let page = scan.pick(sizes, |(name, _)| name.clone());
        let window = scan.window.within_bytes(page.items.iter().map(|(_, size)| *size));
        let names = window.page(page.items.into_iter().map(|(name, _)| name).collect(), String::clone);
        let mut items = self.store.event_types(&names.items).await?;
        items.sort_by_cached_key(|item| names.items.iter().position(|name| *name == item.name));
        Ok(Page { items, next_cursor: names.next_cursor.or(page.next_cursor) })
    }

    pub async fn scan_events(
        &self,
        caller: &Caller,
        team: &TeamRef,
        filter: &HistoryFilter,
        scan: Scan<EventId>,
    ) -> Result<Page<KeyedEvent>> {
        let team = self.team_id(caller, team, Need::Read).await?;
        filter.check()?;
        Ok(self.store.scan_events(team, filter, scan).await?)
    }

    pub async fn scan_deliveries(
        &self,
        caller: &Caller,
        (team, destination): (&TeamRef, DestinationId),
        (filter, status): (&HistoryFilter, Option<DeliveryStatus>),
        scan: Scan<DeliveryId>,
    ) -> Result<Page<(Delivery, KeyedEvent)>> {
        let team = self.team_id(caller, team, Need::Read).await?;
        filter.check()?;
        Ok(self.store.scan_deliveries((team, destination), (filter, status), scan, self.now()).await?)
    }

    /// Each comes with its event if `with_events` is set.
    pub async fn scan_attempts(
        &self,
        caller: &Caller,
        team: &TeamRef,
        (filter, with_events): (&AttemptFilter, bool),
        scan: Scan<AttemptKey>,
    ) -> Result<Page<(PlacedAttempt, Option<KeyedEvent>)>> {
        let access = self.authorize(caller, team, Need::Read).await?;
        let team = access.team.id;
        filter.history.check()?;
        if let Some(event) = filter.event {
            self.check_owner(team, event).await?;
        }
        let mut page = self.store.scan_attempts(team, filter, scan).await?;
        self.fill_in_urls(&access, &mut page.items).await?;
        if !with_events {
            return Ok(page.map(|attempt| (attempt, None)));
        }
        let page = self.store.attempts_with_events(team, page).await?;
        Ok(page.map(|(attempt, event)| (attempt, Some(event))))
    }

    async fn fill_in_urls(&self, access: &TeamAccess, attempts: &mut [PlacedAttempt]) -> Result<()> {
        let mut by_destination = BTreeMap::<_, Vec<_>>::new();
        attempts
            .iter_mut()
            .for_each(|placed| by_destination.entry(placed.destination).or_default().push(placed));
        for (destination, attempts) in by_destination {
            let numbers = attempts.iter().filter_map(|placed| placed.attempt.url_number).collect();
            let urls = self.urls_by_number(access, destination, numbers).await?;
            for placed in attempts {
                placed.url = placed.attempt.url_number.and_then(|number| urls.get(&number)).cloned();
            }
        }
        Ok(())
    }

    /// The event stays in the history, and what is still pending of it fails.
    pub async fn erase_payload(&self, caller: &Caller, team: &TeamRef, id: EventId) -> Result<()> {
        let team = self.team_id(caller, team, Need::Operate).await?;
        let entry = self.erasure(caller, "event.payload_erased", team, id);
        self.store
            .erase_payload(&entry, team, id, self.now())
            .await?
            .then_some(())
            .ok_or(Error::NotFound("event"))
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
        self.store.erase_response(entry, event, id).await?.then_some(()).ok_or(Error::NotFound("attempt"))
    }

    fn erasure(&self, caller: &Caller, action: &str, team: TeamId, event: EventId) -> AuditEntry {
        let subject = Subject { team_id: Some(team), id: Some(event.to_string()), name: None };
        AuditEntry::new(&caller.actor(), action.into(), subject, self.now())
    }

    async fn check_owner(&self, team: TeamId, event: EventId) -> Result<()> {
        let origin = self.store.event_origin(event).await?;
        origin.filter(|(owner, _)| *owner == team).map(drop).ok_or(Error::NotFound("event"))
    }
}
