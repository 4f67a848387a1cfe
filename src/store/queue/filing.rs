//! Turning entries of the inbox into history, and into the queue what is still pending.
use super::locks::Locked;
use super::order::Keys;
use super::{COLUMNS, Fate, Outcome, Pending};
use crate::model::delivery::BEHIND_ANOTHER;
use crate::model::id::{DeliveryId, DestinationId};
use crate::model::time::Time;
use crate::store::db::{Tx, Value, params};
use crate::store::history::summaries::{Labelled, SummaryChanges, block_of};
use crate::store::inbox::{Entry, Ticket};
use crate::store::{Result, Store};
use std::collections::{HashMap, HashSet};

impl Store {
    /// The tickets of `held_back`, and of those of `entries` that an ordered destination has to get after one of them.
    pub async fn followers(&self, held_back: &[Entry], entries: &[Entry]) -> Result<HashSet<Ticket>> {
        let mut all: Vec<_> = held_back.iter().chain(entries).collect();
        all.sort_by_key(|entry| entry.ticket);
        let mut tx = self.db.read().await?;
        let recipients = Value::texts(HashSet::<_>::from_iter(
            all.iter().flat_map(|entry| entry.recipients.iter().copied()),
        ));
        let ordered = "SELECT id FROM outhook.destinations WHERE id = ANY($1) AND ordered";
        let ordered: HashSet<DestinationId> = tx.all(ordered, vec![recipients]).await?.into_iter().collect();
        let places = tx.places(all.iter().filter_map(|entry| entry.event_id).collect()).await?;

        let (mut waiting, mut closed) =
            (HashSet::from_iter(held_back.iter().map(|entry| entry.ticket)), Keys::new());
        for entry in all {
            let Some((key, _)) = entry.event_id.and_then(|event| places.get(&event)) else { continue };
            let keys: Keys =
                entry.recipients.iter().filter(|to| ordered.contains(to)).map(|to| (*to, *key)).collect();
            if waiting.contains(&entry.ticket) || !closed.is_disjoint(&keys) {
                waiting.insert(entry.ticket);
                closed.extend(keys);
            }
        }
        Ok(waiting)
    }
}

