//! Standing for election, and running a shift for each partition won.
use super::Dispatcher;
use super::shift::Shift;
use crate::store::Outage;
use crate::store::leases::{Candidate, Lease};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

/// Also how soon a partition is taken over once it is free.
const ROUND: Duration = Duration::from_millis(200);
/// At shutdown, how long the last outcomes may take to be written.
const LAST_WRITE: Duration = Duration::from_secs(5);

struct Leading {
    shift: Arc<Shift>,
    task: JoinHandle<()>,
}

pub async fn run(dispatcher: Arc<Dispatcher>, mut candidate: Candidate, stop: CancellationToken) {
    let mut leadership =
        Leadership { dispatcher, leading: Vec::new(), outage: Outage::of("standing for leader") };
    let settings = leadership.dispatcher.settings.clone();
    let round = ROUND.min(settings.lease / 10);
    while !stop.is_cancelled() {
        leadership.stand(&mut candidate, true).await;
        stop.run_until_cancelled(tokio::time::sleep(round)).await;
    }

    // The leases are renewed until the last request has ended, so that no successor repeats it.
    leadership.leading.iter().for_each(|leading| leading.shift.retiring.cancel());
    let handover = async {
        while let Some(first) = leadership.leading.first() {
            let _ = tokio::time::timeout(round, first.shift.lost.cancelled()).await;
            leadership.stand(&mut candidate, false).await;
        }
    };
    if tokio::time::timeout(settings.delivery_deadline + LAST_WRITE, handover).await.is_err() {
        tracing::warn!("some attempts could not be recorded; their deliveries stay pending");
        leadership.leading.iter().for_each(|leading| leading.shift.lost.cancel());
    }
    if let Err(error) = candidate.withdraw().await {
        tracing::warn!(%error, "could not give up leadership; it ends with the lease");
    }
}

struct Leadership {
    dispatcher: Arc<Dispatcher>,
    leading: Vec<Leading>,
    outage: Outage,
}

impl Leadership {
    async fn stand(&mut self, candidate: &mut Candidate, wants_more: bool) {
        for Leading { shift, task } in
            self.leading.extract_if(.., |leading| leading.shift.lost.is_cancelled())
        {
            // Once the task is gone, it cannot report another round.
            let _ = task.await;
            self.dispatcher.health.note_term_end(shift.term.partition);
            tracing::info!(partition = shift.term.partition, term = shift.term.number, "stopped leading");
        }
        let held: Vec<_> = self.leading.iter().map(|leading| leading.shift.term).collect();
        let asked_at = Instant::now();
        let Some(leases) = self.outage.ride_out(candidate.stand(&held, wants_more).await).await else {
            return;
        };

        let is_gone = |leading: &&Leading| leases.iter().all(|lease| lease.term != leading.shift.term);
        self.leading.iter().filter(is_gone).for_each(|leading| leading.shift.lost.cancel());
        for lease in leases {
            // Counted from before the question, and with a margin for clocks that run at different speeds.
            let margin = self.dispatcher.settings.lease / 5;
            let deadline = lease.remaining.map(|remaining| asked_at + remaining.saturating_sub(margin));
            match self.leading.iter().find(|leading| leading.shift.term == lease.term) {
                Some(Leading { shift, .. }) => {
                    shift.trust_until(deadline);
                    if lease.is_surplus {
                        shift.retiring.cancel();
                    }
                }
                None if wants_more => self.begin(&lease, deadline),
                None => {}
            }
        }
    }

    fn begin(&mut self, &Lease { term, .. }: &Lease, deadline: Option<Instant>) {
        tracing::info!(partition = term.partition, term = term.number, "leading");
        if term.partitions != self.dispatcher.settings.partitions {
            tracing::warn!(
                stored = term.partitions,
                "OUTHOOK_PARTITIONS takes effect only once every process has stopped"
            );
        }
        self.dispatcher.health.note_round(term.partition);
        let shift = Shift::new(self.dispatcher.clone(), term);
        shift.trust_until(deadline);
        self.leading.push(Leading { task: tokio::spawn(shift.clone().run()), shift });
    }
}
