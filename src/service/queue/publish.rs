//! Publishing. For a key this reads nothing: the store finds the team as it commits.
use crate::model::event::{NewEvent, Receipt};
use crate::model::id::TeamRef;
use crate::model::invalid::{Invalid, ensure};
use crate::service::{Caller, Error, Need, Result, Service};
use crate::store::inbox::Publication;
use crate::telemetry::TracedEvent;

const MAX_BATCH: usize = 1000;
const BUILT_IN_TEAM: Error = Error::Forbidden("choose another team: only Outhook publishes to ext:outhook");

impl Service {
    pub async fn authorize_publish(&self, caller: &Caller, team: &TeamRef) -> Result<()> {
        match caller {
            Caller::Account { .. } => drop(self.authorize(caller, team, Need::Publish).await?),
            _ => caller.require(Need::Publish)?,
        }
        if team.is_operator() { Err(BUILT_IN_TEAM) } else { Ok(()) }
    }

    pub async fn publish(&self, caller: &Caller, team: TeamRef, event: NewEvent) -> Result<Receipt> {
        self.authorize_publish(caller, &team).await?;
        event.check()?;
        match self.store_events(vec![(team, event)]).await? {
            Publication::Stored(receipts) => Ok(receipts[0]),
            Publication::UnknownTeam(_) => Err(Error::NotFound("team")),
            Publication::Mismatch(_, refusal) => Err(refusal.into()),
        }
    }

    /// Stores all the events or none, and answers for each in order.
    pub async fn publish_batch(
        &self,
        caller: &Caller,
        events: Vec<(TeamRef, NewEvent)>,
    ) -> Result<Vec<Receipt>> {
        caller.require(Need::Publish)?;
        ensure(events.len() <= MAX_BATCH, "events", "too-large", "send at most 1,000 events in a batch")?;
        let place = |index| format!("events[{index}]");
        for (index, (team, event)) in events.iter().enumerate() {
            self.authorize_publish(caller, team).await?;
            event.check().map_err(|invalid| invalid.within(place(index)))?;
        }
        match self.store_events(events).await? {
            Publication::Stored(receipts) => Ok(receipts),
            Publication::UnknownTeam(index) => {
                let unknown = Invalid::new("team_id", "unknown-team", "no such team; create it first");
                Err(Error::Missing(unknown.within(place(index))))
            }
            Publication::Mismatch(index, refusal) => Err(refusal.within(place(index)).into()),
        }
    }

    pub(in crate::service) async fn store_events(
        &self,
        events: Vec<(TeamRef, NewEvent)>,
    ) -> Result<Publication> {
        let (started_at, traceparent) = (self.now(), events.first().and_then(|(_, event)| event.traceparent));
        let publication = self.store.publish(events).await?;
        if let Publication::Stored(receipts) = &publication {
            let committed_at = self.now();
            for (event, team) in receipts.iter().filter_map(|receipt| Some((receipt.id, receipt.stored_for?)))
            {
                self.health.note_publish(TracedEvent { team, event, traceparent }, started_at, committed_at);
            }
        }
        Ok(publication)
    }
}
