//! The upgrade's step for what format 1 stored: events get tickets and summaries, and failed attempts get codes.
//!
//! Tickets are given newest first and count down from -1, since those from 1 on are taken.
use crate::model::id::{DestinationId, EventId, TeamId};
use crate::store::Result;
use crate::store::db::{Db, Readable, Tx, Value, params};
use crate::store::history::summaries::{Labelled, SummaryChanges, block_of};
use crate::store::inbox::Ticket;
use std::collections::HashMap;

const EVENTS_IN_A_COMMIT: usize = 200;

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

type Stored = (String, Option<Ticket>, Readable<(TeamId, Labelled)>);

pub async fn upgrade(db: &Db) -> Result<()> {
    if db.one::<usize>("SELECT rows_format FROM outhook.installation", params![]).await? > 1 {
        return Ok(());
    }
    let read = format!(
        "SELECT id, ticket, team_id, {} FROM outhook.events WHERE id < $1 ORDER BY id DESC LIMIT $2",
        Labelled::COLUMNS
    );
    let (mut before, mut lowest) = (String::from("~"), 0);
    loop {
        let mut tx = db.begin().await?;
        tx.find_by_key_alone().await?;
        // Processes that start together take turns, and each sees the tickets that the others gave.
        tx.one::<i64>("SELECT 1 FROM outhook.installation FOR UPDATE", params![]).await?;
        let events: Vec<Stored> = tx.all(&read, params![before, EVENTS_IN_A_COMMIT]).await?;
        if let Some((last, ..)) = events.last() {
            before = last.clone();
            tx.give_tickets(events, &mut lowest).await?;
        } else {
            let left_over = "DELETE FROM outhook.summaries WHERE block = (SELECT min(block) FROM outhook.summaries) AND block < $1";
            if tx.execute(left_over, params![block_of(lowest)]).await? == 0 {
                tx.execute(
                    "UPDATE outhook.installation SET rows_format = 2 WHERE rows_format = 1",
                    params![],
                )
                .await?;
                return tx.commit().await;
            }
        }
        tx.commit().await?;
    }
}

impl Tx {
    async fn give_tickets(&mut self, events: Vec<Stored>, lowest: &mut Ticket) -> Result<()> {
        let (mut given, mut blocks, mut changes) = (Vec::new(), HashMap::new(), SummaryChanges::default());
        for (id, ticket, Readable(event)) in events {
            if let Some(ticket) = ticket {
                *lowest = ticket.min(*lowest);
                continue;
            }
            *lowest -= 1;
            let block = block_of(*lowest);
            if block != block_of(*lowest + 1) {
                // Format 2 cut these events into blocks by time, under the same numbers.
                self.execute("DELETE FROM outhook.summaries WHERE block = $1", params![block]).await?;
            }
            given.push(params![id, *lowest]);
            if let Ok((team, event)) = event {
                blocks.insert(event.id, block);
                changes.count_event(block, team, event, 1);
            }
        }
        self.execute_each("UPDATE outhook.events SET ticket = $2 WHERE id = $1", given).await?;

        let deliveries =
            "SELECT id, event_id, team_id, destination_id FROM outhook.deliveries WHERE event_id = ANY($1)";
        let deliveries: Vec<(String, Readable<(EventId, TeamId, DestinationId)>)> =
            self.all(deliveries, vec![Value::texts(blocks.keys().copied())]).await?;
        let ids = Value::texts(deliveries.iter().map(|(id, _)| id));
        for (event, team, destination) in deliveries.into_iter().filter_map(|(_, Readable(row))| row.ok()) {
            changes.count_delivery(blocks[&event], (team, destination), event, 1);
        }
        let keep_order =
            "UPDATE outhook.queue SET ticket = (SELECT ticket FROM outhook.events WHERE id = event_id)
            WHERE id = ANY($1) AND ticket IS NOT NULL";
        self.execute(keep_order, params![ids]).await?;
        self.execute(GIVE_CODES, params![ids]).await?;
        self.summarise(changes).await
    }
}
