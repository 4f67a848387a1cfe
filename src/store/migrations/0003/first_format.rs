//! The upgrade's step for what format 1 stored: events get tickets and summaries, and failed attempts get codes.
//!
//! Tickets are given newest first and count down from -1, since those from 1 on are taken.
use crate::model::id::TeamId;
use crate::store::Result;
use crate::store::db::walk::{ROW_BYTES, Walk};
use crate::store::db::{Db, Readable, Tx, Value, params};
use crate::store::history::payload::Payload;
use crate::store::history::summaries::{Labelled, SummaryChanges, block_of};
use crate::store::inbox::Ticket;
use std::collections::HashMap;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

/// From the words that format 1 had for each cause.
const GIVE_CODES: &str = "UPDATE outhook.attempts SET error_code = CASE
        WHEN status BETWEEN 300 AND 399 THEN 'redirect'
        WHEN status IS NOT NULL THEN 'http_status'
        WHEN error LIKE 'blocked by the address guard%' THEN 'blocked'
        WHEN error LIKE 'DNS lookup failed%' THEN 'dns'
        WHEN error LIKE 'could not connect%' THEN 'connect'
        WHEN error LIKE 'TLS handshake failed%no cipher is shared%' THEN 'no_shared_cipher'
        WHEN error LIKE 'TLS handshake failed%' THEN 'tls'
        WHEN error LIKE 'timed out: no connection%' THEN 'connect_timeout'
        WHEN error LIKE 'timed out%' THEN 'timeout'
        WHEN error LIKE 'the connection was closed%' THEN 'closed'
        WHEN error LIKE 'the reply was not valid HTTP%' THEN 'not_http'
        WHEN error LIKE 'the URL cannot be written%' THEN 'bad_url'
        ELSE 'unusable'
    END WHERE delivery_id = ANY($1) AND error IS NOT NULL AND error_code IS NULL";

pub async fn upgrade(db: &Db) -> Result<()> {
    if db.one::<usize>("SELECT rows_format FROM outhook.installation", params![]).await? > 1 {
        return Ok(());
    }
    // Processes that start together work out the same tickets, whichever of them are given already.
    let page = &format!(
        "SELECT id, ticket, {} + {ROW_BYTES} * (SELECT count(*) FROM outhook.deliveries WHERE event_id = e.id)
         FROM outhook.events AS e WHERE id < $1 ORDER BY id DESC LIMIT $2",
        Payload::BYTES
    );
    let lowest = &AtomicI64::new(0);
    let read = |before: Option<(String, Ticket)>, limit: usize| async move {
        let (before, mut last) = before.unwrap_or(("~".into(), 0));
        lowest.store(last, Relaxed);
        let events = db.snapshot().await?.all(page, params![before, limit]).await?;
        let place = |(id, ticket, bytes): (String, Option<Ticket>, usize)| {
            last = ticket.map_or(last - 1, |ticket| ticket.min(last));
            ((id, last), ticket.is_none().then_some(bytes))
        };
        Ok(events.into_iter().map(place).collect())
    };
    let write = async |tx: &mut Tx, events| tx.give_tickets(events).await;
    Walk::new(db).finish(read, write).await?;
    let left_over = "DELETE FROM outhook.summaries WHERE block = (SELECT min(block) FROM outhook.summaries) AND block < $1";
    while db.execute(left_over, params![block_of(lowest.load(Relaxed))]).await? > 0 {}
    db.execute("UPDATE outhook.installation SET rows_format = 2 WHERE rows_format = 1", params![])
        .await
        .map(drop)
}

impl Tx {
    async fn give_tickets(&mut self, tickets: Vec<(String, Ticket)>) -> Result<()> {
        // Processes take turns, so that none counts what another has.
        self.lock_installation().await?;
        let lacking = format!(
            "SELECT id, team_id, {} FROM outhook.events WHERE id = ANY($1) AND ticket IS NULL",
            Labelled::COLUMNS
        );
        let lacking = self.all(&lacking, vec![Value::texts(tickets.iter().map(|(id, _)| id))]).await?;
        let mut lacking: HashMap<String, Readable<(TeamId, Labelled)>> = lacking.into_iter().collect();
        let (mut given, mut blocks, mut changes) = (Vec::new(), HashMap::new(), SummaryChanges::default());
        for (id, ticket) in tickets {
            let Some(Readable(event)) = lacking.remove(&id) else { continue };
            let block = block_of(ticket);
            if block != block_of(ticket + 1) {
                // Format 2 cut these events into blocks by time, under the same numbers.
                self.execute("DELETE FROM outhook.summaries WHERE block = $1", params![block]).await?;
            }
            given.push(params![id, ticket]);
            if let Ok((team, event)) = event {
                blocks.insert(event.id, block);
                changes.count_event(block, team, event, 1);
            }
        }
        self.execute_each("UPDATE outhook.events SET ticket = $2 WHERE id = $1", given).await?;

        let ids = self.count_deliveries(&blocks, &mut changes, 1).await?;
        let keep_order =
            "UPDATE outhook.queue SET ticket = (SELECT ticket FROM outhook.events WHERE id = event_id)
            WHERE id = ANY($1) AND ticket IS NOT NULL";
        self.execute(keep_order, params![ids]).await?;
        self.execute(GIVE_CODES, params![ids]).await?;
        self.summarise(changes).await
    }
}
