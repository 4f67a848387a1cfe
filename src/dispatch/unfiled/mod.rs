//! What a leader holds and has yet to write: entries of the inbox, outcomes, and their effects. Pure.
//!
//! An entry is held until its deliveries have ended, so that a healthy one is written once and never queued.
//! Any other is filed in its team's order of tickets, as one snapshot of the inbox had them. Those that name an ordered
//! or pulled destination keep that order among themselves, and pass the rest. One that is not settled keeps its place.
mod next_write;
#[cfg(test)]
mod tests;

use crate::model::fair_share::FairShare;
use crate::model::id::{DestinationId, EventId, TeamId};
use crate::store::TeamKey;
use crate::store::inbox::{Arrival, Entry, EntryKind, Listed, Ticket};
use crate::store::queue::{Effects, Outcome};
use next_write::Line;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

/// Entries and their deliveries, counted together.
const CAPACITY: usize = 49_152;
/// A broadcast can fill that with one entry for each team. This much more is kept for direct publishes.
const RESERVE: usize = 8192;
/// Writing a delivery that goes through the queue costs this many times as much as one that does not.
const QUEUE_COST: usize = 2;
/// A crash repeats what is unrecorded, so a team whose outcomes have waited this long starts no request.
const LONGEST_UNRECORDED: Duration = Duration::from_secs(2);
/// A team that still sends while an outcome has waited this long is recorded sooner, before it has to be stopped.
const LAGGING_AFTER: Duration = Duration::from_millis(500);
/// A handover that is older may be of an entry that was listed, sent and forgotten meanwhile.
const OLDEST_HANDOVER: Duration = Duration::from_secs(1);

pub struct Unfiled {
    teams: HashMap<TeamKey, BTreeMap<Ticket, UnfiledEntry>>,
    rooms: Rooms,
    /// Of deliveries whose entry is filed.
    outcomes: HashMap<TeamKey, VecDeque<Outcome>>,
    /// When each outcome came that is here or being written, oldest first.
    unrecorded: HashMap<TeamKey, VecDeque<Instant>>,
    /// By destination and the number of its URL.
    effects: BTreeMap<(TeamId, DestinationId, u32), Effects>,
    /// When each team's latest entry was read, of those that came from a listing and are filed.
    forgotten: HashMap<TeamKey, Instant>,
    /// Entries that cannot be read, or that the recorder keeps for another try. They are not read again.
    set_aside: HashSet<Ticket>,
    /// The events of entries that are being settled, unless one of their deliveries has come through the queue.
    unsent: HashSet<EventId>,
    /// Teams that have wanted to send since the last write, and are on their way to being stopped.
    lagging: HashSet<TeamKey>,
    /// One for the teams that are in no hurry, and one for those whose next delivery waits on a write.
    lines: [Line; 2],
}

struct Rooms {
    main: FairShare<TeamKey>,
    reserve: FairShare<TeamKey>,
}

impl Rooms {
    fn of(&mut self, held: &UnfiledEntry) -> &mut FairShare<TeamKey> {
        if held.way_in == WayIn::HandedOverToReserve { &mut self.reserve } else { &mut self.main }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum WayIn {
    Listed,
    HandedOver,
    HandedOverToReserve,
}

struct UnfiledEntry {
    team: TeamId,
    /// None until it is settled.
    entry: Option<Entry>,
    /// Its recipients, and until then its candidates.
    deliveries: usize,
    since: Instant,
    way_in: WayIn,
    outcomes: Vec<Outcome>,
    turn: Turn,
}

/// When an entry may be filed with deliveries still pending. It only ever moves down this list.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    /// A lower ticket of its team may be missing from here.
    NotYet,
    /// Once it has waited for its outcomes.
    AfterItsHold,
    /// Now: its team has more entries than can be held or listed.
    InTheWay,
    /// Now, and ahead of lower tickets that are not: one of its recipients is served from the queue alone.
    Awaited,
}

/// One listing of the inbox.
pub struct Listing {
    pub began_at: Instant,
    pub teams: Vec<Listed>,
    /// The listing covers the teams whose keys are above the first of these, and up to the second.
    pub range: (Option<TeamKey>, Option<TeamKey>),
    pub most_tickets: usize,
}

impl UnfiledEntry {
    fn weight(&self) -> usize {
        1 + self.deliveries
    }

    fn cost(&self) -> usize {
        (self.outcomes.len() + QUEUE_COST * self.deliveries.saturating_sub(self.outcomes.len())).max(1)
    }

    fn has_ended(&self) -> bool {
        let is_never_sent = self.entry.as_ref().is_some_and(|entry| entry.mismatch.is_some());
        is_never_sent || (self.is_settled_event() && self.outcomes.len() == self.deliveries)
    }

