//! Reading a delivery's attempts.
use super::payload::ATTEMPT_COLUMNS;
use super::transformed;
use crate::model::attempt::Attempt;
use crate::model::id::{AttemptId, DeliveryId};
use crate::model::page::{Page, Window};
use crate::store::listing::Conditions;
use crate::store::{Result, Store};

impl Store {
    pub async fn attempts(&self, delivery: DeliveryId, window: Window<AttemptId>) -> Result<Page<Attempt>> {
        let (page, params) = Conditions::default().and("delivery_id =", delivery).page(window);
        let sql = format!(
            "SELECT {ATTEMPT_COLUMNS}, method, sealed_url, sealed_body FROM (SELECT * FROM outhook.attempts {page}) AS page
             LEFT JOIN outhook.transformed_requests USING (delivery_id, request_digest) ORDER BY id DESC"
        );
        let rows: Vec<(Attempt, transformed::Stored)> = self.db.all(&sql, params).await?;
        let whole =
            |(attempt, stored)| Attempt { transformed: self.open_transformed(delivery, stored), ..attempt };
        Ok(window.page(rows.into_iter().map(whole).collect(), |attempt| attempt.id))
    }
}
