//! What a leader holds and has yet to write: entries of the inbox, outcomes, and their effects. Pure.
//!
//! An entry is held until its deliveries have ended, so that a healthy one is written once and never queued.
//! Any other is filed in its team's order of tickets, as one snapshot of the inbox had them.
use crate::model::fair_share::FairShare;
use crate::model::id::{DestinationId, TeamId};
use crate::store::TeamKey;
use crate::store::inbox::{Entry, EntryKind, Listed, Ticket};
use crate::store::queue::{Batch, Effects, Outcome};
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

/// Entries and their deliveries, counted together.
const CAPACITY: usize = 49_152;
/// These bound how long one write keeps SQLite's writer from publishers. A delivery in the queue costs more.
const BATCH: usize = 1024;
const BATCH_FOR_A_TEAM: usize = 256;
const QUEUED_IN_A_BATCH: usize = 256;
const QUEUE_COST: usize = 2;
/// After this long, what is still pending goes to the queue.
const LONGEST_HOLD: Duration = Duration::from_millis(500);
/// A handover that is older may be of an entry that was listed, sent and forgotten meanwhile.
const OLDEST_HANDOVER: Duration = Duration::from_secs(1);

pub struct Unfiled {
    teams: HashMap<TeamKey, BTreeMap<Ticket, Held>>,
    room: FairShare<TeamKey>,
    /// Of deliveries whose entry is filed.
    outcomes: VecDeque<Outcome>,
    /// By destination and the number of its URL.
    effects: BTreeMap<(TeamId, DestinationId, u32), Effects>,
    /// When each team's latest entry was read, of those that came from a listing and are filed.
    forgotten: HashMap<TeamKey, Instant>,
    /// Entries that cannot be read or written. They stay in the inbox, for a later term to try.
    set_aside: HashSet<Ticket>,
    is_hurried: bool,
}

struct Held {
    entry: Entry,
    since: Instant,
    was_listed: bool,
    outcomes: Vec<Outcome>,
    /// No lower ticket of its team was missing from here when the inbox was listed.
    is_in_turn: bool,
    /// Its team has more entries than can be held or listed, or a later one is served from the queue alone.
    is_in_the_way: bool,
}

/// One listing of the inbox.
pub struct Listing {
    pub began_at: Instant,
    pub teams: Vec<Listed>,
    /// It covers the keys after the first, through the second.
    pub range: (Option<TeamKey>, Option<TeamKey>),
    pub most_tickets: usize,
}

impl Held {
    fn weight(&self) -> usize {
        1 + self.entry.recipients.len()
    }

    fn cost(&self) -> usize {
        (self.outcomes.len() + QUEUE_COST * self.entry.recipients.len().saturating_sub(self.outcomes.len()))
            .max(1)
    }

    fn has_ended(&self) -> bool {
        self.entry.kind() == EntryKind::Event && self.outcomes.len() == self.entry.recipients.len()
    }
}

impl Unfiled {
    pub fn new() -> Self {
        Self {
            teams: HashMap::new(),
            room: FairShare::new(CAPACITY),
            outcomes: VecDeque::new(),
            effects: BTreeMap::new(),
            forgotten: HashMap::new(),
            set_aside: HashSet::new(),
            is_hurried: false,
        }
    }

    /// Takes an entry from a commit that began then, unless it is better left for a listing to find.
    pub fn take_handover(&mut self, entry: &Entry, began_at: Instant, now: Instant) -> bool {
        let key = entry.key();
        let may_be_filed = now - began_at > OLDEST_HANDOVER
            || self.forgotten.get(&key).is_some_and(|read| began_at <= *read);
        !may_be_filed && self.room.admits(&key) && self.hold(entry, false, now)
    }

    /// A team's lowest ticket is taken even beyond its share, since nothing of that team is filed before it.
    pub fn take_listed(&mut self, entry: &Entry, now: Instant) -> bool {
        let lowest_held = self.teams.get(&entry.key()).and_then(|held| held.keys().next());
        let is_lowest = lowest_held.is_none_or(|held| entry.ticket < *held);
        (is_lowest || self.room.admits(&entry.key())) && self.hold(entry, true, now)
    }

