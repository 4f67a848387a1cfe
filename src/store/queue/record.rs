//! The leader's one write: filing entries of the inbox, and recording what came of deliveries.
//! Making it twice changes nothing.
use super::effects::Effects;
use super::{COLUMNS, Pending};
use crate::model::attempt::Attempt;
use crate::model::id::{DeliveryId, DestinationId, TeamId};
use crate::model::time::Time;
use crate::store::db::{Tx, Value, params};
use crate::store::inbox::Entry;
use crate::store::leases::Term;
use crate::store::{Result, Store};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// Tables here swing in size faster than their statistics, so every row is found by its key.
pub(super) const BY_KEY_ALONE: &str = "SELECT count(set_config(method, 'off', TRUE))
    FROM unnest(ARRAY['enable_seqscan', 'enable_bitmapscan', 'enable_hashjoin', 'enable_mergejoin']) AS method";

#[derive(Clone)]
pub struct Outcome {
    pub delivery: Pending,
    pub attempt: Option<Attempt>,
    pub fate: Fate,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    Delivered,
    RetryAt(Time),
    /// With the reason, unless the attempt says it all.
    Failed(Option<String>),
}

#[derive(Clone, Default)]
pub struct Batch {
    pub entries: Vec<Entry>,
    /// Of these entries' deliveries, and of queued ones.
    pub outcomes: Vec<Outcome>,
    pub effects: Vec<(TeamId, DestinationId, Effects)>,
}

pub enum Recording {
    /// With the deliveries whose failure changed nothing, as they were sent again or ended meanwhile.
    Written { superseded: Vec<Pending> },
    /// The term is over, and nothing was written.
    Refused,
}

impl Store {
    pub async fn record(&self, term: Term, batch: &Arc<Batch>, now: Time) -> Result<Recording> {
        let shared = batch.clone();
        let write = move |mut tx: Tx| async move {
            if !tx.hold_term(term).await? {
                return Ok((tx, Recording::Refused));
            }
            let superseded = tx.record(&shared, now).await?;
            Ok((tx, Recording::Written { superseded }))
        };
        let recording = self.db.write().await?.transact(write).await;
        self.edits.note(batch.effects.iter().map(|(team, ..)| *team));
        recording
    }
}

impl Tx {
    /// The lock makes a successor wait for this commit. SQLite's file lock cannot pass on while its holder lives.
    async fn hold_term(&mut self, term: Term) -> Result<bool> {
        let Self::Postgres(_) = self else { return Ok(true) };
        let sql = format!(
            "SELECT ({BY_KEY_ALONE}) FROM outhook.leases
             WHERE partition = $1 AND term = $2 AND expires_at > outhook.now() FOR KEY SHARE"
        );
        Ok(self.optional::<i64>(&sql, params![term.partition, term.number]).await?.is_some())
    }

    async fn record(&mut self, batch: &Batch, now: Time) -> Result<Vec<Pending>> {
        let mut unwritten = batch.outcomes.iter().map(|outcome| (outcome.delivery.id, outcome)).collect();
        let filed = self.file(&batch.entries, &mut unwritten, now).await?;
        let queued = batch.outcomes.iter().filter(|outcome| unwritten.contains_key(&outcome.delivery.id));
        let (applied, unapplied) = self.apply_to_queue(queued.collect(), now).await?;
        let late = self.apply_late(&unapplied).await?;

        let ended = filed.iter().chain(&applied).filter(|outcome| matches!(outcome.fate, Fate::Failed(_)));
        self.note_given_up(ended.map(|outcome| (outcome.delivery.team, outcome.delivery.destination)), now)
            .await?;
        self.apply_effects(&batch.effects, now).await?;

        let attempt = |Outcome { delivery, attempt, .. }: &Outcome| {
            let Attempt { id, started_at, duration_ms, status, error, shape, signed_with, response } =
                attempt.as_ref()?;
            Some(params![
                delivery.id,
                *id,
                *started_at,
                *duration_ms,
                *status,
                *error,
                *shape,
                *signed_with,
                *response
            ])
        };
        let into = "outhook.attempts (delivery_id, id, started_at, duration_ms, status, error, shape, signed_with, response)";
        self.insert_rows(into, filed.into_iter().chain(applied).filter_map(attempt).collect(), false).await?;
        self.insert_rows(into, late.into_iter().filter_map(attempt).collect(), true).await?;
        let failures = unapplied.iter().filter(|outcome| outcome.fate != Fate::Delivered);
        Ok(failures.map(|outcome| outcome.delivery).collect())
    }

