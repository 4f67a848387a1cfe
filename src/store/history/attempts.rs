//! The attempts table.
use crate::model::attempt::Attempt;
use crate::model::error_code::ErrorCode;
use crate::model::id::{AttemptId, DeliveryId};
use crate::model::page::{Page, Window};
use crate::store::db::{Cell, FromCell, FromRow, Row, Tx, params};
use crate::store::listing::Conditions;
use crate::store::{Result, Store};

const COLUMNS: &str =
    "id, started_at, duration_ms, status, error, error_code, url_number, shape, signed_with, response";

impl Store {
    pub async fn attempts(&self, delivery: DeliveryId, window: Window<AttemptId>) -> Result<Page<Attempt>> {
        let (page, params) = Conditions::default().and("delivery_id =", delivery).page(window);
        let sql = format!("SELECT {COLUMNS} FROM outhook.attempts {page}");
        Ok(window.page(self.db.all_readable(&sql, params).await?, |attempt: &Attempt| attempt.id))
    }
}

impl Tx {
    /// One that is stored already is left out only if `may_exist`.
    pub(in crate::store) async fn insert_attempts(
        &mut self,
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
                attempt.response
            ]
        };
        let into = format!("outhook.attempts (delivery_id, {COLUMNS})");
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
        })
    }
}

/// A code that a later release wrote reads as none, so that its attempt still shows.
pub(in crate::store) struct KnownCode(pub Option<ErrorCode>);

impl FromCell for KnownCode {
    fn from_cell(cell: Cell) -> Option<Self> {
        Some(Self(String::from_cell(cell).and_then(|name| name.parse().ok())))
    }
}
