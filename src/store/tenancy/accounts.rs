//! Accounts.
use super::members::MEMBERS;
use crate::model::audit::{Actor, Audited};
use crate::model::id::{AccountId, Id, TeamId};
use crate::model::page::{Page, Window};
use crate::model::team::{Account, Member};
use crate::model::time::Time;
use crate::store::db::{ToRow, ToValue, Tx, params, stored};
use crate::store::listing::Conditions;
use crate::store::{Result, Store, audit, unless_duplicate};

const COLUMNS: &str = Account::COLUMNS;

stored!(Account { id, email, verified, created_at });

impl Store {
    /// False if another account has its email.
    pub async fn insert_account(&self, actor: &Actor, account: &Account) -> Result<bool> {
        let into = format!("outhook.accounts ({COLUMNS})");
        let mut tx = self.db.begin().await?;
        if !unless_duplicate(tx.insert(&into, params![..*account]).await)? {
            return Ok(false);
        }
        tx.audit_change(actor, None, Some(account)).await?;
        tx.commit().await.map(|()| true)
    }

    pub async fn account(&self, id: AccountId) -> Result<Option<Account>> {
        self.db.optional(&format!("SELECT {COLUMNS} FROM outhook.accounts WHERE id = $1"), params![id]).await
    }

    pub async fn accounts(&self, email: Option<String>, window: Window<AccountId>) -> Result<Page<Account>> {
        let (page, params) = Conditions::default().and_some("email =", email).page(window);
        let accounts = self.db.all(&format!("SELECT {COLUMNS} FROM outhook.accounts {page}"), params).await?;
        Ok(window.page(accounts, |account: &Account| account.id))
    }

    pub async fn search_accounts(&self, part: &str, window: Window<AccountId>) -> Result<Page<Account>> {
        let sought = |all: Conditions| all.containing(&self.history, "email", Some(part));
        let key = |account: &Account| account.id;
        let _turn = self.history_turns.take(TeamId::OPERATOR).await?;
        self.history.search((COLUMNS, "accounts"), Conditions::default(), sought, window, key).await
    }

    /// Changes what is given. False if another account has the email.
    pub async fn update_account(
        &self,
        actor: &Actor,
        id: AccountId,
        email: Option<String>,
        verified: Option<bool>,
    ) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let Some(before) = tx.lock_account(id).await? else { return Ok(true) };
        let (email, verified) = (email.unwrap_or(before.email.clone()), verified.unwrap_or(before.verified));
        let after = Account { email, verified, ..before };
        if !unless_duplicate(tx.write_account(&after).await)? {
            return Ok(false);
        }
        tx.audit_change(actor, Some(&before), Some(&after)).await?;
        tx.commit().await.map(|()| true)
    }

    pub async fn delete_account(&self, actor: &Actor, id: AccountId) -> Result<bool> {
        self.delete_access_tokens(actor, id).await?;
        let mut tx = self.db.begin().await?;
        let Some(account) = tx.lock_account(id).await? else { return Ok(false) };
        let members: Vec<Member> =
            tx.all(&format!("{MEMBERS} WHERE account_id = $1 FOR UPDATE"), params![id]).await?;
        tx.revoke(actor, "account_id = $1", id.to_value()).await?;
        for (table, key) in [("members", "account_id"), ("sessions", "account_id"), ("accounts", "id")] {
            tx.execute(&format!("DELETE FROM outhook.{table} WHERE {key} = $1"), params![id]).await?;
        }
        let entries = (members.iter().map(Member::snapshot))
            .chain([account.snapshot()])
            .filter_map(|deleted| audit::entry(actor, Some(deleted), None))
            .collect();
        tx.audit_all(entries).await?;
        tx.commit().await.map(|()| true)
    }
}

impl Tx {
    /// The account with this email, locked, made if need be, and verified from now on.
    pub(super) async fn put_verified_account(
        &mut self,
        actor: &Actor,
        email: &str,
        now: Time,
    ) -> Result<Account> {
        // The update changes nothing, and is there to lock and return an existing row.
        let sql = format!(
            "INSERT INTO outhook.accounts AS a ({COLUMNS}) VALUES ($1, $2, TRUE, $3)
             ON CONFLICT (email) DO UPDATE SET verified = a.verified RETURNING {COLUMNS}"
        );
        let new_id = AccountId::new(now);
        let found: Account = self.one(&sql, params![new_id, email, now]).await?;
        let verified = Account { verified: true, ..found.clone() };
        if !found.verified {
            self.write_account(&verified).await?;
        }
        self.audit_change(actor, (found.id != new_id).then_some(&found), Some(&verified)).await?;
        Ok(verified)
    }

    pub(super) async fn lock_account(&mut self, id: AccountId) -> Result<Option<Account>> {
        let lock = format!("SELECT {COLUMNS} FROM outhook.accounts WHERE id = $1 FOR UPDATE");
        self.optional(&lock, params![id]).await
    }

    async fn write_account(&mut self, account: &Account) -> Result<u64> {
        let sql = "UPDATE outhook.accounts SET email = $2, verified = $3 WHERE id = $1";
        self.execute(sql, params![account.id, account.email, account.verified]).await
    }
}
