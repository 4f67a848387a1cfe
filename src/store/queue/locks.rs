//! The one order in which every transaction takes its locks, so that no two wait for each other:
//!
//! 1. the installation's row;
//! 2. events, by ID;
//! 3. entries of the inbox, by ticket;
//! 4. destinations, by ID and in one statement;
//! 5. what hangs on those: the queue, then deliveries, their attempts, and troubles;
//! 6. summaries, by key.
//!
//! A destination's lock covers all that hangs on it. What is done without it only adds rows, or takes those of the
//! queue and of deliveries by ID: filing for a destination that is not ordered, pulling, and deleting settled events.
use crate::model::id::DestinationId;
use crate::store::Result;
use crate::store::db::{Tx, Value, params};
use std::collections::{BTreeSet, HashMap};

/// Whether each is ordered, and the number of its URL unless it is deleted.
#[derive(Default)]
pub(super) struct Locked(HashMap<DestinationId, (bool, Option<u32>)>);

impl Locked {
    pub fn is_ordered(&self, destination: DestinationId) -> bool {
        self.0.get(&destination).is_some_and(|(is_ordered, _)| *is_ordered)
    }

    pub fn url_number(&self, destination: DestinationId) -> Option<u32> {
        self.0.get(&destination)?.1
    }
}

impl Tx {
    /// Has all processes take turns.
    pub async fn lock_installation(&mut self) -> Result<()> {
        self.one::<i64>("SELECT 1 FROM outhook.installation FOR UPDATE", params![]).await.map(drop)
    }

    pub async fn lock_events(&mut self, ids: Value) -> Result<()> {
        let lock = "SELECT 1 FROM outhook.events WHERE id = ANY($1) ORDER BY id FOR UPDATE";
        self.all::<i64>(lock, vec![ids]).await.map(drop)
    }

    /// Locks all of `always`, and those of `if_ordered` that are ordered.
    pub(super) async fn lock_destinations(
        &mut self,
        always: impl IntoIterator<Item = DestinationId>,
        if_ordered: impl IntoIterator<Item = DestinationId>,
    ) -> Result<Locked> {
        let always = BTreeSet::from_iter(always);
        let all = BTreeSet::from_iter(if_ordered.into_iter().chain(always.iter().copied()));
        if all.is_empty() {
            return Ok(Locked::default());
        }
        let lock = "SELECT * FROM (
                SELECT id, ordered, url_number FROM outhook.destinations
                WHERE id = ANY($1) AND (ordered OR id = ANY($2)) ORDER BY id FOR UPDATE
            ) AS kept UNION ALL SELECT id, FALSE, NULL FROM (
                SELECT id FROM outhook.deleted_destinations WHERE id = ANY($2) ORDER BY id FOR UPDATE
            ) AS deleted";
        Ok(Locked(self.all(lock, vec![Value::texts(all), Value::texts(always)]).await?.into_iter().collect()))
    }
}
