//! Reading a team's events.
use super::db::{FromRow, Row, Value, params};
use super::listing::Conditions;
use super::queue::EVENT_COLUMNS;
use super::{Result, Store};
use crate::model::delivery::EventFilter;
use crate::model::event::{Event, KeyedEvent};
use crate::model::id::{EventId, TeamId};
use crate::model::page::{Page, Window};

fn events_where(condition: &str) -> String {
    format!("SELECT {EVENT_COLUMNS}, dedupe_key FROM outhook.events WHERE {condition}")
}

impl FromRow for KeyedEvent {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self { event: Event::from_row(row)?, dedupe_key: row.take()? })
    }
}

impl Store {
    pub async fn event(&self, team: TeamId, id: EventId) -> Result<Option<KeyedEvent>> {
        self.db.optional(&events_where("id = $1 AND team_id = $2"), params![id, team]).await
    }

    /// Sizes are read first, so that a page of large events is cut before it is in memory.
    pub async fn events(
        &self,
        team: TeamId,
        filter: &EventFilter,
        window: Window<EventId>,
    ) -> Result<Page<KeyedEvent>> {
        let (page, params) = Conditions::default()
            .and("team_id =", team)
            .and_some("type =", filter.event_type.as_ref())
            .page_between(window, filter.since, filter.until);
        let sizes = format!(
            "SELECT id, octet_length(data) + coalesce(octet_length(message), 0) FROM outhook.events {page}"
        );
        let sizes: Vec<(EventId, usize)> = self.history.all(&sizes, params).await?;
        let page = window.within_bytes(sizes.iter().map(|(_, bytes)| *bytes)).page(sizes, |(id, _)| *id);
        let ids = Value::texts(page.items.iter().map(|(id, _)| *id));
        let items = self.db.all(&events_where("id = ANY($1) ORDER BY id DESC"), params![ids]).await?;
        Ok(Page { items, next_cursor: page.next_cursor })
    }
}
