//! Filing entries in the leader's place, so that a person can act on deliveries that would have no rows yet.
use super::replay::retry_on_deadlock;
use crate::model::id::{DeliveryId, TeamId};
use crate::model::time::Time;
use crate::store::db::{ToValue, Tx, params};
use crate::store::history::summaries::SummaryChanges;
use crate::store::inbox::{Entry, Ticket};
use crate::store::{Result, Store, TeamKey};
use std::collections::{BTreeSet, HashMap};

const ENTRIES_IN_A_STEP: usize = 50;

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
    pub(super) async fn file_ahead(&self, team: Option<TeamId>, now: Time) -> Result<()> {
        let key = |otherwise: &str| team.map_or(otherwise.to_value(), |team| TeamKey::of(team).to_value());
        let (mut from, through) = (key(""), key("~"));
        let newest = "SELECT max(ticket) FROM outhook.inbox WHERE team_key BETWEEN $1 AND $2";
        let Some::<Ticket>(newest) = self.bulk.one(newest, params![from, through]).await? else {
            return Ok(());
        };
        let oldest = format!(
            "SELECT {} FROM outhook.inbox WHERE team_key BETWEEN $1 AND $2 AND ticket + 0 <= $3 AND event_id IS NOT NULL
             ORDER BY team_key, ticket LIMIT $4",
            Entry::COLUMNS
        );
        loop {
            let entries: Vec<Entry> =
                self.bulk.all_readable(&oldest, params![from, through, newest, ENTRIES_IN_A_STEP]).await?;
            let Some(last) = entries.last() else { return Ok(()) };
            from = last.key().to_value();
            retry_on_deadlock(|| self.file_as_pending(&entries, now)).await?;
        }
    }

    async fn file_as_pending(&self, entries: &[Entry], now: Time) -> Result<()> {
        let (mut tx, mut summaries) = (self.bulk.begin().await?, SummaryChanges::default());
        tx.find_by_key_alone().await?;
        tx.file(entries, &mut HashMap::new(), &mut summaries, now).await?;
        let lanes =
            BTreeSet::from_iter(entries.iter().flat_map(Entry::deliveries).map(|delivery| delivery.lane()));
        for (team, destination) in lanes {
            tx.leave_note(team, destination).await?;
        }
        tx.summarise(summaries).await?;
        tx.commit().await
    }
}

impl Tx {
    /// Files one entry, if it is still in the inbox. That is out of its turn, so the caller has to end its deliveries.
    pub(in crate::store) async fn file_one(
        &mut self,
        team: TeamId,
        ticket: Ticket,
        summaries: &mut SummaryChanges,
        now: Time,
    ) -> Result<()> {
        let read =
            format!("SELECT {} FROM outhook.inbox WHERE team_key = $1 AND ticket = $2", Entry::COLUMNS);
        let entry: Vec<Entry> = self.all(&read, params![TeamKey::of(team), ticket]).await?;
        self.file(&entry, &mut HashMap::new(), summaries, now).await.map(drop)
    }
}
