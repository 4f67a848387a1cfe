//! What lets a request be sent twice and act once: the key that an event was published under, and kept replies.
use super::db::params;
use super::{Error, Result, Store};
use crate::model::id::{EventId, TeamId};
use crate::model::time::Time;

pub enum Claim {
    /// The caller is to do the work.
    Won,
    InProgress,
    Answered(Vec<u8>),
}

impl Store {
    /// The event's team, and the key of the request that published it if that is not its dedupe key.
    pub async fn event_origin(&self, id: EventId) -> Result<Option<(TeamId, Option<String>)>> {
        self.db.optional("SELECT team_id, request_key FROM outhook.events WHERE id = $1", params![id]).await
    }

    /// Lets the key be used again.
    pub async fn free_dedupe_key(&self, id: EventId) -> Result<()> {
        let free = "UPDATE outhook.events SET dedupe_key = NULL WHERE id = $1";
        self.db.execute(free, params![id]).await.map(drop)
    }

    /// Of several requests that race for one key, one wins it, and holds it `until` then.
    pub async fn claim_request(&self, key: &str, now: Time, until: Time) -> Result<Claim> {
        let read = "SELECT sealed FROM outhook.replies WHERE request_key = $1 AND expires_at > $2";
        if let Some(sealed) = self.db.optional::<Option<Vec<u8>>>(read, params![key, now]).await? {
            let lacks_key =
                || Error::Setup("no key opens the reply that is kept for this idempotency key".into());
            let reply =
                sealed.map(|sealed| self.vault.unseal(key, &sealed).ok_or_else(lacks_key)).transpose()?;
            return Ok(reply.map_or(Claim::InProgress, Claim::Answered));
        }
        let mut tx = self.db.begin().await?;
        // No work is begun whose reply could not be kept.
        tx.sealer(&self.vault).await?;
        let claim = "INSERT INTO outhook.replies AS kept (request_key, expires_at) VALUES ($1, $3)
            ON CONFLICT (request_key) DO UPDATE SET expires_at = $3, sealed = NULL WHERE kept.expires_at <= $2";
        let claimed = tx.execute(claim, params![key, now, until]).await?;
        tx.sweep("replies", "request_key", now).await?;
        tx.commit().await.map(|()| if claimed > 0 { Claim::Won } else { Claim::InProgress })
    }

    /// Sealed, since a reply may hold a secret. It is erased with `team`.
    pub async fn keep_reply(
        &self,
        key: &str,
        team: Option<TeamId>,
        reply: Vec<u8>,
        until: Time,
    ) -> Result<()> {
        let keep =
            "UPDATE outhook.replies SET team_id = $2, sealed = $3, expires_at = $4 WHERE request_key = $1";
        let mut tx = self.db.begin().await?;
        let sealed = tx.sealer(&self.vault).await?.seal(key, reply);
        tx.execute(keep, params![key, team, sealed, until]).await?;
        tx.commit().await
    }

    pub async fn release_request(&self, key: &str) -> Result<()> {
        let release = "DELETE FROM outhook.replies WHERE request_key = $1 AND sealed IS NULL";
        self.db.execute(release, params![key]).await.map(drop)
    }
}
