//! The leader's one write: filing entries of the inbox, and recording what came of deliveries.
//! Making it twice changes nothing.
use super::effects::Effects;
use super::order::Keys;
use super::{OrderKey, Pending};
use crate::model::attempt::Attempt;
use crate::model::id::{DeliveryId, DestinationId, TeamId};
use crate::model::time::Time;
use crate::store::db::{Tx, Value, params};
use crate::store::history::payload::AttemptKeys;
use crate::store::history::summaries::SummaryChanges;
use crate::store::inbox::Entry;
use crate::store::leases::Term;
use crate::store::{Result, Store};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

#[derive(Clone)]
pub struct Outcome {
    pub delivery: Pending,
    pub attempt: Option<Attempt>,
    pub fate: Fate,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    Delivered,
    /// It counts as a try only if there was an attempt.
    RetryAt(Time),
    /// With the reason, unless the attempt says it all.
    Failed(Option<String>),
    /// No longer wanted. The operator hears nothing of it, and `recover` takes it only if asked to.
    Cancelled,
}

#[derive(Clone, Default)]
pub struct Batch {
    pub entries: Vec<Entry>,
    /// Of these entries' deliveries, and of queued ones.
    pub outcomes: Vec<Outcome>,
    pub effects: Vec<(TeamId, DestinationId, Effects)>,
}

impl Batch {
    pub fn size(&self) -> usize {
        self.entries.len() + self.outcomes.len() + self.effects.len()
    }

    /// Entries stay ahead of their outcomes.
    pub fn halves(mut self) -> [Self; 2] {
        let mut kept = self.size().div_ceil(2);
        let mut cut = |length: usize| {
            let at = kept.min(length);
            kept -= at;
            at
        };
        let second = Self {
            entries: self.entries.split_off(cut(self.entries.len())),
            outcomes: self.outcomes.split_off(cut(self.outcomes.len())),
            effects: self.effects.split_off(cut(self.effects.len())),
        };
        [self, second]
    }

    pub fn append(&mut self, other: Self) {
        self.entries.extend(other.entries);
        self.outcomes.extend(other.outcomes);
        self.effects.extend(other.effects);
    }
}

pub enum Recording {
    /// With the destinations that may have a delivery due which the batch does not tell of: one that a person
    /// sent again meanwhile, or the next of a key.
    Written { to_read_again: HashSet<(TeamId, DestinationId)> },
    /// The term is over, and nothing was written.
    Refused,
}

impl Store {
    /// With no term, for outcomes of requests that were still in flight when it was handed over. The next leader is told.
    pub async fn record(&self, term: Option<Term>, batch: &Arc<Batch>, now: Time) -> Result<Recording> {
        self.encrypt_sql_publishes(&batch.entries).await?;
        let tried = attempts(&batch.outcomes);
        let (shared, keys) = (batch.clone(), self.attempt_keys(&tried).await?);
        let write = async move |tx: &mut Tx| {
            if let Some(term) = term
                && !tx.hold_term(term).await?
            {
                return Ok(Recording::Refused);
            }
            let to_read_again = tx.record(&shared, &keys, now).await?;
            if term.is_none() {
                tx.leave_notes(shared.outcomes.iter().map(|one| one.delivery.lane()).collect()).await?;
            }
            Ok(Recording::Written { to_read_again })
        };
        let recording = self.db.write().await?.transact(write).await;
        self.edits.mark(batch.effects.iter().map(|(team, ..)| *team));
        recording
    }
}

impl Tx {
    /// The lock makes a successor wait for this commit. SQLite's file lock cannot pass on while its holder lives.
    async fn hold_term(&mut self, term: Term) -> Result<bool> {
        let Self::Postgres(_) = self else { return Ok(true) };
        let sql = "SELECT 1 FROM outhook.leases WHERE partition = $1 AND term = $2 AND expires_at > outhook.now() FOR KEY SHARE";
        Ok(self.optional::<i64>(sql, params![term.partition, term.number]).await?.is_some())
    }

    async fn record(
        &mut self,
        batch: &Batch,
        attempt_keys: &AttemptKeys,
        now: Time,
    ) -> Result<HashSet<(TeamId, DestinationId)>> {
        let mut unwritten = batch.outcomes.iter().map(|outcome| (outcome.delivery.id, outcome)).collect();
        let mut summaries = SummaryChanges::default();
        let affected = batch.effects.iter().map(|(_, destination, _)| *destination).collect();
        let (filed, locked) =
            self.file(&batch.entries, &mut unwritten, affected, &mut summaries, now).await?;
        let queued = batch.outcomes.iter().filter(|outcome| unwritten.contains_key(&outcome.delivery.id));
        let (applied, unapplied, keys) = self.apply_to_queue(queued.collect(), now).await?;
        self.free_keys(&keys, now).await?;
        let freed: HashSet<_> = keys.iter().map(|(destination, _)| *destination).collect();
        self.insert_late_attempts(attempt_keys, &attempts(unapplied.clone())).await?;
        self.deliver_late(&unapplied).await?;

        let ended = filed.iter().chain(&applied).filter(|outcome| matches!(outcome.fate, Fate::Failed(_)));
        self.note_given_up(ended.map(|outcome| outcome.delivery.lane()), now).await?;
        let cancelled = filed.iter().chain(&applied).filter(|outcome| outcome.fate == Fate::Cancelled);
        let cancelled = cancelled.map(|one| (one.delivery.id, one.delivery.team, one.delivery.destination));
        self.mark_cancelled(cancelled.collect(), true).await?;
        self.apply_effects(&batch.effects, &locked, now).await?;

        self.insert_attempts(attempt_keys, &attempts([&filed[..], &applied].concat())).await?;
        let unsummarised = filed.iter().filter(|outcome| outcome.fate != Fate::Delivered);
        self.note_latest_attempts(unsummarised.chain(&applied).chain(&unapplied).copied().collect()).await?;
        self.summarise(summaries).await?;
        // A head that someone else ended in flight has a successor, which was passed over while the key was busy.
        let failures =
            unapplied.iter().filter(|one| one.fate != Fate::Delivered || one.delivery.order_key.is_some());
        let freeing = applied.iter().filter(|outcome| freed.contains(&outcome.delivery.destination));
        Ok(failures.chain(freeing).map(|outcome| outcome.delivery.lane()).collect())
    }

