//! Reading a team's events.
use crate::model::delivery::EventFilter;
use crate::model::event::{Event, EventCursor, KeyedEvent, Labels};
use crate::model::id::{EventId, Id, TeamId};
use crate::model::page::{Page, Window};
use crate::model::time::Time;
use crate::store::db::{FromRow, Row, Value, params};
use crate::store::{Result, Store};
use std::time::Duration;

/// What an [`Event`] is read from.
const EVENT_COLUMNS: &str =
    "id, team_id, type, created_at, occurred_at, data, message, from_sql, ordering_key, traceparent";

fn events_where(condition: &str) -> String {
    format!(
        "SELECT {EVENT_COLUMNS}, dedupe_key, channels, tags, ordering_key FROM outhook.events WHERE {condition}"
    )
}

impl FromRow for Event {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (id, team_id, event_type, created_at, occurred_at, data, message, from_sql) =
            FromRow::from_row(row)?;
        let (ordering_key, traceparent) = (row.take()?, row.take_traceparent()?);
        Ok(Self {
            id,
            team_id,
            event_type,
            created_at,
            occurred_at,
            data,
            message,
            from_sql,
            ordering_key,
            traceparent,
        })
    }
}

impl FromRow for KeyedEvent {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (event, dedupe_key, channels, tags, ordering_key) = FromRow::from_row(row)?;
        // SQLite takes some JSON that is not Unicode, and such a tag must not hide its event.
        let list = |json: Option<String>| serde_json::from_str(&json?).ok();
        Ok(Self {
            event,
            dedupe_key,
            labels: Labels { channels: list(channels), tags: list(tags), ordering_key },
        })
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
        window: Window<EventCursor>,
    ) -> Result<Page<KeyedEvent>> {
        let _turn = self.history_turns.take(team).await?;
        let listed = self.list_events(team, filter, window).await?;
        let page = window
            .within_bytes(listed.iter().map(|(_, _, bytes)| *bytes))
            .page(listed, |&(id, position, _)| EventCursor { id, position: Some(position) });
        let ids: Vec<_> = page.items.iter().map(|(id, ..)| *id).collect();
        let mut items: Vec<KeyedEvent> =
            self.db.by_ids(&events_where("id = ANY($1)"), Value::texts(ids.iter().copied())).await?;
        items.sort_by_cached_key(|item| ids.iter().position(|id| *id == item.event.id));
        Ok(Page { items, next_cursor: page.next_cursor })
    }

    /// The ID, position and size of each event in the window.
    ///
    /// The index orders events by millisecond alone. So this reads the cursor's millisecond whole, and before it
    /// a page's worth and the rest of the millisecond that those end in, and sorts that much.
    async fn list_events(
        &self,
        team: TeamId,
        filter: &EventFilter,
        window: Window<EventCursor>,
    ) -> Result<Vec<(EventId, i64, usize)>> {
        let since = EventId::first_at(filter.since.unwrap_or(Time::EPOCH));
        let until = EventId::first_at(filter.until.unwrap_or(Time::MAX));
        let EventCursor { id, position } = window.after.unwrap_or(EventCursor { id: until, position: None });
        let its_millisecond = EventId::first_at(id.created_at());
        let before = position.map_or(id, |_| EventId::first_at(id.created_at() + Duration::from_millis(1)));
        let mut params = params![
            team,
            since,
            its_millisecond.min(until),
            before.min(until),
            window.rows_to_read(),
            position.unwrap_or(i64::MAX),
            id,
        ];
        params.extend(filter.event_type.iter().flat_map(|event_type| params![event_type]));

        let of_type = if filter.event_type.is_some() { "AND type = $8" } else { "" };
        let in_reach = format!(
            "id < $4 {of_type} AND id >= coalesce((
                 SELECT substr(id, 1, 8) FROM outhook.team_events WHERE team_id = $1 AND id >= $2 AND id < $3 {of_type}
                 ORDER BY id DESC LIMIT 1 OFFSET $5
             ), $2)"
        );
        // SQLite lists an event under its team only once it is filed.
        let unfiled = format!(
            "UNION ALL SELECT id, inbox.ticket FROM outhook.inbox AS inbox CROSS JOIN outhook.events ON id = event_id
             WHERE team_key = substr($1, 9) AND inbox.team_id = $1 AND {in_reach}"
        );
        let order = "ORDER BY substr(id, 1, 8) DESC, ticket DESC, id DESC";
        let sql = format!(
            "SELECT id, ticket,
                 (SELECT octet_length(data) + coalesce(octet_length(message), 0) FROM outhook.events WHERE id = listed.id)
             FROM (
                 SELECT id, ticket FROM (
                     SELECT id, coalesce((SELECT ticket FROM outhook.events WHERE id = filed.id), 0) AS ticket
                     FROM outhook.team_events AS filed WHERE team_id = $1 AND {in_reach} {}
                 ) AS near WHERE (substr(id, 1, 8), ticket, id) < (substr($7, 1, 8), $6, $7) {order} LIMIT $5
             ) AS listed {order}",
            self.db.either(unfiled.as_str(), ""),
        );
        self.history.all_readable(&sql, params).await
    }
}
