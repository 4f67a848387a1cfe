//! Trying a filter on events, which sends and stores nothing.
use crate::model::event::KeyedEvent;
use crate::model::filter::Filter;
use crate::model::history::{EventCursor, HistoryQuery};
use crate::model::id::TeamRef;
use crate::model::page::{Paging, Scan};
use crate::service::{Caller, Need, Result, Service};
use std::sync::Arc;

const RECENT_EVENTS: u32 = 20;

impl Service {
    /// The team's latest events whose payload is kept, each with whether it matches.
    pub async fn try_filter(
        &self,
        caller: &Caller,
        team: &TeamRef,
        filter: Option<&Filter>,
    ) -> Result<Vec<(KeyedEvent, bool)>> {
        // A verdict tells of a payload, so it is only for those who may save the filter.
        let team = self.team_id(caller, team, Need::EditDestinations).await?;
        let latest = Scan::<EventCursor>::newest_first(Paging::first(RECENT_EVENTS).window()?);
        let mut events = self.store.events(team, &HistoryQuery::default(), latest).await?.items;
        events.retain(|keyed| !keyed.event.is_erased());
        let verdicts = self.matching(filter, &events).await?;
        Ok(events.into_iter().zip(verdicts).collect())
    }

    pub(super) async fn matching(&self, filter: Option<&Filter>, events: &[KeyedEvent]) -> Result<Vec<bool>> {
        let Some(filter) = filter else { return Ok(vec![true; events.len()]) };
        let (pattern, mut verdicts) = (Arc::new(filter.compile()?), Vec::new());
        for event in events {
            verdicts.push(self.store.matches(&pattern, event.clone()).await?);
        }
        Ok(verdicts)
    }
}
