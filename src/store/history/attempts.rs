//! The attempts table.
use super::transformed;
use crate::model::attempt::Attempt;
use crate::model::error_code::ErrorCode;
use crate::model::id::{AttemptId, DeliveryId};
use crate::model::page::{Page, Window};
use crate::store::db::{Cell, FromCell, FromRow, Row, Tx, params};
use crate::store::listing::Conditions;
use crate::store::vault::Vault;
use crate::store::{Result, Store};

pub(super) const COLUMNS: &str =
    "id, started_at, duration_ms, status, error, error_code, url_number, shape, signed_with, response";

impl Store {
    pub async fn attempts(&self, delivery: DeliveryId, window: Window<AttemptId>) -> Result<Page<Attempt>> {
        let (page, params) = Conditions::default().and("delivery_id =", delivery).page(window);
        let sql = format!(
            "SELECT {COLUMNS}, method, sealed_url, body FROM (SELECT * FROM outhook.attempts {page}) AS page
             LEFT JOIN outhook.transformed_requests USING (delivery_id, request_digest) ORDER BY id DESC"
        );
        let rows: Vec<(Attempt, transformed::Stored)> = self.db.all_readable(&sql, params).await?;
        let whole =
            |(attempt, stored)| Attempt { transformed: self.open_transformed(delivery, stored), ..attempt };
        Ok(window.page(rows.into_iter().map(whole).collect(), |attempt| attempt.id))
    }
}

impl Tx {
    /// One that is stored already is left out only if `may_exist`.
    pub(in crate::store) async fn insert_attempts(
        &mut self,
        vault: &Vault,
        attempts: &[(DeliveryId, &Attempt)],
        may_exist: bool,
    ) -> Result<()> {
        let row = |&(delivery, attempt): &(DeliveryId, &Attempt)| {
            params![
                delivery,
                attempt.id,
                attempt.started_at,
                attempt.duration_ms,
                attempt.status,
                attempt.error,
                attempt.error_code.map(<&str>::from),
                attempt.url_number,
                attempt.shape,
                attempt.signed_with,
                attempt.response,
                attempt.transformed.as_deref().map(transformed::digest)
            ]
        };
        let into = format!("outhook.attempts (delivery_id, {COLUMNS}, request_digest)");
        self.insert_transformed(vault, attempts).await?;
        self.insert_rows(&into, attempts.iter().map(row).collect(), may_exist).await
    }
}

impl FromRow for Attempt {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (id, started_at, duration_ms, status, error, KnownCode(error_code)) = FromRow::from_row(row)?;
        let (url_number, shape, signed_with, response) = FromRow::from_row(row)?;
        Ok(Self {
            id,
            started_at,
            duration_ms,
            status,
            error,
            error_code,
            url_number,
            shape,
            signed_with,
            response,
            transformed: None,
        })
    }
}

/// A code that a later release wrote reads as none, so that its attempt still shows.
#[derive(Default)]
pub(in crate::store) struct KnownCode(pub Option<ErrorCode>);

impl FromCell for KnownCode {
    fn from_cell(cell: Cell) -> Option<Self> {
        Some(Self(String::from_cell(cell).and_then(|name| name.parse().ok())))
    }
}
