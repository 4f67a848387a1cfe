//! Writing what a term has gathered. A write that fails is tried again, never the send.
use super::leadership::Leadership;
use crate::model::id::{DestinationId, TeamId};
use crate::model::time::Time;
use crate::store::inbox::Entry;
use crate::store::queue::{Batch, Cursor, Fate, Recording};
use crate::store::{Error, Result};
use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Each write touches a page of every index for each team in it, so fewer and larger ones cost less.
const WRITE_EVERY: Duration = Duration::from_millis(200);
const WRITE_AWAITED_EVERY: Duration = Duration::from_millis(40);

pub struct Recorder<'a> {
    leadership: &'a Leadership,
    rests_since: Option<Instant>,
    /// The last is written first. A batch stays as it is until written, since a failed commit may have been made.
    unwritten: Vec<Arc<Batch>>,
}

impl<'a> Recorder<'a> {
    pub fn new(leadership: &'a Leadership) -> Self {
        Self { leadership, rests_since: None, unwritten: Vec::new() }
    }

    /// Writes a batch if one is due, and returns whether more is ready.
    pub async fn write_next(&mut self, is_urgent: bool) -> Result<bool> {
        let (now, is_retiring) = (Instant::now(), self.leadership.retiring.is_cancelled());
        let hurried = self.leadership.schedule(|scheduler, term, _| scheduler.take_left_to_the_queue(term));
        hurried
            .into_iter()
            .flatten()
            .for_each(|(team, ticket)| self.leadership.unfiled().hurry(team, ticket));
        let rest = if self.leadership.unfiled().is_awaited() { WRITE_AWAITED_EVERY } else { WRITE_EVERY };
        if !is_urgent && !is_retiring && self.rests_since.is_some_and(|since| now < since + rest) {
            return Ok(false);
        }
        let (batch, has_more) = self.leadership.unfiled().take_batch(!is_retiring, now);
        if batch.entries.len() + batch.outcomes.len() + batch.effects.len() > 0 {
            self.rests_since = (!has_more).then_some(now);
            self.unwritten.push(batch.into());
        }
        self.flush().await.map(|()| has_more)
    }

    pub async fn flush(&mut self) -> Result<()> {
        let Leadership { dispatcher, term, lost, .. } = self.leadership;
        while let Some(batch) = self.unwritten.last().cloned() {
            let parts = match dispatcher.store.record(*term, &batch, dispatcher.clock.now()).await {
                Ok(Recording::Written { to_read_again }) => {
                    self.tell_scheduler(&batch, &to_read_again);
                    Vec::new()
                }
                Ok(Recording::Refused) => {
                    tracing::warn!(term.partition, term.number, "outcomes were refused: the term is over");
                    lost.cancel();
                    Vec::new()
                }
                Err(error @ (Error::Failed(_) | Error::Duplicate)) => {
                    self.narrow_down(Batch::clone(&batch), &error)
                }
                Err(error) => return Err(error),
            };
            self.unwritten.pop();
            self.unwritten.extend(parts.into_iter().rev().map(Arc::new));
        }
        Ok(())
    }

    /// Splits a batch that the database refuses for something in it, until that one thing fails alone.
    fn narrow_down(&self, mut batch: Batch, error: &Error) -> Vec<Batch> {
        let size = batch.entries.len() + batch.outcomes.len() + batch.effects.len();
        if size > 1 {
            // Entries stay ahead of their outcomes.
            let mut second = Batch::default();
            for _ in 0..size / 2 {
                if let Some(effects) = batch.effects.pop() {
                    second.effects.push(effects);
                } else if let Some(outcome) = batch.outcomes.pop() {
                    second.outcomes.push(outcome);
                } else {
                    second.entries.splice(..0, batch.entries.pop());
                }
            }
            return vec![batch, second];
        }
        self.leadership.dispatcher.health.note_refused_write();
        if let [outcome] = &mut batch.outcomes[..]
            && outcome.attempt.take().is_some()
        {
            tracing::error!(%error, delivery = %outcome.delivery.id, "cannot store an attempt; recording its outcome alone");
            return vec![batch];
        }
        // The scheduler is not told, so it does not send these deliveries again in this term.
        let delivery = batch.outcomes.first().map(|outcome| outcome.delivery.id.to_string());
        let event = batch.entries.first().and_then(|entry| Some(entry.event_id?.to_string()));
        tracing::error!(%error, delivery, event, "cannot record this; it is left for the next leader");
        batch.entries.iter().for_each(|entry| self.leadership.unfiled().set_aside(entry.ticket));
        Vec::new()
    }

    fn tell_scheduler(&self, batch: &Batch, to_read_again: &HashSet<(TeamId, DestinationId)>) {
        let ended: HashSet<_> = batch.outcomes.iter().map(|outcome| outcome.delivery.id).collect();
        let filed = batch.entries.iter().flat_map(Entry::deliveries);
        let still_pending: Vec<_> = filed.filter(|delivery| !ended.contains(&delivery.id)).collect();
        self.leadership.schedule(|scheduler, term, now| {
            for delivery in &still_pending {
                scheduler.update_lane(term, delivery.lane(), now, |lane| lane.note_filed(delivery));
            }
            for outcome in &batch.outcomes {
                let next =
                    if let Fate::RetryAt(time) = outcome.fate { Some(Cursor::before(time)) } else { None };
                scheduler.update_lane(term, outcome.delivery.lane(), now, |lane| {
                    lane.recorded(outcome.delivery.id, next)
                });
            }
            for destination in to_read_again {
                scheduler
                    .update_lane(term, *destination, now, |lane| lane.rewind(Cursor::before(Time::EPOCH)));
            }
            for (team, destination, effects) in &batch.effects {
                if let Some(until) = effects.stops_until() {
                    scheduler.update_lane(term, (*team, *destination), now, |lane| lane.recorded_hold(until));
                }
            }
        });
    }
}
