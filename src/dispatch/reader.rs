//! Finding a term's work: in this process's commits, in the inbox, and in the queue.
use super::Dispatcher;
use super::leadership::Leadership;
use super::scheduler::{Job, Lane};
use super::unfiled::Listing;
use crate::model::delivery::BEHIND_ANOTHER;
use crate::store::inbox::{Entry, EntryKind};
use crate::store::queue::{Cursor, Head, Pending, Stretch, Successors};
use crate::store::{Result, TeamKey};
use crate::telemetry::TracedEvent;
use std::collections::HashMap;
use std::time::{Duration, Instant};
use tokio::sync::broadcast::error::RecvError;

/// How soon work is noticed that this process did not publish itself.
const LIST_EVERY: Duration = Duration::from_millis(50);
/// Waking up is nearly all that an idle process does.
const LIST_WHEN_IDLE_EVERY: Duration = Duration::from_millis(80);
const IDLE_AFTER: Duration = Duration::from_secs(2);
const TEAMS_LISTED: usize = 1024;
/// In one listing, shared among its teams.
const TICKETS_LISTED: usize = 16_384;
const TICKETS_FOR_A_TEAM: std::ops::RangeInclusive<usize> = 16..=2048;
const ENTRIES_READ: usize = 512;
const LANES_REFILLED: usize = 128;
/// In one refill, shared among its keys.
const SUCCESSORS_READ: usize = 512;
const HEADS_READ: usize = 512;

/// Starts what this process publishes, with no read and whatever the database is busy with.
pub async fn take_handovers(leadership: &Leadership) {
    let (mut handovers, since) = (leadership.dispatcher.store.handovers(), Instant::now());
    loop {
        let handover = match handovers.recv().await {
            Ok(handover) if handover.began_at > since && leadership.is_recording() => handover,
            Ok(_) | Err(RecvError::Lagged(_)) => continue,
            Err(RecvError::Closed) => return,
        };
        let (mut unfiled, now) = (leadership.unfiled(), Instant::now());
        let own = handover.accepted.iter().filter(|one| leadership.term.serves(one.entry.key()));
        let taken: Vec<_> =
            own.filter(|one| unfiled.take_handover(&one.entry, handover.began_at, now)).collect();
        drop(unfiled);
        leadership.dispatcher.cache().take_handover(&taken, handover.began_at);
        offer(leadership, taken.iter().map(|one| &one.entry), handover.began_at);
    }
}

fn offer<'a>(leadership: &Leadership, entries: impl Iterator<Item = &'a Entry>, read_at: Instant) {
    let (notes, events): (Vec<_>, Vec<_>) = entries.partition(|entry| entry.kind() != EntryKind::Event);
    if !notes.is_empty() {
        leadership.dispatcher.store.edits.note(notes.iter().map(|note| note.team));
    }
    for erasure in notes.iter().filter(|note| note.kind() == EntryKind::Erasure) {
        leadership.dispatcher.cache().note_erasure(erasure.team, Instant::now());
    }
    for &Entry { team, event_id, traceparent, accepted_at, from_sql, .. } in events.iter().copied() {
        if let Some(event) = event_id.filter(|_| from_sql) {
            let subject = TracedEvent { team, event, traceparent };
            leadership.dispatcher.health.note_publish(subject, event.created_at(), accepted_at);
        }
    }
    let deliveries: Vec<_> = events.into_iter().flat_map(Entry::deliveries).collect();
    leadership.schedule(|scheduler, term, now| {
        for note in notes {
            note.recipients
                .iter()
                .for_each(|to| scheduler.update_lane(term, (note.team, *to), now, Lane::note_edit));
        }
        for delivery in deliveries {
            scheduler
                .update_lane(term, delivery.lane(), now, |lane| lane.add(Job { delivery, read_at }, &[]));
        }
    });
}

/// Its reads never overlap the term's writes, so none returns a delivery that has just been recorded.
pub struct Reader<'a> {
    leadership: &'a Leadership,
    pub next_listing: Instant,
    listed_through: Option<TeamKey>,
    teams_listed: usize,
    found_work_at: Instant,
    next_scan: Instant,
    scanned_through: Option<Head>,
}

impl<'a> Reader<'a> {
    pub fn new(leadership: &'a Leadership) -> Self {
        let now = Instant::now();
        Self {
            leadership,
            next_listing: now,
            listed_through: None,
            teams_listed: TEAMS_LISTED,
            found_work_at: now,
            next_scan: now,
            scanned_through: None,
        }
    }