    fn is_settled_event(&self) -> bool {
        self.entry.as_ref().is_some_and(|entry| entry.kind() == EntryKind::Event)
    }
}

impl Unfiled {
    pub fn new() -> Self {
        Self {
            teams: HashMap::new(),
            rooms: Rooms { main: FairShare::new(CAPACITY), reserve: FairShare::new(RESERVE) },
            outcomes: HashMap::new(),
            unrecorded: HashMap::new(),
            effects: BTreeMap::new(),
            forgotten: HashMap::new(),
            set_aside: HashSet::new(),
            unsent: HashSet::new(),
            lagging: HashSet::new(),
            lines: Default::default(),
        }
    }

    /// Takes an entry from a commit that began then, unless it is better left for a listing to find.
    pub fn take_handover(&mut self, entry: &Arrival, began_at: Instant, now: Instant) -> bool {
        let key = entry.key();
        let may_be_filed = now - began_at > OLDEST_HANDOVER
            || self.forgotten.get(&key).is_some_and(|read| began_at <= *read);
        let way_in = if self.rooms.main.admits(&key) {
            WayIn::HandedOver
        } else if entry.is_direct() && self.rooms.reserve.admits(&key) {
            WayIn::HandedOverToReserve
        } else {
            return false;
        };
        !may_be_filed && self.hold(entry, way_in, now)
    }

    /// A team's lowest ticket is taken even beyond its share, since nothing of that team is filed before it.
    pub fn take_listed(&mut self, entry: &Arrival, now: Instant) -> bool {
        let lowest_held = self.teams.get(&entry.key()).and_then(|held| held.keys().next());
        let is_lowest = lowest_held.is_none_or(|held| entry.ticket() < *held);
        (is_lowest || self.rooms.main.admits(&entry.key())) && self.hold(entry, WayIn::Listed, now)
    }

    fn hold(&mut self, entry: &Arrival, way_in: WayIn, since: Instant) -> bool {
        let team = self.teams.entry(entry.key()).or_default();
        let is_new = !team.contains_key(&entry.ticket());
        if is_new {
            let held = UnfiledEntry {
                team: entry.team(),
                entry: entry.settled().cloned(),
                deliveries: entry.destinations().count(),
                since,
                way_in,
                outcomes: Vec::new(),
                turn: Turn::NotYet,
            };
            self.unsent.extend(entry.event_id().filter(|_| held.entry.is_none()));
            self.rooms.of(&held).take(entry.key(), held.weight());
            team.insert(entry.ticket(), held);
        }
        is_new
    }

    /// Has it filed at once, whatever the team's share. Returns whether it was not held yet.
    pub fn take_awaited(&mut self, entry: &Arrival, now: Instant) -> bool {
        let is_new = !self.set_aside.contains(&entry.ticket()) && self.hold(entry, WayIn::Listed, now);
        if let Some(held) = self.teams.get_mut(&entry.key()).and_then(|held| held.get_mut(&entry.ticket())) {
            held.turn = Turn::Awaited;
        }
        is_new
    }

    /// Returns whether it may be sent ahead. It may not if someone filed it meanwhile, and the queue has sent from it.
    pub fn note_settled(&mut self, entry: &Entry) -> bool {
        let Some(held) = self.teams.get_mut(&entry.key()).and_then(|held| held.get_mut(&entry.ticket)) else {
            return false;
        };
        self.rooms.of(held).give_back(entry.key(), held.weight());
        (held.entry, held.deliveries) = (Some(entry.clone()), entry.recipients.len());
        self.rooms.of(held).take(entry.key(), held.weight());
        entry.event_id.is_some_and(|event| self.unsent.remove(&event))
    }

    /// Lets a term end, whose other teams wait for the next. That one sends these deliveries again.
    pub fn drop_outcomes_behind_unsettled(&mut self) {
        let behind = self
            .teams
            .values_mut()
            .flat_map(|held| held.values_mut().skip_while(|held| held.entry.is_some()));
        let dropped =
            Vec::from_iter(behind.filter(|held| !held.has_ended()).flat_map(|held| held.outcomes.drain(..)));
        self.stop_waiting_for(&dropped);
    }

    pub fn has_awaited(&self, team: TeamId) -> bool {
        self.teams
            .get(&TeamKey::of(team))
            .is_some_and(|held| held.values().any(|held| held.turn == Turn::Awaited))
    }

    pub fn set_aside(&mut self, ticket: Ticket) {
        self.set_aside.insert(ticket);
    }

    /// Up to `limit` listed entries to read, first for the teams that hold the least, and whether that leaves any out.
    /// A team that holds its share reads on only when its lowest ticket is missing.
    pub fn missing(&self, listing: &Listing, limit: usize) -> (Vec<(TeamKey, Ticket)>, bool) {
        let mut missing = Vec::new();
        for Listed { team, tickets } in &listing.teams {
            let first = tickets.iter().find(|ticket| !self.set_aside.contains(ticket));
            if self.rooms.main.admits(team) || first.is_some_and(|first| self.lacks(team, first)) {
                let lacked = tickets.iter().filter(|ticket| self.lacks(team, ticket));
                let ranked = (self.rooms.main.held_by(team)..).zip(lacked.take(limit + 1));
                missing.extend(ranked.map(|(rank, ticket)| (rank, *ticket, *team)));
            }
        }
        missing.sort_unstable();
        (missing.iter().take(limit).map(|&(_, ticket, team)| (team, ticket)).collect(), missing.len() > limit)
    }

