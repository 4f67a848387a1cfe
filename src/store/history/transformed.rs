//! Requests that a script changed, which cannot be rendered again. Attempts of a delivery that sent the same share a row.
//! Their URL and body may hold the script's key, so they are sealed.
use crate::model::attempt::Attempt;
use crate::model::id::{DeliveryId, Id};
use crate::model::transformation::{Method, Transformed};
use crate::store::db::{Tx, params, text_enums};
use crate::store::vault::Vault;
use crate::store::{Result, Store};
use aws_lc_rs::digest::{Context, SHA256};
use url::Url;

text_enums!(Method);

/// The columns `method`, `sealed_url` and `sealed_body`, all NULL for an attempt that has no row here.
pub(super) type Stored = (Option<Method>, Option<Vec<u8>>, Option<Vec<u8>>);

pub(super) fn digest(Transformed { method, url, body, .. }: &Transformed) -> i64 {
    let mut hash = Context::new(&SHA256);
    let has_body = if body.is_some() { "\n" } else { "" };
    for part in [method.into(), url.as_ref().map_or("", Url::as_str), has_body, body.as_deref().unwrap_or("")]
    {
        hash.update(part.as_bytes());
    }
    i64::from_be_bytes(*hash.finish().as_ref().first_chunk().expect("a digest has 32 bytes"))
}

impl Store {
    pub(super) fn open_transformed(
        &self,
        delivery: DeliveryId,
        (method, url, body): Stored,
    ) -> Option<Box<Transformed>> {
        let url = url.and_then(|sealed| self.open_text(delivery, &sealed)?.parse().ok());
        let body = body.and_then(|sealed| self.open_text(delivery, &sealed));
        Some(Box::new(Transformed { method: method?, url, body, ..Transformed::default() }))
    }
}

impl Tx {
    pub(super) async fn insert_transformed(
        &mut self,
        vault: &Vault,
        attempts: &[(DeliveryId, &Attempt)],
    ) -> Result<()> {
        if attempts.iter().all(|(_, attempt)| attempt.transformed.is_none()) {
            return Ok(());
        }
        let (sealer, mut rows) = (self.sealer(vault).await?, Vec::new());
        for (delivery, attempt) in attempts {
            let Some(sent) = &attempt.transformed else { continue };
            let seal = |text: Option<&str>| text.map(|text| sealer.seal(delivery.as_str(), text.into()));
            let (url, body) = (seal(sent.url.as_ref().map(Url::as_str)), seal(sent.body.as_deref()));
            rows.push(params![*delivery, digest(sent), sent.method, url, body]);
        }
        let sql =
            "INSERT INTO outhook.transformed_requests (delivery_id, request_digest, method, sealed_url, sealed_body)
            VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING";
        self.execute_each(sql, rows).await.map(drop)
    }
}
