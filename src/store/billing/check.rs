//! The spend check. It visits only teams that changed or entered a new period, and handles all those that
//! share a period in the same few statements.
use super::COLUMNS;
use crate::model::billing::{Billing, THRESHOLDS};
use crate::model::event::NewEvent;
use crate::model::id::TeamId;
use crate::model::money::Amount;
use crate::model::period::Period;
use crate::model::time::Time;
use crate::store::db::{Readable, Tx, Value, params};
use crate::store::{Result, Store};
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

const UNREADABLE_CHECKED_AFTER: Duration = Duration::from_secs(300);

/// Something that a check has just noted, and that has to be told.
pub struct Finding<'a> {
    pub team_id: TeamId,
    pub name: &'a str,
    pub external_id: Option<&'a str>,
    pub news: News,
}

#[derive(Clone, Copy)]
pub enum News {
    Threshold { threshold: i64, period: Period, billing: Billing, spend_minor: i64 },
    Pause { paused: bool, sequence: i64 },
}

impl Store {
    /// Checks up to `limit` teams and returns how many. `tell` makes each finding's event, which commits with it.
    pub async fn check_spend(
        &self,
        limit: usize,
        now: Time,
        tell: impl Fn(Finding) -> (TeamId, NewEvent),
    ) -> Result<usize> {
        if self.oldest_due_check(now).await?.is_none() {
            return Ok(0);
        }
        let mut tx = self.db.begin().await?;
        // Skipping locked rows would starve a team whose usage never stops coming.
        let claim = format!(
            "SELECT team_id, {COLUMNS} FROM outhook.billing WHERE check_at <= $1
             ORDER BY check_at, team_id LIMIT $2 FOR UPDATE"
        );
        let due: Vec<(TeamId, Readable<Billing>)> = tx.all(&claim, params![now, limit]).await?;
        let mut by_start_day = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (team, Readable(billing)) in &due {
            match billing {
                Ok(billing) => {
                    by_start_day.entry(billing.plan.period_start_day).or_default().insert(*team, *billing);
                }
                Err(error) => {
                    tracing::error!(%error, %team, "cannot read a plan, so its spend is not checked");
                    let postpone = "UPDATE outhook.billing SET check_at = $2 WHERE team_id = $1";
                    tx.execute(postpone, params![*team, now + UNREADABLE_CHECKED_AFTER]).await?;
                }
            }
        }
        let mut news = Vec::new();
        for (start_day, teams) in by_start_day {
            news.extend(tx.check_period(Period::containing(now, start_day as i8), &teams).await?);
        }

        let names =
            "SELECT id, name, external_id FROM outhook.teams WHERE id = ANY($1) AND deleted_at IS NULL";
        let concerned = Value::texts(news.iter().map(|(team, _)| *team));
        let names: HashMap<TeamId, (String, Option<String>)> =
            tx.all(names, vec![concerned]).await?.into_iter().collect();
        let event = |(team_id, news)| {
            let (name, external_id) = names.get(&team_id)?;
            Some(tell(Finding { team_id, name, external_id: external_id.as_deref(), news }))
        };
        tx.publish(news.into_iter().filter_map(event).collect(), now).await?;
        tx.commit().await.map(|()| due.len())
    }

    /// Every change and every new period before this time has been checked.
    pub async fn spend_checked_through(&self, now: Time) -> Result<Time> {
        Ok(self.oldest_due_check(now).await?.unwrap_or(now))
    }

    async fn oldest_due_check(&self, now: Time) -> Result<Option<Time>> {
        let sql = "SELECT check_at FROM outhook.billing WHERE check_at <= $1 ORDER BY check_at LIMIT 1";
        self.db.optional(sql, params![now]).await
    }
}

impl Tx {
    async fn check_period(
        &mut self,
        period: Period,
        teams: &BTreeMap<TeamId, Billing>,
    ) -> Result<Vec<(TeamId, News)>> {
        let sum = "SELECT team_id, CAST(sum(whole) AS BIGINT), CAST(sum(millionths) AS BIGINT)
            FROM outhook.usage_days WHERE team_id = ANY($1) AND day >= $2 AND day < $3 GROUP BY team_id";
        let all = || teams.keys().copied();
        let metered: HashMap<TeamId, Amount> = self
            .all(sum, params![Value::texts(all()), period.start, period.end])
            .await?
            .into_iter()
            .collect();
        let spend = |team: &TeamId| teams[team].plan.spend(metered.get(team).copied().unwrap_or_default());

        let mut news = Vec::new();
        for threshold in THRESHOLDS {
            let reached = all().filter(|team| teams[team].has_reached(threshold, spend(team))).collect();
            for team in self.note_threshold(reached, period, threshold).await? {
                let (billing, spend_minor) = (teams[&team], spend(&team));
                news.push((team, News::Threshold { threshold, period, billing, spend_minor }));
            }
        }
        let turning = all().filter(|team| teams[team].pauses_at(spend(team)) != teams[team].paused).collect();
        for (team, paused, sequence) in self.turn_pause(turning).await? {
            news.push((team, News::Pause { paused, sequence }));
        }

        let restate = "UPDATE outhook.billing SET must_restate = FALSE, pause_sequence = pause_sequence + 1
            WHERE team_id = ANY($1) AND must_restate RETURNING team_id, paused, pause_sequence";
        for (team, paused, sequence) in self.all(restate, params![Value::texts(all())]).await? {
            news.push((team, News::Pause { paused, sequence }));
        }

        let rest = "UPDATE outhook.billing
            SET check_at = CASE WHEN billed AND budget_minor IS NOT NULL THEN $2 END WHERE team_id = ANY($1)";
        self.execute(rest, params![Value::texts(all()), period.end]).await?;
        Ok(news)
    }

    /// Returns the teams for which it had not been noted before.
    async fn note_threshold(
        &mut self,
        teams: Vec<TeamId>,
        period: Period,
        threshold: i64,
    ) -> Result<Vec<TeamId>> {
        if teams.is_empty() {
            return Ok(teams);
        }
        let sql = "INSERT INTO outhook.spend_alerts (team_id, period_start, budget_minor, threshold)
            SELECT team_id, $2, budget_minor, $3 FROM outhook.billing WHERE team_id = ANY($1)
            ON CONFLICT DO NOTHING RETURNING team_id";
        self.all(sql, params![Value::texts(teams), period.start, threshold]).await
    }

    async fn turn_pause(&mut self, teams: Vec<TeamId>) -> Result<Vec<(TeamId, bool, i64)>> {
        if teams.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "UPDATE outhook.billing SET paused = NOT paused, pause_sequence = pause_sequence + 1
            WHERE team_id = ANY($1) RETURNING team_id, paused, pause_sequence";
        self.all(sql, params![Value::texts(teams)]).await
    }
}
