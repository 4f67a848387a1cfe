//! Filing entries in the leader's place, so that a person can act on deliveries that would have no rows yet.
use crate::model::id::{DeliveryId, EventId, TeamId};
use crate::model::time::Time;
use crate::store::db::walk::ROW_BYTES;
use crate::store::db::{ToValue, Tx, params};
use crate::store::history::summaries::SummaryChanges;
use crate::store::inbox::{Arrival, Entry, Ticket};
use crate::store::{Result, Store, TeamKey};
use std::collections::HashMap;

impl Store {
    pub(super) async fn ensure_filed(&self, team: TeamId, delivery: DeliveryId, now: Time) -> Result<()> {
        let is_filed = "SELECT 1 FROM outhook.deliveries WHERE id = $1";
        if self.db.optional::<i64>(is_filed, params![delivery]).await?.is_none() {
            let _turn = self.bulk_turns.take(team).await?;
            self.file_ahead(Some(team), now).await?;
        }
        Ok(())
    }

    /// Files the events that are in the inbox now: one team's, or all.
    pub(in crate::store) async fn file_ahead(&self, team: Option<TeamId>, now: Time) -> Result<()> {
        let key = |otherwise: &str| team.map_or(otherwise.to_value(), |team| TeamKey::of(team).to_value());
        let (from, through) = (&key(""), &key("~"));
        let newest = "SELECT max(ticket) FROM outhook.inbox WHERE team_key BETWEEN $1 AND $2";
        let Some::<Ticket>(newest) = self.bulk.one(newest, params![*from, *through]).await? else {
            return Ok(());
        };
        let oldest = &format!(
            "SELECT {} FROM outhook.inbox WHERE team_key BETWEEN $1 AND $2 AND ticket + 0 <= $3 AND event_id IS NOT NULL
             ORDER BY team_key, ticket LIMIT $4",
            Arrival::columns()
        );
        let read = |after: Option<Entry>, limit: usize| async move {
            let from = after.map_or(from.clone(), |last| last.key().to_value());
            let arrivals = self.bulk.all_readable(oldest, params![from, *through, newest, limit]).await?;
            let entries = self.settled(arrivals).await?;
            self.encrypt_sql_publishes(&entries).await?;
            let bytes: Vec<_> =
                entries.iter().map(|entry| Some(entry.recipients.len() * ROW_BYTES)).collect();
            Ok(entries.into_iter().zip(bytes).collect())
        };
        let write = async move |tx: &mut Tx, entries: Vec<Entry>| {
            let mut summaries = SummaryChanges::default();
            tx.file(&entries, &mut HashMap::new(), Vec::new(), &mut summaries, now).await?;
            tx.leave_notes(entries.iter().flat_map(Entry::deliveries).map(|it| it.lane()).collect()).await?;
            tx.summarise(summaries).await
        };
        self.walk().finish(read, write).await
    }

    /// The event's entry, if that is still in the inbox.
    pub(in crate::store) async fn settled_entry(
        &self,
        team: TeamId,
        event: EventId,
    ) -> Result<Option<Entry>> {
        let ticket = "SELECT ticket FROM outhook.events WHERE id = $2";
        let read = format!(
            "SELECT {} FROM outhook.inbox WHERE team_key = $1 AND ticket = ({ticket})",
            Arrival::columns()
        );
        let found = self.db.all(&read, params![TeamKey::of(team), event]).await?;
        Ok(self.settled(found).await?.pop())
    }
}

impl Tx {
    /// Files one entry, if it is still in the inbox. That is out of its turn, so the caller has to end its deliveries.
    /// `settled` is what [`Store::settled_entry`] gave before this transaction.
    pub async fn file_one(
        &mut self,
        team: TeamId,
        ticket: Ticket,
        settled: Option<Entry>,
        summaries: &mut SummaryChanges,
        now: Time,
    ) -> Result<()> {
        let read =
            format!("SELECT {} FROM outhook.inbox WHERE team_key = $1 AND ticket = $2", Arrival::columns());
        let found: Option<Arrival> = self.optional(&read, params![TeamKey::of(team), ticket]).await?;
        let entry = Vec::from_iter(found.map(|found| settled.unwrap_or_else(|| found.unjudged())));
        let recipients = entry.iter().flat_map(|entry| entry.recipients.clone()).collect();
        self.file(&entry, &mut HashMap::new(), recipients, summaries, now).await.map(drop)
    }
}
