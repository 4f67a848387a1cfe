//! A bounded map by team and key, in which no team can push out one that holds less.
use crate::model::id::TeamId;
use crate::model::time::Time;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;

pub struct Cache<K, V> {
    by_team: HashMap<TeamId, HashMap<K, Entry<V>>>,
    free: usize,
    /// Counts uses, to put them in order.
    uses: u64,
}

struct Entry<V> {
    value: V,
    version: Time,
    last_use: u64,
}

impl<K: Clone + Eq + Hash, V: Clone> Cache<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self { by_team: HashMap::new(), free: capacity, uses: 0 }
    }

    /// A value that was kept for another `version` is replaced.
    pub fn get_or_insert(&mut self, team: TeamId, id: K, version: Time, make: impl FnOnce() -> V) -> V {
        self.uses += 1;
        match self.by_team.get_mut(&team).and_then(|entries| entries.get_mut(&id)) {
            Some(entry) if entry.version == version => {
                entry.last_use = self.uses;
                return entry.value.clone();
            }
            Some(_) => {}
            None if self.free > 0 => self.free -= 1,
            None => self.evict(),
        }
        let value = make();
        let entry = Entry { value: value.clone(), version, last_use: self.uses };
        self.by_team.entry(team).or_default().insert(id, entry);
        value
    }

    /// Removes the entry that has lain unused longest, among those of the teams that hold most.
    fn evict(&mut self) {
        let all = self.by_team.iter().flat_map(|(team, entries)| {
            entries.iter().map(move |(id, entry)| ((entries.len(), Reverse(entry.last_use)), *team, id))
        });
        let Some(((held, _), team, id)) = all.max_by_key(|(rank, ..)| *rank) else { return };
        let id = id.clone();
        if held == 1 {
            self.by_team.remove(&team);
        } else if let Some(entries) = self.by_team.get_mut(&team) {
            entries.remove(&id);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::id::{DestinationId, Id};

    #[test]
    fn a_team_that_floods_it_pushes_out_only_its_own() {
        let (mut cache, now) = (Cache::new(8), Time::EPOCH);
        let (modest, greedy, kept) = (TeamId::new(now), TeamId::new(now), DestinationId::new(now));
        cache.get_or_insert(modest, kept, now, || "kept");
        for _ in 0..100 {
            cache.get_or_insert(greedy, DestinationId::new(now), now, || "flood");
        }
        assert_eq!(cache.get_or_insert(modest, kept, now, || "lost"), "kept");
        assert_eq!(cache.get_or_insert(modest, kept, Time::MAX, || "edited"), "edited");
        assert_eq!(cache.by_team.values().map(HashMap::len).sum::<usize>(), 8);
    }
}
