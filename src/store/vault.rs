//! Encryption of stored secrets.
use super::db::{Db, params};
use super::{Error, Result};
use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::hmac;
use base64::{Engine, prelude::BASE64_STANDARD};
use std::io::Write;
use std::path::Path;

/// What `installation.key_check` is bound to.
pub(super) const CHECK: &str = "key check";

#[derive(Debug)]
pub struct Key {
    sealing: LessSafeKey,
    digesting: hmac::Key,
    /// What the database knows it by.
    fingerprint: String,
}

impl Key {
    /// None unless `text` is the base64 of 32 bytes.
    pub fn parse(text: &str) -> Option<Self> {
        let bytes = BASE64_STANDARD.decode(text.trim()).ok()?;
        let sealing = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &bytes).ok()?);
        let derived = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &bytes), b"digests");
        let digesting = hmac::Key::new(hmac::HMAC_SHA256, derived.as_ref());
        let fingerprint = hex::encode(&hmac::sign(&digesting, b"fingerprint").as_ref()[..16]);
        Some(Self { sealing, digesting, fingerprint })
    }
}

#[derive(Debug, Default)]
pub struct Keys {
    /// SQLite has its key file to fall back on.
    pub current: Option<Key>,
    pub previous: Option<Key>,
    pub encrypts_payloads: bool,
}

pub struct Vault {
    current: Key,
    previous: Option<Key>,
    /// Only for writing: what is stored says itself whether it is encrypted.
    pub encrypts_payloads: bool,
}

impl Vault {
    /// Fails unless it has every key that this database was sealed with.
    pub async fn open(db: &Db, keys: Keys) -> Result<Self> {
        let read = "SELECT key_check, rows_format FROM outhook.installation";
        let is_new = db.one::<Option<Vec<u8>>>(read, params![]).await?.is_none();
        let vault = Self::with_keys(db, keys, is_new)?;
        if is_new {
            let first = "UPDATE outhook.installation SET key_check = $1 WHERE key_check IS NULL";
            db.execute(first, params![vault.seal_unchecked(CHECK, Vec::new())]).await?;
        }
        let (check, rows_format): (Vec<u8>, usize) = db.one(read, params![]).await?;
        let fix = "OUTHOOK_SECRET_KEY is not the key that this database was encrypted with; \
            set that key, or give it as OUTHOOK_PREVIOUS_SECRET_KEY and run: outhook rekey. \
            If it is lost, run: outhook detach";
        vault.unseal(CHECK, &check).ok_or(Error::Setup(fix.into()))?;
        vault.check_reads_all(db).await?;
        // Earlier formats did not note that a change of keys was begun.
        if rows_format < 3 && !is_new {
            db.write().await?.note_needed(vault.fingerprint()).await?;
        }
        Ok(vault)
    }

    /// Compares them with nothing. `may_make_key` is for a database that holds nothing under an earlier one.
    pub fn with_keys(db: &Db, keys: Keys, may_make_key: bool) -> Result<Self> {
        let current = match (keys.current, db) {
            (Some(key), _) => key,
            (None, Db::Sqlite(database)) => {
                key_file(&database.path().with_added_extension("key"), may_make_key)?
            }
            (None, Db::Postgres(_)) => {
                let fix = "PostgreSQL needs OUTHOOK_SECRET_KEY; make one with: openssl rand -base64 32";
                return Err(Error::Setup(fix.into()));
            }
        };
        Ok(Self { current, previous: keys.previous, encrypts_payloads: keys.encrypts_payloads })
    }

    /// The current key's.
    pub fn fingerprint(&self) -> &str {
        &self.current.fingerprint
    }

    pub fn fingerprints(&self) -> impl Iterator<Item = &str> {
        self.keys().map(|key| key.fingerprint.as_str())
    }

    fn keys(&self) -> impl Iterator<Item = &Key> {
        std::iter::once(&self.current).chain(&self.previous)
    }

    /// The same for the same bytes. Nobody who lacks the key can try a guess against it.
    pub fn digest(&self, bytes: &[u8]) -> String {
        hex::encode(&hmac::sign(&self.current.digesting, bytes).as_ref()[..8])
    }

    /// The key may have been retired, so whatever goes into a row is sealed through `Tx::sealer`.
    pub fn seal_unchecked(&self, owner: &str, plain: Vec<u8>) -> Vec<u8> {
        encrypt(&self.current.sealing, owner, &[&plain])
    }

    pub fn unseal(&self, owner: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        self.keys().find_map(|key| decrypt(&key.sealing, owner, sealed))
    }

    pub fn unseal_destination(&self, id: &str, sealed: &[u8]) -> Result<Vec<u8>> {
        let fix = || format!("no key opens destination {id}; give its key as OUTHOOK_PREVIOUS_SECRET_KEY");
        self.unseal(id, sealed).ok_or_else(|| Error::Setup(fix()))
    }
}

/// A random nonce, the pieces encrypted together, and the tag. It opens only with the same `bound_to`.
pub(super) fn encrypt(key: &LessSafeKey, bound_to: &str, pieces: &[&[u8]]) -> Vec<u8> {
    let nonce: [u8; NONCE_LEN] = rand::random();
    let bytes: usize = pieces.iter().map(|piece| piece.len()).sum();
    let mut value = Vec::with_capacity(NONCE_LEN + bytes + AES_256_GCM.tag_len());
    value.extend_from_slice(&nonce);
    pieces.iter().for_each(|piece| value.extend_from_slice(piece));
    let nonce = Nonce::assume_unique_for_key(nonce);
    let tag = key.seal_in_place_separate_tag(nonce, Aad::from(bound_to), &mut value[NONCE_LEN..]);
    value.extend_from_slice(tag.expect("it is far below AES-GCM's size limit").as_ref());
    value
}

pub(super) fn decrypt(key: &LessSafeKey, bound_to: &str, value: &[u8]) -> Option<Vec<u8>> {
    let (nonce, rest) = value.split_first_chunk()?;
    let (nonce, mut plain) = (Nonce::assume_unique_for_key(*nonce), rest.to_vec());
    let length = key.open_in_place(nonce, Aad::from(bound_to), &mut plain).ok()?.len();
    plain.truncate(length);
    Some(plain)
}

fn key_file(path: &Path, may_make: bool) -> Result<Key> {
    let unusable = |cause: String| {
        Error::Setup(format!(
            "cannot use {}: {cause}; restore that file or set OUTHOOK_SECRET_KEY. If the key is lost, run: outhook detach",
            path.display()
        ))
    };
    if may_make && !path.exists() {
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
