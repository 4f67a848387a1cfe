//! What the run reads from Outhook's tables.
use super::ledger::Stored;
use super::{PAUSE, Shared};
use crate::harness::*;
use std::collections::HashSet;
use tokio::time::sleep;

/// Each destination is named by its number. An entry of the inbox stands for all deliveries of its event.
const PENDING: &str = "SELECT event_id, '' FROM outhook.inbox UNION ALL
    SELECT event_id, name FROM outhook.queue AS pending JOIN outhook.destinations AS it ON it.id = pending.destination_id";

/// Whatever a fault makes Outhook repeat is among these, so after this it has no reason left to.
pub async fn until_all_accepted_is_recorded(ledger: &Shared, site: &Site) {
    let mut unrecorded = {
        let ledger = ledger.lock().unwrap();
        let since = ledger.faults.last().map(|fault| fault.mended);
        let recent = ledger.receipts.iter().rev().take_while(|receipt| Some(receipt.at) >= since);
        let accepted = recent.filter(|receipt| receipt.accepted);
        Vec::from_iter(accepted.map(|receipt| (receipt.webhook_id.clone(), receipt.destination.to_string())))
    };
    let sql = site.sql().await;
    // Waits for as long as they get fewer.
    while let [(event, to), ..] = &unrecorded[..] {
        let (before, what) = (unrecorded.len(), format!("event {event} to destination {to} to be recorded"));
        until(&what, async || {
            let rows = sql.rows(PENDING).await;
            let pending: HashSet<_> = rows.iter().map(|row| (&*row[0], &*row[1])).collect();
            unrecorded.retain(|(event, to)| pending.contains(&(event, to)) || pending.contains(&(event, "")));
            unrecorded.len() < before
        })
        .await;
        sleep(PAUSE).await;
    }
}

pub async fn note_what_is_stored(ledger: &Shared, site: &Site) {
    let sql = site.sql().await;
    let successes =
        "SELECT 1 FROM outhook.attempts WHERE error IS NULL GROUP BY delivery_id HAVING count(*) > 1";
    let sent_after_success = sql.count(&format!("({successes}) AS repeated")).await;
    assert_eq!(sent_after_success, 0, "deliveries were sent again after a recorded success");

    let mut orphans = 0;
    for (table, column, parent) in [
        ("deliveries", "event_id", "events"),
        ("attempts", "delivery_id", "deliveries"),
        ("transformed_requests", "delivery_id", "deliveries"),
    ] {
        let parent = format!("SELECT 1 FROM outhook.{parent} AS parent WHERE parent.id = child.{column}");
        orphans += sql.count(&format!("outhook.{table} AS child WHERE NOT EXISTS ({parent})")).await;
    }
    let events = "SELECT dedupe_key, CASE WHEN encrypted IS NULL OR CAST(data AS TEXT) LIKE '%flagged%' THEN 'clear' END
        FROM outhook.events WHERE type = 'fault.run' AND dedupe_key IS NOT NULL";
    let events = sql.rows(events).await;
    let mut ledger = ledger.lock().unwrap();
    ledger.orphans = orphans;
    for row in events {
        let stored = if row[1] == "clear" { Stored::InTheClear } else { Stored::Encrypted };
        ledger.events[row[0].parse::<usize>().unwrap()].stored = Some(stored);
    }
}
