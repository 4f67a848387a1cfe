//! Turning entries of the inbox into history, and into the queue what is still pending.
use super::order::Keys;
use super::{COLUMNS, Fate, Outcome, Pending};
use crate::model::delivery::BEHIND_ANOTHER;
use crate::model::id::DeliveryId;
use crate::model::time::Time;
use crate::store::Result;
use crate::store::db::{Tx, params};
use crate::store::inbox::Entry;
use std::collections::HashMap;

impl Tx {
    /// An entry that is gone from the inbox was erased or is filed already.
    /// Takes out of `outcomes`, and returns, those that it wrote.
    pub(super) async fn file<'a>(
        &mut self,
        entries: &[Entry],
        outcomes: &mut HashMap<DeliveryId, &'a Outcome>,
        now: Time,
    ) -> Result<Vec<&'a Outcome>> {
        let taken = self.take_entries(entries.iter().map(|entry| (entry.key(), entry.ticket))).await?;
        let taken: Vec<_> =
            entries.iter().zip(taken).filter_map(|(entry, taken)| taken.then_some(entry)).collect();
        if let Self::Sqlite(_) = self {
            let list = "INSERT INTO outhook.team_events
                VALUES ($1, $2, coalesce((SELECT type FROM outhook.events WHERE id = $2), ''))";
            let events = taken.iter().filter_map(|entry| Some(params![entry.team, entry.event_id?]));
            self.execute_each(list, events.collect()).await?;
        }

        let mut deliveries: Vec<_> = taken.iter().flat_map(|entry| entry.deliveries()).collect();
        // Rows that arrive in the order of their keys fill each page of an index, and write it once.
        deliveries.sort_unstable_by_key(|delivery| delivery.id);
        let (mut written, mut history, mut pending) = (Vec::new(), Vec::new(), Vec::new());
        for delivery in deliveries {
            let outcome = outcomes.remove(&delivery.id);
            let (mut failed_at, mut failure) = (None, None);
            match outcome.map(|outcome| &outcome.fate) {
                None => pending.push(delivery),
                Some(&Fate::RetryAt(due_at)) => {
                    pending.push(Pending { due_at, tries: 1, generation: 1, ..delivery })
                }
                Some(Fate::Failed(reason)) => (failed_at, failure) = (Some(now), reason.as_ref()),
                Some(Fate::Delivered) => {}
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
        self.insert_rows(into, history, false).await?;
        self.enqueue(pending).await.map(|()| written)
    }

    async fn enqueue(&mut self, mut pending: Vec<Pending>) -> Result<()> {
        let ordered = self.lock_ordered(pending.iter().map(|delivery| delivery.destination)).await?;
        let is_ordered = |delivery: &Pending| ordered.contains(&delivery.destination);
        let places = self
            .places(pending.iter().filter(|one| is_ordered(one)).map(|one| one.event_id).collect())
            .await?;
        let place =
            |delivery: &Pending| places.get(&delivery.event_id).copied().filter(|_| is_ordered(delivery));
        let keys: Keys = pending.iter().filter_map(|one| Some((one.destination, place(one)?.0))).collect();
        let mut has_head = self.keys_with_a_head(&keys).await?;

        pending.sort_by_cached_key(|delivery| place(delivery).map(|(_, ticket)| ticket));
        let row = |delivery: Pending| {
            let Pending {
                id, event_id, team, destination, bytes, due_at, started_at, tries, generation, ..
            } = delivery;
            let (key, ticket) = place(&delivery).unzip();
            let due_at = if key.is_some_and(|key| !has_head.insert((destination, key))) {
                BEHIND_ANOTHER
            } else {
                due_at
            };
            params![
                id,
                event_id,
                team,
                destination,
                bytes,
                due_at,
                started_at,
                tries,
                generation,
                key,
                ticket
            ]
        };
        let rows = pending.into_iter().map(row).collect();
        self.insert_rows(&format!("outhook.queue ({COLUMNS}, ticket)"), rows, false).await
    }
}
