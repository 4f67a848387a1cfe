//! What a team was sent: its events, their deliveries, and each attempt.
pub mod erasure;
pub mod health;
mod withholding;

use crate::model::attempt::Attempt;
use crate::model::delivery::{Delivery, DeliveryFilter, EventFilter, WaitingFor};
use crate::model::destination::Shape;
use crate::model::error_code::ErrorCode;
use crate::model::event::{Event, KeyedEvent, check_type};
use crate::model::format::Format;
use crate::model::history::{AttemptKey, EventCursor, EventKey, HistoryQuery, PlacedAttempt};
use crate::model::id::{DeliveryId, DestinationId, EventId, TeamRef};
use crate::model::page::{Page, Paging, Scan};
use crate::model::target::{conceal_url, show_url};
use crate::model::transformation::{Method, Transformed};
use crate::service::access::TeamAccess;
use crate::service::{Caller, Error, Need, Result, Service};
use std::collections::{BTreeMap, HashMap};
use withholding::without_payload;

#[derive(Debug)]
pub struct SentAttempt {
    pub attempt: Attempt,
    pub event_id: EventId,
    pub method: Method,
    /// Masked if it is a credential.
    pub url: Option<String>,
    /// A script sent it to another URL than the destination's, which `url` is only for those who may read scripts.
    pub is_moved: bool,
    /// The request's body; none if no request could be made, or if a script made it and the reader may not see that.
    pub body: Option<String>,
}

impl Service {
    pub async fn list_events(
        &self,
        caller: &Caller,
        team: &TeamRef,
        filter: &EventFilter,
        paging: &Paging,
    ) -> Result<Page<KeyedEvent>> {
        filter.check()?;
        let scan = Scan::<EventCursor>::newest_first(paging.window()?);
        self.find_events(caller, team, &filter.clone().into(), scan).await
    }

    pub async fn find_events<K: EventKey>(
        &self,
        caller: &Caller,
        team: &TeamRef,
        query: &HistoryQuery,
        scan: Scan<K>,
    ) -> Result<Page<KeyedEvent>> {
        let access = self.authorize(caller, team, Need::Read).await?;
        query.check()?;
        Ok(self.store.events(access.team.id, query, scan).await?.map(|keyed| access.listed_event(keyed)))
    }

    pub async fn event(&self, caller: &Caller, team: &TeamRef, id: EventId) -> Result<KeyedEvent> {
        let access = self.authorize(caller, team, Need::Read).await?;
        let keyed = self.store.event(access.team.id, id).await?.ok_or(Error::NotFound("event"))?;
        Ok(if self.open_payload(caller, &access, &keyed.event).await? {
            keyed
        } else {
            without_payload(keyed)
        })
    }

    pub async fn list_deliveries(
        &self,
        caller: &Caller,
        team: &TeamRef,
        filter: &DeliveryFilter,
        paging: &Paging,
    ) -> Result<Page<Delivery>> {
        let access = self.authorize(caller, team, Need::Read).await?;
        filter.event_type.iter().try_for_each(|name| check_type("type", name))?;
        let DeliveryFilter { since, until, status, failed_since, event_id: event, .. } = *filter;
        let (types, scan) = (Vec::from_iter(filter.event_type.clone()), Scan::newest_first(paging.window()?));
        let mut query =
            HistoryQuery { since, until, event, types, status, failed_since, ..Default::default() };
        if let Some(name) = &filter.webhook {
            let Some(id) = self.destination_id(access.team.id, name).await? else {
                return Ok(Page::default());
            };
            query.destination = Some(id);
        }
        self.find_deliveries(&access, &query, scan).await
    }

    pub async fn deliveries_with_events(
        &self,
        caller: &Caller,
        team: &TeamRef,
        query: &HistoryQuery,
        scan: Scan<DeliveryId>,
    ) -> Result<Page<(Delivery, KeyedEvent)>> {
        let access = self.authorize(caller, team, Need::BrowsePayloads).await?;
        let page = self.find_deliveries(&access, query, scan).await?;
        Ok(self.store.with_events(access.team.id, page, |delivery| (delivery.event_id, delivery.id)).await?)
    }

    async fn find_deliveries(
        &self,
        access: &TeamAccess,
        query: &HistoryQuery,
        scan: Scan<DeliveryId>,
    ) -> Result<Page<Delivery>> {
        query.check()?;
        let team = access.team.id;
        let page = self.store.deliveries(team, query, scan, self.now()).await?;
        let (suspensions, now) = (self.store.read_suspensions().await?, self.now());
        let mut page = page.map(|delivery| access.listed_delivery(delivery.under(&suspensions, team, now)));
        self.note_proxy_outage(&mut page.items).await;
        Ok(page)
    }

    /// No row tells of one, since a try that the proxy fails is not recorded.
    async fn note_proxy_outage(&self, deliveries: &mut [Delivery]) {
        let Some(proxy) = self.sender.proxy() else { return };
        if deliveries.iter().any(Delivery::is_free_to_go) && proxy.seems_down().await {
            let held_up = deliveries.iter_mut().filter(|delivery| delivery.is_free_to_go());
            held_up.for_each(|delivery| delivery.waiting_for = Some(WaitingFor::Proxy));
        }
    }