    fn hold(&mut self, entry: &Entry, was_listed: bool, since: Instant) -> bool {
        let team = self.teams.entry(entry.key()).or_default();
        let is_new = !team.contains_key(&entry.ticket);
        if is_new {
            let held = Held {
                entry: entry.clone(),
                since,
                was_listed,
                outcomes: Vec::new(),
                is_in_turn: false,
                is_in_the_way: false,
            };
            self.room.take(entry.key(), held.weight());
            team.insert(entry.ticket, held);
        }
        is_new
    }

    /// Has the team's entries filed through this one, without waiting for their outcomes.
    pub fn hurry(&mut self, team: TeamId, through: Ticket) {
        let entries = self
            .teams
            .get_mut(&TeamKey::of(team))
            .into_iter()
            .flat_map(|entries| entries.range_mut(..=through));
        entries.for_each(|(_, held)| held.is_in_the_way = true);
        self.is_hurried = true;
    }

    pub fn set_aside(&mut self, ticket: Ticket) {
        self.set_aside.insert(ticket);
    }

    /// Up to `limit` listed entries to read, a team at a time, and whether that leaves any out.
    /// A team that holds its share reads on only when its lowest ticket is missing.
    pub fn missing(&self, listing: &Listing, limit: usize) -> (Vec<(TeamKey, Ticket)>, bool) {
        let mut missing = Vec::new();
        for Listed { team, tickets } in &listing.teams {
            let first = tickets.iter().find(|ticket| !self.set_aside.contains(ticket));
            if self.room.admits(team) || first.is_some_and(|first| self.lacks(team, first)) {
                let lacked = tickets.iter().filter(|ticket| self.lacks(team, ticket));
                missing
                    .extend(lacked.take(limit + 1).enumerate().map(|(rank, ticket)| (rank, *ticket, *team)));
            }
        }
        missing.sort_unstable();
        (missing.iter().take(limit).map(|&(_, ticket, team)| (team, ticket)).collect(), missing.len() > limit)
    }

    fn lacks(&self, team: &TeamKey, ticket: &Ticket) -> bool {
        !self.teams.get(team).is_some_and(|held| held.contains_key(ticket))
            && !self.set_aside.contains(ticket)
    }

    /// Notes whose turn it is, and returns whether some team has entries in the way.
    pub fn mark_fileable(&mut self, listing: &Listing) -> bool {
        let mut ends = HashMap::new();
        for Listed { team, tickets } in &listing.teams {
            let is_cut = tickets.len() == listing.most_tickets;
            let past_the_last = tickets.last().filter(|_| is_cut).map(|last| last + 1);
            let turns_end = tickets.iter().copied().find(|ticket| self.lacks(team, ticket)).or(past_the_last);
            let is_crowded = is_cut || !self.room.admits(team);
            ends.insert(*team, (turns_end, tickets.get(tickets.len() / 2).copied().filter(|_| is_crowded)));
        }
        let ((after, through), mut is_crowded) = (listing.range, false);
        let is_covered = |team: TeamKey| after < Some(team) && through.is_none_or(|through| team <= through);
        for (team, entries) in self.teams.iter_mut().filter(|(team, _)| is_covered(**team)) {
            let (turns_end, in_the_way_through) = ends.get(team).copied().unwrap_or_default();
            // One that was handed over since may have lower tickets before it that the listing could not see.
            let was_there = |(_, held): &(_, &mut Held)| held.was_listed || held.since < listing.began_at;
            for (ticket, held) in entries.range_mut(..turns_end.unwrap_or(Ticket::MAX)).take_while(was_there)
            {
                held.is_in_turn = true;
                if Some(*ticket) <= in_the_way_through {
                    (held.is_in_the_way, is_crowded) = (true, true);
                }
            }
        }
        is_crowded
    }

    pub fn add_outcome(&mut self, outcome: Outcome, effects: Effects) {
        let (team, destination) = (outcome.delivery.team, outcome.delivery.destination);
        if !effects.is_empty() {
            let entry = self.effects.entry((team, destination, effects.url_number));
            entry.and_modify(|so_far| *so_far = so_far.followed_by(effects)).or_insert(effects);
        }
        match outcome
            .delivery
            .ticket
            .and_then(|ticket| self.teams.get_mut(&TeamKey::of(team))?.get_mut(&ticket))
        {
            Some(held) => held.outcomes.push(outcome),
            None => self.outcomes.push_back(outcome),
        }
    }

