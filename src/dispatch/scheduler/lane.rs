//! One destination: what waits for it, and how much it may have in flight.
use super::Job;
use super::chains::Chains;
use super::pool::Class;
use super::window::Window;
use crate::model::destination::Pace;
use crate::model::id::{DeliveryId, DestinationId, TeamId};
use crate::model::standing::Standing;
use crate::model::time::Time;
use crate::store::inbox::Ticket;
use crate::store::queue::{Cursor, Pending, QueueRange};
use std::collections::{HashSet, VecDeque};
use std::ops::Range;
use std::time::Duration;

/// The places in [`Lane::waiting`].
const INBOX: usize = 0;
const QUEUE: usize = 1;
/// A paced request may go this much early, so that the timer's coarseness does not lower the rate.
const PACING_SLACK: Duration = Duration::from_millis(10);
/// New work is found sooner than this, however it was published.
const BACKLOG_AFTER: Duration = Duration::from_millis(500);
const REMEMBERED_FOR: Duration = Duration::from_secs(5);

/// What a destination's row says of its requests.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits {
    pub url_number: u32,
    pub pace: Option<Pace>,
    /// Until a reply says how many more its service will take.
    pub most_in_flight: Option<usize>,
    /// What each request takes besides its own, for keeping a large destination in memory until the reply.
    pub extra_slots: usize,
    /// Its own timeout is longer than the usual one.
    pub waits_long: bool,
    pub source: Source,
}

/// Where a lane takes its deliveries from.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Source {
    #[default]
    InboxAndQueue,
    /// Only the queue knows what comes first.
    Queue,
    /// Its receiver takes them from the queue itself.
    Nowhere,
}

/// What an attempt showed.
#[derive(Clone, Copy)]
pub struct Report {
    pub standing: Standing,
    pub took: Duration,
    /// One round trip to the database.
    pub distance: Duration,
    pub succeeded: bool,
    pub timed_out: bool,
    pub opened_connection: bool,
    /// The destination's row will say so too, once that is recorded.
    pub held_until: Option<Time>,
    pub paused_until: Option<Time>,
    pub room: Option<usize>,
}

#[derive(Default)]
pub struct Lane {
    /// From the inbox and from the queue. They take turns, so that neither new work nor a backlog starves.
    waiting: [VecDeque<Job>; 2],
    turn: usize,
    chains: Chains,
    /// Waiting, claimed or unrecorded. Reading one of these again means nothing.
    taken: HashSet<DeliveryId>,
    /// The queue has nothing before this place that is not taken.
    unread: Option<Cursor>,
    needs_refill: bool,
    filed_through: Option<Ticket>,
    window: Window,
    /// None until its row has been read.
    standing: Option<Standing>,
    pub limits: Limits,
    pub edit_count: u32,
    pub failed_last: bool,
    pub has_connection: bool,
    /// By its row, and by a reply that its row does not show yet.
    closed_until: Time,
    held_until: Time,
    paused_until: Time,
    /// Since 1970, and finer than a [`Time`].
    next_start: Duration,
    last_used: Time,
    pub(super) is_hurried: bool,
}

impl Lane {
    /// One whose key is under way is read again once that one is recorded.
    pub fn add(&mut self, job: Job, successors: &[Job]) {
        if !self.chains.is_under_way(&job) && self.taken.insert(job.delivery.id) {
            self.chains.begin(&job, successors, &mut self.taken);
            self.waiting[source(&job)].push_back(job);
        }
    }

    /// It has new work that is no part of a broadcast, and is not to stand behind one until it is empty.
    pub fn hurry(&mut self) {
        self.is_hurried = true;
    }

    pub(super) fn put_back(&mut self, job: Job) {
        self.waiting[source(&job)].push_front(job);
    }

    pub(super) fn drop_job(&mut self, job: &Job) {
        self.chains.end(job, false, &mut self.taken);
        // One that was read from behind its key's head has moved since.
        let place = if job.delivery.order_key.is_some() {
            Cursor::before(Time::EPOCH)
        } else {
            job.delivery.cursor()
        };
        self.recorded(job.delivery.id, Some(place));
    }

