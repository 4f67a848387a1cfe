//! A team's plan, budget and spend.
use super::error::Result;
use super::extract::{Call, Json, Path};
use super::versions::Tagged;
use crate::model::billing::{Budget, ClearedBudget, NewPlan, Plans, THRESHOLDS};
use crate::model::id::TeamRef;
use crate::model::money::Currency;
use crate::model::time::Time;
use crate::model::version::Precondition;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub struct SpendSettings {
    #[schema(required)]
    budget_minor: Option<i64>,
    pause_on_budget: bool,
    /// The percentages of the budget at which the team is told
    thresholds: [i64; 3],
}

impl From<Budget> for SpendSettings {
    fn from(Budget { budget_minor, pause_on_budget }: Budget) -> Self {
        Self { budget_minor, pause_on_budget, thresholds: THRESHOLDS }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSpendSettings {
    /// For each period; 0 or null means no budget
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(required, minimum = 0, maximum = 1_000_000_000_000_000_i64)]
    budget_minor: Option<i64>,
    /// Mark the team as paused once spend reaches the budget
    pause_on_budget: bool,
    #[serde(
        default,
        rename = "webhook_url",
        alias = "webhook_secret",
        deserialize_with = "moved_to_webhooks"
    )]
    #[schema(ignore)]
    _old_webhook: (),
}

/// Callers written for the old one-webhook setting are told where it went.
fn moved_to_webhooks<'de, D: Deserializer<'de>>(_: D) -> Result<(), D::Error> {
    Err(serde::de::Error::custom("remove it, and register the receiver with POST /v1/teams/{team}/webhooks"))
}

/// Read the budget
#[utoipa::path(get, path = "/v1/teams/{team}/billing/spend", tag = "Billing",
    responses((status = 200, body = SpendSettings)))]
pub async fn get_spend_settings(
    Call(service, caller): Call,
    Path(team): Path<TeamRef>,
) -> Result<Tagged<Json<SpendSettings>>> {
    let billing = service.billing(&caller, &team).await?;
    Ok(Tagged(service.version(&billing), Json(billing.budget.into())))
}

/// Set the budget
///
/// Any team may save one, but only a billed team is alerted or paused.
#[utoipa::path(put, path = "/v1/teams/{team}/billing/spend", tag = "Billing", request_body = NewSpendSettings,
    responses((status = 200, body = SpendSettings)))]
pub async fn put_spend_settings(
    Call(service, caller): Call,
    Path(team): Path<TeamRef>,
    precondition: Precondition,
    Json(new): Json<NewSpendSettings>,
) -> Result<Tagged<Json<SpendSettings>>> {
    let budget = Budget::new(new.budget_minor, new.pause_on_budget)?;
    let billing = service.set_budget(&caller, &team, budget, &precondition).await?;
    Ok(Tagged(service.version(&billing), Json(budget.into())))
}

/// Read the plan
#[utoipa::path(get, path = "/v1/teams/{team}/billing/plan", tag = "Billing", responses((status = 200, body = Plans)))]
pub async fn get_plan(Call(service, caller): Call, Path(team): Path<TeamRef>) -> Result<Tagged<Json<Plans>>> {
    let plan = service.billing(&caller, &team).await?.plans();
    Ok(Tagged(service.version(&plan), Json(plan)))
}

#[derive(Serialize, ToSchema)]
pub struct SavedPlan {
    #[serde(flatten)]
    plans: Plans,
    /// Present when this call changed the currency, and so cleared the team's budget
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    cleared_budget: Option<ClearedBudget>,
}

/// Set the plan
///
/// Operator only. A period that has usage keeps its start, end and currency, so a team with usage changes its
/// currency `from` the `next_period`. A new currency clears the team's budget. Any plan that waited is dropped.
#[utoipa::path(put, path = "/v1/teams/{team}/billing/plan", tag = "Billing", request_body = NewPlan,
    responses((status = 200, body = SavedPlan)))]
pub async fn put_plan(
    Call(service, caller): Call,
    Path(team): Path<TeamRef>,
    precondition: Precondition,
    Json(plan): Json<NewPlan>,
) -> Result<Tagged<Json<SavedPlan>>> {
    let (plans, cleared_budget) = service.set_plan(&caller, &team, plan, &precondition).await?;
    Ok(Tagged(service.version(&plans), Json(SavedPlan { plans, cleared_budget })))
}

#[derive(Serialize, ToSchema)]
pub struct SpendStatus {
    period_start: Time,
    /// When the next period begins
    period_end: Time,
    /// Traffic and compute in this period, less the plan's monthly credit, rounded down
    spend_minor: i64,
    #[schema(required)]
    budget_minor: Option<i64>,
    currency: Currency,
    currency_minor_digits: u32,
    paused: bool,
}

/// Read this period's spend
#[utoipa::path(get, path = "/v1/teams/{team}/billing/status", tag = "Billing",
    responses((status = 200, body = SpendStatus)))]
pub async fn get_spend_status(
    Call(service, caller): Call,
    Path(team): Path<TeamRef>,
) -> Result<Json<SpendStatus>> {
    let spend = service.spend(&caller, &team).await?;
    let currency = spend.billing.plan.currency;
    Ok(Json(SpendStatus {
        period_start: spend.period.start,
        period_end: spend.period.end,
        spend_minor: spend.spend_minor,
        budget_minor: spend.billing.budget.budget_minor,
        currency,
        currency_minor_digits: currency.digits(),
        paused: spend.billing.paused,
    }))
}