    /// Returns those that applied, the rest, and the keys of those that ended.
    /// A 2xx ends a delivery even if it was asked for again meanwhile.
    async fn apply_to_queue<'a>(
        &mut self,
        outcomes: Vec<&'a Outcome>,
        now: Time,
    ) -> Result<(Vec<&'a Outcome>, Vec<&'a Outcome>, Keys)> {
        let (mut ending, mut retrying) = (Vec::new(), Vec::new());
        for Outcome { delivery: Pending { id, generation, .. }, fate, attempt } in &outcomes {
            match fate {
                Fate::Delivered => ending.push(params![*id, None::<i64>]),
                Fate::Failed(_) | Fate::Cancelled => ending.push(params![*id, *generation]),
                Fate::RetryAt(time) => {
                    retrying.push(params![*id, *generation, *time, u32::from(attempt.is_some())])
                }
            }
        }
        let ended = self.select_for_rows(
            "DELETE FROM outhook.queue WHERE id = $1 AND generation = coalesce($2, generation) RETURNING id, order_key",
            "DELETE FROM outhook.queue USING unnest($1, $2) AS given (delivery, seen)
             WHERE id = ANY(ARRAY[delivery]) AND generation = coalesce(seen, generation) RETURNING id, order_key",
            ending,
        );
        let mut changed: HashMap<DeliveryId, Option<OrderKey>> = ended.await?.into_iter().collect();
        let retried = self.select_for_rows(
            "UPDATE outhook.queue SET due_at = $3, tries = tries + $4, generation = generation + 1
             WHERE id = $1 AND generation = $2 RETURNING id",
            "UPDATE outhook.queue SET due_at = retry_at, tries = tries + tried, generation = generation + 1
             FROM unnest($1, $2, $3, $4) AS given (delivery, seen, retry_at, tried)
             WHERE id = ANY(ARRAY[delivery]) AND generation = seen RETURNING id",
            retrying,
        );
        changed.extend(retried.await?.into_iter().map(|id: DeliveryId| (id, None)));

        let (applied, unapplied): (Vec<_>, _) =
            outcomes.into_iter().partition(|one| changed.contains_key(&one.delivery.id));
        let failed = applied.iter().filter_map(|one| match &one.fate {
            Fate::Failed(reason) => Some(params![one.delivery.id, now, *reason]),
            _ => None,
        });
        let mark = "UPDATE outhook.deliveries SET failed_at = $2, failure = $3 WHERE id = $1";
        self.execute_each(mark, failed.collect()).await?;
        let keys = applied
            .iter()
            .filter_map(|one| Some((one.delivery.destination, changed[&one.delivery.id]?)))
            .collect();
        Ok((applied, unapplied, keys))
    }

    /// For outcomes that found no row in the queue to change: one may have been given up or cancelled while its
    /// request was in flight.
    async fn deliver_late(&mut self, outcomes: &[&Outcome]) -> Result<()> {
        let delivered = outcomes.iter().filter(|outcome| outcome.fate == Fate::Delivered);
        let delivered: Vec<_> = delivered.map(|outcome| outcome.delivery.id).collect();
        if delivered.is_empty() {
            return Ok(());
        }
        let delivered = Value::texts(delivered);
        self.clear_failures(delivered.clone()).await?;
        self.clear_cancellations(delivered).await
    }

    pub(super) async fn clear_failures(&mut self, deliveries: Value) -> Result<()> {
        // Written so that the index of failed deliveries cannot stand in for the key.
        let sql = "UPDATE outhook.deliveries SET failed_at = NULL, failure = NULL WHERE id = ANY($1) AND coalesce(failed_at, 0) != 0";
        self.execute(sql, vec![deliveries]).await.map(drop)
    }
}

fn attempts<'a>(outcomes: impl IntoIterator<Item = &'a Outcome>) -> Vec<(&'a Pending, &'a Attempt)> {
    outcomes.into_iter().filter_map(|outcome| Some((&outcome.delivery, outcome.attempt.as_ref()?))).collect()
}
