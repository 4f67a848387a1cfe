//! The operator's keys and accounts' access tokens.
use super::error::Result;
use super::extract::{Call, Json, Listing, Path};
use crate::model::id::{AccountId, TokenId};
use crate::model::page::{Page, Paging};
use crate::model::token::{AccessToken, Key};
use crate::service::Written;
use crate::service::tenancy::tokens::{NewAccessToken, NewKey};
use axum::http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub struct IssuedKey {
    #[serde(flatten)]
    key: Key,
    /// Shown in this reply alone
    token: String,
}

#[derive(Serialize, ToSchema)]
pub struct IssuedAccessToken {
    #[serde(flatten)]
    access: AccessToken,
    /// Shown in this reply alone
    token: String,
}

/// Create a key
///
/// Operator only.
#[utoipa::path(post, path = "/v1/keys", tag = "Tokens", request_body = NewKey,
    responses((status = 201, body = IssuedKey)))]
pub async fn create_key(Call(service, caller): Call, Json(new): Json<NewKey>) -> Result<Written<IssuedKey>> {
    let (key, token) = service.create_key(&caller, new).await?;
    Ok(Written::Created(IssuedKey { key, token: token.expose().into() }))
}

/// List keys
///
/// Operator, or a key of scope `read`.
#[utoipa::path(get, path = "/v1/keys", tag = "Tokens", params(Paging), responses((status = 200, body = Page<Key>)))]
pub async fn list_keys(Call(service, caller): Call, Listing(_, paging): Listing) -> Result<Json<Page<Key>>> {
    Ok(Json(service.list_keys(&caller, &paging).await?))
}

/// Revoke a key
///
/// Operator only. Other processes refuse it within half a second.
#[utoipa::path(delete, path = "/v1/keys/{id}", tag = "Tokens", responses((status = 204)))]
pub async fn delete_key(Call(service, caller): Call, Path(id): Path<TokenId>) -> Result<StatusCode> {
    service.delete_key(&caller, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Create an access token
///
/// Operator only. The token acts as the account.
#[utoipa::path(post, path = "/v1/accounts/{account}/tokens", tag = "Tokens", request_body = NewAccessToken,
    responses((status = 201, body = IssuedAccessToken)))]
pub async fn create_access_token(
    Call(service, caller): Call,
    Path(account): Path<AccountId>,
    Json(new): Json<NewAccessToken>,
) -> Result<Written<IssuedAccessToken>> {
    let (access, token) = service.create_access_token(&caller, account, new).await?;
    Ok(Written::Created(IssuedAccessToken { access, token: token.expose().into() }))
}

/// List an account's access tokens
///
/// Operator, or a key of scope `read`.
#[utoipa::path(get, path = "/v1/accounts/{account}/tokens", tag = "Tokens", params(Paging),
    responses((status = 200, body = Page<AccessToken>)))]
pub async fn list_access_tokens(
    Call(service, caller): Call,
    Path(account): Path<AccountId>,
    Listing(_, paging): Listing,
) -> Result<Json<Page<AccessToken>>> {
    Ok(Json(service.list_access_tokens(&caller, account, &paging).await?))
}

/// Revoke an access token
///
/// Operator only.
#[utoipa::path(delete, path = "/v1/accounts/{account}/tokens/{id}", tag = "Tokens", responses((status = 204)))]
pub async fn delete_access_token(
    Call(service, caller): Call,
    Path((account, id)): Path<(AccountId, TokenId)>,
) -> Result<StatusCode> {
    service.delete_access_token(&caller, account, id).await?;
    Ok(StatusCode::NO_CONTENT)
}
