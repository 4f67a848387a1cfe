//! Finding a term's work: in this process's commits, and in the inbox.
use super::leadership::Leadership;
use super::scheduler::{Job, Lane};
use super::settling::offer_once_settled;
use super::unfiled::Listing;
use crate::model::id::TeamId;
use crate::store::inbox::{Entry, EntryKind};
use crate::store::{Result, TeamKey};
use crate::telemetry::TracedEvent;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::broadcast::error::RecvError;

/// How soon work is noticed that this process did not publish itself.
const LIST_EVERY: Duration = Duration::from_millis(50);
/// Waking up is nearly all that an idle process does.
const LIST_WHEN_IDLE_EVERY: Duration = Duration::from_millis(80);
const SEARCH_EVERY: Duration = Duration::from_millis(40);
const IDLE_AFTER: Duration = Duration::from_secs(2);
const TEAMS_LISTED: usize = 1024;
/// In one listing, shared among its teams.
const TICKETS_LISTED: usize = 16_384;
const TICKETS_FOR_A_TEAM: std::ops::RangeInclusive<usize> = 16..=2048;
const ENTRIES_READ: usize = 512;
/// In one search, shared among its teams.
const AWAITED_READ: usize = 2048;
const TEAMS_SEARCHED: usize = 256;

/// Starts what this process publishes, with no read and whatever the database is busy with.
pub async fn take_handovers(leadership: &Arc<Leadership>) {
    let (mut handovers, since) = (leadership.dispatcher.store.handovers(), Instant::now());
    loop {
        let handover = match handovers.recv().await {
            Ok(handover) if handover.began_at > since && leadership.is_recording() => handover,
            Ok(_) | Err(RecvError::Lagged(_)) => continue,
            Err(RecvError::Closed) => return,
        };
        let (mut unfiled, now) = (leadership.unfiled(), Instant::now());
        let own = handover.accepted.iter().filter(|one| leadership.term.serves(one.arrival.key()));
        let taken: Vec<_> =
            own.filter(|one| unfiled.take_handover(&one.arrival, handover.began_at, now)).collect();
        drop(unfiled);
        leadership.dispatcher.cache().take_handover(&taken, handover.began_at);
        offer_once_settled(leadership, taken.iter().map(|one| &one.arrival), handover.began_at);
    }
}

pub fn offer<'a>(leadership: &Leadership, entries: impl Iterator<Item = &'a Entry>, read_at: Instant) {
    let (notes, events): (Vec<_>, Vec<_>) = entries.partition(|entry| entry.kind() != EntryKind::Event);
    if !notes.is_empty() {
        leadership.dispatcher.store.edits.mark(notes.iter().map(|note| note.team));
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
    let deliveries =
        Vec::from_iter(events.iter().flat_map(|entry| entry.deliveries().map(|it| (it, entry.is_direct))));
    leadership.schedule(|scheduler, term, now| {
        for note in notes {
            note.recipients
                .iter()
                .for_each(|to| scheduler.update_lane(term, (note.team, *to), now, Lane::note_edit));
        }
        for (delivery, is_direct) in deliveries {
            scheduler.update_lane(term, delivery.lane(), now, |lane| {
                lane.add(Job { delivery, read_at }, &[]);
                if is_direct {
                    lane.hurry();
                }
            });
        }
    });
}

/// Its reads never overlap the term's writes, so none returns an entry that has just been filed.
pub struct InboxReader<'a> {
    leadership: &'a Arc<Leadership>,
    next_listing: Instant,
    listed_through: Option<TeamKey>,
    teams_listed: usize,
    found_work_at: Instant,
    /// Teams that may have entries for a destination that is served from the queue alone.
    to_search: HashSet<TeamId>,
    next_search: Instant,
}

impl<'a> InboxReader<'a> {
    pub fn new(leadership: &'a Arc<Leadership>) -> Self {
        let now = Instant::now();
        Self {
            leadership,
            next_listing: now,
            listed_through: None,
            teams_listed: TEAMS_LISTED,
            found_work_at: now,
            to_search: HashSet::new(),
            next_search: now,
        }
    }

    /// Returns whether filing is urgent.
    pub async fn read(&mut self) -> Result<bool> {
        Ok(self.list().await? | self.search_for_awaited().await?)
    }

    pub fn next_read(&self) -> Instant {
        let has_search = !self.teams_to_search().is_empty();
        if has_search { self.next_search.min(self.next_listing) } else { self.next_listing }
    }

    /// Finds what an ordered or pulled destination waits for, however many other entries its team has before those.
    async fn search_for_awaited(&mut self) -> Result<bool> {
        let (leadership, began_at) = (self.leadership, Instant::now());
        let left = leadership.schedule(|scheduler, term, _| scheduler.take_left_to_the_queue(term));
        self.to_search.extend(left.into_iter().flatten());
        if began_at < self.next_search {
            return Ok(false);
        }
        let teams = self.teams_to_search();
        if teams.is_empty() {
            return Ok(false);
        }
        let each = AWAITED_READ / teams.len();
        let mut found = leadership.dispatcher.store.awaited_entries(&teams, each).await?;
        self.next_search = began_at + SEARCH_EVERY.max(began_at.elapsed() * 4);
        self.to_search.retain(|team| !teams.contains(team));
        let cut_short =
            found.chunk_by(|a, b| a.team() == b.team()).filter(|of_a_team| of_a_team.len() == each);
        self.to_search.extend(cut_short.map(|of_a_team| of_a_team[0].team()));

        let (is_urgent, mut unfiled, now) = (!found.is_empty(), leadership.unfiled(), Instant::now());
        found.retain(|entry| unfiled.take_awaited(entry, now));
        drop(unfiled);
        offer_once_settled(leadership, found.iter(), began_at);
        Ok(is_urgent)
    }

    /// A team is searched again only once what was found for it is filed.
    fn teams_to_search(&self) -> Vec<TeamId> {
        let unfiled = self.leadership.unfiled();
        let ready = self.to_search.iter().copied().filter(|team| !unfiled.has_awaited(*team));
        ready.take(TEAMS_SEARCHED).collect()
    }

    /// Returns whether some team has more entries than can be held or listed.
    async fn list(&mut self) -> Result<bool> {
        let (Leadership { dispatcher, term, .. }, began_at) = (&**self.leadership, Instant::now());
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
        let crowded = unfiled.mark_fileable(&listing);
        let is_crowded = !crowded.is_empty();
        self.to_search.extend(crowded);
        drop(unfiled);
        offer_once_settled(self.leadership, taken.iter(), began_at);

        // A page that is not the first may be short, and says nothing of how many teams there are.
        if std::mem::replace(&mut self.listed_through, through).is_none() {
            self.teams_listed = listing.teams.len();
        }
        // A crowded team is listed again once some of it is filed.
        let rest = if is_crowded { rest / 4 } else { rest };
        self.next_listing = if has_more || through.is_some() { now } else { began_at + rest };
        Ok(is_crowded)
    }
}
