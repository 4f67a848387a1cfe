//! Plans, budgets and usage. Every change locks the team's billing row and makes it due for a check,
//! so a check never misses a change that commits beside it.
mod check;
mod ledger;
mod pauses;
mod retention;
mod usage;

pub use check::{Alert, Finding, News};

use super::db::{Tx, Value, params};
use super::{Result, Store};
use crate::clock;
use crate::model::audit::Actor;
use crate::model::billing::{Billing, Budget, ClearedBudget, NewPlan, PlanStart, Plans};
use crate::model::id::TeamId;
use crate::model::ledger::Ledger;
use crate::model::money::{Amount, Currency};
use crate::model::time::Time;
use crate::model::version::Precondition;
use ledger::Opened;
use std::collections::BTreeMap;

pub enum PlanChange {
    Stored(Plans, Option<ClearedBudget>),
    /// Nothing was stored, since the period that starts then has usage in this other currency.
    CurrencyInUse(Time, Currency),
}

impl Store {
    pub async fn billing(&self, team: TeamId, now: Time) -> Result<Billing> {
        let row = self.db.optional(&ledger::select_billing(), vec![Value::texts([team])]).await?;
        let mut billing: Billing = row.map(|(_, billing): (TeamId, _)| billing).unwrap_or_default();
        if let Some(next) = billing.next.filter(|next| next.starts_at <= now) {
            billing.take(next.plan);
        }
        Ok(billing)
    }

    /// With the metered usage for each day of the present period that has any.
    pub async fn present_usage(&self, team: TeamId, now: Time) -> Result<(Ledger, BTreeMap<Time, Amount>)> {
        let mut tx = self.db.snapshot().await?;
        let ledger = tx.ledger(team, now).await?.ledger;
        let period = ledger.present().period;
        let sql = "SELECT day, whole, millionths FROM outhook.usage_days
            WHERE team_id = $1 AND day >= $2 AND day < $3";
        let days = tx.all(sql, params![team, period.start, period.end]).await?;
        Ok((ledger, days.into_iter().map(usage::totalled).collect()))
    }

    pub async fn set_budget(
        &self,
        actor: &Actor,
        team: TeamId,
        budget: Budget,
        by_operator: bool,
        precondition: &Precondition,
    ) -> Result<Billing> {
        let _turn = self.edit_turns.take(team).await?;
        let (mut tx, mut opened) = self.change_billing(team).await?;
        self.require(precondition, &opened.ledger.billing)?;
        opened.ledger.set_budget(budget, by_operator);
        let billing = opened.ledger.billing;
        tx.save_ledgers(actor, &[(team, opened)].into()).await?;
        tx.commit().await.map(|()| billing)
    }

    pub async fn set_plan(
        &self,
        actor: &Actor,
        team: TeamId,
        new: NewPlan,
        precondition: &Precondition,
    ) -> Result<PlanChange> {
        let (mut tx, mut opened) = self.change_billing(team).await?;
        let ledger = &mut opened.ledger;
        self.require(precondition, &ledger.billing.plans())?;
        let plan = new.after(&ledger.billing.plan);
        // The check that this change calls for ends a pause whose budget is cleared, and tells the operator.
        let (cleared, converted) = match new.from.unwrap_or_default() {
            PlanStart::NextPeriod => (None, ledger.set_next_plan(plan)),
            PlanStart::Now if ledger.billing.has_plan => ledger.set_plan(plan, &[]),
            PlanStart::Now => {
                let days = tx.all("SELECT day FROM outhook.usage_days WHERE team_id = $1", params![team]);
                ledger.set_plan(plan, &days.await?)
            }
        };
        for (period, currency) in converted {
            if !tx.sums_to_zero(team, period).await? {
                return Ok(PlanChange::CurrencyInUse(period.start, currency));
            }
            tx.set_usage_aside(team, period, currency).await?;
        }
        let plans = ledger.billing.plans();
        tx.save_ledgers(actor, &[(team, opened)].into()).await?;
        tx.commit().await.map(|()| PlanChange::Stored(plans, cleared))
    }

    /// The clock is read under the lock, so that no change can fall in an earlier period than the one before it.
    async fn change_billing(&self, team: TeamId) -> Result<(Tx, Opened)> {
        let mut tx = self.db.begin().await?;
        tx.lock_billing(&[team], clock::now()).await?;
        let opened = tx.ledger(team, clock::now()).await?;
        Ok((tx, opened))
    }
}
