//! Issuing and revoking the operator's keys and accounts' access tokens.
use crate::model::id::{AccountId, Id, TokenId};
use crate::model::page::{Page, Paging};
use crate::model::team::parse_name;
use crate::model::time::Time;
use crate::model::token::{AccessToken, Key, Scope, Token};
use crate::service::{Caller, Error, Result, Service, found};
use serde::Deserialize;
use std::time::Instant;
use utoipa::ToSchema;

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    #[schema(min_length = 1, max_length = 255)]
    pub name: String,
    pub scope: Scope,
}

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAccessToken {
    #[schema(min_length = 1, max_length = 255)]
    pub name: String,
    /// Without it the token works until it is revoked
    pub expires_at: Option<Time>,
}

impl Service {
    pub async fn create_key(&self, caller: &Caller, new: NewKey) -> Result<(Key, Token)> {
        caller.require(Scope::Operator)?;
        let (key, token) = Key::issue(parse_name(&new.name)?, new.scope, self.now());
        self.store.insert_token(&caller.actor(), &key, &token.hash()).await?;
        Ok((key, token))
    }

    /// Makes an operator key if nobody could otherwise sign in.
    pub async fn first_operator_token(&self) -> Result<Option<Token>> {
        if self.settings.operator_token.is_some() {
            return Ok(None);
        }
        let (key, token) = Key::issue("First start".into(), Scope::Operator, self.now());
        Ok(self.store.insert_first_key(&key, &token.hash()).await?.then_some(token))
    }

    pub async fn list_keys(&self, caller: &Caller, paging: &Paging) -> Result<Page<Key>> {
        caller.require(Scope::Operator)?;
        Ok(self.store.keys(paging.window()?).await?)
    }

    /// The key without which nobody could act as the operator, if there is such a one.
    pub async fn last_operator_key(&self, caller: &Caller) -> Result<Option<TokenId>> {
        caller.require(Scope::Operator)?;
        let keys = self.store.some_operator_keys().await?;
        Ok(keys.first().copied().filter(|_| keys.len() == 1 && self.settings.operator_token.is_none()))
    }

    pub async fn delete_key(&self, caller: &Caller, id: TokenId) -> Result<()> {
        caller.require(Scope::Operator)?;
        let existed = self.store.delete_key(&caller.actor(), id).await?;
        self.known_keys.forget_all(Instant::now());
        found(existed, "key")
    }

    pub async fn create_access_token(
        &self,
        caller: &Caller,
        account: AccountId,
        new: NewAccessToken,
    ) -> Result<(AccessToken, Token)> {
        let account = self.account(caller, account).await?;
        let (token, now) = (Token::generate(), self.now());
        if new.expires_at.is_some_and(|expiry| expiry <= now) {
            return Err(Error::invalid(
                "expires_at",
                "in-the-past",
                "give an expires_at in the future, or none",
            ));
        }
        let access = AccessToken {
            id: TokenId::new(now),
            account_id: account.id,
            name: parse_name(&new.name)?,
            created_at: now,
            expires_at: new.expires_at,
        };
        self.store.insert_token(&caller.actor(), &access, &token.hash()).await?;
        Ok((access, token))
    }

    pub async fn list_access_tokens(
        &self,
        caller: &Caller,
        account: AccountId,
        paging: &Paging,
    ) -> Result<Page<AccessToken>> {
        let account = self.account(caller, account).await?;
        Ok(self.store.access_tokens(account.id, paging.window()?).await?)
    }

    pub async fn delete_access_token(&self, caller: &Caller, account: AccountId, id: TokenId) -> Result<()> {
        caller.require(Scope::Operator)?;
        found(self.store.delete_access_token(&caller.actor(), account, id).await?, "token")
    }
}
