//! A team's plan and budget, and the spend that follows from them.
use super::invalid::{Invalid, ensure};
use super::money::{Amount, Currency, MAX_MINOR};
use super::period::Period;
use super::time::Time;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Percentages of the budget at which a team is told.
pub const THRESHOLDS: [i64; 3] = [50, 75, 100];

/// How the platform bills a team.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
pub struct Plan {
    /// Only billed teams are alerted or paused
    pub billed: bool,
    pub currency: Currency,
    /// Usage that the plan includes in each period
    pub monthly_credit_minor: i64,
    /// In UTC; a shorter month uses its last day
    pub period_start_day: i64,
}

impl Default for Plan {
    fn default() -> Self {
        Self { billed: false, currency: Currency::default(), monthly_credit_minor: 0, period_start_day: 1 }
    }
}

impl Plan {
    /// The period that this plan alone would draw. A team's real one is in its ledger.
    pub fn period(&self, time: Time) -> Period {
        Period::containing(time, self.period_start_day as i8)
    }
}

/// A plan as the operator sets it.
#[derive(Clone, Copy, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPlan {
    /// Only billed teams are alerted or paused
    pub billed: bool,
    pub currency: Currency,
    /// Usage that the plan includes in each period
    #[schema(minimum = 0, maximum = 1_000_000_000_000_000_i64)]
    pub monthly_credit_minor: i64,
    /// In UTC; a shorter month uses its last day. If left out it stays as it is, which at first is 1
    #[schema(minimum = 1, maximum = 31)]
    pub period_start_day: Option<i64>,
    /// When it begins; now, if left out
    pub from: Option<PlanStart>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PlanStart {
    #[default]
    Now,
    NextPeriod,
}

impl NewPlan {
    pub fn check(&self) -> Result<(), Invalid> {
        let is_day = self.period_start_day.is_none_or(|day| (1..=31).contains(&day));
        ensure(is_day, "period_start_day", "day-range", "set period_start_day between 1 and 31")?;
        check_minor("monthly_credit_minor", self.monthly_credit_minor)
    }

    pub fn after(self, old: &Plan) -> Plan {
        let Self { billed, currency, monthly_credit_minor, period_start_day, .. } = self;
        let period_start_day = period_start_day.unwrap_or(old.period_start_day);
        Plan { billed, currency, monthly_credit_minor, period_start_day }
    }
}

/// A plan that waits for the next period.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
pub struct NextPlan {
    #[serde(flatten)]
    pub plan: Plan,
    pub starts_at: Time,
}

/// The present plan, and any that waits.
#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct Plans {
    #[serde(flatten)]
    pub plan: Plan,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub next: Option<NextPlan>,
}

/// What a period's usage is measured against.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Terms {
    pub billed: bool,
    pub credit_minor: i64,
    pub budget_minor: Option<i64>,
}

impl Terms {
    /// The spend for a period's metered usage. This is the only place where money is rounded.
    pub fn spend(&self, metered: Amount) -> i64 {
        metered.parts().0.saturating_sub(self.credit_minor).max(0)
    }

    /// A team that is not billed has none.
    pub fn alerting_budget(&self) -> Option<i64> {
        self.budget_minor.filter(|_| self.billed)
    }

    pub fn has_reached(&self, threshold: i64, spend: i64) -> bool {
        let reached = |budget| i128::from(spend) * 100 >= i128::from(budget) * i128::from(threshold);
        self.alerting_budget().is_some_and(reached)
    }
}

/// What a team wants to spend in a period.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Budget {
    pub budget_minor: Option<i64>,
    pub pause_on_budget: bool,
}

impl Budget {
    /// Zero is another way to say that there is no budget.
    pub fn new(budget_minor: Option<i64>, pause_on_budget: bool) -> Result<Self, Invalid> {
        check_minor("budget_minor", budget_minor.unwrap_or(0))?;
        Ok(Self { budget_minor: budget_minor.filter(|minor| *minor > 0), pause_on_budget })
    }
}

