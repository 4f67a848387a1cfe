//! Plans, budgets and usage. Every change locks the team's billing row and makes it due for a check,
//! so a check never misses a change that commits beside it.
mod check;
mod pauses;
mod retention;

pub use check::{Finding, News};

use super::db::{FromRow, Row, Tx, params};
use super::{Error, Result, Store};
use crate::model::audit::{Actor, Snapshot, Subject};
use crate::model::billing::{Billing, Budget, ClearedBudget, Plan, UsageRecord};
use crate::model::id::TeamId;
use crate::model::money::{Amount, Currency, MAX_MINOR};
use crate::model::period::{Period, day_of};
use crate::model::time::Time;
use crate::model::version::Precondition;
use serde_json::json;
use std::collections::BTreeMap;

const COLUMNS: &str = "billed, currency, monthly_credit_minor, period_start_day, has_plan, \
    budget_minor, pause_on_budget, cleared_budget_minor, cleared_budget_currency, paused";
/// Keeps a day with one more report on top, and a month of such days, within 64 bits.
const MAX_IN_A_DAY: i64 = 100 * MAX_MINOR;

pub enum PlanChange {
    Stored(Option<ClearedBudget>),
    /// Nothing was stored, since usage in one currency would have come to be counted in another.
    CurrencyInUse,
}

fn currency(code: String) -> Result<Currency> {
    code.parse().map_err(|_| Error::Failed("a plan has an unknown currency".into()))
}

impl FromRow for Billing {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            plan: Plan {
                billed: row.take()?,
                currency: currency(row.take()?)?,
                monthly_credit_minor: row.take()?,
                period_start_day: row.take()?,
            },
            has_plan: row.take()?,
            budget: Budget { budget_minor: row.take()?, pause_on_budget: row.take()? },
            cleared_budget: match (row.take()?, row.take()?) {
                (Some(budget_minor), Some(code)) => {
                    Some(ClearedBudget { budget_minor, currency: currency(code)? })
                }
                _ => None,
            },
            paused: row.take()?,
        })
    }
}

impl FromRow for Amount {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self::from_parts(row.take()?, row.take()?))
    }
}

impl Store {
    pub async fn billing(&self, team: TeamId) -> Result<Billing> {
        let sql = format!("SELECT {COLUMNS} FROM outhook.billing WHERE team_id = $1");
        Ok(self.db.optional(&sql, params![team]).await?.unwrap_or_default())
    }

    /// Metered usage for each day of `period` that has any.
    pub async fn usage_by_day(&self, team: TeamId, period: Period) -> Result<BTreeMap<Time, Amount>> {
        let sql = "SELECT day, whole, millionths FROM outhook.usage_days
            WHERE team_id = $1 AND day >= $2 AND day < $3";
        Ok(self.db.all(sql, params![team, period.start, period.end]).await?.into_iter().collect())
    }

    pub async fn set_budget(
        &self,
        actor: &Actor,
        team: TeamId,
        budget: Budget,
        precondition: &Precondition,
        now: Time,
    ) -> Result<Billing> {
        let _turn = self.edit_turns.take(team).await?;
        let (mut tx, billing) = self.change_billing(team, now).await?;
        self.require(precondition, &billing)?;
        self.audit_budget(&mut tx, actor, team, [billing.budget, budget]).await?;
        let sql = "UPDATE outhook.billing
            SET budget_minor = $2, pause_on_budget = $3, cleared_budget_minor = NULL, cleared_budget_currency = NULL
            WHERE team_id = $1";
        tx.execute(sql, params![team, budget.budget_minor, budget.pause_on_budget]).await?;
        tx.commit().await.map(|()| Billing { budget, cleared_budget: None, ..billing })
    }

