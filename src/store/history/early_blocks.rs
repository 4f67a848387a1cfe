//! Summarising the events from before there were tickets. The migration leaves that to a chore, as publishes wait for it.
//! Their blocks are periods, numbered down from 0, and searches read whatever is older than the earliest.
use super::summaries::{BLOCK_SIZE, Block, Labelled, SummaryChanges};
use crate::model::id::{DestinationId, EventId, Id, TeamId};
use crate::model::time::Time;
use crate::store::db::{Readable, Tx, params};
use crate::store::{Result, Store};
use std::collections::{HashMap, HashSet};

impl Store {
    /// Makes one more block. False when none is left to make.
    pub async fn summarise_early_events(&self) -> Result<bool> {
        if self.db.read().await?.earliest_block().await?.0 == Time::EPOCH {
            return Ok(false);
        }
        self.db.write().await?.transact(async |mut tx| tx.add_early_block().await.map(|()| (tx, true))).await
    }
}

impl Tx {
    /// When it starts, and its number.
    pub(super) async fn earliest_block(&mut self) -> Result<(Time, Block)> {
        self.one("SELECT starts_at, block FROM outhook.early_blocks ORDER BY starts_at LIMIT 1", params![])
            .await
    }

    /// The blocks of those that have one. No block is made until this transaction ends, so it misses none.
    pub(super) async fn early_blocks(&mut self, events: Vec<EventId>) -> Result<HashMap<EventId, Block>> {
        if events.is_empty() {
            return Ok(HashMap::new());
        }
        self.lock_early_blocks().await?;
        let block = |at| {
            format!(
                "SELECT block FROM outhook.early_blocks WHERE starts_at <= {at} ORDER BY starts_at DESC LIMIT 1"
            )
        };
        let for_sqlite = format!("SELECT $1, block FROM ({})", block("$2"));
        let for_postgres = format!(
            "SELECT id, block FROM unnest($1, $2) AS event (id, made_at), LATERAL ({}) AS found",
            block("made_at")
        );
        let rows = events.into_iter().map(|id| params![id, id.created_at()]).collect();
        Ok(self.select_for_rows(&for_sqlite, &for_postgres, rows).await?.into_iter().collect())
    }

    async fn lock_early_blocks(&mut self) -> Result<()> {
        let lock = "SELECT 1 FROM outhook.early_blocks ORDER BY starts_at DESC LIMIT 1 FOR UPDATE";
        self.one::<i64>(lock, params![]).await.map(drop)
    }

    async fn add_early_block(&mut self) -> Result<()> {
        self.lock_early_blocks().await?;
        let (end, next) = self.earliest_block().await?;
        let oldest = "SELECT id FROM outhook.events WHERE id < $1 ORDER BY id DESC LIMIT 1 OFFSET $2";
        let oldest: Option<EventId> =
            self.optional(oldest, params![EventId::first_at(end), BLOCK_SIZE]).await?;
        let (start, block) = (oldest.map_or(Time::EPOCH, EventId::created_at), next - 1);
        let period = params![EventId::first_at(start), EventId::first_at(end)];

        let events = format!(
            "SELECT team_id, {} FROM outhook.events WHERE id >= $1 AND id < $2 AND ticket IS NULL",
            Labelled::COLUMNS
        );
        let events: Vec<Readable<(TeamId, Labelled)>> = self.all(&events, period.clone()).await?;
        let (mut changes, mut counted) = (SummaryChanges::default(), HashSet::new());
        for (team, event) in events.into_iter().filter_map(|Readable(event)| event.ok()) {
            counted.insert(event.id);
            changes.count_event(block, team, event, 1);
        }
        let deliveries =
            "SELECT event_id, team_id, destination_id FROM outhook.deliveries WHERE id >= $1 AND id < $2";
        let deliveries: Vec<Readable<(EventId, (TeamId, DestinationId))>> =
            self.all(deliveries, period).await?;
        for (event, to) in deliveries.into_iter().filter_map(|Readable(delivery)| delivery.ok()) {
            if counted.contains(&event) {
                changes.count_delivery(block, to, event, 1);
            }
        }
        self.summarise(changes).await?;
        let add = "INSERT INTO outhook.early_blocks VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.execute(add, params![start, block]).await.map(drop)
    }
}
