//! A team's events, deliveries and attempts, read in either direction.
//!
//! What is not filed yet is read from the inbox first, since the history is where it goes.
use super::deliveries::by_status;
use super::events::{events_where, sizes};
use super::payload::ATTEMPT_COLUMNS;
use crate::model::delivery::{Delivery, DeliveryStatus};
use crate::model::event::KeyedEvent;
use crate::model::id::{AttemptId, DeliveryId, DestinationId, EventId, Id, TeamId};
use crate::model::page::{Page, Window};
use crate::model::scan::{AttemptFilter, AttemptKey, HistoryFilter, PlacedAttempt, Scan};
use crate::model::time::{MILLISECOND, Time};
use crate::store::db::{Value, params};
use crate::store::inbox::Entry;
use crate::store::listing::{Conditions, direction};
use crate::store::queue::Pending;
use crate::store::{Result, Store, TeamKey};
use std::collections::HashMap;

/// Within a millisecond deliveries do not sort as their events do, so this many more entries are read than a page needs.
const MOST_IN_A_MILLISECOND: usize = 4000;

impl Store {
    pub async fn scan_events(
        &self,
        team: TeamId,
        filter: &HistoryFilter,
        scan: Scan<EventId>,
    ) -> Result<Page<KeyedEvent>> {
        let _turn = self.history_turns.take(team).await?;
        let mut ids = Vec::new();
        for (table, key, owner) in [
            ("inbox", "event_id", Conditions::default().and("team_key =", TeamKey::of(team))),
            ("team_events", "id", Conditions::default().and("team_id =", team)),
        ] {
            let matching = self.of_events(owner, key, filter).between::<EventId>(key, filter);
            let (page, params) = matching.scan(key, scan);
            let sql = format!("SELECT {key} FROM outhook.{table} AS listed {page}");
            ids.extend(self.history.all::<EventId>(&sql, params).await?);
        }
        let page = self.with_events(scan.pick(ids, |id| *id), |id| *id, |id| *id).await?;
        Ok(page.map(|(_, event)| event))
    }

    /// A destination's deliveries, each with its event.
    pub async fn scan_deliveries(
        &self,
        (team, destination): (TeamId, DestinationId),
        (filter, status): (&HistoryFilter, Option<DeliveryStatus>),
        scan: Scan<DeliveryId>,
        now: Time,
    ) -> Result<Page<(Delivery, KeyedEvent)>> {
        let _turn = self.history_turns.take(team).await?;
        let mut unfiled = Vec::new();
        if status.is_none_or(|status| status == DeliveryStatus::Pending) {
            let mut waiting = self.scan_inbox((team, destination), filter, scan).await?;
            let one_more = Scan { window: Window { limit: scan.window.limit + 1, ..scan.window }, ..scan };
            waiting = one_more.pick(waiting, |one| one.id).items;
            unfiled = self.describe_unfiled(team, &waiting, now).await?;
        }
        let (table, has_status) = by_status(status, filter.looks_at_events());
        let owner = Conditions::default().and("team_id =", team).and("destination_id =", destination);
        let matching = self.of_events(owner, "event_id", filter).between::<DeliveryId>("id", filter);
        let (page, params) = matching.always(has_status).scan("id", scan);
        let mut tx = self.history.snapshot().await?;
        let ids = tx.all(&format!("SELECT id FROM outhook.{table} AS listed {page}"), params).await?;
        let mut deliveries = tx.describe_deliveries(team, ids, now).await?;
        drop(tx);
        deliveries.append(&mut unfiled);
        self.with_events(scan.pick(deliveries, |one| one.id), |one| one.event_id, |one| one.id).await
    }

    /// At least a page's worth, in no order.
    async fn scan_inbox(
        &self,
        (team, destination): (TeamId, DestinationId),
        filter: &HistoryFilter,
        Scan { window, ascending }: Scan<DeliveryId>,
    ) -> Result<Vec<Pending>> {
        let from = |at| EventId::first_at(if ascending { at } else { at + MILLISECOND });
        let owner = Conditions::default()
            .and("team_key =", TeamKey::of(team))
            .and("recipients LIKE", format!("%{destination}%"))
            .and_some(
                if ascending { "event_id >=" } else { "event_id <" },
                window.after.map(|id| from(id.created_at())),
            );
        let window = Window::<EventId> { limit: window.limit + 2 * MOST_IN_A_MILLISECOND, after: None };
        let matching = self.of_events(owner, "event_id", filter).between::<EventId>("event_id", filter);
        let (page, params) = matching.scan("event_id", Scan { window, ascending });
        // An entry may name a thousand recipients, and only this one matters.
        let columns = Entry::COLUMNS.replace("recipients", &format!("'{destination}'"));
        let entries: Vec<Entry> = self
            .history
            .all(&format!("SELECT {columns} FROM outhook.inbox AS listed {page}"), params)
            .await?;
        Ok(entries.iter().flat_map(Entry::deliveries).collect())
    }

