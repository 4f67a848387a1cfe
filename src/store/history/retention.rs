//! Deleting events once they are old: by the installation's setting, or by their team's own.
use super::erasure::bytes_of_event;
use crate::model::id::{EventId, Id, TeamId};
use crate::model::time::Time;
use crate::model::time_span::TimeSpan;
use crate::store::db::walk::{Between, Page, Walks, ids_after};
use crate::store::db::{Tx, Value, params};
use crate::store::{Result, Store};
use std::collections::HashSet;

/// Whether event `e` has no delivery that is pending, or that failed after `$3`.
/// Scalar subqueries are never turned into joins, so each is a probe by key whatever the statistics say.
const IS_SETTLED: &str = "(
    SELECT 1 FROM outhook.deliveries AS d
    WHERE d.event_id = e.id AND (d.failed_at > $3 OR (SELECT 1 FROM outhook.queue WHERE id = d.id) = 1) LIMIT 1
) IS NULL AND (SELECT 1 FROM outhook.inbox WHERE team_key = substr(e.team_id, 9) AND ticket = e.ticket) IS NULL";

const OWN_RETENTION: &str = "(SELECT retain_for FROM outhook.teams WHERE id = e.team_id)";
/// Sorts after every ID.
const END: &str = "~";

#[derive(Clone, Copy)]
struct Ages {
    /// For teams with no `retain_for` of their own.
    created_before: Time,
    failed_before: Time,
    now: Time,
}

impl Store {
    /// One step of deleting the settled events that are old. Returns whether more may be waiting.
    pub async fn delete_old_events(
        &self,
        walks: &mut Walks,
        created_before: Time,
        failed_before: Time,
        now: Time,
    ) -> Result<bool> {
        let ages = Ages { created_before, failed_before, now };
        let any = "SELECT id FROM outhook.teams WHERE retain_for IS NOT NULL ORDER BY id LIMIT 1";
        let has_overrides = self.db.optional::<TeamId>(any, params![]).await?.is_some();
        // What some teams keep for longer lies at the start of the table, and is not to be read in every round.
        let (name, between, own) = match has_overrides {
            true => ("retention beside overrides", Between::GoesOn, OWN_RETENTION),
            false => ("retention", Between::Rests, "NULL"),
        };
        let old = format!(
            "SELECT id, CASE WHEN {own} IS NULL AND {IS_SETTLED} THEN {} END FROM outhook.events AS e
             WHERE id > $1 AND id < $4 ORDER BY id LIMIT $2",
            bytes_of_event()
        );
        let params = params![failed_before, EventId::first_at(created_before)];
        let read = |after, limit| ids_after(&self.db, &old, params, after, limit);
        let write = async move |tx: &mut Tx, ids| tx.erase_if_old(Value::texts(ids), own, ages).await;
        let mut has_more = walks.step_by(self, name, between, read, write).await?.is_some();
        if has_overrides {
            let read = |after, limit| self.next_old_by_team(ages, after, limit);
            let write = async move |tx: &mut Tx, places: Vec<String>| {
                let ids = Value::texts(places.iter().map(|place| split(place).1));
                tx.erase_if_old(ids, own, ages).await
            };
            has_more |= walks.step_by(self, "teams' retention", Between::Rests, read, write).await?.is_some();
        }
        Ok(has_more)
    }

    /// Goes through the teams that have a `retain_for`. A place is a team's ID, a space, and an event's or [`END`].
    /// A team with nothing to delete costs one probe.
    async fn next_old_by_team(
        &self,
        ages: Ages,
        after: Option<String>,
        limit: usize,
    ) -> Result<Page<String>> {
        let (last_team, last_event) = split(after.as_deref().unwrap_or_default());
        let teams = format!(
            "SELECT id, retain_for FROM outhook.teams WHERE retain_for IS NOT NULL AND id {} $1 ORDER BY id LIMIT $2",
            if last_event == END { ">" } else { ">=" }
        );
        let mut tx = self.db.snapshot().await?;
        let teams: Vec<(TeamId, TimeSpan)> = tx.all(&teams, params![last_team, limit]).await?;
        let first_kept = |span: &TimeSpan| EventId::first_at(ages.now - span.duration());
        let oldest =
            "SELECT team_id FROM outhook.team_events WHERE team_id = $1 AND id < $2 ORDER BY id LIMIT 1";
        let each = teams.iter().map(|(team, span)| params![*team, first_kept(span)]).collect();
        let with_old: HashSet<TeamId> = tx.look_up(oldest, each).await?.into_iter().collect();

        let old = format!(
            "SELECT id, (SELECT CASE WHEN {IS_SETTLED} THEN {} END FROM outhook.events AS e WHERE id = listed.id)
             FROM outhook.team_events AS listed WHERE team_id = $5 AND id > $1 AND id < $4 ORDER BY id LIMIT $2",
            bytes_of_event()
        );
        let mut page = Page::new();
        for (team, span) in teams {
            if with_old.contains(&team) && page.len() < limit {
                let after = if team.as_str() == last_team { last_event } else { "" };
                let params = params![after, limit - page.len(), ages.failed_before, first_kept(&span), team];
                let events: Page<String> = tx.all(&old, params).await?;
                page.extend(events.into_iter().map(|(event, bytes)| (format!("{team} {event}"), bytes)));
            }
            if page.len() >= limit {
                break;
            }
            page.push((format!("{team} {END}"), None));
        }
        Ok(page)
    }
}

fn split(place: &str) -> (&str, &str) {
    place.split_once(' ').unwrap_or_default()
}

impl Tx {
    /// `own` is SQL for the `retain_for` of the team of event `e`, which may have changed since the page was read.
    async fn erase_if_old(&mut self, ids: Value, own: &str, ages: Ages) -> Result<u64> {
        // A retry locks its event too, so what the second look sees stays so.
        self.lock_events(ids.clone()).await?;
        let again = format!("SELECT id, {own} FROM outhook.events AS e WHERE id = ANY($1) AND {IS_SETTLED}")
            .replace("$3", "$2");
        let settled: Vec<(EventId, Option<TimeSpan>)> =
            self.all(&again, params![ids, ages.failed_before]).await?;
        let old = settled.into_iter().filter(|(id, own)| {
            id.created_at() < own.as_ref().map_or(ages.created_before, |own| ages.now - own.duration())
        });
        self.erase_events(Value::texts(old.map(|(id, _)| id)), ages.now).await
    }
}