    fn lacks(&self, team: &TeamKey, ticket: &Ticket) -> bool {
        !self.teams.get(team).is_some_and(|held| held.contains_key(ticket))
            && !self.set_aside.contains(ticket)
    }

    /// Notes whose turn it is, and returns the teams that have entries in the way.
    pub fn mark_fileable(&mut self, listing: &Listing) -> HashSet<TeamId> {
        let mut ends = HashMap::new();
        for Listed { team, tickets } in &listing.teams {
            let is_cut = tickets.len() == listing.most_tickets;
            let past_the_last = tickets.last().filter(|_| is_cut).map(|last| last + 1);
            let turns_end = tickets.iter().copied().find(|ticket| self.lacks(team, ticket)).or(past_the_last);
            let is_crowded = is_cut || !self.rooms.main.admits(team);
            ends.insert(*team, (turns_end, tickets.get(tickets.len() / 2).copied().filter(|_| is_crowded)));
        }
        let ((after, through), mut crowded) = (listing.range, HashSet::new());
        let is_covered = |team: TeamKey| after < Some(team) && through.is_none_or(|through| team <= through);
        for (team, entries) in self.teams.iter_mut().filter(|(team, _)| is_covered(**team)) {
            let (turns_end, in_the_way_through) = ends.get(team).copied().unwrap_or_default();
            // One that was handed over since may have lower tickets before it that the listing could not see.
            let was_there = |(_, held): &(_, &mut UnfiledEntry)| {
                held.way_in == WayIn::Listed || held.since < listing.began_at
            };
            // Filing early does nothing for a team that waits for a filter, and costs the others.
            let mut can_move = true;
            for (ticket, held) in entries.range_mut(..turns_end.unwrap_or(Ticket::MAX)).take_while(was_there)
            {
                held.turn = held.turn.max(Turn::AfterItsHold);
                can_move &= held.entry.is_some();
                if Some(*ticket) <= in_the_way_through {
                    held.turn = held.turn.max(Turn::InTheWay);
                    crowded.extend(can_move.then_some(held.team));
                }
            }
        }
        crowded
    }

    pub fn add_outcome(&mut self, outcome: Outcome, effects: Effects) {
        let (team, destination) = (outcome.delivery.team, outcome.delivery.destination);
        if !effects.is_empty() {
            let entry = self.effects.entry((team, destination, effects.url_number));
            entry.and_modify(|so_far| *so_far = so_far.followed_by(effects)).or_insert(effects);
        }
        let key = TeamKey::of(team);
        self.wait_for(&outcome);
        self.unsent.remove(&outcome.delivery.event_id);
        match outcome.delivery.ticket.and_then(|ticket| self.teams.get_mut(&key)?.get_mut(&ticket)) {
            Some(held) => held.outcomes.push(outcome),
            None => self.outcomes.entry(key).or_default().push_back(outcome),
        }
    }

    /// Its team waits for it until it is written or refused. One that was refused is waited for again for each further try.
    pub fn wait_for(&mut self, outcome: &Outcome) {
        self.unrecorded.entry(TeamKey::of(outcome.delivery.team)).or_default().push_back(Instant::now());
    }

    /// These are written, or were refused. Either way their teams wait for them no longer.
    pub fn stop_waiting_for(&mut self, outcomes: &[Outcome]) {
        for outcome in outcomes {
            self.unrecorded.get_mut(&TeamKey::of(outcome.delivery.team)).map(VecDeque::pop_front);
        }
        self.unrecorded.retain(|_, times| !times.is_empty());
    }

    /// They are the next leader's to file.
    pub fn drop_entries(&mut self) {
        self.teams.clear();
    }

    pub fn note_filed(&mut self, entries: &[Entry]) {
        for entry in entries {
            self.set_aside.remove(&entry.ticket);
        }
    }

    /// Notes a team whose outcomes come faster than they are written, and in the end refuses it.
    pub fn admit_request(&mut self, team: TeamId, now: Instant) -> bool {
        let key = TeamKey::of(team);
        let oldest = self.unrecorded.get(&key).and_then(VecDeque::front);
        let lag = oldest.map_or(Duration::ZERO, |since| now - *since);
        self.lagging.extend((lag > LAGGING_AFTER).then_some(key));
        lag <= LONGEST_UNRECORDED
    }

    /// Whether something waits that may hold up a delivery until it is written.
    pub fn holds_up_deliveries(&self) -> bool {
        !self.outcomes.is_empty() || !self.effects.is_empty()
    }

    pub fn has_outcomes(&self) -> bool {
        !self.unrecorded.is_empty() || !self.effects.is_empty()
    }
}