    /// Returns whether some team has more entries than can be held or listed, which makes filing urgent.
    pub async fn read_inbox(&mut self) -> Result<bool> {
        let (Leadership { dispatcher, term, .. }, began_at) = (self.leadership, Instant::now());
        if began_at < self.next_listing {
            return Ok(false);
        }
        let even_share = TICKETS_LISTED / self.teams_listed.max(1);
        let most_tickets = even_share.clamp(*TICKETS_FOR_A_TEAM.start(), *TICKETS_FOR_A_TEAM.end());
        let teams =
            dispatcher.store.list_inbox(*term, self.listed_through, TEAMS_LISTED, most_tickets).await?;
        if !teams.is_empty() {
            self.found_work_at = began_at;
        }
        let usual =
            if began_at - self.found_work_at < IDLE_AFTER { LIST_EVERY } else { LIST_WHEN_IDLE_EVERY };
        // An application's long transaction keeps deleted entries in the index, and listing then gets slow.
        let rest = usual.max(began_at.elapsed() * 4).min(dispatcher.settings.poll_every);
        let through = teams.last().filter(|_| teams.len() == TEAMS_LISTED).map(|last| last.team);
        let listing = Listing { began_at, range: (self.listed_through, through), teams, most_tickets };

        let (missing, has_more) = self.leadership.unfiled().missing(&listing, ENTRIES_READ);
        let found = if missing.is_empty() { Vec::new() } else { dispatcher.store.entries(&missing).await? };
        let (mut unfiled, mut taken, now) = (self.leadership.unfiled(), Vec::new(), Instant::now());
        for (ticket, entry) in found {
            match entry {
                Ok(entry) => taken.extend(unfiled.take_listed(&entry, now).then_some(entry)),
                Err(error) => {
                    tracing::error!(%error, ticket, "cannot read an entry of the inbox");
                    unfiled.set_aside(ticket);
                }
            }
        }
        let is_crowded = unfiled.mark_fileable(&listing);
        drop(unfiled);
        offer(self.leadership, taken.iter(), began_at);

        // A page that is not the first may be short, and says nothing of how many teams there are.
        if std::mem::replace(&mut self.listed_through, through).is_none() {
            self.teams_listed = listing.teams.len();
        }
        // A crowded team is listed again once some of it is filed.
        let rest = if is_crowded { rest / 4 } else { rest };
        self.next_listing = if has_more || through.is_some() { now } else { began_at + rest };
        Ok(is_crowded)
    }

    /// Returns whether more may be waiting.
    pub async fn read_queue(&mut self) -> Result<bool> {
        Ok(self.scan_heads().await? | self.refill_lanes().await?)
    }

    /// Finds every destination with a backlog: at the start of a term, and then only to be safe.
    async fn scan_heads(&mut self) -> Result<bool> {
        let Leadership { dispatcher, term, .. } = self.leadership;
        if Instant::now() < self.next_scan {
            return Ok(false);
        }
        let mut heads = dispatcher.store.heads(*term, self.scanned_through.as_ref(), HEADS_READ).await?;
        self.leadership.schedule(|scheduler, term, now| {
            for head in &heads {
                let first = Cursor::before(head.due_at);
                scheduler.update_lane(term, (head.team, head.destination), now, |lane| lane.rewind(first));
            }
        });
        self.scanned_through = heads.pop();
        if self.scanned_through.is_none() {
            self.next_scan = Instant::now() + dispatcher.settings.poll_every;
        }
        Ok(self.scanned_through.is_some())
    }

    async fn refill_lanes(&self) -> Result<bool> {
        let to_refill = self.leadership.schedule(|scheduler, term, now| {
            scheduler.ring_alarms(now);
            scheduler.take_refills(term, LANES_REFILLED)
        });
        let Some(stretches) = to_refill.filter(|stretches| !stretches.is_empty()) else { return Ok(false) };
        let read_at = Instant::now();
        let found = self.read_stretches(&stretches).await;
        let job = |delivery: &Pending| Job { delivery: *delivery, read_at };
        let refill = |lane: &mut Lane, index: usize| match &found {
            Ok((refills, successors)) => {
                let (due, next) = &refills[index];
                for head in due {
                    lane.add(
                        job(head),
                        &Vec::from_iter(successors.get(&head.id).into_iter().flatten().map(job)),
                    );
                }
                next.iter().for_each(|next| lane.rewind(*next));
            }
            Err(_) => lane.rewind(stretches[index].from),
        };
        self.leadership.schedule(|scheduler, term, now| {
            for (index, stretch) in stretches.iter().enumerate() {
                scheduler
                    .update_lane(term, (stretch.team, stretch.destination), now, |lane| refill(lane, index));
            }
        });
        found.map(|_| true)
    }

    /// For each stretch, what is due and the place of the first that was left; and what waits behind heads of keys.
    async fn read_stretches(
        &self,
        stretches: &[Stretch],
    ) -> Result<(Vec<(Vec<Pending>, Option<Cursor>)>, Successors)> {
        let Dispatcher { store, clock, .. } = &*self.leadership.dispatcher;
        let mut rows = HashMap::<_, Vec<_>>::new();
        for (destination, place, delivery) in store.queued(stretches).await? {
            rows.entry(destination).or_default().push((place, delivery));
        }
        let (now, mut refills, mut heads) = (clock.now(), Vec::new(), Vec::new());
        for stretch in stretches {
            let rows = rows.get(&stretch.destination).map_or(&[][..], Vec::as_slice);
            // The last of a full stretch only marks where the next begins.
            let count = rows.partition_point(|(place, _)| place.due_at <= now).min(stretch.count - 1);
            let due: Vec<_> = rows[..count].iter().filter_map(|(_, delivery)| *delivery).collect();
            let next = rows.get(count).map(|(place, _)| *place);
            // With many keys due, a lane has enough to do until their successors are freed.
            if next.is_some_and(|next| next.due_at > now) {
                heads.extend(due.iter().filter(|head| head.order_key.is_some() && head.tries == 0));
            }
            refills.push((due, next.filter(|next| next.due_at != BEHIND_ANOTHER)));
        }
        let successors = if heads.is_empty() {
            HashMap::new()
        } else {
            store.successors(&heads, SUCCESSORS_READ / heads.len()).await?
        };
        Ok((refills, successors))
    }
}
