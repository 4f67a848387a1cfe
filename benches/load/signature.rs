//! Standard Webhooks signatures, written apart from the product's so that each checks the other.
use aws_lc_rs::hmac;
use base64::{Engine, prelude::BASE64_STANDARD};

pub fn key(secret: &str) -> anyhow::Result<hmac::Key> {
    let bytes = BASE64_STANDARD.decode(secret.trim_start_matches("whsec_"))?;
    Ok(hmac::Key::new(hmac::HMAC_SHA256, &bytes))
}

pub fn sign(key: &hmac::Key, id: &str, timestamp: &str, body: &[u8]) -> String {
    let mut mac = hmac::Context::with_key(key);
    for part in [id.as_bytes(), b".", timestamp.as_bytes(), b".", body] {
        mac.update(part);
    }
    format!("v1,{}", BASE64_STANDARD.encode(mac.sign()))
}
