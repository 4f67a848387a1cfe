//! Accounts, which stand for people whom the platform has signed in.
use crate::model::id::{AccountId, Id};
use crate::model::page::{Page, Paging};
use crate::model::team::{Account, email_to_find, parse_email};
use crate::service::{Caller, Error, Need, Result, Service, found};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAccount {
    /// Unique, and stored in lower case
    #[schema(format = Email, max_length = 254)]
    pub email: String,
    #[serde(default)]
    pub verified: bool,
}

/// Fields that are left out stay as they are.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AccountChange {
    #[schema(format = Email, max_length = 254)]
    pub email: Option<String>,
    pub verified: Option<bool>,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AccountFilter {
    /// Exactly this address, in any letter case
    pub email: Option<String>,
    /// An `email` that no account has is taken for a part of one.
    #[serde(skip)]
    pub is_search: bool,
}

fn email_taken() -> Error {
    Error::conflict("email", "email-taken", "an account has this email already; find it with ?email=")
}

impl Service {
    pub async fn create_account(&self, caller: &Caller, new: NewAccount) -> Result<Account> {
        caller.require(Need::Operate)?;
        let (email, now) = (parse_email(&new.email)?, self.now());
        let account = Account { id: AccountId::new(now), email, verified: new.verified, created_at: now };
        self.store.insert_account(&caller.actor(), &account).await?.then_some(account).ok_or_else(email_taken)
    }

    pub async fn list_accounts(
        &self,
        caller: &Caller,
        filter: &AccountFilter,
        paging: &Paging,
    ) -> Result<Page<Account>> {
        caller.require(Need::Oversee)?;
        let email = filter.email.as_deref().map(email_to_find).transpose()?;
        let window = paging.window()?;
        let exact = self.store.accounts(email.clone(), window).await?;
        Ok(match email.filter(|_| filter.is_search && exact.items.is_empty()) {
            Some(part) => self.store.search_accounts(&part, window).await?,
            None => exact,
        })
    }

    pub async fn account(&self, caller: &Caller, id: AccountId) -> Result<Account> {
        caller.require(Need::Oversee)?;
        self.store.account(id).await?.ok_or(Error::NotFound("account"))
    }

    pub async fn change_account(
        &self,
        caller: &Caller,
        id: AccountId,
        change: AccountChange,
    ) -> Result<Account> {
        caller.require(Need::Operate)?;
        let email = change.email.as_deref().map(parse_email).transpose()?;
        if !self.store.update_account(&caller.actor(), id, email, change.verified).await? {
            return Err(email_taken());
        }
        self.account(caller, id).await
    }

    /// Its memberships, tokens and console sessions go with it.
    pub async fn delete_account(&self, caller: &Caller, id: AccountId) -> Result<()> {
        caller.require(Need::Operate)?;
        found(self.store.delete_account(&caller.actor(), id).await?, "account")
    }
}
