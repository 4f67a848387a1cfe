//! Destinations of kind `pull`. Each has one consumer, which goes to any node and now and then drops an item.
use super::Shared;
use super::ledger::{Destination, Span};
use super::receivers::note_receipt;
use crate::harness::*;
use rand::prelude::*;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

const PAUSE: Duration = Duration::from_millis(50);

pub struct Consumer {
    ledger: Shared,
    destination: usize,
    path: String,
    nodes: Vec<Client>,
    rng: StdRng,
}

impl Consumer {
    /// Only while nothing is broken, since a lost reply would take the token with it.
    pub async fn start(
        ledger: &Shared,
        nodes: &[Client],
        team: usize,
        ordered: bool,
        rng: StdRng,
    ) -> AbortOnDropHandle<()> {
        let path = format!("/v1/teams/{}/webhooks", ledger.lock().unwrap().teams[team]);
        let new = json!({"kind": "pull", "name": "Pulled", "ordered": ordered});
        let created = nodes[0].post(&path, new).await.expect(201);
        let destinations = &mut ledger.lock().unwrap().destinations;
        destinations.push(Destination {
            team,
            secret: text(&created["secret"]),
            ordered,
            filtered: false,
            registered: Span::now(),
        });
        let consumer = Self {
            ledger: ledger.clone(),
            destination: destinations.len() - 1,
            path: format!("{path}/{}", text(&created["id"])),
            nodes: nodes.iter().map(|node| node.with_token(&text(&created["token"]))).collect(),
            rng,
        };
        AbortOnDropHandle::new(tokio::spawn(consumer.run()))
    }

    /// It pulls again only once its acknowledgement was answered, so it should never get an accepted item twice.
    async fn run(mut self) {
        loop {
            let page = self.ask("pull", json!({"limit": 250, "wait": "5s", "hide_for": "1s"})).await;
            let mut ids = Vec::new();
            for item in page["items"].as_array().unwrap() {
                let headers = item["headers"].as_object().unwrap().iter();
                let headers = headers.map(|(name, it)| (name.parse().unwrap(), text(it).parse().unwrap()));
                let (body, accepted) = (text(&item["body"]), self.rng.random_bool(0.98));
                note_receipt(&self.ledger, self.destination, &headers.collect(), body.as_bytes(), accepted)
                    .unwrap();
                ids.extend(accepted.then_some(&item["id"]));
            }
            self.ask("ack", json!({"ids": ids})).await;
        }
    }

    async fn ask(&mut self, action: &str, body: Value) -> Value {
        loop {
            let node = self.nodes.choose(&mut self.rng).unwrap();
            match node.try_send("POST", &format!("{}/{action}", self.path), body.to_string()).await {
                Ok(reply @ Reply { status: 200, .. }) => return reply.json(),
                Ok(Reply { status: 429 | 503, .. }) | Err(_) => {}
                Ok(reply) => self.ledger.lock().unwrap().bad_replies.push(format!("{reply:?}")),
            }
            sleep(PAUSE).await;
        }
    }
}