    /// Its outcome is written. `next` is where the queue has it now, if it may be there.
    pub fn recorded(&mut self, id: DeliveryId, next: Option<Cursor>) {
        self.taken.remove(&id);
        next.into_iter().for_each(|next| self.rewind(next));
    }

    /// The queue has a delivery at this place.
    pub fn rewind(&mut self, to: Cursor) {
        self.unread = Some(self.unread.map_or(to, |unread| unread.min(to)));
    }

    /// It was filed with no outcome, and comes back through the queue.
    pub fn note_filed(&mut self, delivery: &Pending) {
        self.filed_through = self.filed_through.max(delivery.ticket);
        self.rewind(delivery.cursor());
    }

    /// A person changed the destination or its deliveries, so what was learned from their rows no longer holds.
    pub fn note_edit(&mut self) {
        self.reopen();
        self.chains.drop_successors(&mut self.taken);
        (self.standing, self.limits.source) = (None, Source::default());
        self.rewind(Cursor::before(Time::EPOCH));
    }

    /// No claim from before this can close it again.
    pub(super) fn reopen(&mut self) {
        (self.closed_until, self.edit_count) = (Time::EPOCH, self.edit_count.wrapping_add(1));
    }

    /// Unless a note has come since the row was read.
    pub(super) fn close(&mut self, until: Time, edit_count: u32) {
        if edit_count == self.edit_count {
            self.closed_until = until;
        }
    }

    pub(super) fn pause(&mut self, until: Time) {
        self.paused_until = self.paused_until.max(until);
    }

    /// The destination's row now tells of the hold, so a person can lift it.
    pub fn recorded_hold(&mut self, until: Time) {
        if self.held_until <= until {
            self.held_until = Time::EPOCH;
        }
    }

    pub(super) fn learn(&mut self, standing: Standing, limits: Limits) {
        if limits.url_number != self.limits.url_number {
            (self.standing, self.failed_last) = (None, false);
            self.window.start_over();
        }
        self.standing.get_or_insert(standing);
        self.limits = limits;
    }

    /// Also returns how far that has put off the next start.
    pub(super) fn start(&mut self, now: Time) -> (Job, Range<Duration>) {
        let job = *self.next_job().expect("a lane in a pool has a job");
        self.waiting[source(&job)].pop_front();
        self.turn = 1 - source(&job);
        self.window.start(now, self.limits.source == Source::Queue);
        let before = self.next_start;
        if let Some(Pace { requests, period }) = self.limits.pace {
            self.next_start =
                self.next_start.max(now.since(Time::EPOCH)) + (period + PACING_SLACK) / requests;
        }
        (job, before..self.next_start)
    }

    /// For a start that led to no request. After a later start it is too late, as two would then go at once.
    pub(super) fn refund(&mut self, put_off: &Range<Duration>) {
        if self.next_start == put_off.end {
            self.next_start = put_off.start;
        }
    }

    pub(super) fn end_claim(&mut self, now: Time) {
        self.window.end();
        self.last_used = now;
    }

    pub(super) fn finish(&mut self, job: &Job, url_number: u32, report: Option<Report>) {
        // With no report it was cancelled or given up.
        let has_ended = report.is_none_or(|report| report.succeeded);
        if has_ended && source(job) == QUEUE {
            self.window.note_drained(self.waiting[QUEUE].is_empty());
        }
        self.waiting[QUEUE].extend(self.chains.end(job, has_ended, &mut self.taken));
        if let Some(report) = report.filter(|_| url_number == self.limits.url_number) {
            self.note_attempt(report);
        }
    }

    fn note_attempt(&mut self, report: Report) {
        self.standing = Some(report.standing);
        self.failed_last = !report.succeeded;
        self.has_connection = !report.opened_connection && !report.timed_out;
        report.paused_until.into_iter().for_each(|until| self.pause(until));
        self.held_until = self.held_until.max(report.held_until.unwrap_or_default());
        self.window.note_attempt(&report);
    }

