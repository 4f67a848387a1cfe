//! Which secret keys the stored rows need, and which may no longer be written under.
use super::db::{Db, Tx, params};
use super::vault::{CHECK, Vault};
use super::{Error, Result};

const RETIRED: &str = "OUTHOOK_SECRET_KEY was retired; restart with the key that replaced it, \
    or go back to it by running `outhook rekey` with that key as OUTHOOK_PREVIOUS_SECRET_KEY";
const LACKING: &str = "some rows are encrypted under another key than OUTHOOK_SECRET_KEY, as a change of keys was begun; \
    give that key as OUTHOOK_PREVIOUS_SECRET_KEY and run: outhook rekey. If it is lost, run: outhook detach";

/// The right to encrypt for one transaction. The key cannot be retired before that has ended.
pub struct Sealer<'a>(&'a Vault);

impl Sealer<'_> {
    /// The result opens only for the same `owner`, so it cannot be moved to another row.
    pub fn seal(&self, owner: &str, plain: Vec<u8>) -> Vec<u8> {
        self.0.seal_unchecked(owner, plain)
    }
}

impl Tx {
    /// Fails if the current key was retired, and otherwise notes that it is needed.
    pub(super) async fn sealer<'a>(&mut self, vault: &'a Vault) -> Result<Sealer<'a>> {
        let lock = if matches!(self, Self::Postgres(_)) { " FOR SHARE" } else { "" };
        let read = format!("SELECT is_retired FROM outhook.secret_keys WHERE fingerprint = $1{lock}");
        let is_retired = match self.optional(&read, params![vault.fingerprint()]).await? {
            Some(is_retired) => is_retired,
            None => {
                self.note_needed(vault.fingerprint()).await?;
                self.one(&read, params![vault.fingerprint()]).await?
            }
        };
        // Another process may well have the right key.
        if is_retired { Err(Error::Unavailable(RETIRED.into())) } else { Ok(Sealer(vault)) }
    }

    pub(super) async fn note_needed(&mut self, fingerprint: &str) -> Result<()> {
        let note =
            "INSERT INTO outhook.secret_keys (fingerprint, is_needed, is_retired) VALUES ($1, TRUE, FALSE)
            ON CONFLICT DO NOTHING";
        self.execute(note, params![fingerprint]).await.map(drop)
    }

    /// Leaves only the current key to write under. It waits for those who are writing under another.
    pub(super) async fn retire_other_keys(&mut self, vault: &Vault) -> Result<()> {
        // A key has no row if nothing was written under it yet.
        for fingerprint in vault.fingerprints() {
            self.note_needed(fingerprint).await?;
        }
        // Only rows that change are locked. Busy servers may never all let go of the current key's at once.
        let set = "UPDATE outhook.secret_keys SET is_needed = TRUE, is_retired = (fingerprint != $1)
            WHERE is_retired != (fingerprint != $1)";
        self.execute(set, params![vault.fingerprint()]).await.map(drop)
    }

    /// For when nothing is left under a retired key.
    pub(super) async fn release_retired_keys(&mut self, vault: &Vault) -> Result<()> {
        let check = self.sealer(vault).await?.seal(CHECK, Vec::new());
        self.execute("UPDATE outhook.installation SET key_check = $1", params![check]).await?;
        let release = "UPDATE outhook.secret_keys SET is_needed = FALSE WHERE is_retired";
        self.execute(release, params![]).await.map(drop)
    }
}

impl Vault {
    /// Fails unless it has every key that stored rows need.
    pub(super) async fn check_reads_all(&self, db: &Db) -> Result<()> {
        let needed = "SELECT fingerprint FROM outhook.secret_keys WHERE is_needed";
        let needed: Vec<String> = db.all(needed, params![]).await?;
        let has_all = needed.iter().all(|key| self.fingerprints().any(|own| own == key));
        has_all.then_some(()).ok_or_else(|| Error::Setup(LACKING.into()))
    }

    pub(super) async fn check_may_write(&self, db: &Db) -> Result<()> {
        let retired = "SELECT 1 FROM outhook.secret_keys WHERE fingerprint = $1 AND is_retired";
        let retired: Option<i64> = db.optional(retired, params![self.fingerprint()]).await?;
        retired.map_or(Ok(()), |_| Err(Error::Setup(RETIRED.into())))
    }
}
