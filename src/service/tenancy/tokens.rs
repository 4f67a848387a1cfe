//! Issuing and revoking the operator's keys and accounts' access tokens.
use crate::model::id::{AccountId, Id, TokenId};
use crate::model::page::{Page, Paging};
use crate::model::team::parse_name;
use crate::model::time::Time;
use crate::model::token::{AccessToken, Key, Scope, Token};
use crate::service::{Caller, Error, Need, Result, Service, found};
use serde::Deserialize;
use std::time::Instant;
use utoipa::ToSchema;

const HOUR_MILLIS: i64 = 3_600_000;

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    #[schema(min_length = 1, max_length = 255)]
    pub name: String,
    pub scope: Scope,
    /// Without it the key works until it is revoked
    pub expires_at: Option<Time>,
}

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAccessToken {
    #[schema(min_length = 1, max_length = 255)]
    pub name: String,
    /// Without it the token works until it is revoked
    pub expires_at: Option<Time>,
}

fn in_future(expires_at: Option<Time>, now: Time) -> Result<Option<Time>> {
    let past = || Error::invalid("expires_at", "in-the-past", "give an expires_at in the future, or none");
    if expires_at.is_some_and(|expiry| expiry <= now) { Err(past()) } else { Ok(expires_at) }
}

impl Service {
    pub async fn create_key(&self, caller: &Caller, new: NewKey) -> Result<(Key, Token)> {
        caller.require(Need::Operate)?;
        let (key, token) = (self.draft_key(new)?, Token::generate());
        self.store.insert_token(&caller.actor(), &key, &token.hash()).await?;
        Ok((key, token))
    }

    fn draft_key(&self, NewKey { name, scope, expires_at }: NewKey) -> Result<Key> {
        let now = self.now();
        let (name, expires_at) = (parse_name(&name)?, in_future(expires_at, now)?);
        Ok(Key { id: TokenId::new(now), name, scope, created_at: now, expires_at, last_used_at: None })
    }

    /// One write an hour for each key, which no request waits for. One that fails is made at the key's next read.
    pub(in crate::service) fn note_use(&self, key: &Key) {
        let now = self.now().millis();
        let (id, hour) = (key.id, Time::from_millis(now - now.rem_euclid(HOUR_MILLIS)));
        if key.last_used_at >= Some(hour) || !self.known_keys.being_noted.lock().insert(id) {
            return;
        }
        let service = self.clone();
        tokio::spawn(async move {
            if let Err(error) = service.store.set_last_use(id, hour).await {
                tracing::debug!(%error, "the use of a key could not be noted");
            }
            service.known_keys.being_noted.lock().remove(&id);
        });
    }

    /// Makes an operator key if nobody could otherwise sign in.
    pub async fn first_operator_token(&self) -> Result<Option<Token>> {
        if self.settings.operator_token.is_some() {
            return Ok(None);
        }
        let first = NewKey { name: "First start".into(), scope: Scope::Operator, expires_at: None };
        let (key, token) = (self.draft_key(first)?, Token::generate());
        Ok(self.store.insert_first_key(&key, &token.hash()).await?.then_some(token))
    }

    pub async fn list_keys(&self, caller: &Caller, paging: &Paging) -> Result<Page<Key>> {
        caller.require(Need::Oversee)?;
        Ok(self.store.keys(paging.window()?).await?)
    }

    /// The key without which nobody could act as the operator, if there is such a one.
    pub async fn last_operator_key(&self, caller: &Caller) -> Result<Option<TokenId>> {
        caller.require(Need::Oversee)?;
        let keys = self.store.some_operator_keys(self.now()).await?;
        Ok(keys.first().copied().filter(|_| keys.len() == 1 && self.settings.operator_token.is_none()))
    }

    pub async fn delete_key(&self, caller: &Caller, id: TokenId) -> Result<()> {
        caller.require(Need::Operate)?;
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
        caller.require(Need::Operate)?;
        let account = self.account(caller, account).await?;
        let (token, now) = (Token::generate(), self.now());
        let access = AccessToken {
            id: TokenId::new(now),
            account_id: account.id,
            name: parse_name(&new.name)?,
            created_at: now,
            expires_at: in_future(new.expires_at, now)?,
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
        caller.require(Need::Operate)?;
        found(self.store.delete_access_token(&caller.actor(), account, id).await?, "token")
    }
}