    /// Turns entries into history, and into the queue what is still pending. One that is gone from the inbox was
    /// erased or is filed already. Takes out of `outcomes`, and returns, those that it wrote.
    pub(super) async fn file<'a>(
        &mut self,
        entries: &[Entry],
        outcomes: &mut HashMap<DeliveryId, &'a Outcome>,
        now: Time,
    ) -> Result<Vec<&'a Outcome>> {
        let taken = self.take_entries(entries.iter().map(|entry| (entry.key(), entry.ticket)));
        let taken: Vec<_> =
            entries.iter().zip(taken.await?).filter_map(|(entry, taken)| taken.then_some(entry)).collect();
        if let Self::Sqlite(_) = self {
            let index = "INSERT INTO outhook.team_events VALUES ($1, $2, coalesce((SELECT type FROM outhook.events WHERE id = $2), ''))";
            let events = taken.iter().filter_map(|entry| Some(params![entry.team, entry.event_id?]));
            self.execute_each(index, events.collect()).await?;
        }

        let mut deliveries: Vec<_> = taken.iter().flat_map(|entry| entry.deliveries()).collect();
        // Rows that arrive in the order of their keys fill each page of an index, and write it once.
        deliveries.sort_unstable_by_key(|delivery| delivery.id);
        let (mut written, mut history, mut queue) = (Vec::new(), Vec::new(), Vec::new());
        for Pending { id, event_id, team, destination, bytes, due_at, started_at, .. } in deliveries {
            let outcome = outcomes.remove(&id);
            let queued = |due_at: Time, tries: u32| {
                params![id, event_id, team, destination, bytes, due_at, started_at, tries, tries]
            };
            let (mut failed_at, mut failure) = (None, None);
            match outcome.map(|outcome| &outcome.fate) {
                None => queue.push(queued(due_at, 0)),
                Some(Fate::RetryAt(time)) => queue.push(queued(*time, 1)),
                Some(Fate::Failed(reason)) => (failed_at, failure) = (Some(now), reason.as_ref()),
                Some(Fate::Delivered) => {}
            }
            history.push(params![id, event_id, team, destination, failed_at, failure]);
            written.extend(outcome);
        }
        let into = "outhook.deliveries (id, event_id, team_id, destination_id, failed_at, failure)";
        self.insert_rows(into, history, false).await?;
        self.insert_rows(&format!("outhook.queue ({COLUMNS})"), queue, false).await?;
        Ok(written)
    }

    /// Returns those that applied, and the rest. A 2xx ends a delivery even if it was asked for again meanwhile.
    async fn apply_to_queue<'a>(
        &mut self,
        outcomes: Vec<&'a Outcome>,
        now: Time,
    ) -> Result<(Vec<&'a Outcome>, Vec<&'a Outcome>)> {
        let (mut ending, mut retrying) = ((Vec::new(), Vec::new()), (Vec::new(), Vec::new()));
        for outcome in outcomes {
            let Pending { id, generation, .. } = outcome.delivery;
            match outcome.fate {
                Fate::Delivered => ending.extend([(outcome, params![id, None::<i64>])]),
                Fate::Failed(_) => ending.extend([(outcome, params![id, generation])]),
                Fate::RetryAt(time) => retrying.extend([(outcome, params![id, generation, time])]),
            }
        }
        let ended = self.change_rows(
            "DELETE FROM outhook.queue WHERE id = $1 AND generation = coalesce($2, generation)",
            "DELETE FROM outhook.queue USING unnest($1, $2) WITH ORDINALITY AS given (delivery, seen, place)
             WHERE id = delivery AND generation = coalesce(seen, generation) RETURNING place",
            ending.1,
        );
        let ended = ending.0.into_iter().zip(ended.await?);
        let retried = self.change_rows(
            "UPDATE outhook.queue SET due_at = $3, tries = tries + 1, generation = generation + 1
             WHERE id = $1 AND generation = $2",
            "UPDATE outhook.queue SET due_at = retry_at, tries = tries + 1, generation = generation + 1
             FROM unnest($1, $2, $3) WITH ORDINALITY AS given (delivery, seen, retry_at, place)
             WHERE id = delivery AND generation = seen RETURNING place",
            retrying.1,
        );
        let (mut applied, mut unapplied, mut failed) = (Vec::new(), Vec::new(), Vec::new());
        for (outcome, did_apply) in ended.chain(retrying.0.into_iter().zip(retried.await?)) {
            if did_apply && let Fate::Failed(reason) = &outcome.fate {
                failed.push(params![outcome.delivery.id, now, *reason]);
            }
            if did_apply { &mut applied } else { &mut unapplied }.push(outcome);
        }
        self.execute_each("UPDATE outhook.deliveries SET failed_at = $2, failure = $3 WHERE id = $1", failed)
            .await?;
        Ok((applied, unapplied))
    }

    /// For outcomes that found no row in the queue to change. Returns those whose delivery has not been erased.
    async fn apply_late<'a>(&mut self, outcomes: &[&'a Outcome]) -> Result<Vec<&'a Outcome>> {
        if outcomes.is_empty() {
            return Ok(Vec::new());
        }
        // Only this lock keeps an attempt from outliving a delivery that is being erased.
        let lock = "SELECT id FROM outhook.deliveries WHERE id = ANY($1) FOR UPDATE";
        let ids = Value::texts(outcomes.iter().map(|outcome| outcome.delivery.id));
        let kept: HashSet<DeliveryId> = self.all(lock, vec![ids]).await?.into_iter().collect();
        // A chore may have given up on one while its request was in flight.
        let delivered = outcomes.iter().filter(|outcome| outcome.fate == Fate::Delivered);
        self.clear_failures(Value::texts(delivered.map(|outcome| outcome.delivery.id))).await?;
        Ok(outcomes.iter().copied().filter(|outcome| kept.contains(&outcome.delivery.id)).collect())
    }

    pub(super) async fn clear_failures(&mut self, deliveries: Value) -> Result<()> {
        // Written so that the index of failed deliveries cannot stand in for the key.
        let sql = "UPDATE outhook.deliveries SET failed_at = NULL, failure = NULL WHERE id = ANY($1) AND coalesce(failed_at, 0) != 0";
        self.execute(sql, vec![deliveries]).await.map(drop)
    }
}
