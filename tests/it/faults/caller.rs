//! A client that asks any node, again and again, until one takes its request.
use super::{PAUSE, Shared};
use crate::harness::*;
use rand::prelude::*;
use tokio::time::sleep;

pub struct Caller {
    pub ledger: Shared,
    pub nodes: Vec<Client>,
    pub rng: StdRng,
}

impl Caller {
    pub fn new(ledger: &Shared, nodes: &[Client], rng: &mut StdRng) -> Self {
        Self { ledger: ledger.clone(), nodes: nodes.to_vec(), rng: rng.fork() }
    }

    /// Gives the reply, and the nodes that were asked.
    pub async fn post(&mut self, path: &str, body: Value) -> (Reply, Vec<usize>) {
        let (body, mut asked) = (body.to_string(), Vec::new());
        loop {
            let node = self.rng.random_range(0..self.nodes.len());
            asked.push(node);
            match self.nodes[node].try_send("POST", path, &*body).await {
                Ok(reply @ Reply { status: 200 | 202, .. }) => return (reply, asked),
                Ok(Reply { status: 429 | 503, .. }) | Err(_) => {}
                Ok(reply) => self.ledger.lock().unwrap().nonsense.push(format!("{reply:?}")),
            }
            sleep(PAUSE).await;
        }
    }
}
