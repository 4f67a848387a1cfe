//! Keys and access tokens, of which only hashes are kept.
use crate::clock;
use crate::model::audit::{Actor, Audited};
use crate::model::id::{AccountId, DestinationId, TeamId, TokenId};
use crate::model::page::{Page, Window};
use crate::model::team::Account;
use crate::model::time::Time;
use crate::model::token::{AccessToken, Key, Scope, TokenHash};
use crate::store::db::walk::{Rows, Walks, ids_after};
use crate::store::db::{FromRow, Row, ToRow, Tx, Value, params, stored, text_enums, to_value};
use crate::store::listing::Conditions;
use crate::store::{Result, Store, audit};

const KEY: &str = Key::COLUMNS;
const ACCESS_TOKEN: &str = AccessToken::COLUMNS;
/// Up to two of a scope that have not expired at a time.
const WORKING_KEYS: &str = "SELECT id FROM outhook.tokens WHERE account_id IS NULL AND scope = $1
    AND (expires_at IS NULL OR expires_at > $2) LIMIT 2";

/// Whose a token is.
pub enum Holder {
    Key(Key),
    Account(Account),
    Consumer(TeamId, DestinationId),
}

text_enums!(Scope);
to_value!(TokenHash => Bytes(|hash: &TokenHash| hash.0.to_vec()));
stored!(Key { id, name, scope, created_at, expires_at, last_used_at });
stored!(AccessToken { id, account_id, name, created_at, expires_at });

impl FromRow for Holder {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (id, created_at, expires_at, last_used_at) = FromRow::from_row(row)?;
        match (id, created_at, FromRow::from_row(row)?) {
            (Some(id), Some(created_at), (Some(scope), Some(name), _, _)) => {
                Ok(Self::Key(Key { id, name, scope, created_at, expires_at, last_used_at }))
            }
            (_, _, (None, _, Some(team), Some(destination))) => Ok(Self::Consumer(team, destination)),
            _ => Account::from_row(row).map(Self::Account),
        }
    }
}

impl Store {
    /// None for a token that is unknown, revoked or expired.
    pub async fn token_holder(&self, hash: &TokenHash, now: Time) -> Result<Option<Holder>> {
        let sql = "SELECT t.id, t.created_at, t.expires_at, t.last_used_at, t.scope, t.name, NULL, NULL,
                a.id, a.email, a.verified, a.created_at
            FROM outhook.tokens AS t LEFT JOIN outhook.accounts AS a ON a.id = t.account_id
            WHERE t.hash = $1 AND (t.expires_at IS NULL OR t.expires_at > $2)
                AND (t.scope IS NOT NULL OR a.id IS NOT NULL)
            UNION ALL SELECT NULL, NULL, NULL, NULL, NULL, NULL, team_id, id, NULL, NULL, NULL, NULL
            FROM outhook.destinations WHERE token_hash = $1";
        self.db.optional(sql, params![*hash, now]).await
    }

    /// A key or an access token.
    pub async fn insert_token(
        &self,
        actor: &Actor,
        token: &(impl Audited + ToRow),
        hash: &TokenHash,
    ) -> Result<()> {
        self.db.begin().await?.commit_token(actor, token, hash).await
    }

