//! How destinations have been doing, for the console's charts and overview.
use super::{Caller, Need, Result, Service};
use crate::model::health::{DayTally, FailingDestination};
use crate::model::id::{DestinationId, TeamRef};
use crate::model::period::day_of;
use crate::model::token::Scope;
use std::time::Duration;

const DAY: Duration = Duration::from_hours(24);
const CHARTED_DAYS: u32 = 14;
const WORST_SHOWN: usize = 10;

impl Service {
    /// Oldest first, ending with today.
    pub async fn daily_outcomes(
        &self,
        caller: &Caller,
        team: &TeamRef,
        id: DestinationId,
    ) -> Result<Vec<DayTally>> {
        let team = self.team_id(caller, team, Need::Read).await?;
        let (today, mut days) = (day_of(self.now()), Vec::new());
        for start in (0..CHARTED_DAYS).rev().map(|days_ago| today - DAY * days_ago) {
            days.push(self.store.tally(team, id, start, start + DAY).await?);
        }
        Ok(days)
    }

    pub async fn worst_destinations(&self, caller: &Caller) -> Result<Vec<FailingDestination>> {
        caller.require(Scope::Operator)?;
        Ok(self.store.failing_destinations(WORST_SHOWN).await?)
    }
}
