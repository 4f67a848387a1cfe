//! Writing outcomes: all that have gathered in one commit. A write that fails is tried again, never the send.
use super::shift::Shift;
use crate::store::Outage;
use crate::store::queue::{Outcome, Recording};
use tokio::sync::mpsc;

const BATCH: usize = 256;

pub async fn run(shift: &Shift, mut finished: mpsc::UnboundedReceiver<Outcome>) {
    let (mut batch, mut outage) = (Vec::new(), Outage::of("recording attempts"));
    while !batch.is_empty() || finished.recv_many(&mut batch, BATCH).await > 0 {
        match outage
            .ride_out(shift.store.record(shift.term, &batch, shift.dispatcher.clock.now()).await)
            .await
        {
            Some(Recording::Written) => {
                shift.lanes(|lanes, now| lanes.recorded(&batch, shift.dispatcher.clock.now(), now));
                batch.clear();
            }
            Some(Recording::Refused) => {
                tracing::warn!(
                    shift.term.partition,
                    shift.term.number,
                    "outcomes were refused: the term is over"
                );
                return shift.lost.cancel();
            }
            None => {}
        }
    }
}