fn check_minor(field: &str, minor: i64) -> Result<(), Invalid> {
    let fix = format_args!("set {field} between 0 and {MAX_MINOR}");
    ensure((0..=MAX_MINOR).contains(&minor), field, "money-range", fix)
}

/// A budget that was removed because its plan's currency changed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
pub struct ClearedBudget {
    pub budget_minor: i64,
    /// The currency that it was set in
    pub currency: Currency,
}

/// Everything that is set for a team. One that nobody has set up has the default.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Billing {
    pub plan: Plan,
    /// The operator has set the plan, if only to its default values.
    pub has_plan: bool,
    pub next: Option<NextPlan>,
    pub budget: Budget,
    /// No member chose the budget's amount.
    pub budget_by_operator: bool,
    /// It has a budget, or once had one.
    pub had_budget: bool,
    /// Kept until the team saves its budget again.
    pub cleared_budget: Option<ClearedBudget>,
    pub paused: bool,
}

impl Billing {
    pub fn plans(&self) -> Plans {
        Plans { plan: self.plan, next: self.next }
    }

    pub fn terms(&self) -> Terms {
        let Plan { billed, monthly_credit_minor: credit_minor, .. } = self.plan;
        Terms { billed, credit_minor, budget_minor: self.budget.budget_minor }
    }

    /// Makes `plan` the present one, with none waiting. A new currency clears the budget, since the same number would
    /// be another amount; only the operator can have meant the currency of a first plan all along.
    pub fn take(&mut self, plan: Plan) -> Option<ClearedBudget> {
        let currency = self.plan.currency;
        let clears = plan.currency != currency && (self.has_plan || !self.budget_by_operator);
        let cleared = self.budget.budget_minor.take_if(|_| clears);
        let cleared = cleared.map(|budget_minor| ClearedBudget { budget_minor, currency });
        self.cleared_budget = cleared.or(self.cleared_budget);
        (self.plan, self.has_plan, self.next) = (plan, true, None);
        cleared
    }

    pub fn pauses_at(&self, spend: i64) -> bool {
        self.budget.pause_on_budget && self.terms().has_reached(100, spend)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn billing(budget: i64, credit: i64) -> Billing {
        let plan = Plan { billed: true, monthly_credit_minor: credit, ..Plan::default() };
        Billing { plan, budget: Budget::new(Some(budget), true).unwrap(), ..Billing::default() }
    }

    #[test]
    fn a_threshold_of_an_odd_budget_is_not_reached_early() {
        let first = |threshold| (0..).find(|spend| billing(101, 0).terms().has_reached(threshold, *spend));
        assert_eq!(THRESHOLDS.map(first), [51, 76, 101].map(Some));
        assert!(billing(MAX_MINOR, 0).terms().has_reached(100, i64::MAX));
    }

    #[test]
    fn a_team_that_is_not_billed_or_has_no_budget_is_left_alone() {
        for billing in [Billing { plan: Plan::default(), ..billing(100, 0) }, billing(0, 0)] {
            assert!(!billing.terms().has_reached(50, 500) && !billing.pauses_at(500));
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn spend_is_the_exact_sum_less_credit_rounded_down_once(
            millionths in prop::collection::vec(-2_000_000..9_000_000_i64, 0..40),
            credit in 0..60_i64,
            budget in 1..60_i64,
        ) {
            let billing = billing(budget, credit);
            let spend = billing.terms().spend(millionths.iter().map(|n| Amount::from_parts(0, *n)).sum());
            let exact = (millionths.iter().sum::<i64>() - credit * 1_000_000).max(0);
            prop_assert!(spend * 1_000_000 <= exact && exact < (spend + 1) * 1_000_000);
            prop_assert_eq!(billing.pauses_at(spend), exact >= budget * 1_000_000);
        }
    }
}
