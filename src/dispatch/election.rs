//! Standing for election, and leading each partition won.
use super::Dispatcher;
use super::leadership::Leadership;
use crate::store::Outage;
use crate::store::leases::{Candidate, Lease};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

/// Also how soon a partition is taken over once it is free.
const ROUND: Duration = Duration::from_millis(200);
const ROUNDS_BETWEEN_LOOKS: u32 = 3;

struct Leading {
    leadership: Arc<Leadership>,
    task: JoinHandle<()>,
}

pub async fn run(dispatcher: Arc<Dispatcher>, mut candidate: Candidate, stop: CancellationToken) {
    let mut election =
        Election { dispatcher, leading: Vec::new(), outage: Outage::of("standing for leader") };
    let settings = election.dispatcher.settings.clone();
    let round = ROUND.min(settings.lease / 10);
    let (mut next_look, mut looking) = (Instant::now(), Outage::of("looking for silent connections"));
    while !stop.is_cancelled() {
        if Instant::now() >= next_look {
            next_look = Instant::now() + round * ROUNDS_BETWEEN_LOOKS;
            if let Some(count @ 1..) = looking.pause_on_error(candidate.end_silent_transactions().await).await
            {
                tracing::warn!(count, "ended database connections that went silent in a transaction");
            }
        }
        election.stand(&mut candidate, true).await;
        if election.dispatcher.health.not_recording_for() >= Some(settings.lease) && candidate.has_lease() {
            stop.run_until_cancelled(election.stand_down(&mut candidate)).await;
        }
        stop.run_until_cancelled(tokio::time::sleep(round)).await;
    }

    // The leases are renewed until each request has ended or is put off, so that no successor repeats it.
    election.leading.iter().for_each(|leading| leading.leadership.retiring.cancel());
    let handover = async {
        while let Some(first) = election.leading.first() {
            let _ = tokio::time::timeout(round, first.leadership.released.cancelled()).await;
            election.stand(&mut candidate, false).await;
        }
    };
    if tokio::time::timeout(settings.longest_handover(), handover).await.is_err() {
        tracing::warn!("some attempts could not be recorded; their deliveries stay pending");
        election.leading.iter().for_each(|leading| leading.leadership.lost.cancel());
    }
    if let Err(error) = candidate.withdraw().await {
        tracing::warn!(%error, "could not give up leadership; it ends with the lease");
    }
    election.clear_ended_terms().await;
    election.dispatcher.last_writes.close();
    election.dispatcher.last_writes.wait().await;
}

struct Election {
    dispatcher: Arc<Dispatcher>,
    leading: Vec<Leading>,
    outage: Outage,
}

impl Election {
    /// Leaves the partitions to a process that may be able to record, and stays away long enough for one to take them.
    async fn stand_down(&mut self, candidate: &mut Candidate) {
        tracing::error!("giving up leadership: nothing could be recorded for as long as a lease lasts");
        self.dispatcher.health.set_stood_down(true);
        self.leading.iter().for_each(|leading| leading.leadership.lost.cancel());
        self.clear_ended_terms().await;
        self.outage.pause_on_error(candidate.withdraw().await).await;
        tokio::time::sleep(self.dispatcher.settings.lease / 2).await;
        self.dispatcher.health.set_stood_down(false);
    }

    async fn clear_ended_terms(&mut self) {
        for Leading { leadership, task } in
            self.leading.extract_if(.., |leading| leading.leadership.released.is_cancelled())
        {
            // Once the task is gone, it cannot report another round.
            let _ = task.await;
            self.dispatcher.leaderships.lock().remove(&leadership.term);
            self.dispatcher.health.note_term_end(leadership.term.partition);
            tracing::info!(
                partition = leadership.term.partition,
                term = leadership.term.number,
                "stopped leading"
            );
        }
    }

    async fn stand(&mut self, candidate: &mut Candidate, wants_more: bool) {
        self.clear_ended_terms().await;
        let held: Vec<_> = self.leading.iter().map(|leading| leading.leadership.term).collect();
        let asked_at = Instant::now();
        let Some(leases) = self.outage.pause_on_error(candidate.stand(&held, wants_more).await).await else {
            return;
        };

        let is_gone = |leading: &&Leading| leases.iter().all(|lease| lease.term != leading.leadership.term);
        self.leading.iter().filter(is_gone).for_each(|leading| leading.leadership.lost.cancel());
        // Its lanes have to be gone before the partition's next term begins.
        self.clear_ended_terms().await;
        for lease in leases {
            // Counted from before the question, and with a margin for clocks that run at different speeds.
            let margin = self.dispatcher.settings.lease / 5;
            let deadline = lease.remaining.map(|remaining| asked_at + remaining.saturating_sub(margin));
            match self.leading.iter().find(|leading| leading.leadership.term == lease.term) {
                Some(Leading { leadership, .. }) => {
                    leadership.trust_until(deadline);
                    if lease.is_surplus {
                        leadership.retiring.cancel();
                    }
                }
                // A term that ended during the question is given up in the next round, and never begun again.
                None if wants_more && !held.contains(&lease.term) => self.begin(&lease, deadline),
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
        self.dispatcher.health.note_round(term.partition, true);
        let leadership = Leadership::new(self.dispatcher.clone(), term);
        leadership.trust_until(deadline);
        self.dispatcher.leaderships.lock().insert(term, leadership.clone());
        self.leading.push(Leading { task: tokio::spawn(leadership.clone().run()), leadership });
    }
}
