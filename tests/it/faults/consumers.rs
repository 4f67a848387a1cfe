//! Destinations of kind `pull`. Each has one consumer, which goes to any node and now and then drops an item.
use super::caller::Caller;
use super::formats::note_receipt;
use super::receivers::new_destination;
use crate::harness::*;
use rand::prelude::*;
use std::time::Instant;
use tokio_util::task::AbortOnDropHandle;

/// Only while nothing is broken, since a lost reply would take the token with it.
pub async fn start(mut caller: Caller, team: usize, ordered: bool) -> AbortOnDropHandle<()> {
    let (destination, path, new) = new_destination(&caller.ledger, team, ordered, true);
    let created = caller.nodes[0].post(&path, new).await.expect(201);
    caller.ledger.lock().unwrap().destinations[destination].registered.to = Instant::now();
    caller.nodes.iter_mut().for_each(|node| *node = node.with_token(&text(&created["token"])));
    let path = format!("{path}/{}", text(&created["id"]));
    AbortOnDropHandle::new(tokio::spawn(consume(caller, destination, path)))
}

/// It pulls again only once its acknowledgement was answered, so it should never get an accepted item twice.
async fn consume(mut caller: Caller, destination: usize, path: String) {
    loop {
        let pull = json!({"limit": 250, "wait": "5s", "hide_for": "1s"});
        let (page, mut ids) = (caller.post(&format!("{path}/pull"), pull).await.0.json(), Vec::new());
        for item in page["items"].as_array().unwrap() {
            let headers = item["headers"].as_object().unwrap().iter();
            let headers = headers.map(|(name, it)| (name.parse().unwrap(), text(it).parse().unwrap()));
            let (body, accepted) = (text(&item["body"]), caller.rng.random_bool(0.98));
            note_receipt(&caller.ledger, destination, &headers.collect(), body.as_bytes(), accepted);
            ids.extend(accepted.then_some(&item["id"]));
        }
        caller.post(&format!("{path}/ack"), json!({"ids": ids})).await;
    }
}
