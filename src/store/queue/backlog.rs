//! How much is waiting to be sent.
use super::{LANE, is_paced, is_pulled, lane, with_heads};
use crate::model::delivery::BEHIND_ANOTHER;
use crate::model::destination::MAX_TIMEOUT;
use crate::model::id::{DestinationId, TeamId};
use crate::model::time::Time;
use crate::store::db::params;
use crate::store::{Result, Store};
use std::time::Duration;

const MOST_DESTINATIONS: usize = 20_000;
/// A failing or paced destination that was tried this lately is setting its own pace.
const TRIED_LATELY: Duration = Duration::from_secs(30);

pub struct Backlog {
    pub pending: u64,
    /// Since when the longest-waiting delivery has been free to go. One that waits for a consumer, or is suspended,
    /// is not.
    pub oldest_due_at: Option<Time>,
}

/// How the events for `ext:outhook` fare. No event can tell of that.
pub struct OperatorBacklog {
    /// Those that fail, and those that Outhook has disabled.
    pub failing_destinations: u64,
    pub oldest_started_at: Option<Time>,
}

impl Store {
    pub async fn operator_backlog(&self) -> Result<OperatorBacklog> {
        let sql =
            "SELECT count(*), (SELECT started_at FROM outhook.queue WHERE team_id = $1 ORDER BY id LIMIT 1)
            FROM outhook.destinations WHERE team_id = $1
                AND CASE WHEN disabled THEN disabled_reason IS NOT NULL ELSE failing_since IS NOT NULL END";
        let (failing_destinations, oldest_started_at) = self.db.one(sql, params![TeamId::OPERATOR]).await?;
        Ok(OperatorBacklog { failing_destinations, oldest_started_at })
    }

    /// How many of a destination's deliveries wait for a retry or behind another, and when the first retry is.
    pub async fn awaiting_retry(
        &self,
        team: TeamId,
        to: DestinationId,
        now: Time,
    ) -> Result<Option<(u64, Time)>> {
        let later =
            format!("FROM outhook.queue WHERE {LANE} = $1 AND destination_id IS NOT NULL AND due_at > $2");
        let (mut tx, _turn) = self.read_history(team).await?;
        let params = params![lane(team, to), now];
        let first =
            tx.optional(&format!("SELECT due_at {later} ORDER BY due_at LIMIT 1"), params.clone()).await?;
        let Some(first) = first.filter(|first| *first != BEHIND_ANOTHER) else { return Ok(None) };
        Ok(Some((tx.one(&format!("SELECT count(*) {later}"), params).await?, first)))
    }

    pub async fn backlog(&self, now: Time) -> Result<Backlog> {
        let latest = self.db.either("max", "greatest");
        let is_paced = is_paced();
        // Until its request may have ended, a delivery can be in flight and so not waiting at all.
        let in_flight = format!("CASE WHEN timeout IS NULL THEN 0 ELSE {} END", MAX_TIMEOUT.as_millis());
        let resumed_at = "coalesce((
            SELECT max(ends_at) FROM outhook.suspensions WHERE scope IN ('all', waiting.team_id) AND waiting.team_id != $6
        ), 0), coalesce((SELECT max(ends_at) FROM outhook.holds), 0)";
        let sql = format!(
            "{}, unfiled AS (
                 SELECT coalesce(sum((length(recipients) + 1) / 23), 0) AS deliveries, min(accepted_at) AS since, team_id
                 FROM outhook.inbox WHERE event_id IS NOT NULL AND recipients != '' GROUP BY team_id
             )
             SELECT (SELECT count(*) FROM outhook.queue) + (SELECT CAST(coalesce(sum(deliveries), 0) AS BIGINT) FROM unfiled), min(since) FROM (
                 SELECT {latest}(since, {resumed_at}) AS since FROM unfiled AS waiting
                 UNION ALL
                 SELECT (
                     SELECT {latest}(due_at, coalesce(held_until, 0), {resumed_at}, CASE
                         WHEN failing_since IS NULL AND NOT {is_paced} THEN 0 ELSE coalesce(tried_at + $5, 0)
                     END) + {in_flight}
                     FROM outhook.destinations WHERE id = destination_id AND NOT disabled AND NOT {}
                 ) FROM heads AS waiting
             ) AS free WHERE since <= $4",
            with_heads(&self.history), is_pulled()
        );
        let params = params!["", "~", MOST_DESTINATIONS, now, Time::EPOCH + TRIED_LATELY, TeamId::OPERATOR];
        let (pending, oldest_due_at) = self.history.one(&sql, params).await?;
        Ok(Backlog { pending, oldest_due_at })
    }
}
