//! Giving a destination the stored events that it has no delivery of, oldest first and in short transactions.
use super::Pending;
use super::replay::{MOST_IN_A_MILLISECOND, retry_on_deadlock};
use crate::model::audit::AuditEntry;
use crate::model::destination::Destination;
use crate::model::id::{DeliveryId, DestinationId, EventId, Id, TeamId};
use crate::model::selection::Selection;
use crate::model::time::{MILLISECOND, Time};
use crate::store::db::{Tx, Value, params};
use crate::store::history::payload::Payload;
use crate::store::history::summaries::{Labelled, SummaryChanges, block_of};
use crate::store::inbox::Ticket;
use crate::store::{Result, Store};
use std::collections::HashSet;

/// Events looked at, and so at most replayed, in one step.
const STEP: usize = 500;

/// An event, its ticket and its size.
type Missed = (EventId, Ticket, usize);

impl Store {
    /// Returns how many deliveries it made. A delivery's ID follows from its event, so none is made twice.
    /// Leaves out events that the operator has withdrawn, and those whose payload is erased.
    pub async fn replay(
        &self,
        entry: &AuditEntry,
        to: &Destination,
        selection: &Selection,
        is_dry_run: bool,
        now: Time,
    ) -> Result<u64> {
        let _turn = self.bulk_turns.take(to.team_id).await?;
        self.file_ahead(Some(to.team_id), now).await?;
        let (mut after, mut count) = (EventId::first_at(selection.created.start), 0);
        while let Some((last, missed)) = self.next_missed(to, selection, after).await? {
            count += if is_dry_run || missed.is_empty() {
                missed.len() as u64
            } else {
                retry_on_deadlock(|| {
                    self.add_deliveries((to.team_id, to.id), missed.clone(), (entry, count), now)
                })
                .await?
            };
            after = last;
        }
        Ok(count)
    }

    /// The last event that it looked at, and those to replay. None at the end of the selection.
    async fn next_missed(
        &self,
        to: &Destination,
        selection: &Selection,
        after: EventId,
    ) -> Result<Option<(EventId, Vec<Missed>)>> {
        let mut tx = self.bulk.snapshot().await?;
        let list = "SELECT id FROM outhook.team_events WHERE team_id = $1 AND id > $2 AND id < $3 ORDER BY id LIMIT $4";
        let end = EventId::first_at(selection.created.end);
        let mut ids: Vec<EventId> = tx.all(list, params![to.team_id, after, end, STEP]).await?;
        if let Some(&last) = ids.last().filter(|_| to.ordered || to.is_pulled()) {
            // IDs within a millisecond are in no order, and a step's earliest of each key is due at once.
            let end = EventId::first_at(last.created_at() + MILLISECOND);
            ids.extend(tx.all::<EventId>(list, params![to.team_id, last, end, MOST_IN_A_MILLISECOND]).await?);
        }
        let Some(&last) = ids.last() else { return Ok(None) };
        // An event that was committed late may still be in the inbox, with its delivery in its entry.
        let lacking = format!(
            "SELECT {}, ticket, {} FROM outhook.events AS e
             WHERE id = ANY($1) AND NOT {}
                 AND (
                     SELECT 1 FROM outhook.deliveries WHERE event_id = e.id AND (destination_id = $2 OR is_withdrawn) LIMIT 1
                 ) IS NULL
                 AND (
                     SELECT 1 FROM outhook.inbox
                     WHERE team_key = substr(e.team_id, 9) AND ticket = e.ticket AND recipients LIKE '%' || $2 || '%'
                 ) IS NULL",
            Labelled::COLUMNS, Payload::BYTES, Payload::IS_ERASED
        );
        let lacking: Vec<(Labelled, Ticket, usize)> =
            tx.all(&lacking, params![Value::texts(ids), to.id]).await?;
        let wanted = lacking.into_iter().filter(|(event, ..)| {
            selection.takes(&event.event_type) && to.wants(&event.event_type, &event.channels)
        });
        Ok(Some((last, wanted.map(|(event, ticket, bytes)| (event.id, ticket, bytes)).collect())))
    }

    async fn add_deliveries(
        &self,
        to: (TeamId, DestinationId),
        missed: Vec<Missed>,
        (entry, before): (&AuditEntry, u64),
        now: Time,
    ) -> Result<u64> {
        let entry = entry.clone();
        let write = move |mut tx: Tx| async move {
            let added = tx.add_deliveries(to, missed, now).await?;
            tx.audit(entry.counting(before + added)).await.map(|()| (tx, added))
        };
        self.bulk.write().await?.transact(write).await
    }
}

impl Tx {
    async fn add_deliveries(
        &mut self,
        to @ (team, destination): (TeamId, DestinationId),
        missed: Vec<Missed>,
        now: Time,
    ) -> Result<u64> {
        self.find_by_key_alone().await?;
        // With this lock no event is erased under the statements below.
        let lock = format!(
            "SELECT id FROM outhook.events WHERE id = ANY($1) AND NOT {} ORDER BY id FOR UPDATE",
            Payload::IS_ERASED
        );
        let kept = self.all(&lock, vec![Value::texts(missed.iter().map(|(id, ..)| *id))]).await?;
        let kept: HashSet<EventId> = kept.into_iter().collect();
        let pending = |&(event_id, ticket, bytes): &Missed| Pending {
            id: DeliveryId::derived(event_id, destination),
            event_id,
            team,
            destination,
            bytes,
            due_at: now,
            started_at: now,
            tries: 0,
            generation: 0,
            order_key: None,
            ticket: Some(ticket),
        };
        let mut deliveries: Vec<_> =
            missed.iter().filter(|(id, ..)| kept.contains(id)).map(pending).collect();
        deliveries.sort_unstable_by_key(|delivery| delivery.id);

        // Another process may be replaying the same events.
        let insert = |rows| {
            format!(
                "INSERT INTO outhook.deliveries (id, event_id, team_id, destination_id) {rows} ON CONFLICT DO NOTHING RETURNING id"
            )
        };
        let rows = deliveries.iter().map(|it| params![it.id, it.event_id, team, destination]).collect();
        let (for_sqlite, for_postgres) =
            (insert("VALUES ($1, $2, $3, $4)"), insert("SELECT * FROM unnest($1, $2, $3, $4)"));
        let added: HashSet<DeliveryId> =
            self.select_for_rows(&for_sqlite, &for_postgres, rows).await?.into_iter().collect();
        deliveries.retain(|delivery| added.contains(&delivery.id));
        let mut summaries = SummaryChanges::default();
        for (event, ticket) in deliveries.iter().filter_map(|it| Some((it.event_id, it.ticket?))) {
            summaries.count_delivery(block_of(ticket), to, event, 1);
        }
        let busy_keys = self.enqueue(deliveries).await?;
        self.let_earlier_go_first(&busy_keys, now).await?;
        self.leave_note(team, destination).await?;
        self.summarise(summaries).await.map(|()| added.len() as u64)
    }
}
