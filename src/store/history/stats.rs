//! Counting a destination's deliveries. The summaries give their number, and those that are not delivered are
//! counted in the index that each of their states has.
use super::payload::StoredError;
use super::periods::{Period, id_bounds, overlap, union};
use super::summaries::{BLOCK_SIZE, SearchTerm, Summary};
use super::{deliveries, unfiled};
use crate::model::delivery::DeliveryStatus::{self, Cancelled, Failed, Pending};
use crate::model::destination::Destination;
use crate::model::health::{DayTally, Stats};
use crate::model::history::HistoryQuery;
use crate::model::id::{DeliveryId, DestinationId, Id, TeamId};
use crate::model::time::Time;
use crate::store::db::{Tx, params};
use crate::store::listing::Conditions;
use crate::store::{Result, Store};

/// A destination that occurs in more periods than this is counted in one pass from the first to the last.
const MOST_PERIODS: usize = 256;

impl Store {
    pub async fn stats(&self, destination: &Destination, period: Period) -> Result<Stats> {
        let (tx, _turn) = self.read_history(destination.team_id).await?;
        let mut counter = Counter::new(tx, destination.team_id, destination.id).await?;
        let DayTally { pending, delivered, failed, cancelled, .. } = counter.tally(period).await?;
        let latest = "SELECT succeeded_at, error, error_code, status FROM outhook.latest_attempts WHERE destination_id = $1";
        let (succeeded_at, mut last_error, last_error_code, last_error_status): (Time, Option<String>, _, _) =
            counter.tx.optional(latest, params![destination.id]).await?.unwrap_or_default();
        // What a script said is read from the attempt, for as long as that has it.
        let said = "SELECT id, error, encrypted_error FROM outhook.attempts WHERE (delivery_id, id) = (
            SELECT delivery_id, attempt_id FROM outhook.latest_attempts WHERE destination_id = $1
        )";
        if let Some(said) = counter.tx.optional::<StoredError>(said, params![destination.id]).await? {
            let key = self.key_to_read(destination.team_id, said.is_encrypted()).await?;
            last_error = said.open(key.as_ref()).or(last_error);
        }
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
        let (tx, _turn) = self.read_history(team).await?;
        let (mut counter, mut tallies) = (Counter::new(tx, team, destination).await?, Vec::new());
        for day in days {
            tallies.push(counter.tally(day).await?);
        }
        Ok(tallies)
    }
}

struct Counter {
    tx: Tx,
    team: TeamId,
    query: HistoryQuery,
    summaries: Vec<Summary>,
}

impl Counter {
    async fn new(mut tx: Tx, team: TeamId, destination: DestinationId) -> Result<Self> {
        let summaries = tx.summaries(team, vec![SearchTerm::Destination(destination)]).await?;
        Ok(Self {
            tx,
            team,
            query: HistoryQuery { destination: Some(destination), ..Default::default() },
            summaries,
        })
    }

    async fn tally(&mut self, period: Period) -> Result<DayTally> {
        let mut occurs = union(self.summaries.iter().map(|summary| overlap(&summary.created, &period)));
        if let Some(last) = occurs.last().filter(|_| occurs.len() > MOST_PERIODS) {
            occurs = vec![Period { start: occurs[0].start, end: last.end }];
        }
        let queued = self.with_status(Pending, &occurs).await?;
        let failed = self.with_status(Failed, &occurs).await?;
        let cancelled = self.with_status(Cancelled, &occurs).await?;
        let delivered = self.filed(&period).await?.saturating_sub(queued + failed + cancelled);
        let unfiled = unfiled::matching(&self.tx, self.team, &self.query);
        let pending =
            queued + self.count("inbox", "event_id", unfiled, std::slice::from_ref(&period)).await?;
        Ok(DayTally { start: period.start, delivered, pending, failed, cancelled })
    }

    async fn with_status(&mut self, status: DeliveryStatus, periods: &[Period]) -> Result<u32> {
        let query = HistoryQuery { status: Some(status), ..self.query.clone() };
        let (table, matching) = deliveries::matching(&self.tx, self.team, &query);
        self.count(table, "id", matching, periods).await
    }

    async fn count(
        &mut self,
        table: &str,
        key: &str,
        matching: Conditions,
        periods: &[Period],
    ) -> Result<u32> {
        let (matching, params) = matching.into_clause();
        let sql = format!(
            "SELECT count(*) FROM outhook.{table} AS listed WHERE {matching} AND {key} >= :low AND {key} < :high"
        );
        let counts: Vec<u32> = self.tx.select_between(&sql, params, id_bounds(periods), usize::MAX).await?;
        Ok(counts.into_iter().sum())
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
        let is_of_block = format!(
            "(id >= {{}} AND id < {{}} OR (
                 SELECT (SELECT ticket / {BLOCK_SIZE} FROM outhook.events WHERE id = again.event_id)
                 FROM outhook.deliveries AS again WHERE again.id = listed.id
             ) = {{}})"
        );
        let params = params![
            DeliveryId::first_at(unshared_from.unwrap_or(Time::EPOCH)),
            DeliveryId::first_at(unshared_until.unwrap_or(Time::MAX)),
            self.summaries[index].block,
        ];
        let (table, matching) = deliveries::matching(&self.tx, self.team, &self.query);
        self.count(table, "id", matching.and_each(&is_of_block, Some(params)), &[part]).await
    }
}
