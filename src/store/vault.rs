//! Encryption of stored secrets.
use super::db::{Db, params};
use super::location::beside;
use super::{Error, Result};
use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::hmac;
use base64::{Engine, prelude::BASE64_STANDARD};
use std::io::Write;
use std::path::Path;

const CHECK: &str = "key check";

#[derive(Debug)]
pub struct Key {
    sealing: LessSafeKey,
    digesting: hmac::Key,
}

impl Key {
    /// None unless `text` is the base64 of 32 bytes.
    pub fn parse(text: &str) -> Option<Self> {
        let bytes = BASE64_STANDARD.decode(text.trim()).ok()?;
        let sealing = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &bytes).ok()?);
        let derived = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &bytes), b"digests");
        Some(Self { sealing, digesting: hmac::Key::new(hmac::HMAC_SHA256, derived.as_ref()) })
    }
}

#[derive(Debug, Default)]
pub struct Keys {
    /// SQLite has its key file to fall back on.
    pub current: Option<Key>,
    pub previous: Option<Key>,
}

pub struct Vault {
    current: Key,
    previous: Option<Key>,
}

impl Vault {
    /// Fails unless one of the keys is the one that this database was sealed with.
    pub async fn open(db: &Db, keys: Keys) -> Result<Self> {
        let read_check = "SELECT key_check FROM outhook.installation";
        let is_new = db.one::<Option<Vec<u8>>>(read_check, params![]).await?.is_none();
        let current = match (keys.current, db) {
            (Some(key), _) => key,
            (None, Db::Sqlite(database)) => key_file(&beside(database.path(), "key"), is_new)?,
            (None, Db::Postgres(_)) => {
                let fix = "PostgreSQL needs OUTHOOK_SECRET_KEY; make one with: openssl rand -base64 32";
                return Err(Error::Setup(fix.into()));
            }
        };
        let vault = Self { current, previous: keys.previous };
        if is_new {
            let first = "UPDATE outhook.installation SET key_check = $1 WHERE key_check IS NULL";
            db.execute(first, params![vault.check()]).await?;
        }
        let fix = "OUTHOOK_SECRET_KEY is not the key that this database was encrypted with; \
            set that key, or give it as OUTHOOK_PREVIOUS_SECRET_KEY and run: outhook rekey";
        vault
            .unseal(CHECK, &db.one::<Vec<u8>>(read_check, params![]).await?)
            .ok_or(Error::Setup(fix.into()))?;
        Ok(vault)
    }

    /// What `installation.key_check` holds under the current key.
    pub fn check(&self) -> Vec<u8> {
        self.seal(CHECK, Vec::new())
    }

    /// The same for the same bytes. Nobody who lacks the key can try a guess against it.
    pub fn digest(&self, bytes: &[u8]) -> String {
        hex::encode(&hmac::sign(&self.current.digesting, bytes).as_ref()[..8])
    }

    /// The result opens only for the same `owner`, so it cannot be moved to another row.
    pub fn seal(&self, owner: &str, mut plain: Vec<u8>) -> Vec<u8> {
        let nonce: [u8; NONCE_LEN] = rand::random();
        let key = &self.current.sealing;
        key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(owner), &mut plain)
            .expect("a secret is far below AES-GCM's size limit");
        [&nonce, &plain[..]].concat()
    }

    pub fn unseal(&self, owner: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, cipher) = sealed.split_first_chunk()?;
        std::iter::once(&self.current).chain(&self.previous).find_map(|Key { sealing: key, .. }| {
            let mut buffer = cipher.to_vec();
            let length = key
                .open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(owner), &mut buffer)
                .ok()?
                .len();
            buffer.truncate(length);
            Some(buffer)
        })
    }
}

/// Only a database that has never had a key gets a new file.
fn key_file(path: &Path, is_new: bool) -> Result<Key> {
    let unusable = |cause: String| {
        Error::Setup(format!(
            "cannot use {}: {cause}; restore that file or set OUTHOOK_SECRET_KEY",
            path.display()
        ))
    };
    if is_new && !path.exists() {
        create_key_file(path).map_err(|error| unusable(error.to_string()))?;
    }
    let text = std::fs::read_to_string(path).map_err(|error| unusable(error.to_string()))?;
    Key::parse(&text).ok_or_else(|| unusable("it is not the base64 of 32 bytes".into()))
}

/// The file appears whole, durable and with mode 0600. Of two processes that race, the first wins.
fn create_key_file(path: &Path) -> std::io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{}", BASE64_STANDARD.encode(rand::random::<[u8; 32]>()))?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(&path) {
        Err(refusal) if refusal.error.kind() != std::io::ErrorKind::AlreadyExists => Err(refusal.error),
        _ => std::fs::File::open(folder)?.sync_all(),
    }
}
