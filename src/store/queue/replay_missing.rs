//! Giving a destination the stored events that it has no delivery of, oldest first and in short transactions.
use super::Pending;
use super::in_order::{Listing, Placed, ids, page_of};
use crate::model::audit::AuditEntry;
use crate::model::destination::Destination;
use crate::model::id::{DeliveryId, DestinationId, TeamId};
use crate::model::selection::Selection;
use crate::model::time::Time;
use crate::store::db::walk::Page;
use crate::store::db::{Tx, Value, params};
use crate::store::history::payload::Payload;
use crate::store::history::summaries::{Labelled, SummaryChanges, block_of};
use crate::store::{Result, Store};
use std::collections::HashSet;

impl Store {
    /// Returns how many deliveries it made. A delivery's ID follows from its event, so none is made twice.
    /// Leaves out events that the operator has withdrawn, those whose payload is erased, and those that their schema forbids.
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
        let read = |after, limit| self.next_missed(to, selection, after, limit);
        let to = (to.team_id, to.id);
        let write =
            async move |tx: &mut Tx, missed| Ok(vec![to.0; tx.add_deliveries(to, missed, now).await?]);
        self.bulk_action(entry, is_dry_run, read, write).await
    }

    async fn next_missed(
        &self,
        to: &Destination,
        selection: &Selection,
        after: Option<Placed>,
        limit: usize,
    ) -> Result<Page<Placed>> {
        let mut tx = self.bulk.snapshot().await?;
        let rows = "outhook.team_events AS listed WHERE team_id = $6";
        let listing =
            Listing { rows, params: params![to.team_id], event_id: "id", created: &selection.created };
        let events = tx.next_in_order(listing, after, limit).await?;
        // An event that was committed late may still be in the inbox, unchecked or with its delivery in its entry.
        let lacking = format!(
            "SELECT {} FROM outhook.events AS e
             WHERE id = ANY($1) AND NOT {}
                 AND (
                     SELECT 1 FROM outhook.deliveries WHERE event_id = e.id AND (destination_id = $2 OR is_withdrawn) LIMIT 1
                 ) IS NULL
                 AND (
                     SELECT 1 FROM outhook.inbox
                     WHERE team_key = substr(e.team_id, 9) AND ticket = e.ticket
                         AND (schema_id IS NOT NULL OR recipients || coalesce(candidates, '') LIKE '%' || $2 || '%')
                 ) IS NULL",
            Labelled::COLUMNS, Payload::IS_ERASED
        );
        let lacking: Vec<Labelled> = tx.all(&lacking, params![ids(&events), to.id]).await?;
        let wanted = lacking.iter().filter(|event| {
            selection.takes(&event.event_type)
                && to.wants(&event.event_type, &event.channels)
                && !to.is_spared(&event.event_type, &event.tags)
        });
        let mut wanted = Vec::from_iter(wanted.map(|event| event.id));
        drop(tx);
        let forbidden = self.mismatching(to.team_id, Value::texts(wanted.iter().copied()), false).await?;
        let forbidden = HashSet::<_>::from_iter(forbidden);
        wanted.retain(|event| !forbidden.contains(event));
        if let Some(filter) = &to.filter {
            let sizes = format!("SELECT id, {} FROM outhook.events WHERE id = ANY($1)", Payload::BYTES);
            let sizes = self.bulk.all(&sizes, vec![Value::texts(wanted)]).await?;
            wanted = self.passing(filter, (to.team_id, to.id), sizes).await?;
        }
        Ok(page_of(events, wanted.iter().map(ToString::to_string).collect()))
    }
}

impl Tx {
    async fn add_deliveries(
        &mut self,
        to @ (team, destination): (TeamId, DestinationId),
        missed: Vec<Placed>,
        now: Time,
    ) -> Result<usize> {
        // With this lock no event is erased under the statements below.
        let lock = format!(
            "SELECT id, ticket, {} FROM outhook.events WHERE id = ANY($1) AND NOT {} ORDER BY id FOR UPDATE",
            Payload::BYTES,
            Payload::IS_ERASED
        );
        let kept = self.all(&lock, vec![ids(&missed)]).await?;
        let pending = |(event, ticket, bytes)| Pending {
            started_at: now,
            ..Pending::new(event, ticket, bytes, to, now)
        };
        let mut deliveries: Vec<_> = kept.into_iter().map(pending).collect();
        deliveries.sort_unstable_by_key(|delivery| delivery.id);

        // Another process may be replaying the same events.
        let into = "outhook.deliveries (id, event_id, team_id, destination_id)";
        let rows = deliveries.iter().map(|it| params![it.id, it.event_id, team, destination]).collect();
        let added: HashSet<DeliveryId> = self.insert_new(into, rows, "id").await?.into_iter().collect();
        deliveries.retain(|delivery| added.contains(&delivery.id));
        let mut summaries = SummaryChanges::default();
        for (event, ticket) in deliveries.iter().filter_map(|it| Some((it.event_id, it.ticket?))) {
            summaries.count_delivery(block_of(ticket), to, event, 1);
        }
        let locked = self.lock_destinations([], [destination]).await?;
        let busy_keys = self.enqueue(deliveries, &locked).await?;
        self.let_earlier_go_first(&busy_keys, now).await?;
        self.leave_note(team, destination).await?;
        self.summarise(summaries).await.map(|()| added.len())
    }
}
