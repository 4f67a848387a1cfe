//! Requests that a script changed, which cannot be rendered again. Attempts of a delivery that sent the same share a row.
//! Their URL and body may hold the script's key, so they are sealed, or else encrypted under their team's key.
use super::payload::{Part, PayloadKey, request_columns_to_empty};
use crate::model::id::{DeliveryId, Id};
use crate::model::transformation::{Method, Transformed};
use crate::store::Result;
use crate::store::db::{Tx, Value, from_row, params, text_enums};
use crate::store::vault::Vault;
use aws_lc_rs::digest::{Context, SHA256};
use url::Url;

text_enums!(Method);

/// What a [`StoredRequest`] is read from. All are NULL for an attempt that has no row here.
pub(super) const REQUEST_COLUMNS: &str = "method, sealed_url, encrypted_url, sealed_body, encrypted_body";

pub(super) struct StoredRequest {
    method: Option<Method>,
    url: StoredText,
    body: StoredText,
}

/// At most one is set.
struct StoredText {
    sealed: Option<Vec<u8>>,
    encrypted: Option<Vec<u8>>,
}

from_row!(StoredRequest { method, url, body });
from_row!(StoredText { sealed, encrypted });

impl StoredText {
    fn open(
        &self,
        vault: &Vault,
        key: Option<&PayloadKey>,
        part: Part,
        delivery: DeliveryId,
    ) -> Option<Vec<u8>> {
        match &self.sealed {
            Some(sealed) => vault.unseal(delivery.as_str(), sealed),
            None => key?.decrypt(part, delivery.as_str(), self.encrypted.as_ref()?),
        }
    }
}

impl StoredRequest {
    pub fn is_encrypted(&self) -> bool {
        self.url.encrypted.is_some() || self.body.encrypted.is_some()
    }

    pub fn open(
        self,
        vault: &Vault,
        key: Option<&PayloadKey>,
        delivery: DeliveryId,
    ) -> Option<Box<Transformed>> {
        let open = |text: &StoredText, part| String::from_utf8(text.open(vault, key, part, delivery)?).ok();
        let (url, body) =
            (open(&self.url, Part::Url).and_then(|url| url.parse().ok()), open(&self.body, Part::Body));
        Some(Box::new(Transformed { method: self.method?, url, body, ..Transformed::default() }))
    }
}

/// Keyed, so that no guess at a body can be tried against it.
pub(super) fn digest(vault: &Vault, Transformed { method, url, body, .. }: &Transformed) -> i64 {
    let mut hash = Context::new(&SHA256);
    let has_body = if body.is_some() { "\n" } else { "" };
    for part in [method.into(), url.as_ref().map_or("", Url::as_str), has_body, body.as_deref().unwrap_or("")]
    {
        hash.update(part.as_bytes());
    }
    u64::from_str_radix(&vault.digest(hash.finish().as_ref()), 16).expect("it is 8 bytes in hex") as i64
}

impl Tx {
    /// Each with its digest, and the key that it is to be under in place of the installation's.
    pub(super) async fn insert_transformed(
        &mut self,
        vault: &Vault,
        requests: Vec<(DeliveryId, i64, &Transformed, Option<&PayloadKey>)>,
    ) -> Result<()> {
        let is_any_sealed = requests.iter().any(|(.., key)| key.is_none());
        let sealer = if is_any_sealed { Some(self.sealer(vault).await?) } else { None };
        let mut rows = Vec::new();
        for (delivery, digest, sent, key) in requests {
            let (mut row, owner) = (params![delivery, digest, sent.method], delivery.as_str());
            for (part, text) in
                [(Part::Url, sent.url.as_ref().map(Url::as_str)), (Part::Body, sent.body.as_deref())]
            {
                let encrypted = text.zip(key).map(|(text, key)| key.encrypt(part, owner, &[text.as_bytes()]));
                let to_seal = text.filter(|_| key.is_none()).zip(sealer.as_ref());
                let sealed = to_seal.map(|(text, sealer)| sealer.seal(owner, text.into()));
                row.extend([sealed, encrypted].map(Value::Bytes));
            }
            rows.push(row);
        }
        let sql = format!(
            "INSERT INTO outhook.transformed_requests (delivery_id, request_digest, {REQUEST_COLUMNS})
             VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING"
        );
        self.execute_each(&sql, rows).await.map(drop)
    }

    /// Stores these deliveries' requests as this process would have. What it cannot open, it leaves.
    pub(super) async fn switch_requests(&mut self, vault: &Vault, deliveries: Value) -> Result<()> {
        let keys = self.lock_to_switch(vault, &deliveries).await?;
        let lock = format!(
            "SELECT delivery_id, request_digest, {REQUEST_COLUMNS} FROM outhook.transformed_requests
             WHERE delivery_id = ANY($1) AND coalesce({}) IS NOT NULL ORDER BY delivery_id, request_digest FOR UPDATE",
            request_columns_to_empty(vault).join(", ")
        );
        let rows: Vec<(DeliveryId, i64, StoredRequest)> = self.all_readable(&lock, vec![deliveries]).await?;
        let (sealer, mut sets) = (self.sealer(vault).await?, Vec::new());
        for (delivery, digest, stored) in rows {
            let Some(key) = keys.get(&delivery) else { continue };
            let (mut set, owner) = (params![delivery, digest], delivery.as_str());
            for (part, text) in [(Part::Url, stored.url), (Part::Body, stored.body)] {
                let columns = match text.open(vault, Some(key), part, delivery) {
                    None => [text.sealed, text.encrypted],
                    Some(plain) if vault.encrypts_payloads => {
                        [None, Some(key.encrypt(part, owner, &[&plain]))]
                    }
                    Some(plain) => [Some(sealer.seal(owner, plain)), None],
                };
                set.extend(columns.map(Value::Bytes));
            }
            sets.push(set);
        }
        let write = "UPDATE outhook.transformed_requests
            SET sealed_url = $3, encrypted_url = $4, sealed_body = $5, encrypted_body = $6
            WHERE delivery_id = $1 AND request_digest = $2";
        self.execute_each(write, sets).await.map(drop)
    }
}