impl Tx {
    /// An entry that is gone from the inbox was erased or is filed already.
    /// Takes out of `outcomes`, and returns, those that it wrote.
    /// It takes the transaction's locks on destinations: those that the entries and outcomes need, and `also_locked`.
    pub(super) async fn file<'a>(
        &mut self,
        entries: &[Entry],
        outcomes: &mut HashMap<DeliveryId, &'a Outcome>,
        also_locked: Vec<DestinationId>,
        summaries: &mut SummaryChanges,
        now: Time,
    ) -> Result<(Vec<&'a Outcome>, Locked)> {
        self.mark_mismatched(entries).await?;
        let mut taken = self.take_entries(entries.iter().map(|entry| (entry.key(), entry.ticket))).await?;
        let taken: Vec<_> = entries.iter().filter(|entry| taken.remove(&entry.ticket)).collect();
        self.list_under_teams(&taken, summaries).await?;

        let mut deliveries = Vec::from_iter(
            taken.iter().flat_map(|entry| entry.all_deliveries().map(|it| (it, entry.mismatch.as_deref()))),
        );
        // Rows that arrive in the order of their keys fill each page of an index, and write it once.
        deliveries.sort_unstable_by_key(|(delivery, _)| delivery.id);
        let (mut written, mut history, mut pending) = (Vec::new(), Vec::new(), Vec::new());
        let mut mismatches = Vec::new();
        for (delivery, mismatch) in deliveries {
            let outcome = outcomes.remove(&delivery.id);
            let (mut failed_at, mut failure) = (None, None);
            match outcome.map(|outcome| &outcome.fate) {
                None if let Some(reason) = mismatch => {
                    (failed_at, failure) = (Some(now), Some(reason));
                    mismatches.push((delivery.lane(), reason));
                }
                None => pending.push(delivery),
                Some(&Fate::RetryAt(due_at)) => pending.push(Pending {
                    due_at,
                    tries: outcome.is_some_and(|it| it.attempt.is_some()).into(),
                    generation: 1,
                    ..delivery
                }),
                Some(Fate::Failed(reason)) => (failed_at, failure) = (Some(now), reason.as_deref()),
                Some(Fate::Delivered | Fate::Cancelled) => {}
            }
            if let Some(block) = delivery.ticket.map(block_of) {
                let summary = summaries.count_delivery(block, delivery.lane(), delivery.event_id, 1);
                outcome
                    .and_then(Outcome::succeeded_at)
                    .into_iter()
                    .for_each(|time| summary.note_success(time));
            }
            history.push(params![
                delivery.id,
                delivery.event_id,
                delivery.team,
                delivery.destination,
                failed_at,
                failure
            ]);
            written.extend(outcome);
        }
        let into = "outhook.deliveries (id, event_id, team_id, destination_id, failed_at, failure)";
        self.insert_rows(into, history, "").await?;
        // A delivery that was healthy from the start touches nothing that hangs on its destination.
        let troubled = written.iter().filter(|outcome| outcome.fate != Fate::Delivered);
        let changed = troubled.chain(outcomes.values()).map(|outcome| outcome.delivery.destination);
        let always: Vec<_> =
            changed.chain(mismatches.iter().map(|((_, to), _)| *to)).chain(also_locked).collect();
        let locked =
            self.lock_destinations(always, Vec::from_iter(pending.iter().map(|it| it.destination))).await?;
        self.note_mismatches(mismatches, now).await?;
        self.enqueue(pending, &locked).await.map(|_| (written, locked))
    }

    async fn mark_mismatched(&mut self, entries: &[Entry]) -> Result<()> {
        let events = Vec::from_iter(entries.iter().filter_map(|it| it.mismatch.as_ref().and(it.event_id)));
        if events.is_empty() {
            return Ok(());
        }
        let events = Value::texts(events);
        self.lock_events(events.clone()).await?;
        let mark = "UPDATE outhook.events SET mismatched = TRUE WHERE id = ANY($1)";
        self.execute(mark, vec![events]).await.map(drop)
    }

    async fn list_under_teams(&mut self, entries: &[&Entry], summaries: &mut SummaryChanges) -> Result<()> {
        let entries: HashMap<_, _> =
            entries.iter().filter_map(|entry| Some((entry.event_id?, entry))).collect();
        if entries.is_empty() {
            return Ok(());
        }
        let read = format!("SELECT {} FROM outhook.events WHERE id = ANY($1)", Labelled::COLUMNS);
        let events: Vec<Labelled> = self.all(&read, vec![Value::texts(entries.keys().copied())]).await?;
        if let Self::Sqlite(_) = self {
            let rows =
                events.iter().map(|event| params![entries[&event.id].team, event.id, event.event_type]);
            self.insert_rows("outhook.team_events", rows.collect(), "").await?;
        }
        for event in events {
            let entry = entries[&event.id];
            summaries.count_event(block_of(entry.ticket), entry.team, event, 1);
        }
        Ok(())
    }

    /// Returns those of their keys that had a delivery in the queue already.
    pub(super) async fn enqueue(&mut self, mut pending: Vec<Pending>, locked: &Locked) -> Result<Keys> {
        let is_ordered = |delivery: &Pending| locked.is_ordered(delivery.destination);
        let places = self
            .places(pending.iter().filter(|one| is_ordered(one)).map(|one| one.event_id).collect())
            .await?;
        let place =
            |delivery: &Pending| places.get(&delivery.event_id).copied().filter(|_| is_ordered(delivery));
        let keys: Keys = pending.iter().filter_map(|one| Some((one.destination, place(one)?.0))).collect();
        let had_head = self.keys_with_a_head(&keys).await?;
        let mut has_head = had_head.clone();

        pending.sort_by_cached_key(|delivery| place(delivery).map(|(_, ticket)| ticket));
        let row = |mut delivery: Pending| {
            (delivery.order_key, delivery.ticket) = place(&delivery).unzip();
            if delivery.order_key.is_some_and(|key| !has_head.insert((delivery.destination, key))) {
                delivery.due_at = BEHIND_ANOTHER;
            }
            params![..delivery, delivery.ticket]
        };
        let rows = pending.into_iter().map(row).collect();
        self.insert_rows(&format!("outhook.queue ({COLUMNS}, ticket)"), rows, "").await.map(|()| had_head)
    }
}