    /// Drops the waiting jobs that it cannot send now; the queue brings them back.
    /// Returns whether one should be filed at once, as its destination is ordered or pulled.
    pub(super) fn drop_unsendable(&mut self, now: Time) -> bool {
        let mut is_unfiled = false;
        for source in [INBOX, QUEUE] {
            while let Some(job) = self.waiting[source].front().copied().filter(|job| !self.can_send(job, now))
            {
                self.waiting[source].pop_front();
                self.drop_job(&job);
                is_unfiled |= job.delivery.ticket.is_some();
            }
        }
        is_unfiled && self.limits.source != Source::InboxAndQueue
    }

    pub(super) fn asks_for_refill(&mut self, now: Time) -> bool {
        let has_due = self.unread.is_some_and(|unread| unread.due_at <= now);
        let needs_refill =
            has_due && self.waiting[QUEUE].len() < self.window.read_ahead() && !self.is_closed(now);
        needs_refill && !std::mem::replace(&mut self.needs_refill, true)
    }

    /// It failed last time, or has fallen behind before any answer. An ordered one reads the queue also when it keeps up.
    pub(super) fn is_in_doubt(&self) -> bool {
        self.failed_last || self.standing == Some(Standing::Unproven) && self.limits.source != Source::Queue
    }

    pub(super) fn take_range(
        &mut self,
        team: TeamId,
        destination: DestinationId,
        most_rows: usize,
    ) -> Option<QueueRange> {
        self.needs_refill = false;
        Some(QueueRange {
            team,
            destination,
            from: self.unread.take()?,
            count: self.window.take_rows_to_read().min(most_rows),
        })
    }

    pub(super) fn wanted_pool(&self, now: Time) -> Option<Class> {
        let has_room = self.window.has_room(self.limits.most_in_flight, now);
        (self.next_job().is_some() && has_room && self.paced_until() <= now).then(|| self.class(now))
    }

    pub(super) fn class(&self, now: Time) -> Class {
        match self.standing {
            None => Class::Unread {
                is_backlog: self.next_job().is_some_and(|job| job.delivery.due_at + BACKLOG_AFTER < now),
            },
            Some(_) if self.limits.waits_long => Class::WaitsLong,
            Some(standing) => Class::Of(standing),
        }
    }

    pub(super) fn standing(&self) -> Standing {
        self.standing.unwrap_or(Standing::Unproven)
    }

    pub(super) fn wanted_alarm(&self, now: Time) -> Option<Time> {
        let forget_at = self.is_empty().then(|| self.last_used + REMEMBERED_FOR);
        let times = [
            Some(self.opens_at()),
            Some(self.paced_until()),
            self.unread.map(|unread| unread.due_at),
            self.next_job().and(self.window.stuck_at),
            forget_at,
        ];
        times.into_iter().flatten().filter(|time| *time > now).min()
    }

    pub(super) fn can_send(&self, job: &Job, now: Time) -> bool {
        let needs_the_queue =
            |ticket| self.limits.source == Source::Queue || Some(ticket) <= self.filed_through;
        !self.is_closed(now) && !job.delivery.ticket.is_some_and(needs_the_queue)
    }

    fn is_closed(&self, now: Time) -> bool {
        now < self.opens_at() || self.limits.source == Source::Nowhere
    }

    pub(super) fn is_empty(&self) -> bool {
        self.taken.is_empty() && self.unread.is_none() && self.window.claims == 0
    }

    fn opens_at(&self) -> Time {
        self.closed_until.max(self.held_until)
    }

    fn paced_until(&self) -> Time {
        self.paused_until.max(Time::EPOCH + self.next_start.saturating_sub(PACING_SLACK))
    }

    fn next_job(&self) -> Option<&Job> {
        self.waiting[self.turn].front().or(self.waiting[1 - self.turn].front())
    }
}

fn source(job: &Job) -> usize {
    if job.delivery.ticket.is_some() { INBOX } else { QUEUE }
}
