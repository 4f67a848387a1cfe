//! Writing what a term has gathered. A write that fails is tried again, never the send.
use super::leadership::Leadership;
use crate::clock;
use crate::health::Count;
use crate::model::id::{DestinationId, TeamId};
use crate::model::time::Time;
use crate::store::inbox::Entry;
use crate::store::leases::Term;
use crate::store::queue::{Batch, Cursor, Fate, Recording};
use crate::store::{Error, Result, StepSize};
use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Each write touches a page of every index for each team in it, so fewer and larger ones cost less.
const WRITE_EVERY: Duration = Duration::from_millis(200);
const WRITE_AWAITED_EVERY: Duration = Duration::from_millis(40);
const DELIVERIES_IN_A_WRITE: RangeInclusive<usize> = 512..=16_384;
const BACKOFF: RangeInclusive<Duration> = Duration::from_millis(250)..=Duration::from_secs(10);
/// With more than this, it is the database that fails and not some rows.
const MOST_REFUSALS: usize = 1024;

pub struct Recorder<'a> {
    leadership: &'a Leadership,
    /// None once the term is handed over.
    fence: Option<Term>,
    step_size: StepSize,
    rests_since: Option<Instant>,
    /// Each with its cost. The last is written first. Nothing is added to one, since a failed commit may have been made.
    unwritten: Vec<(Arc<Batch>, usize)>,
    /// What the database refused, with whatever has to follow it.
    held_back: Batch,
    refusals: usize,
    backoff: Duration,
    retry_at: Instant,
}

impl<'a> Recorder<'a> {
    pub fn new(leadership: &'a Leadership, fence: Option<Term>) -> Self {
        Self {
            leadership,
            fence,
            step_size: leadership.dispatcher.store.step_size(DELIVERIES_IN_A_WRITE),
            rests_since: None,
            unwritten: Vec::new(),
            held_back: Batch::default(),
            refusals: 0,
            backoff: *BACKOFF.start(),
            retry_at: Instant::now(),
        }
    }

    /// Writes a batch if one is due, and returns whether more is ready.
    pub async fn write_next(&mut self, is_urgent: bool) -> Result<bool> {
        let (now, is_retiring) = (Instant::now(), self.leadership.retiring.is_cancelled());
        self.retry_held_back(now).await?;
        let rest =
            if self.leadership.unfiled().holds_up_deliveries() { WRITE_AWAITED_EVERY } else { WRITE_EVERY };
        if !is_urgent && !is_retiring && self.rests_since.is_some_and(|since| now < since + rest) {
            return Ok(false);
        }
        let (batch, cost, has_more) =
            self.leadership.unfiled().take_batch(self.step_size.get(), !is_retiring, now);
        if batch.size() > 0 {
            self.rests_since = (!has_more).then_some(now);
            self.unwritten.push((batch.into(), cost));
        }
        self.flush().await.map(|()| has_more)
    }

    async fn retry_held_back(&mut self, now: Instant) -> Result<()> {
        if self.held_back.size() == 0 {
            (self.backoff, self.retry_at) = (*BACKOFF.start(), now + *BACKOFF.start());
        } else if now >= self.retry_at {
            let mut batch = std::mem::take(&mut self.held_back);
            batch.entries.sort_by_key(|entry| entry.ticket);
            batch.outcomes.iter().for_each(|outcome| self.leadership.unfiled().wait_for(outcome));
            let cost = batch.size();
            self.unwritten.push((batch.into(), cost));
            (self.refusals, self.backoff) = (0, (self.backoff * 2).min(*BACKOFF.end()));
            self.retry_at = now + self.backoff;
            self.flush().await?;
        }
        if self.refusals > MOST_REFUSALS {
            return Err(Error::Failed("it refuses one write after another".into()));
        }
        Ok(())
    }

    pub async fn flush(&mut self) -> Result<()> {
        let Leadership { dispatcher, term, lost, .. } = self.leadership;
        while let Some((batch, cost)) = self.next_to_write().await? {
            let began_at = Instant::now();
            let recording = dispatcher.store.record(self.fence, &batch, clock::now()).await;
            self.step_size.adjust(cost, began_at.elapsed(), &recording);
            match recording {
                Ok(Recording::Written { to_read_again }) => {
                    self.unwritten.pop();
                    self.leadership.unfiled().stop_waiting_for(&batch.outcomes);
                    self.leadership.unfiled().note_filed(&batch.entries);
                    self.leadership.note_progress(true);
                    self.tell_scheduler(&batch, &to_read_again);
                }
                Ok(Recording::Refused) => {
                    tracing::warn!(term.partition, term.number, "outcomes were refused: the term is over");
                    self.unwritten.clear();
                    lost.cancel();
                }
                // It is split until the one thing that is refused fails alone.
                Err(Error::Failed(_) | Error::Duplicate) if batch.size() > 1 => self.halve_next(),
                Err(error @ (Error::Failed(_) | Error::Duplicate)) => {
                    self.unwritten.pop();
                    self.note_refusal(Arc::unwrap_or_clone(batch), &error);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Cut to the present size, which a timeout halves, and without what has to wait for something that was refused.
    async fn next_to_write(&mut self) -> Result<Option<(Arc<Batch>, usize)>> {
        while self
            .unwritten
            .last()
            .is_some_and(|(batch, cost)| batch.size() > 1 && *cost >= 2 * self.step_size.get())
        {
            self.halve_next();
        }
        if let Some((batch, _)) = self.unwritten.last_mut().filter(|_| !self.held_back.entries.is_empty()) {
            let waiting =
                self.leadership.dispatcher.store.followers(&self.held_back.entries, &batch.entries).await?;
            let Batch { entries, outcomes, .. } = Arc::make_mut(batch);
            let followers = Batch {
                entries: entries.extract_if(.., |entry| waiting.contains(&entry.ticket)).collect(),
                outcomes: outcomes
                    .extract_if(.., |one| one.delivery.ticket.is_some_and(|it| waiting.contains(&it)))
                    .collect(),
                effects: Vec::new(),
            };
            self.hold_back(followers);
        }
        Ok(self.unwritten.last().cloned())
    }

    fn halve_next(&mut self) {
        if let Some((batch, cost)) = self.unwritten.pop() {
            let halves = Arc::unwrap_or_clone(batch).halves();
            self.unwritten.extend(halves.into_iter().rev().map(|half| (half.into(), cost.div_ceil(2))));
        }
    }

    fn note_refusal(&mut self, mut one: Batch, error: &Error) {
        self.leadership.dispatcher.health.count(Count::RefusedWrites, 1);
        let delivery = one.outcomes.first().map(|outcome| outcome.delivery.id.to_string());
        if one.outcomes.first_mut().and_then(|outcome| outcome.attempt.take()).is_some() {
            tracing::error!(%error, delivery, "cannot store an attempt; recording its outcome alone");
            return self.unwritten.push((one.into(), 1));
        }
        let event = one.entries.first().and_then(|entry| Some(entry.event_id?.to_string()));
        tracing::error!(%error, delivery, event, "cannot record this; it is tried again, and its ordering key waits");
        self.refusals += 1;
        self.hold_back(one);
    }

    /// The scheduler is not told, so it does not send these deliveries again meanwhile.
    fn hold_back(&mut self, batch: Batch) {
        let mut unfiled = self.leadership.unfiled();
        batch.entries.iter().for_each(|entry| unfiled.set_aside(entry.ticket));
        unfiled.stop_waiting_for(&batch.outcomes);
        self.held_back.append(batch);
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
