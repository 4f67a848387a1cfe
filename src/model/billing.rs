//! A team's plan, budget and usage, and the spend that follows from them.
use super::invalid::{Invalid, check_text};
use super::money::{Amount, Currency, MAX_MINOR};
use super::period::Period;
use super::time::Time;
use serde::{Deserialize, Serialize};
use std::time::Duration;
use utoipa::ToSchema;

/// Percentages of the budget at which a team is told.
pub const THRESHOLDS: [i64; 3] = [50, 75, 100];
pub const MAX_USAGE_RECORDS: usize = 1000;
/// Far longer than a period, so that a repeat with its `occurred_at` can never count twice in the present one.
pub const USAGE_KEPT_FOR: Duration = Duration::from_hours(90 * 24);
const MAX_USAGE_ID: usize = 255;

/// How the platform bills a team.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    /// Only billed teams are alerted or paused
    pub billed: bool,
    pub currency: Currency,
    /// Usage that the plan includes in each period
    #[schema(minimum = 0, maximum = 1_000_000_000_000_000_i64)]
    pub monthly_credit_minor: i64,
    /// In UTC; a shorter month uses its last day
    #[serde(default = "first_day")]
    #[schema(minimum = 1, maximum = 31, default = 1)]
    pub period_start_day: i64,
}

fn first_day() -> i64 {
    1
}

impl Default for Plan {
    fn default() -> Self {
        Self { billed: false, currency: Currency::default(), monthly_credit_minor: 0, period_start_day: 1 }
    }
}

impl Plan {
    pub fn check(&self) -> Result<(), Invalid> {
        if !(1..=31).contains(&self.period_start_day) {
            return Err(Invalid::new(
                "period_start_day",
                "day-range",
                "set period_start_day between 1 and 31",
            ));
        }
        check_minor("monthly_credit_minor", self.monthly_credit_minor)
    }

    pub fn period(&self, now: Time) -> Period {
        Period::containing(now, self.period_start_day as i8)
    }

    /// The spend for a period's metered usage. This is the only place where money is rounded.
    pub fn spend(&self, metered: Amount) -> i64 {
        metered.parts().0.saturating_sub(self.monthly_credit_minor).max(0)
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
    if !(0..=MAX_MINOR).contains(&minor) {
        return Err(Invalid::new(field, "money-range", format!("set {field} between 0 and {MAX_MINOR}")));
    }
    Ok(())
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
    pub budget: Budget,
    /// Kept until the team saves its budget again.
    pub cleared_budget: Option<ClearedBudget>,
    pub paused: bool,
}

impl Billing {
    /// The same number would be another amount in a new currency. A first plan only says what was meant all along.
    pub fn budget_cleared_by(&self, plan: &Plan) -> Option<ClearedBudget> {
        let (budget_minor, currency) = (self.budget.budget_minor?, self.plan.currency);
        (self.has_plan && plan.currency != currency).then_some(ClearedBudget { budget_minor, currency })
    }

    /// Never true of a team that is not billed or has no budget.
    pub fn has_reached(&self, threshold: i64, spend: i64) -> bool {
        let reached = |budget| i128::from(spend) * 100 >= i128::from(budget) * i128::from(threshold);
        self.plan.billed && self.budget.budget_minor.is_some_and(reached)
    }

    pub fn pauses_at(&self, spend: i64) -> bool {
        self.budget.pause_on_budget && self.has_reached(100, spend)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, ToSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Category {
    Traffic,
    Compute,
    PlatformFee,
    FlatRateCdn,
    OperatorCredit,
}

#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct UsageRecord {
    /// A repeat within the team is a no-op, for 90 days
    #[schema(min_length = 1, max_length = 255)]
    pub id: String,
    pub category: Category,
    #[schema(schema_with = number_or_string)]
    pub amount_minor: Amount,
    /// Decides the period; now, if left out
    pub occurred_at: Option<Time>,
}

fn number_or_string() -> utoipa::openapi::Object {
    use utoipa::openapi::schema::{ObjectBuilder, SchemaType, Type};
    ObjectBuilder::new()
        .schema_type(SchemaType::from_iter([Type::Number, Type::String]))
        .description(Some("An exact decimal of up to 6 places; a negative one corrects earlier usage"))
        .build()
}

impl UsageRecord {
    pub fn check(&self) -> Result<(), Invalid> {
        check_text("id", &self.id, MAX_USAGE_ID)
    }

    /// What it adds to spend. Fees are fixed, and operator credits come off the invoice later.
    pub fn metered(&self) -> Amount {
        match self.category {
            Category::Traffic | Category::Compute => self.amount_minor,
            Category::PlatformFee | Category::FlatRateCdn | Category::OperatorCredit => Amount::default(),
        }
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
        let first = |threshold| (0..).find(|spend| billing(101, 0).has_reached(threshold, *spend));
        assert_eq!(THRESHOLDS.map(first), [51, 76, 101].map(Some));
        assert!(billing(MAX_MINOR, 0).has_reached(100, i64::MAX));
    }

    #[test]
    fn a_team_that_is_not_billed_or_has_no_budget_is_left_alone() {
        for billing in [Billing { plan: Plan::default(), ..billing(100, 0) }, billing(0, 0)] {
            assert!(!billing.has_reached(50, 500) && !billing.pauses_at(500));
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
            let spend = billing.plan.spend(millionths.iter().map(|n| Amount::from_parts(0, *n)).sum());
            let exact = (millionths.iter().sum::<i64>() - credit * 1_000_000).max(0);
            prop_assert!(spend * 1_000_000 <= exact && exact < (spend + 1) * 1_000_000);
            prop_assert_eq!(billing.pauses_at(spend), exact >= budget * 1_000_000);
        }
    }
}
