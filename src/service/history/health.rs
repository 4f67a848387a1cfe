//! How destinations have been doing, for `stats` and for the console's charts and overview.
use crate::model::health::{DayTally, Stats, TroubledDestination};
use crate::model::id::{DestinationId, DestinationRef, TeamRef};
use crate::model::period::day_of;
use crate::model::time::Time;
use crate::service::{Caller, Error, Need, Result, Service};
use serde::Deserialize;
use std::cmp::Reverse;
use std::time::Duration;
use utoipa::IntoParams;

const DAY: Duration = Duration::from_hours(24);
const CHARTED_DAYS: u32 = 14;
const WORST_SHOWN: usize = 25;

#[derive(Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct StatsPeriod {
    /// Count the deliveries created at or after this time; by default, all that are kept
    pub since: Option<Time>,
    /// Created before this time
    pub until: Option<Time>,
}

impl Service {
    pub async fn destination_stats(
        &self,
        caller: &Caller,
        team: &TeamRef,
        name: &DestinationRef,
        StatsPeriod { since, until }: StatsPeriod,
    ) -> Result<Stats> {
        let access = self.authorize(caller, team, Need::Read).await?;
        let destination = self
            .store
            .destination(access.team.id, name.clone())
            .await?
            .ok_or(Error::NotFound("destination"))?;
        let mut stats =
            self.store.stats(&destination, since.unwrap_or(Time::EPOCH)..until.unwrap_or(Time::MAX)).await?;
        access.unquote(stats.last_error_code, stats.last_error.as_mut());
        Ok(stats)
    }

    /// How many of its deliveries wait for a retry or behind another, and when the first retry is.
    pub async fn awaiting_retry(
        &self,
        caller: &Caller,
        team: &TeamRef,
        id: DestinationId,
    ) -> Result<Option<(u64, Time)>> {
        let team = self.team_id(caller, team, Need::Read).await?;
        Ok(self.store.awaiting_retry(team, id, self.now()).await?)
    }

    /// Oldest first, ending with today.
    pub async fn daily_outcomes(
        &self,
        caller: &Caller,
        team: &TeamRef,
        id: DestinationId,
    ) -> Result<Vec<DayTally>> {
        let team = self.team_id(caller, team, Need::Read).await?;
        let today = day_of(self.now());
        let starts = (0..CHARTED_DAYS).rev().map(|days_ago| today - DAY * days_ago);
        let days = starts.map(|start| start..start + DAY).collect();
        Ok(self.store.tallies(team, id, days).await?)
    }

    /// Outages of the last day come first, as those are the ones that somebody may still be able to mend.
    pub async fn worst_destinations(&self, caller: &Caller) -> Result<Vec<TroubledDestination>> {
        caller.require(Need::Oversee)?;
        let (mut worst, yesterday) = (self.store.troubled_destinations(WORST_SHOWN).await?, self.now() - DAY);
        worst.sort_by_key(|TroubledDestination { condition, pending, .. }| {
            Reverse((!condition.disabled && condition.failing_since > Some(yesterday), *pending))
        });
        Ok(worst)
    }
}
