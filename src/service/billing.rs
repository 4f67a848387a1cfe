//! Plans, budgets, usage and spend.
use super::{Caller, Error, Need, Result, Service};
use crate::model::billing::{Billing, Budget, ClearedBudget, MAX_USAGE_RECORDS, Plan, UsageRecord};
use crate::model::id::TeamRef;
use crate::model::money::Amount;
use crate::model::period::Period;
use crate::model::time::Time;
use crate::model::version::Precondition;
use crate::store::billing::PlanChange;

/// Where a team stands in the present period.
#[derive(Clone, Debug)]
pub struct Spend {
    pub billing: Billing,
    pub period: Period,
    pub spend_minor: i64,
    /// The spend so far, for each day from the period's first through today or the last with usage.
    pub by_day: Vec<(Time, i64)>,
}

impl Service {
    pub async fn billing(&self, caller: &Caller, team: &TeamRef) -> Result<Billing> {
        Ok(self.store.billing(self.team_id(caller, team, Need::Read).await?).await?)
    }

    pub async fn spend(&self, caller: &Caller, team: &TeamRef) -> Result<Spend> {
        let (team, now) = (self.team_id(caller, team, Need::Read).await?, self.now());
        let billing = self.store.billing(team).await?;
        let period = billing.plan.period(now);
        let usage = self.store.usage_by_day(team, period).await?;
        let spend_through =
            |day| billing.plan.spend(usage.range(..=day).map(|(_, amount)| *amount).sum::<Amount>());
        let last = usage.keys().next_back().map_or(now, |day| now.max(*day));
        let by_day =
            period.days().take_while(|day| *day <= last).map(|day| (day, spend_through(day))).collect();
        Ok(Spend { billing, period, spend_minor: spend_through(period.end), by_day })
    }

    pub async fn set_budget(
        &self,
        caller: &Caller,
        team: &TeamRef,
        budget: Budget,
        precondition: &Precondition,
    ) -> Result<Billing> {
        let team = self.team_id(caller, team, Need::Write).await?;
        Ok(self.store.set_budget(&caller.actor(), team, budget, precondition, self.now()).await?)
    }

    /// Returns the budget that a change of currency cleared.
    pub async fn set_plan(
        &self,
        caller: &Caller,
        team: &TeamRef,
        plan: Plan,
        precondition: &Precondition,
    ) -> Result<Option<ClearedBudget>> {
        let team = self.team_id(caller, team, Need::Operate).await?;
        plan.check()?;
        let fix = "usage in the present currency is dated in this period or later; change it in a period after that";
        match self.store.set_plan(&caller.actor(), team, plan, precondition, self.now()).await? {
            PlanChange::Stored(cleared) => Ok(cleared),
            PlanChange::CurrencyInUse => Err(Error::conflict("currency", "currency-in-use", fix)),
        }
    }

    /// Stores all the records or none, and returns how many of them were new.
    pub async fn report_usage(
        &self,
        caller: &Caller,
        team: &TeamRef,
        records: &[UsageRecord],
    ) -> Result<usize> {
        let team = self.team_id(caller, team, Need::Publish).await?;
        if records.len() > MAX_USAGE_RECORDS {
            return Err(Error::invalid("records", "too-large", "send at most 1,000 records at a time"));
        }
        for (index, record) in records.iter().enumerate() {
            record.check().map_err(|invalid| invalid.within(format!("records[{index}]")))?;
        }
        let fix = "these would take one day's usage beyond 10^17 minor units; check the amounts";
        let added = self.store.add_usage(team, records, self.now()).await?;
        added.ok_or_else(|| Error::invalid("records", "money-range", fix))
    }
}
