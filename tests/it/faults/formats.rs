//! The two formats of the run, as their receivers read them. It is done for every request, so it is kept cheap.
use super::Shared;
use super::ledger::Receipt;
use crate::harness::*;
use aws_lc_rs::hmac;
use base64::{Engine as _, prelude::BASE64_STANDARD};
use hyper::HeaderMap;
use serde::Deserialize;
use std::time::Instant;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Standard,
    /// It has another body, other headers, and signs other bytes.
    Own,
}

#[derive(Deserialize)]
struct Body {
    data: Option<Data>,
    object: Option<Data>,
}

#[derive(Deserialize)]
struct Data {
    event: usize,
}

impl Format {
    pub async fn define_own(api: &Client) {
        let format = json!({
            "body": r#"{"kind":${type},"object":${data}}"#,
            "signed": "${timestamp}:${body}:${id}",
            "key": "base64",
            "encoding": "base64",
            "signature": "mac=${digest}",
            "headers": {"Shop-Id": "${id}", "Shop-Time": "${timestamp}", "Shop-Signature": "${signatures}"},
        });
        api.put(&format!("/v1/formats/{}", Self::Own.name()), format).await.expect(201);
    }

    pub fn name(self) -> &'static str {
        if self == Self::Own { "shop" } else { "standard" }
    }

    /// The event's number and ID, and whether it is well signed.
    fn read(self, key: &[u8], headers: &HeaderMap, body: &[u8]) -> Option<(usize, String, bool)> {
        let (header, body) = (|name| headers.get(name)?.to_str().ok(), str::from_utf8(body).ok()?);
        let Body { data, object } = serde_json::from_str(body).ok()?;
        let (data, id, signed, digest) = match self {
            Self::Standard => {
                let (id, time) = (header("webhook-id")?, header("webhook-timestamp")?);
                (data?, id, format!("{id}.{time}.{body}"), header("webhook-signature")?.strip_prefix("v1,")?)
            }
            Self::Own => {
                let (id, time) = (header("shop-id")?, header("shop-time")?);
                (object?, id, format!("{time}:{body}:{id}"), header("shop-signature")?.strip_prefix("mac=")?)
            }
        };
        let right = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), signed.as_bytes());
        Some((data.event, id.into(), BASE64_STANDARD.encode(right) == digest))
    }
}

pub fn note_receipt(ledger: &Shared, destination: usize, headers: &HeaderMap, body: &[u8], accepted: bool) {
    let to = ledger.lock().unwrap().destinations[destination].clone();
    let read = to.format.read(&to.key, headers, body);
    let mut ledger = ledger.lock().unwrap();
    let Some((event, webhook_id, well_signed)) = read else {
        let (format, body) = (to.format.name(), String::from_utf8_lossy(body));
        return ledger.nonsense.push(format!("not in format {format}: {headers:?} {body}"));
    };
    ledger.delivered.extend(accepted.then_some((event, destination)));
    ledger.receipts.push(Receipt {
        event,
        destination,
        webhook_id,
        well_signed,
        accepted,
        at: Instant::now(),
    });
}
