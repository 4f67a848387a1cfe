//! Reporting usage, and reading it back.
use super::error::{ApiError, Code, Result};
use super::extract::{Call, Json, Listing, Path};
use crate::model::id::TeamRef;
use crate::model::invalid::Invalid;
use crate::model::money::{Amount, Currency};
use crate::model::page::{Page, Paging};
use crate::model::time::Time;
use crate::model::usage::{Category, Reported, UsageFilter, UsageRecord, number_or_string};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Usage {
    #[schema(max_items = 1000)]
    records: Vec<UsageRecord>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct UsageOfTeams {
    #[schema(max_items = 1000)]
    records: Vec<TeamUsageRecord>,
}

/// A `UsageRecord` with its team.
// Flattening that one in would pass its amount through a float.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TeamUsageRecord {
    /// A team's ID, or `ext:` and its external ID
    #[schema(value_type = String, example = "ext:acme")]
    team_id: TeamRef,
    #[schema(min_length = 1, max_length = 255)]
    id: String,
    category: Category,
    #[schema(schema_with = number_or_string)]
    amount_minor: Amount,
    occurred_at: Option<Time>,
    revision: Option<i64>,
    #[schema(value_type = Option<String>)]
    currency: Option<Currency>,
}

#[derive(Serialize, ToSchema)]
struct UsageReceipt {
    /// Records that were new, or a higher revision
    accepted: usize,
    /// Exact repeats, and lower revisions
    duplicates: usize,
}

/// An error that also says what became of the report's records.
#[derive(Serialize, ToSchema)]
struct UsageConflict {
    #[serde(flatten)]
    error: ApiError,
    #[serde(flatten)]
    receipt: UsageReceipt,
    refused: Vec<RefusedRecord>,
}

#[derive(Serialize, ToSchema)]
struct RefusedRecord {
    /// Its place in `records`, from 0
    index: usize,
    /// As it was given
    #[schema(value_type = String)]
    team_id: TeamRef,
    id: String,
    /// What to change
    message: String,
}

fn receipt(names: Vec<(TeamRef, String)>, outcomes: &[Reported]) -> Response {
    let count = |wanted| outcomes.iter().filter(|outcome| **outcome == wanted).count();
    let receipt =
        UsageReceipt { accepted: count(Reported::Accepted), duplicates: count(Reported::Duplicate) };
    let refusal = |(index, (team_id, id))| match outcomes[index] {
        Reported::Refused(why) => Some(RefusedRecord { index, team_id, id, message: why.to_string() }),
        _ => None,
    };
    let refused: Vec<_> = names.into_iter().enumerate().filter_map(refusal).collect();
    let Some(RefusedRecord { index, id, message, .. }) = refused.first() else {
        return (StatusCode::ACCEPTED, Json(receipt)).into_response();
    };
    let message = format!("record {id}: {message}. All but the {} in `refused` are stored", refused.len());
    let error =
        ApiError::about(Code::Conflict, Invalid::new(format!("records[{index}]"), "refused", message));
    (StatusCode::CONFLICT, Json(UsageConflict { error, receipt, refused })).into_response()
}

/// Report usage
///
/// Needs a publish or operator key. An invalid record stores nothing, and a refused one does not stop the others.
/// The team's spend is checked soon after.
#[utoipa::path(post, path = "/v1/teams/{team}/billing/usage", tag = "Billing", request_body = Usage,
    responses((status = 202, body = UsageReceipt), (status = 409, body = UsageConflict)))]
pub async fn report_usage(
    Call(service, caller): Call,
    Path(team): Path<TeamRef>,
    Json(Usage { records }): Json<Usage>,
) -> Result<Response> {
    let names = records.iter().map(|record| (team.clone(), record.id.clone())).collect();
    Ok(receipt(names, &service.report_usage(&caller, &team, records).await?))
}

/// Report many teams' usage
///
/// As a team's own route, with a `team_id` in each record. An unknown team is 404, and stores nothing.
#[utoipa::path(post, path = "/v1/usage", tag = "Billing", request_body = UsageOfTeams,
    responses((status = 202, body = UsageReceipt), (status = 409, body = UsageConflict)))]
pub async fn report_usage_of_teams(
    Call(service, caller): Call,
    Json(UsageOfTeams { records }): Json<UsageOfTeams>,
) -> Result<Response> {
    let names = records.iter().map(|record| (record.team_id.clone(), record.id.clone())).collect();
    let split = |TeamUsageRecord { team_id, id, category, amount_minor, occurred_at, revision, currency }| {
        (team_id, UsageRecord { id, category, amount_minor, occurred_at, revision, currency })
    };
    let records = records.into_iter().map(split).collect();
    Ok(receipt(names, &service.report_usage_of_teams(&caller, records).await?))
}

#[derive(Serialize, ToSchema)]
pub struct ListedUsage {
    id: String,
    category: Category,
    /// An exact decimal
    amount_minor: String,
    currency: Currency,
    occurred_at: Time,
    revision: i64,
}

/// List usage
///
/// Each record's highest revision, newest first by `occurred_at`.
#[utoipa::path(get, path = "/v1/teams/{team}/billing/usage", tag = "Billing", params(UsageFilter, Paging),
    responses((status = 200, body = Page<ListedUsage>)))]
pub async fn list_usage(
    Call(service, caller): Call,
    Path(team): Path<TeamRef>,
    Listing(filter, paging): Listing<UsageFilter>,
) -> Result<Json<Page<ListedUsage>>> {
    Ok(Json(service.usage(&caller, &team, &filter, &paging).await?.map(|(record, currency)| ListedUsage {
        id: record.id,
        category: record.category,
        amount_minor: record.amount_minor.to_string(),
        currency,
        occurred_at: record.occurred_at,
        revision: record.revision,
    })))
}