    pub async fn delivery(&self, caller: &Caller, team: &TeamRef, id: DeliveryId) -> Result<Delivery> {
        self.find_delivery(&self.authorize(caller, team, Need::Read).await?, id).await
    }

    pub(super) async fn find_delivery(&self, access: &TeamAccess, id: DeliveryId) -> Result<Delivery> {
        let team = access.team.id;
        let delivery = self.store.delivery(team, id, self.now()).await?.ok_or(Error::NotFound("delivery"))?;
        let mut delivery = delivery.under(&*self.store.read_suspensions().await?, team, self.now());
        self.note_proxy_outage(std::slice::from_mut(&mut delivery)).await;
        Ok(access.listed_delivery(delivery))
    }

    /// A body is stored only if a script changed it. Any other is rendered again from the event.
    pub async fn list_attempts(
        &self,
        caller: &Caller,
        team: &TeamRef,
        id: DeliveryId,
        paging: &Paging,
    ) -> Result<Page<SentAttempt>> {
        let access = self.authorize(caller, team, Need::Read).await?;
        let team = access.team.id;
        let delivery = self.find_delivery(&access, id).await?;
        let event =
            self.store.event(team, delivery.event_id).await?.ok_or(Error::NotFound("delivery"))?.event;
        let is_open = self.open_payload(caller, &access, &event).await?;
        let window = paging.window()?.within_bytes(std::iter::repeat(event.data.len()));
        let attempts = self.store.attempts(id, window).await?;
        let numbers = attempts.items.iter().filter_map(|attempt| attempt.url_number).collect();
        let urls = self.urls_by_number(&access, delivery.webhook_id, numbers).await?;
        let format_of =
            |attempt: &Attempt| if let Shape::Own(id, _) = attempt.shape { Some(id) } else { None };
        let formats = self.store.formats_by_id(attempts.items.iter().filter_map(format_of).collect()).await?;
        Ok(attempts.map(|mut attempt| {
            if !access.may(Need::EditDestinations) {
                attempt.withhold_signature();
            }
            let own = format_of(&attempt).and_then(|id| formats.get(&id)).map(|format| &**format);
            let url = attempt.url_number.and_then(|number| urls.get(&number)).cloned();
            if !is_open {
                let mut attempt = Attempt { response: None, ..attempt.without_payload() };
                let method = attempt.transformed.take().unwrap_or_default().method;
                return SentAttempt { attempt, event_id: event.id, method, url, is_moved: false, body: None };
            }
            if access.may(Need::ReadKeys) {
                return self.with_request(attempt, url, (id, &event), own);
            }
            // What a script made may hold the script's key.
            let by_script = attempt.transformed.as_ref().is_some_and(|made| made.body.is_some());
            let sent = self.with_request(attempt, None, (id, &event), own);
            SentAttempt { url, body: sent.body.filter(|_| !by_script), ..sent }
        }))
    }

    /// Each comes with its event if `with_events` is set.
    pub async fn find_attempts(
        &self,
        caller: &Caller,
        team: &TeamRef,
        (query, with_events): (&HistoryQuery, bool),
        scan: Scan<AttemptKey>,
    ) -> Result<Page<(PlacedAttempt, Option<KeyedEvent>)>> {
        let access = self.authorize(caller, team, Need::BrowsePayloads).await?;
        let team = access.team.id;
        query.check()?;
        if let Some(event) = query.event {
            self.check_owner(team, event).await?;
        }
        let mut page = self.store.find_attempts(team, query, scan).await?;
        self.fill_in_urls(&access, &mut page.items).await?;
        if !with_events {
            return Ok(page.map(|attempt| (attempt, None)));
        }
        let page = self.store.with_events(team, page, |placed| (placed.event, placed.key())).await?;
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

    /// Those of a destination's URLs, past and present, as this reader may see them.
    pub(super) async fn urls_by_number(
        &self,
        access: &TeamAccess,
        id: DestinationId,
        numbers: Vec<u32>,
    ) -> Result<HashMap<u32, String>> {
        // In this order, a URL that is replaced meanwhile is found in one or the other.
        let destination = self.store.destination(access.team.id, id).await.ok().flatten();
        let mut urls = self.store.past_urls(id, numbers).await?;
        urls.extend(destination.and_then(|now| Some((now.url_number, now.shown_url()?))));
        let show = if access.may(Need::ReadKeys) { show_url } else { conceal_url };
        Ok(urls.into_iter().map(|(number, url)| (number, show(&url))).collect())
    }

    /// `url` and `own_format` are those that the destination had.
    pub(super) fn with_request(
        &self,
        mut attempt: Attempt,
        url: Option<String>,
        (delivery, event): (DeliveryId, &Event),
        own_format: Option<&Format>,
    ) -> SentAttempt {
        let Transformed { method, url: moved, body, .. } = *attempt.transformed.take().unwrap_or_default();
        let is_unsent = attempt.error_code.is_some_and(ErrorCode::is_of_transformation);
        let render =
            || String::from_utf8(self.sender.body_in(&attempt.shape, own_format, delivery, event).ok()?).ok();
        let body = if is_unsent { None } else { body.or_else(render) };
        SentAttempt {
            attempt,
            event_id: event.id,
            method,
            is_moved: moved.is_some(),
            url: moved.map(|moved| show_url(moved.as_str())).or(url),
            body,
        }
    }
}