    pub async fn set_plan(
        &self,
        actor: &Actor,
        team: TeamId,
        plan: Plan,
        precondition: &Precondition,
        now: Time,
    ) -> Result<PlanChange> {
        let (mut tx, billing @ Billing { plan: old, .. }) = self.change_billing(team, now).await?;
        self.require(precondition, &old)?;
        let since = old.period(now).start.min(plan.period(now).start);
        let used = "SELECT 1 FROM outhook.usage_days WHERE team_id = $1 AND day >= $2 LIMIT 1";
        if plan.currency != old.currency && tx.optional::<i64>(used, params![team, since]).await?.is_some() {
            return Ok(PlanChange::CurrencyInUse);
        }
        let [before, after] = [old, plan].map(|plan| Snapshot::new("plan", Subject::team(team), json!(plan)));
        tx.audit(self.entry(actor, billing.has_plan.then_some(before), Some(after))).await?;
        // The check that this change calls for then ends a pause, and tells the operator.
        let cleared = billing.budget_cleared_by(&plan);
        if let Some(ClearedBudget { budget_minor, currency }) = cleared {
            let sql = "UPDATE outhook.billing
                SET budget_minor = NULL, cleared_budget_minor = $2, cleared_budget_currency = $3 WHERE team_id = $1";
            tx.execute(sql, params![team, budget_minor, currency.code()]).await?;
            let without = Budget { budget_minor: None, ..billing.budget };
            self.audit_budget(&mut tx, actor, team, [billing.budget, without]).await?;
        }
        let sql = "UPDATE outhook.billing
            SET billed = $2, currency = $3, monthly_credit_minor = $4, period_start_day = $5, has_plan = TRUE
            WHERE team_id = $1";
        let Plan { billed, currency, monthly_credit_minor, period_start_day } = plan;
        tx.execute(sql, params![team, billed, currency.code(), monthly_credit_minor, period_start_day])
            .await?;
        tx.commit().await.map(|()| PlanChange::Stored(cleared))
    }

    async fn audit_budget(
        &self,
        tx: &mut Tx,
        actor: &Actor,
        team: TeamId,
        change: [Budget; 2],
    ) -> Result<()> {
        let [before, after] =
            change.map(|budget| Snapshot::new("budget", Subject::team(team), json!(budget)));
        tx.audit(self.entry(actor, Some(before), Some(after))).await
    }

    /// Returns how many records were new; none, with nothing stored, if a day's total would grow out of range.
    pub async fn add_usage(&self, team: TeamId, records: &[UsageRecord], now: Time) -> Result<Option<usize>> {
        let _turn = self.edit_turns.take(team).await?;
        let (mut tx, _) = self.change_billing(team, now).await?;
        let time = |record: &UsageRecord| record.occurred_at.unwrap_or(now);
        let insert = "INSERT INTO outhook.usage (team_id, id, category, amount_minor, occurred_at, kept_from)
            VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING";
        let values = |record: &UsageRecord| {
            params![
                team,
                record.id,
                <&str>::from(record.category),
                record.amount_minor.to_string(),
                time(record),
                time(record).max(now)
            ]
        };
        let inserted = tx.execute_each(insert, records.iter().map(values).collect()).await?;
        let new: Vec<_> = records.iter().zip(inserted).filter(|(_, rows)| *rows > 0).collect();

        // A day with nothing but fees gets its row too, which is how a change of currency learns of them.
        let mut days = BTreeMap::<Time, Amount>::new();
        for (record, _) in &new {
            *days.entry(day_of(time(record))).or_default() += record.metered();
        }
        let add = "INSERT INTO outhook.usage_days AS total (team_id, day, whole, millionths)
            VALUES ($1, $2, $3, $4) ON CONFLICT (team_id, day) DO UPDATE
            SET whole = total.whole + excluded.whole, millionths = total.millionths + excluded.millionths
            RETURNING whole";
        for (day, amount) in days {
            let (whole, millionths) = amount.parts();
            if tx.one::<i64>(add, params![team, day, whole, millionths]).await?.abs() > MAX_IN_A_DAY {
                return Ok(None);
            }
        }
        tx.commit().await.map(|()| Some(new.len()))
    }

    async fn change_billing(&self, team: TeamId, now: Time) -> Result<(Tx, Billing)> {
        let sql = format!(
            "INSERT INTO outhook.billing AS kept (team_id, check_at) VALUES ($1, $2) ON CONFLICT (team_id)
             DO UPDATE SET check_at = CASE WHEN kept.check_at < $2 THEN kept.check_at ELSE $2 END
             RETURNING {COLUMNS}"
        );
        let mut tx = self.db.begin().await?;
        let billing = tx.one(&sql, params![team, now]).await?;
        Ok((tx, billing))
    }
}
