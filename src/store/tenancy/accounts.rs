//! Accounts.
use crate::model::id::{AccountId, Id};
use crate::model::page::{Page, Window};
use crate::model::team::Account;
use crate::model::time::Time;
use crate::store::db::{FromRow, Row, Tx, params};
use crate::store::listing::Conditions;
use crate::store::{Result, Store, unless_duplicate};

const COLUMNS: &str = "id, email, verified, created_at";

impl FromRow for Account {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (id, email, verified, created_at) = FromRow::from_row(row)?;
        Ok(Self { id, email, verified, created_at })
    }
}

impl Store {
    /// False if another account has its email.
    pub async fn insert_account(&self, account: &Account) -> Result<bool> {
        let sql = format!("INSERT INTO outhook.accounts ({COLUMNS}) VALUES ($1, $2, $3, $4)");
        let params = params![account.id, account.email, account.verified, account.created_at];
        unless_duplicate(self.db.execute(&sql, params).await)
    }

    pub async fn account(&self, id: AccountId) -> Result<Option<Account>> {
        self.db.optional(&format!("SELECT {COLUMNS} FROM outhook.accounts WHERE id = $1"), params![id]).await
    }

    pub async fn accounts(&self, email: Option<String>, window: Window<AccountId>) -> Result<Page<Account>> {
        let (page, params) = Conditions::default().and_some("email =", email).page(window);
        let accounts = self.db.all(&format!("SELECT {COLUMNS} FROM outhook.accounts {page}"), params).await?;
        Ok(window.page(accounts, |account: &Account| account.id))
    }

    /// Changes what is given. False if another account has the email.
    pub async fn update_account(
        &self,
        id: AccountId,
        email: Option<String>,
        verified: Option<bool>,
    ) -> Result<bool> {
        let sql = "UPDATE outhook.accounts SET email = coalesce($2, email), verified = coalesce($3, verified) WHERE id = $1";
        unless_duplicate(self.db.execute(sql, params![id, email, verified]).await)
    }

    pub async fn delete_account(&self, id: AccountId) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let existed = tx.execute("DELETE FROM outhook.accounts WHERE id = $1", params![id]).await? > 0;
        for table in ["members", "tokens", "sessions"] {
            tx.execute(&format!("DELETE FROM outhook.{table} WHERE account_id = $1"), params![id]).await?;
        }
        tx.commit().await.map(|()| existed)
    }
}

impl Tx {
    /// The account with this email, made if need be, and verified from now on.
    pub(super) async fn put_verified_account(&mut self, email: &str, now: Time) -> Result<Account> {
        let sql = format!(
            "INSERT INTO outhook.accounts ({COLUMNS}) VALUES ($1, $2, TRUE, $3)
             ON CONFLICT (email) DO UPDATE SET verified = TRUE RETURNING {COLUMNS}"
        );
        self.one(&sql, params![AccountId::new(now), email, now]).await
    }
}
