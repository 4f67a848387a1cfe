//! Holding this process's publishes to their types' schemas.
//!
//! A publish uses the schemas at hand and names their version, and the commit refuses it under any other. So they are
//! read only after a refusal, and an edit through any process holds for the next publish.
use super::Publication;
use super::arrival::YIELD_EVERY;
use crate::model::event::{NewEvent, Receipt};
use crate::model::id::{EventId, TeamId, TeamRef};
use crate::store::db::params;
use crate::store::filters::Data;
use crate::store::schemas::Enforced;
use crate::store::tenancy::teams;
use crate::store::{Error, Result, Store};
use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Instant;

/// Those at hand can be out of date once, and again only if they change just then.
const TRIES: usize = 8;

impl Store {
    /// Returns once the events are durable. The caller has checked all but their schemas.
    pub async fn publish(&self, events: Vec<(TeamRef, NewEvent)>) -> Result<Publication> {
        let (events, mut enforced) = (events.into(), self.schemas.at_hand());
        for _ in 0..TRIES {
            let publication = self.publish_under(&enforced, &events).await?;
            if let Publication::Stored(_) = publication {
                return Ok(publication);
            }
            let used = std::mem::replace(&mut enforced, self.enforced_now().await?);
            if used.version == enforced.version {
                return Ok(publication);
            }
        }
        Err(Error::Contended)
    }

    async fn publish_under(
        &self,
        enforced: &Enforced,
        events: &Arc<[(TeamRef, NewEvent)]>,
    ) -> Result<Publication> {
        // An event that was accepted under an earlier schema may be repeated, and gets the answer that it got.
        let (mut repeats, mut yielded_at) = (BTreeMap::new(), Instant::now());
        for (index, (team, event)) in events.iter().enumerate() {
            let Some(&schema) = enforced.by_type.get(&event.event_type) else { continue };
            let data = Data::New(events.clone(), index);
            if let Some(mismatch) = self.mismatch(stand_in(team), schema, data, None).await? {
                match self.first_with_its_key(team, event).await? {
                    Some(id) => repeats.insert(index, Receipt { id, duplicate: true, stored_for: None }),
                    None => return Ok(Publication::Mismatch(index, mismatch.refusal(&event.event_type))),
                };
            }
            if yielded_at.elapsed() > YIELD_EVERY {
                tokio::task::yield_now().await;
                yielded_at = Instant::now();
            }
        }
        if repeats.is_empty() {
            return self.commit_checked(events.clone(), enforced.version).await;
        }
        let rest = Vec::from_iter((0..events.len()).filter(|index| !repeats.contains_key(index)));
        let fresh = rest.iter().map(|index| events[*index].clone()).collect();
        Ok(match self.commit_checked(fresh, enforced.version).await? {
            Publication::Stored(receipts) => {
                repeats.extend(rest.into_iter().zip(receipts));
                Publication::Stored(repeats.into_values().collect())
            }
            Publication::UnknownTeam(index) => Publication::UnknownTeam(rest[index]),
            other => other,
        })
    }

    async fn first_with_its_key(&self, team: &TeamRef, event: &NewEvent) -> Result<Option<EventId>> {
        let Some(key) = &event.dedupe_key else { return Ok(None) };
        let (is_named, team) = teams::named(team);
        let find = format!(
            "SELECT id FROM outhook.events
             WHERE team_id = (SELECT id FROM outhook.teams AS t WHERE {is_named}) AND dedupe_key = $2"
        );
        self.db.optional(&find, params![team, *key]).await
    }
}

/// What stands for a team as it takes turns with others. Its real ID is not worth a read.
fn stand_in(team: &TeamRef) -> TeamId {
    match team {
        TeamRef::Id(id) => *id,
        TeamRef::External(external) => {
            let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(external);
            format!("{hash:022}").parse().expect("these are the digits of an ID")
        }
    }
}
