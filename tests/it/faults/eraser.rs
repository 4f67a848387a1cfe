//! An operator who erases events by tag, as soon after their publishing as can be.
use super::caller::Caller;
use super::ledger::{Event, Fate};
use crate::harness::*;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

const ERASE_EVERY: Duration = SECOND;

pub fn tag_of(event: usize) -> String {
    format!("person-{event}")
}

/// Only what is acknowledged: erasing frees a dedupe key, so a publisher that still tried would store the event anew.
pub async fn erase(mut caller: Caller, stop: CancellationToken) {
    let is_next = |event: &Event| event.tagged && event.fate == Fate::Acknowledged;
    while stop.run_until_cancelled(sleep(ERASE_EVERY)).await.is_some() {
        let (event, path) = {
            let ledger = caller.ledger.lock().unwrap();
            let newest = ledger.events.iter().rposition(is_next);
            let Some(event) = newest.filter(|event| ledger.events[*event].erased.is_none()) else { continue };
            (event, format!("/v1/teams/{}/events/erase", ledger.teams[ledger.events[event].team].id))
        };
        caller.post(&path, json!({"tag": tag_of(event)})).await;
        caller.ledger.lock().unwrap().note_erased(event);
    }
}
