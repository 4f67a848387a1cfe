//! Accounts, and who the caller is.
use super::error::Result;
use super::extract::{Call, Json, Listing, Path};
use crate::model::id::AccountId;
use crate::model::page::{Page, Paging};
use crate::model::team::Account;
use crate::service::tenancy::accounts::{AccountChange, AccountFilter, NewAccount};
use crate::service::{Me, Written};
use axum::http::StatusCode;

/// Say who the caller is
///
/// Any token.
#[utoipa::path(get, path = "/v1/me", tag = "Accounts", responses((status = 200, body = Me)))]
pub async fn get_me(Call(service, caller): Call) -> Result<Json<Me>> {
    Ok(Json(service.me(&caller).await?))
}

/// Create an account
///
/// Operator only.
#[utoipa::path(post, path = "/v1/accounts", tag = "Accounts", request_body = NewAccount,
    responses((status = 201, body = Account)))]
pub async fn create_account(
    Call(service, caller): Call,
    Json(new): Json<NewAccount>,
) -> Result<Written<Account>> {
    Ok(Written::Created(service.create_account(&caller, new).await?))
}

/// List accounts
///
/// Operator, or a key of scope `read`.
#[utoipa::path(get, path = "/v1/accounts", tag = "Accounts", params(AccountFilter, Paging),
    responses((status = 200, body = Page<Account>)))]
pub async fn list_accounts(
    Call(service, caller): Call,
    Listing(filter, paging): Listing<AccountFilter>,
) -> Result<Json<Page<Account>>> {
    Ok(Json(service.list_accounts(&caller, &filter, &paging).await?))
}

/// Read an account
///
/// Operator, or a key of scope `read`.
#[utoipa::path(get, path = "/v1/accounts/{account}", tag = "Accounts", responses((status = 200, body = Account)))]
pub async fn get_account(Call(service, caller): Call, Path(id): Path<AccountId>) -> Result<Json<Account>> {
    Ok(Json(service.account(&caller, id).await?))
}

/// Change an account
///
/// Operator only.
#[utoipa::path(patch, path = "/v1/accounts/{account}", tag = "Accounts", request_body = AccountChange,
    responses((status = 200, body = Account)))]
pub async fn update_account(
    Call(service, caller): Call,
    Path(id): Path<AccountId>,
    Json(change): Json<AccountChange>,
) -> Result<Json<Account>> {
    Ok(Json(service.change_account(&caller, id, change).await?))
}

/// Delete an account
///
/// Operator only. Its memberships, tokens and console sessions go with it.
#[utoipa::path(delete, path = "/v1/accounts/{account}", tag = "Accounts", responses((status = 204)))]
pub async fn delete_account(Call(service, caller): Call, Path(id): Path<AccountId>) -> Result<StatusCode> {
    service.delete_account(&caller, id).await?;
    Ok(StatusCode::NO_CONTENT)
}
