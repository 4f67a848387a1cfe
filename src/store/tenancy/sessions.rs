//! Console links and sessions. A link is a row that turns into a session when it is redeemed.
use crate::model::audit::Actor;
use crate::model::console::{Grant, Language, LinkOptions, Person, Theme};
use crate::model::id::TeamId;
use crate::model::staff::Staff;
use crate::model::team::Role;
use crate::model::time::Time;
use crate::model::token::TokenHash;
use crate::store::db::{FromRow, Row, ToRow, from_cell, from_row, params, stored, text_enums};
use crate::store::{Error, Result, Store};

const OPTIONS: &str = LinkOptions::COLUMNS;

pub struct StoredSession {
    pub grant: Grant,
    pub options: LinkOptions,
    pub notice_page: Option<String>,
}

text_enums!(Language, Theme);
from_cell!(TokenHash => Vec<u8>: |hash| hash.try_into().ok().map(TokenHash));
stored!(LinkOptions { return_url, embed, theme, language, page });
from_row!(StoredSession { grant, options, notice_page });

impl FromRow for Grant {
    fn from_row(row: &mut Row) -> Result<Self> {
        match (FromRow::from_row(row)?, FromRow::from_row(row)?) {
            ((Some(account), Some(team), _), _) => Ok(Self::Member(account, team)),
            ((_, _, Some(token)), _) => Ok(Self::Token(token)),
            (_, (Some(email), Some(role))) => Ok(Self::Staff(Staff { email, role })),
            _ => Err(Error::Failed("a session is nobody's".into())),
        }
    }
}

pub struct NewLink<'a> {
    pub hash: TokenHash,
    pub team: TeamId,
    pub email: &'a str,
    pub role: Role,
    pub options: LinkOptions,
    pub expires_at: Time,
}

impl Store {
    /// Also makes the account, verified, and sets its membership.
    pub async fn insert_link(&self, actor: &Actor, link: NewLink<'_>, now: Time) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let account = tx.put_verified_account(actor, link.email, now).await?;
        tx.set_role(actor, link.team, account.id, link.role, now).await?;
        let into = format!("outhook.sessions ({OPTIONS}, hash, account_id, team_id, expires_at, is_link)");
        tx.insert(&into, params![..link.options, link.hash, account.id, link.team, link.expires_at, true])
            .await?;
        tx.sweep("sessions", "hash", now).await?;
        tx.commit().await
    }

    pub async fn insert_session(
        &self,
        hash: TokenHash,
        token: TokenHash,
        now: Time,
        expires_at: Time,
    ) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let into = "outhook.sessions (hash, token_hash, expires_at, is_link)";
        tx.insert(into, params![hash, token, expires_at, false]).await?;
        tx.sweep("sessions", "hash", now).await?;
        tx.commit().await
    }

    pub async fn link(&self, hash: TokenHash, now: Time) -> Result<Option<StoredSession>> {
        self.unexpired(hash, true, now).await
    }

    pub async fn session(&self, hash: TokenHash, now: Time) -> Result<Option<StoredSession>> {
        self.unexpired(hash, false, now).await
    }

    async fn unexpired(&self, hash: TokenHash, is_link: bool, now: Time) -> Result<Option<StoredSession>> {
        let read = format!(
            "SELECT account_id, team_id, token_hash, staff_email, staff_role, {OPTIONS}, notice_page
             FROM outhook.sessions WHERE hash = $1 AND is_link = $2 AND expires_at > $3"
        );
        self.db.optional(&read, params![hash, is_link, now]).await
    }

    pub async fn replace_link(&self, link: TokenHash, new: TokenHash) -> Result<bool> {
        let replace = "UPDATE outhook.sessions SET hash = $2 WHERE hash = $1 AND is_link";
        Ok(self.db.execute(replace, params![link, new]).await? == 1)
    }

    /// Of several requests that race for one link, one gets true.
    pub async fn redeem_link(
        &self,
        link: TokenHash,
        session: TokenHash,
        mark: Option<TokenHash>,
        expires_at: Time,
    ) -> Result<bool> {
        let redeem = "UPDATE outhook.sessions SET hash = $2, is_link = FALSE, browser = $3, expires_at = $4
            WHERE hash = $1 AND is_link";
        Ok(self.db.execute(redeem, params![link, session, mark, expires_at]).await? == 1)
    }

    pub async fn delete_session(&self, hash: TokenHash) -> Result<()> {
        self.db.execute("DELETE FROM outhook.sessions WHERE hash = $1", params![hash]).await.map(drop)
    }

    pub async fn delete_marked_sessions(&self, mark: TokenHash, but_of: Option<&Person>) -> Result<()> {
        // Only a link's session has a mark.
        let (account, email, role) = match but_of {
            Some(Person::Account(account)) => (Some(*account), None, None),
            Some(Person::Staff(staff)) => (None, Some(staff.email.clone()), Some(staff.role)),
            Some(Person::Key(_)) | None => (None, None, None),
        };
        let delete = "DELETE FROM outhook.sessions
            WHERE browser = $1 AND (account_id = $2 OR staff_email = $3 AND staff_role = $4) IS NOT TRUE";
        self.db.execute(delete, params![mark, account, email, role]).await.map(drop)
    }

    /// Sealed, since a notice may hold a new secret.
    pub async fn set_notice(&self, hash: TokenHash, page: &str, notice: Vec<u8>) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let sealed = tx.sealer(&self.vault).await?.seal(&hex::encode(hash.0), notice);
        let set = "UPDATE outhook.sessions SET notice = $2, notice_page = $3 WHERE hash = $1";
        tx.execute(set, params![hash, sealed, page]).await?;
        tx.commit().await
    }

    pub async fn take_notice(&self, hash: TokenHash, page: &str) -> Result<Option<Vec<u8>>> {
        let mut tx = self.db.begin().await?;
        let read = "SELECT notice FROM outhook.sessions WHERE hash = $1 AND notice_page = $2 FOR UPDATE";
        let sealed: Option<Vec<u8>> = tx.optional(read, params![hash, page]).await?;
        let clear = "UPDATE outhook.sessions SET notice = NULL, notice_page = NULL WHERE hash = $1 AND notice_page = $2";
        tx.execute(clear, params![hash, page]).await?;
        tx.commit().await?;
        Ok(sealed.and_then(|sealed| self.vault.unseal(&hex::encode(hash.0), &sealed)))
    }
}