    /// An event's attempts run by their time. A destination's run by delivery first, as no index has their times.
    pub async fn scan_attempts(
        &self,
        team: TeamId,
        filter: &AttemptFilter,
        scan: Scan<AttemptKey>,
    ) -> Result<Page<PlacedAttempt>> {
        let _turn = self.history_turns.take(team).await?;
        let (direction, beyond) = direction(scan.ascending);
        let after = scan.window.after;
        let (owner, order) = match filter.event {
            // Naming the team too could make the planner walk all its deliveries.
            Some(event) => {
                let owner = Conditions::default().and("event_id =", event);
                (owner.and_each(&format!("id {beyond} ?"), after.map(|key| params![key.1])), String::new())
            }
            None => {
                let clause = format!("delivery {beyond}= ? AND (delivery, id) {beyond} (?, ?)");
                let owner = Conditions::default().and("team_id =", team);
                let owner = owner.and_each(&clause, after.map(|key| params![key.0, key.0, key.1]));
                (owner, format!("delivery {direction},"))
            }
        };
        let statuses = filter.statuses.as_ref().map(|range| params![range.start, range.end]);
        let (matching, mut params) = self
            .of_events(owner, "event_id", &filter.history)
            .between::<AttemptId>("id", &filter.history)
            .and_some("delivery <", filter.history.until.map(DeliveryId::first_at))
            .and_some("id =", filter.id)
            .and_some("destination_id =", filter.destination)
            .and_some("(error IS NULL) =", filter.succeeded)
            .and_each("coalesce(status, 0) >= ? AND coalesce(status, 0) < ?", statuses)
            .into_clause();
        params.extend(params![scan.window.rows_to_read()]);
        let sql = format!(
            "SELECT delivery, event_id, destination_id, {ATTEMPT_COLUMNS}
             FROM (SELECT id AS delivery, event_id, team_id, destination_id FROM outhook.deliveries) AS listed
             CROSS JOIN outhook.attempts WHERE delivery_id = delivery AND {matching}
             ORDER BY {order} id {direction} LIMIT ${}",
            params.len()
        );
        let rows = self.history.all(&sql, params).await?.into_iter();
        let place = |(delivery, event, destination, attempt)| PlacedAttempt {
            delivery,
            event,
            destination,
            attempt,
            url: None,
        };
        Ok(scan.window.page(rows.map(place).collect(), PlacedAttempt::key))
    }

    pub async fn attempts_with_events(
        &self,
        team: TeamId,
        page: Page<PlacedAttempt>,
    ) -> Result<Page<(PlacedAttempt, KeyedEvent)>> {
        let _turn = self.history_turns.take(team).await?;
        self.with_events(page, |attempt| attempt.event, PlacedAttempt::key).await
    }

    /// Gives each row its event. Sizes are read first, so that a page of large events is cut before it is in memory.
    async fn with_events<T, K: ToString>(
        &self,
        mut page: Page<T>,
        event_of: impl Fn(&T) -> EventId,
        key: impl Fn(&T) -> K,
    ) -> Result<Page<(T, KeyedEvent)>> {
        let ids = |page: &Page<T>| Value::texts(page.items.iter().map(&event_of));
        let sizes: HashMap<EventId, usize> =
            self.history.by_ids(&sizes(), ids(&page)).await?.into_iter().collect();
        let sizes = page.items.iter().map(|row| sizes.get(&event_of(row)).copied().unwrap_or(0));
        let window = Window::<K> { limit: page.items.len(), after: None }.within_bytes(sizes);
        let cut = window.page(std::mem::take(&mut page.items), key);
        let page = Page { items: cut.items, next_cursor: cut.next_cursor.or(page.next_cursor) };

        let events: Vec<KeyedEvent> = self.history.by_ids(&events_where("id = ANY($1)"), ids(&page)).await?;
        let events: HashMap<_, _> = events.into_iter().map(|keyed| (keyed.event.id, keyed)).collect();
        let join = |row| events.get(&event_of(&row)).cloned().map(|event| (row, event));
        Ok(Page { items: page.items.into_iter().filter_map(join).collect(), next_cursor: page.next_cursor })
    }

    /// Narrows `listed` to the rows whose event, in the column `key`, has the filter's type and labels.
    fn of_events(&self, conditions: Conditions, key: &str, filter: &HistoryFilter) -> Conditions {
        let has = |list: &str| {
            let items = self.db.either(
                format!("json_each(e.{list})"),
                format!("json_array_elements_text(e.{list}::json) AS value"),
            );
            format!(
                "(SELECT 1 FROM outhook.events AS e, {items} WHERE e.id = listed.{key} AND value = ? LIMIT 1) = 1"
            )
        };
        let types = (!filter.types.is_empty()).then(|| vec![Value::texts(&filter.types)]);
        conditions
            .and_each(&format!("(SELECT type FROM outhook.events WHERE id = listed.{key}) = ANY(?)"), types)
            .and_each(&has("channels"), filter.channel.as_ref().map(|channel| params![channel]))
            .and_each(&has("tags"), filter.tag.as_ref().map(|tag| params![tag]))
    }
}

impl Conditions {
    /// An ID begins with its creation time.
    fn between<I: Id>(self, key: &str, filter: &HistoryFilter) -> Self {
        let (since, until) = (filter.since.unwrap_or(Time::EPOCH), filter.until.unwrap_or(Time::MAX));
        self.and_each(
            &format!("{key} >= ? AND {key} < ?"),
            Some(params![I::first_at(since), I::first_at(until)]),
        )
    }
}
