//! Reading a team's events.
use crate::model::delivery::EventFilter;
use crate::model::event::{Event, KeyedEvent};
use crate::model::id::{EventId, TeamId};
use crate::model::page::{Page, Window};
use crate::store::db::{FromRow, Row, Value, params};
use crate::store::listing::Conditions;
use crate::store::{Result, Store};

/// What an [`Event`] is read from.
const EVENT_COLUMNS: &str = "id, team_id, type, created_at, occurred_at, data, message, from_sql";

fn events_where(condition: &str) -> String {
    format!("SELECT {EVENT_COLUMNS}, dedupe_key FROM outhook.events WHERE {condition}")
}

impl FromRow for Event {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (id, team_id, event_type, created_at, occurred_at, data, message, from_sql) =
            FromRow::from_row(row)?;
        Ok(Self { id, team_id, event_type, created_at, occurred_at, data, message, from_sql })
    }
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

    /// Those that are not erased and can be read, whatever their team.
    pub async fn events_to_send(&self, ids: impl IntoIterator<Item = EventId>) -> Result<Vec<Event>> {
        let sql = format!("SELECT {EVENT_COLUMNS} FROM outhook.events WHERE id = ANY($1)");
        self.db.by_ids(&sql, Value::texts(ids)).await
    }

    /// Sizes are read first, so that a page of large events is cut before it is in memory.
    pub async fn events(
        &self,
        team: TeamId,
        filter: &EventFilter,
        window: Window<EventId>,
    ) -> Result<Page<KeyedEvent>> {
        let _turn = self.history_turns.take(team).await?;
        let (page, params) = Conditions::default()
            .and("team_id =", team)
            .and_some("type =", filter.event_type.as_ref())
            .page_between(window, filter.since, filter.until);
        // SQLite lists an event under its team only once it is filed.
        let unfiled = format!(
            "UNION ALL SELECT * FROM (SELECT id FROM (
                 SELECT id, e.team_id, type FROM outhook.inbox CROSS JOIN outhook.events AS e ON id = event_id
                 WHERE team_key = substr($1, 9)
             ) {page})"
        );
        let sizes = format!(
            "SELECT id, (SELECT octet_length(data) + coalesce(octet_length(message), 0) FROM outhook.events WHERE id = listed.id)
             FROM (SELECT * FROM (SELECT id FROM outhook.team_events {page}) AS filed {}) AS listed ORDER BY id DESC",
            self.db.either(unfiled.as_str(), ""),
        );
        let sizes: Vec<(EventId, usize)> = self.history.all_readable(&sizes, params).await?;
        let page = window.within_bytes(sizes.iter().map(|(_, bytes)| *bytes)).page(sizes, |(id, _)| *id);
        let ids = Value::texts(page.items.iter().map(|(id, _)| *id));
        let items =
            self.db.all_readable(&events_where("id = ANY($1) ORDER BY id DESC"), params![ids]).await?;
        Ok(Page { items, next_cursor: page.next_cursor })
    }
}
