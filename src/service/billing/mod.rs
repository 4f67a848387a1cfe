//! Plans, budgets and spend.
mod usage;

use crate::model::billing::{Billing, Budget, ClearedBudget, NewPlan, Plans};
use crate::model::id::TeamRef;
use crate::model::money::Amount;
use crate::model::period::Period;
use crate::model::time::Time;
use crate::model::version::Precondition;
use crate::service::{Caller, Error, Need, Result, Service};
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
        Ok(self.store.billing(self.team_id(caller, team, Need::Read).await?, self.now()).await?)
    }

    pub async fn spend(&self, caller: &Caller, team: &TeamRef) -> Result<Spend> {
        let (team, now) = (self.team_id(caller, team, Need::Read).await?, self.now());
        let (ledger, usage) = self.store.present_usage(team, now).await?;
        let (billing, period) = (ledger.billing, ledger.present().period);
        let spend_through =
            |day| billing.terms().spend(usage.range(..=day).map(|(_, amount)| *amount).sum::<Amount>());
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
        Ok(self
            .store
            .set_budget(&caller.actor(), team, budget, caller.may(Need::Operate), precondition)
            .await?)
    }

    /// Also returns the budget that a change of currency cleared.
    pub async fn set_plan(
        &self,
        caller: &Caller,
        team: &TeamRef,
        plan: NewPlan,
        precondition: &Precondition,
    ) -> Result<(Plans, Option<ClearedBudget>)> {
        let team = self.team_id(caller, team, Need::Operate).await?;
        plan.check()?;
        match self.store.set_plan(&caller.actor(), team, plan, precondition).await? {
            PlanChange::Stored(plans, cleared) => Ok((plans, cleared)),
            PlanChange::CurrencyInUse(start, currency) => {
                let fix = match start <= self.now() {
                    true => r#"send "from": "next_period" to change it when that ends"#,
                    false => "revise that usage to zero first, or keep that currency",
                };
                let message = format!("the period from {start} has usage in {}; {fix}", currency.code());
                Err(Error::conflict("currency", "currency-in-use", message))
            }
        }
    }
}