    /// Whether outcomes of queued deliveries come faster than they are written.
    pub fn is_behind(&self) -> bool {
        self.outcomes.len() >= 2 * QUEUED_IN_A_BATCH
    }

    /// Whether something waits that holds up a delivery until it is written.
    pub fn is_awaited(&self) -> bool {
        self.is_hurried || !self.outcomes.is_empty() || !self.effects.is_empty()
    }

    pub fn has_outcomes(&self) -> bool {
        let mut held = self.teams.values().flat_map(BTreeMap::values);
        !self.outcomes.is_empty() || !self.effects.is_empty() || held.any(|held| !held.outcomes.is_empty())
    }

    /// The next write, and whether more is ready. Teams take turns, so a flood stands in front of nobody.
    pub fn take_batch(&mut self, waits_for_outcomes: bool, now: Instant) -> (Batch, bool) {
        let (mut ready, mut has_more) = (Vec::new(), false);
        self.is_hurried = false;
        for (team, entries) in &self.teams {
            let (mut is_first, mut cost) = (true, 0);
            for held in entries.values() {
                let has_waited =
                    !waits_for_outcomes || held.is_in_the_way || now - held.since >= LONGEST_HOLD;
                is_first &= held.has_ended()
                    || held.is_in_turn && (has_waited || held.entry.kind() != EntryKind::Event);
                self.is_hurried |= held.is_in_the_way && !is_first;
                if is_first || held.has_ended() {
                    if cost >= BATCH_FOR_A_TEAM {
                        has_more = true;
                        break;
                    }
                    ready.push((cost, held.entry.ticket, *team));
                    cost += held.cost();
                }
            }
        }
        ready.sort_unstable();

        let mut batch = Batch::default();
        batch.outcomes.extend(self.outcomes.drain(..QUEUED_IN_A_BATCH.min(self.outcomes.len())));
        let (mut ready, mut cost) = (ready.into_iter(), QUEUE_COST * batch.outcomes.len());
        self.forgotten.retain(|_, read_at| now - *read_at <= OLDEST_HANDOVER);
        while cost < BATCH
            && let Some((_, ticket, team)) = ready.next()
            && let Some(held) = self.teams.get_mut(&team).and_then(|entries| entries.remove(&ticket))
        {
            self.room.give_back(team, held.weight());
            if held.was_listed {
                let read_at = self.forgotten.entry(team).or_insert(held.since);
                *read_at = held.since.max(*read_at);
            }
            cost += held.cost();
            batch.entries.push(held.entry);
            batch.outcomes.extend(held.outcomes);
        }
        self.teams.retain(|_, entries| !entries.is_empty());
        let effects = std::iter::from_fn(|| self.effects.pop_first()).take(QUEUED_IN_A_BATCH);
        batch.effects.extend(effects.map(|((team, destination, _), effects)| (team, destination, effects)));
        (batch, has_more || ready.len() > 0 || !self.outcomes.is_empty() || !self.effects.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::id::{EventId, Id};
    use crate::model::time::Time;

    #[test]
    fn a_team_with_many_destinations_leaves_room_for_another() {
        let (mut unfiled, now) = (Unfiled::new(), Instant::now());
        let entry = |team, ticket, recipients| Entry {
            ticket,
            team,
            event_id: Some(EventId::new(Time::EPOCH)),
            bytes: 0,
            accepted_at: Time::EPOCH,
            recipients: vec![DestinationId::new(Time::EPOCH); recipients],
            from_sql: false,
            traceparent: None,
        };
        let (wide, other) = (TeamId::new(Time::EPOCH), TeamId::new(Time::EPOCH));
        let taken = (1..=512).filter(|ticket| unfiled.take_listed(&entry(wide, *ticket, 1000), now)).count();
        assert_eq!(taken, 25);
        assert!(unfiled.take_listed(&entry(wide, 0, 1000), now));
        assert!(unfiled.take_handover(&entry(other, 513, 1), now, now));
    }
}
