//! Counting a destination's deliveries. The summaries give their number, and those that are not delivered are
//! counted in the index that each of their states has.
use super::periods::{Period, id_bounds, overlap, union};
use super::summaries::{BLOCK_SIZE, SearchTerm, Summary};
use crate::model::destination::Destination;
use crate::model::health::{DayTally, Stats};
use crate::model::id::{DeliveryId, DestinationId, Id, TeamId};
use crate::model::time::Time;
use crate::store::db::{Tx, params};
use crate::store::{Result, Store, TeamKey};

/// A destination that occurs in more periods than this is counted in one pass from the first to the last.
const MOST_PERIODS: usize = 256;
const OF_DESTINATION: &str = "team_id = $1 AND destination_id = $2 AND id >= :low AND id < :high";

impl Store {
    pub async fn stats(&self, destination: &Destination, period: Period) -> Result<Stats> {
        let _turn = self.history_turns.take(destination.team_id).await?;
        let mut counter = self.counter(destination.team_id, destination.id).await?;
        let DayTally { pending, delivered, failed, cancelled, .. } = counter.tally(period).await?;
        // What a script said is read from the attempt, for as long as that has it.
        let latest = "SELECT succeeded_at, coalesce((
                SELECT error FROM outhook.attempts WHERE delivery_id = latest.delivery_id AND id = latest.attempt_id
            ), error), error_code, status
            FROM outhook.latest_attempts AS latest WHERE destination_id = $1";
        let (succeeded_at, last_error, last_error_code, last_error_status): (Time, _, _, _) =
            counter.tx.optional(latest, params![destination.id]).await?.unwrap_or_default();
        let successes = counter.summaries.iter().map(|summary| summary.succeeded_at).chain([succeeded_at]);
        let last_success_at = successes.max().filter(|time| *time != Time::EPOCH);
        let failing_since = destination.failing_since;
        Ok(Stats {
            pending,
            delivered,
            failed,
            cancelled,
            failing_since,
            last_error,
            last_error_code,
            last_error_status,
            last_success_at,
        })
    }

    pub async fn tallies(
        &self,
        team: TeamId,
        destination: DestinationId,
        days: Vec<Period>,
    ) -> Result<Vec<DayTally>> {
        let _turn = self.history_turns.take(team).await?;
        let (mut counter, mut tallies) = (self.counter(team, destination).await?, Vec::new());
        for day in days {
            tallies.push(counter.tally(day).await?);
        }
        Ok(tallies)
    }

    async fn counter(&self, team: TeamId, destination: DestinationId) -> Result<Counter> {
        let mut tx = self.history.snapshot().await?;
        let summaries = tx.summaries(team, &SearchTerm::Destination(destination)).await?;
        Ok(Counter { tx, team, destination, summaries })
    }
}

struct Counter {
    tx: Tx,
    team: TeamId,
    destination: DestinationId,
    summaries: Vec<Summary>,
}

impl Counter {
    async fn tally(&mut self, period: Period) -> Result<DayTally> {
        let mut occurs = union(self.summaries.iter().map(|summary| overlap(&summary.created, &period)));
        if let Some(last) = occurs.last().filter(|_| occurs.len() > MOST_PERIODS) {
            occurs = vec![Period { start: occurs[0].start, end: last.end }];
        }
        let queued = self.count("outhook.queue WHERE", &occurs).await?;
        let failed = self.count("outhook.deliveries WHERE failed_at IS NOT NULL AND", &occurs).await?;
        let cancelled = self.count("outhook.cancelled_deliveries WHERE", &occurs).await?;
        let delivered = self.filed(&period).await?.saturating_sub(queued + failed + cancelled);
        let pending = queued + self.unfiled(&period).await?;
        Ok(DayTally { start: period.start, delivered, pending, failed, cancelled })
    }

    async fn count(&mut self, from_where: &str, periods: &[Period]) -> Result<u32> {
        let sql = format!("SELECT count(*) FROM {from_where} {OF_DESTINATION}");
        let params = params![self.team, self.destination];
        Ok(self
            .tx
            .select_between::<u32>(&sql, params, id_bounds(periods), usize::MAX)
            .await?
            .into_iter()
            .sum())
    }

    async fn unfiled(&mut self, period: &Period) -> Result<u32> {
        let sql = "SELECT count(*) FROM outhook.inbox
            WHERE team_key = $1 AND event_id >= $2 AND event_id < $3 AND recipients LIKE '%' || $4 || '%'";
        let (first, after) = (DeliveryId::first_at(period.start), DeliveryId::first_at(period.end));
        self.tx.one(sql, params![TeamKey::of(self.team), first, after, self.destination]).await
    }

    async fn filed(&mut self, period: &Period) -> Result<u32> {
        let mut total = 0;
        for index in 0..self.summaries.len() {
            let Summary { count, ref created, .. } = self.summaries[index];
            let part = overlap(created, period);
            if part == *created {
                total += count;
            } else if !part.is_empty() {
                total += self.filed_in_block(index, part).await?;
            }
        }
        Ok(total)
    }

    /// A delivery's event is read, to tell its block, only at times that another block has too.
    async fn filed_in_block(&mut self, index: usize, part: Period) -> Result<u32> {
        let unshared_from = self.summaries[..index].iter().map(|earlier| earlier.created.end).max();
        let unshared_until = self.summaries[index + 1..].iter().map(|later| later.created.start).min();
        let sql = format!(
            "SELECT count(*) FROM outhook.deliveries AS d WHERE {OF_DESTINATION} AND (id >= $3 AND id < $4 OR (
                 SELECT (SELECT ticket / {BLOCK_SIZE} FROM outhook.events WHERE id = again.event_id)
                 FROM outhook.deliveries AS again WHERE again.id = d.id
             ) = $5)"
        );
        let params = params![
            self.team,
            self.destination,
            DeliveryId::first_at(unshared_from.unwrap_or(Time::EPOCH)),
            DeliveryId::first_at(unshared_until.unwrap_or(Time::MAX)),
            self.summaries[index].block,
        ];
        Ok(self
            .tx
            .select_between::<u32>(&sql, params, id_bounds(&[part]), usize::MAX)
            .await?
            .into_iter()
            .sum())
    }
}
