//! Reading a team's events.
use super::payload::{EVENT_COLUMNS, Payload, StoredEvent};
use super::search::{Search, of_event};
use crate::model::event::{Event, KeyedEvent, Labels};
use crate::model::history::{EventKey, HistoryQuery};
use crate::model::id::{EventId, TeamId};
use crate::model::json::read_leniently;
use crate::model::page::{Page, Scan, Window};
use crate::store::db::{FromRow, Row, Tx, Value, params};
use crate::store::listing::Conditions;
use crate::store::{Result, Store};
use std::collections::HashMap;

fn events_where(condition: &str) -> String {
    format!("SELECT {EVENT_COLUMNS}, channels, tags, ordering_key FROM outhook.events WHERE {condition}")
}

impl FromRow for Labels {
    fn from_row(row: &mut Row) -> Result<Self> {
        let list = |json: Option<String>| read_leniently(json?.as_bytes());
        Ok(Self { channels: list(row.take()?), tags: list(row.take()?), ordering_key: row.take()? })
    }
}

impl Store {
    pub async fn event(&self, team: TeamId, id: EventId) -> Result<Option<KeyedEvent>> {
        let rows = self.db.all(&events_where("id = $1 AND team_id = $2"), params![id, team]).await?;
        Ok(self.open_keyed(rows).await?.pop())
    }

    async fn open_keyed(&self, rows: Vec<(StoredEvent, Labels)>) -> Result<Vec<KeyedEvent>> {
        let opened = self.open_events(rows).await?;
        opened.into_iter().map(|(_, event, labels)| Ok(KeyedEvent { event: event?, labels })).collect()
    }

    /// Those that are not deleted and can be read, whatever their team. None for one that cannot be decrypted, which a
    /// key or a restore may yet mend.
    pub async fn events_to_send(
        &self,
        ids: impl IntoIterator<Item = EventId>,
    ) -> Result<HashMap<EventId, Option<Event>>> {
        let sql = format!("SELECT {EVENT_COLUMNS} FROM outhook.events WHERE id = ANY($1)");
        let rows: Vec<StoredEvent> = self.db.readable_by_ids(&sql, Value::texts(ids)).await?;
        let opened = self.open_events(rows.into_iter().map(|row| (row, ())).collect()).await?;
        if let Some(error) = opened.iter().find_map(|(_, event, ())| event.as_ref().err()) {
            tracing::error!(%error, "deliveries have to wait");
        }
        Ok(opened.into_iter().map(|(id, event, ())| (id, event.ok())).collect())
    }

    pub async fn events<K: EventKey>(
        &self,
        team: TeamId,
        query: &HistoryQuery,
        scan: Scan<K>,
    ) -> Result<Page<KeyedEvent>> {
        let (mut tx, _turn) = self.read_history(team).await?;
        let mut query = query.clone();
        if let Some(key) = &query.dedupe_key {
            let by_key = "SELECT id FROM outhook.events WHERE team_id = $1 AND dedupe_key = $2";
            let Some(id) = tx.optional(by_key, params![team, key]).await? else { return Ok(Page::default()) };
            query.event = Some(id);
        }
        let (cursor, count) = (scan.window.after.map(|after| after.id().created_at()), scan.window.limit + 1);
        let mut keys = Vec::new();
        for search in searches(&tx, team, &query, scan.ascending) {
            let found = search.whole_milliseconds(&mut tx, query.created(), cursor, count).await?;
            keys.extend(found.into_iter().map(|(id, position)| K::new(id, position)));
        }
        let page = self.join_events(&mut tx, scan.pick(keys, |key| *key), |key| (key.id(), *key)).await?;
        Ok(page.map(|(_, event)| event))
    }

    /// Gives each row its event. `keys` has that event's ID, and the row's place in its list.
    pub async fn with_events<T, K: ToString>(
        &self,
        team: TeamId,
        page: Page<T>,
        keys: impl Fn(&T) -> (EventId, K),
    ) -> Result<Page<(T, KeyedEvent)>> {
        let (mut tx, _turn) = self.read_history(team).await?;
        self.join_events(&mut tx, page, keys).await
    }

    /// Sizes are read first, so that a page of large events is cut before it is in memory.
    async fn join_events<T, K: ToString>(
        &self,
        tx: &mut Tx,
        Page { items, next_cursor }: Page<T>,
        keys: impl Fn(&T) -> (EventId, K),
    ) -> Result<Page<(T, KeyedEvent)>> {
        let ids = |rows: &[T]| vec![Value::texts(rows.iter().map(|row| keys(row).0))];
        let sizes = format!("SELECT id, {} FROM outhook.events WHERE id = ANY($1)", Payload::BYTES);
        let sizes: HashMap<EventId, usize> = tx.all(&sizes, ids(&items)).await?.into_iter().collect();
        let sizes = items.iter().map(|row| sizes.get(&keys(row).0).copied().unwrap_or(0));
        let window = Window::<K>::first(items.len()).within_bytes(sizes);
        let cut = window.page(items, |row| keys(row).1);

        let rows = tx.all(&events_where("id = ANY($1)"), ids(&cut.items)).await?;
        let events = self.open_keyed(rows).await?;
        let events: HashMap<_, _> = events.into_iter().map(|keyed| (keyed.event.id, keyed)).collect();
        let join = |row| events.get(&keys(&row).0).cloned().map(|event| (row, event));
        Ok(Page {
            items: cut.items.into_iter().filter_map(join).collect(),
            next_cursor: cut.next_cursor.or(next_cursor),
        })
    }
}

/// For each event's ID and position. One for the filed events, and one for those in the inbox if the first could miss
/// them: until it is filed, an event is in no summary, and on SQLite not listed under its team.
fn searches(tx: &Tx, team: TeamId, query: &HistoryQuery, ascending: bool) -> Vec<Search<(EventId, i64)>> {
    let is_sqlite = matches!(tx, Tx::Sqlite(_));
    let column =
        |name: &str| if is_sqlite && name != "type" { of_event("listed.id", name) } else { name.into() };
    let search = |from: &str, subjects| {
        let owned = Conditions::default().and("team_id =", team).and_some("id =", query.event);
        let select = format!("SELECT id, {} FROM {from} AS listed", of_event("listed.id", "ticket"));
        let select = owned.labelled(tx, query, column).walk(&select, "id", ascending);
        Search {
            team,
            ascending,
            select,
            table: "team_events",
            subjects,
            created_at: |(id, _): &(EventId, _)| id.created_at(),
        }
    };
    let (filed, inbox) = if is_sqlite {
        let inbox =
            "(SELECT event_id AS id, team_id, (SELECT type FROM outhook.events WHERE id = event_id) AS type
            FROM outhook.inbox WHERE team_key = substr($1, 9))";
        ("outhook.team_events", inbox)
    } else {
        let inbox = "(SELECT event.* FROM outhook.inbox, LATERAL (
                SELECT id, team_id, type, channels, tags FROM outhook.events WHERE id = event_id OFFSET 0
            ) AS event WHERE team_key = substr($1, 9))";
        ("outhook.events", inbox)
    };
    let subjects = query.subjects();
    let unfiled = (is_sqlite || !subjects.is_empty()).then(|| search(inbox, Vec::new()));
    unfiled.into_iter().chain([search(filed, subjects)]).collect()
}
