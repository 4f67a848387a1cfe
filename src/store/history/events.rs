//! Reading a team's events.
use super::payload::Payload;
use super::periods::{between, millisecond, overlap};
use super::search::Search;
use super::summaries::SearchTerm;
use crate::model::delivery::EventFilter;
use crate::model::event::{Event, EventCursor, KeyedEvent, Labels};
use crate::model::id::{EventId, TeamId};
use crate::model::page::{Page, Window};
use crate::model::time::Time;
use crate::store::db::{FromRow, Row, Value, params};
use crate::store::listing::Conditions;
use crate::store::{Result, Store};
use std::cmp::Reverse;
use std::collections::HashMap;

/// An event and its position.
type Placed = (EventId, i64);

/// What an [`Event`] is read from.
fn event_columns() -> String {
    let payload = Payload::COLUMNS;
    format!(
        "id, team_id, type, created_at, occurred_at, {payload}, from_sql, ordering_key, traceparent, content_type"
    )
}

pub(super) fn sizes() -> String {
    format!("SELECT id, {} FROM outhook.events WHERE id = ANY($1)", Payload::BYTES)
}

pub(super) fn events_where(condition: &str) -> String {
    let event = event_columns();
    format!("SELECT {event}, dedupe_key, channels, tags, ordering_key FROM outhook.events WHERE {condition}")
}

impl FromRow for Event {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (id, team_id, event_type, created_at, occurred_at, Payload { data, message }, from_sql) =
            FromRow::from_row(row)?;
        let (ordering_key, traceparent) = (row.take()?, row.take_traceparent()?);
        Ok(Self {
            is_test: false,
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
            content_type: row.take()?,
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

    /// Those that are not deleted and can be read, whatever their team.
    pub async fn events_to_send(&self, ids: impl IntoIterator<Item = EventId>) -> Result<Vec<Event>> {
        let sql = format!("SELECT {} FROM outhook.events WHERE id = ANY($1)", event_columns());
        self.db.readable_by_ids(&sql, Value::texts(ids)).await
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
            .page(listed, |&(id, position, _)| EventCursor { id, position });
        let ids: Vec<_> = page.items.iter().map(|(id, ..)| *id).collect();
        let mut items: Vec<KeyedEvent> =
            self.history.by_ids(&events_where("id = ANY($1)"), Value::texts(ids.iter().copied())).await?;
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
        let (mut tx, mut created) = (self.history.snapshot().await?, between(filter.since, filter.until));
        let mut keyed: Option<EventId> = None;
        if let Some(key) = &filter.dedupe_key {
            let by_key = "SELECT id FROM outhook.events WHERE team_id = $1 AND dedupe_key = $2";
            keyed = tx.optional(by_key, params![team, key]).await?;
            let Some(id) = keyed else { return Ok(Vec::new()) };
            created = overlap(&created, &millisecond(id.created_at()));
        }
        let (cursor_at, count) =
            (window.after.map_or(Time::MAX, |after| after.id.created_at()), window.limit + 1);
        let mut found = Vec::new();
        for search in self.event_searches(team, filter, keyed) {
            found.extend(search.all(&mut tx, overlap(&created, &millisecond(cursor_at))).await?);
            found.extend(
                search.newest_milliseconds(&mut tx, created.start..created.end.min(cursor_at), count).await?,
            );
        }
        let place = |&(id, position): &Placed| (id.created_at(), position, id);
        found.retain(|event| {
            window.after.is_none_or(|after| place(event) < place(&(after.id, after.position)))
        });
        found.sort_unstable_by_key(|event| Reverse(place(event)));
        found.dedup();
        found.truncate(count);

        let sizes: HashMap<EventId, usize> = tx
            .all(&sizes(), vec![Value::texts(found.iter().map(|(id, _)| *id))])
            .await?
            .into_iter()
            .collect();
        Ok(found.into_iter().filter_map(|(id, position)| Some((id, position, *sizes.get(&id)?))).collect())
    }

    /// One for the filed events, and one for those in the inbox if the first could miss them: until it is filed, an
    /// event is in no summary, and on SQLite not listed under its team.
    fn event_searches(
        &self,
        team: TeamId,
        filter: &EventFilter,
        only: Option<EventId>,
    ) -> Vec<Search<Placed>> {
        let (has_tag, has_channel) = self.db.either(
            (
                "EXISTS (SELECT 1 FROM outhook.events AS e, json_each(e.tags) WHERE e.id = listed.id AND value = {})",
                "EXISTS (SELECT 1 FROM outhook.events AS e, json_each(e.channels) WHERE e.id = listed.id AND value = {})",
            ),
            ("tags::jsonb ? {}", "channels::jsonb ? {}"),
        );
        let (matching, params) = Conditions::default()
            .and("team_id =", team)
            .and_some("type =", filter.event_type.as_ref())
            .and_some("id =", only)
            .and_filled(has_tag, filter.tag.as_ref())
            .and_filled(has_channel, filter.channel.as_ref())
            .into_clause();
        let search = |from: &str, subjects| Search {
            team,
            select: format!(
                "SELECT id, (SELECT ticket FROM outhook.events WHERE id = listed.id) FROM {from} AS listed
                 WHERE {matching} AND id >= :low AND id < :high ORDER BY id DESC"
            ),
            params: params.clone(),
            table: "team_events",
            subjects,
            created_at: |(id, _): &Placed| id.created_at(),
        };
        let subjects = [
            filter.event_type.clone().map(SearchTerm::Type),
            filter.channel.clone().map(SearchTerm::Channel),
            filter.tag.clone().map(SearchTerm::Tag),
        ];
        let subjects: Vec<_> = subjects.into_iter().flatten().collect();
        let inbox = self.db.either(
            "(SELECT event_id AS id, team_id, (SELECT type FROM outhook.events WHERE id = event_id) AS type
              FROM outhook.inbox WHERE team_key = substr($1, 9))",
            "(SELECT event.* FROM outhook.inbox, LATERAL (
                  SELECT id, team_id, type, channels, tags FROM outhook.events WHERE id = event_id OFFSET 0
              ) AS event WHERE team_key = substr($1, 9))",
        );
        let unfiled = self.db.either(true, !subjects.is_empty()).then(|| search(inbox, Vec::new()));
        unfiled
            .into_iter()
            .chain([search(self.db.either("outhook.team_events", "outhook.events"), subjects)])
            .collect()
    }
}