    /// Stores the key unless one of its scope still works, and says whether it did.
    pub async fn insert_first_key(&self, key: &Key, hash: &TokenHash) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        // Processes that start together take turns.
        tx.lock_installation().await?;
        if tx.optional::<TokenId>(WORKING_KEYS, params![key.scope, key.created_at]).await?.is_some() {
            return Ok(false);
        }
        tx.commit_token(&Actor::SYSTEM, key, hash).await.map(|()| true)
    }

    pub async fn keys(&self, window: Window<TokenId>) -> Result<Page<Key>> {
        let (page, params) = Conditions::default().always("account_id IS NULL").page(window);
        let sql = format!("SELECT {KEY} FROM outhook.tokens {page}");
        Ok(window.page(self.db.all(&sql, params).await?, |key: &Key| key.id))
    }

    /// Two of the operator keys that still work, or all if there are fewer.
    pub async fn some_operator_keys(&self, now: Time) -> Result<Vec<TokenId>> {
        self.db.all(WORKING_KEYS, params![Scope::Operator, now]).await
    }

    pub async fn set_last_use(&self, id: TokenId, at: Time) -> Result<()> {
        let sql =
            "UPDATE outhook.tokens SET last_used_at = $2 WHERE id = $1 AND coalesce(last_used_at, 0) < $2";
        self.db.execute(sql, params![id, at]).await.map(drop)
    }

    pub async fn delete_key(&self, actor: &Actor, id: TokenId) -> Result<bool> {
        let sql = format!("DELETE FROM outhook.tokens WHERE id = $1 AND account_id IS NULL RETURNING {KEY}");
        self.delete_audited::<Key>(actor, &sql, params![id]).await
    }

    pub async fn access_tokens(
        &self,
        account: AccountId,
        window: Window<TokenId>,
    ) -> Result<Page<AccessToken>> {
        let (page, params) = Conditions::default().and("account_id =", account).page(window);
        let sql = format!("SELECT {ACCESS_TOKEN} FROM outhook.tokens {page}");
        Ok(window.page(self.db.all(&sql, params).await?, |token: &AccessToken| token.id))
    }

    pub async fn delete_access_token(&self, actor: &Actor, account: AccountId, id: TokenId) -> Result<bool> {
        let sql =
            format!("DELETE FROM outhook.tokens WHERE id = $1 AND account_id = $2 RETURNING {ACCESS_TOKEN}");
        self.delete_audited::<AccessToken>(actor, &sql, params![id, account]).await
    }

    /// One step of deleting the keys and access tokens that expired before `before`.
    pub async fn delete_expired_tokens(&self, walks: &mut Walks, before: Time) -> Result<bool> {
        let rows = Rows {
            table: "tokens",
            key: "id",
            condition: "expires_at < $3",
            order: "expires_at",
            bytes: "0",
        };
        walks.delete(self, rows, params![before]).await
    }

    /// An account may have any number.
    pub(super) async fn delete_access_tokens(&self, actor: &Actor, account: AccountId) -> Result<()> {
        let all = "SELECT id, 0 FROM outhook.tokens WHERE account_id = $3 AND id > $1 ORDER BY id LIMIT $2";
        let actor = actor.clone();
        let write = async move |tx: &mut Tx, ids| tx.revoke(&actor, "id = ANY($1)", Value::texts(ids)).await;
        let read = |after, limit| ids_after(&self.bulk, all, params![account], after, limit);
        self.walk().finish(read, write).await
    }
}

impl Tx {
    async fn commit_token<T: Audited + ToRow>(
        mut self,
        actor: &Actor,
        token: &T,
        hash: &TokenHash,
    ) -> Result<()> {
        self.insert(&format!("outhook.tokens ({}, hash)", T::COLUMNS), params![..*token, *hash]).await?;
        self.audit_change(actor, None, Some(token)).await?;
        self.commit().await
    }

    /// Deletes the access tokens that meet `condition`. One that has expired takes nobody's access away, and so
    /// leaves no audit entry.
    pub(super) async fn revoke(&mut self, actor: &Actor, condition: &str, param: Value) -> Result<()> {
        let revoke = format!("DELETE FROM outhook.tokens WHERE {condition} RETURNING {ACCESS_TOKEN}");
        let (tokens, now): (Vec<AccessToken>, _) = (self.all(&revoke, vec![param]).await?, clock::now());
        let valid = tokens.iter().filter(|token| token.expires_at.is_none_or(|expiry| expiry > now));
        let entries = valid.filter_map(|token| audit::entry(actor, Some(token.snapshot()), None)).collect();
        self.audit_all(entries).await
    }
}
