//! Events and destinations that were read lately, so that each is read once and shared among its requests.
pub mod events;

use super::scheduler::Job;
use crate::model::event::Event;
use crate::model::id::{DestinationId, EventId, TeamId};
use crate::store::inbox::Accepted;
use crate::store::tenancy::recipients::Recipient;
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Instant;

const EVENT_BYTES: usize = 8 << 20;
const RECIPIENT_BYTES: usize = 32 << 20;
/// What a value takes besides its text.
const OVERHEAD: usize = 512;

pub struct Cache {
    events: Generations<EventId, Arc<Event>>,
    last_erasure: Option<Instant>,
    /// Each with when its row was last known to be at that version.
    recipients: Generations<DestinationId, (Arc<Recipient>, Instant)>,
    /// For each standing.
    loaders: [Arc<events::Loader>; 4],
}

impl Cache {
    pub fn new() -> Self {
        Self {
            events: Generations::new(EVENT_BYTES),
            last_erasure: None,
            recipients: Generations::new(RECIPIENT_BYTES),
            loaders: Default::default(),
        }
    }

    /// A publish reads its recipients' versions, and so shows which of them are still as they are kept here.
    pub fn take_handover(&mut self, all: &[&Accepted], read_at: Instant) {
        for Accepted { arrival, event, versions } in all.iter().filter(|one| !one.versions.is_empty()) {
            self.put_event(event.clone(), read_at);
            for (id, version) in arrival.destinations().zip(versions) {
                self.confirm(id, *version, read_at);
            }
        }
    }

    /// The destination, if it is kept at this version.
    pub fn confirm(&mut self, id: DestinationId, version: i64, read_at: Instant) -> Option<Arc<Recipient>> {
        let (recipient, confirmed_at) =
            self.recipients.get(&id).filter(|(kept, _)| kept.version == version)?;
        let (recipient, read_at) = (recipient.clone(), read_at.max(*confirmed_at));
        self.put_recipient(recipient.clone(), read_at);
        Some(recipient)
    }

    /// The job's destination, if it is known to be as it was when the job was read, or later.
    pub fn recipient_for(&self, job: &Job) -> Option<Arc<Recipient>> {
        let kept = self.recipients.get(&job.delivery.destination);
        kept.filter(|(_, confirmed_at)| job.read_at <= *confirmed_at).map(|(recipient, _)| recipient.clone())
    }

    pub fn event(&self, id: EventId) -> Option<Arc<Event>> {
        self.events.get(&id).cloned()
    }

    /// A read that began before an erasure may hold the erased payload, and is not kept.
    pub fn put_event(&mut self, event: Arc<Event>, read_at: Instant) {
        if self.last_erasure < Some(read_at) {
            self.events.put(event.id, event.bytes(), event);
        }
    }

    pub fn note_erasure(&mut self, team: TeamId, now: Instant) {
        self.last_erasure = Some(now);
        for generation in [&mut self.events.young, &mut self.events.old] {
            generation.retain(|_, event| event.team_id != team);
        }
    }

    pub fn put_recipient(&mut self, recipient: Arc<Recipient>, read_at: Instant) {
        self.recipients.put(recipient.destination.id, recipient.bytes, (recipient, read_at));
    }

    /// Drops whatever was not stored or confirmed since the last call.
    pub fn age(&mut self) {
        self.events.age();
        self.recipients.age();
    }
}

/// Holds up to twice `capacity` bytes: when the young values fill it, they replace the old ones.
struct Generations<K, V> {
    young: HashMap<K, V>,
    old: HashMap<K, V>,
    bytes: usize,
    capacity: usize,
}

impl<K: Eq + Hash, V> Generations<K, V> {
    fn new(capacity: usize) -> Self {
        Self { young: HashMap::new(), old: HashMap::new(), bytes: 0, capacity }
    }

    fn get(&self, key: &K) -> Option<&V> {
        self.young.get(key).or_else(|| self.old.get(key))
    }

    fn put(&mut self, key: K, bytes: usize, value: V) {
        if self.bytes >= self.capacity {
            self.age();
        }
        if self.young.insert(key, value).is_none() {
            self.bytes += bytes + OVERHEAD;
        }
    }

    fn age(&mut self) {
        (self.old, self.bytes) = (std::mem::take(&mut self.young), 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::id::Id;
    use crate::model::time::Time;
    use std::time::Duration;

    #[test]
    fn a_read_that_races_an_erasure_is_not_kept() {
        let event = Arc::new(Event {
            id: EventId::new(Time::EPOCH),
            team_id: TeamId::new(Time::EPOCH),
            event_type: "ping".into(),
            created_at: Time::EPOCH,
            occurred_at: None,
            content_type: None,
            from_sql: false,
            is_test: false,
            dedupe_key: None,
            ordering_key: None,
            traceparent: None,
            data: "1".into(),
            message: None,
        });
        let (mut cache, start) = (Cache::new(), Instant::now());
        let [before, erased_at, after] = [0, 1, 2].map(|second| start + Duration::from_secs(second));
        cache.note_erasure(event.team_id, erased_at);
        cache.put_event(event.clone(), before);
        assert!(cache.event(event.id).is_none());
        cache.put_event(event.clone(), after);
        assert!(cache.event(event.id).is_some());
    }
}
