//! Standard Webhooks: the envelope, and the signature that format `svix` shares.
use super::{Unusable, hmac_sha256, value};
use crate::model::event::Event;
use crate::model::id::EventId;
use crate::model::secret::SigningSecret;
use crate::model::time::Time;
use base64::{Engine, prelude::BASE64_STANDARD};
use hyper::header::HeaderMap;

pub const WEBHOOK: [&str; 3] = ["webhook-id", "webhook-timestamp", "webhook-signature"];
pub const SVIX: [&str; 3] = ["svix-id", "svix-timestamp", "svix-signature"];

/// `data` goes in as it is. An event's type has no character that JSON escapes.
pub(super) fn body(event: &Event, data: &str) -> Vec<u8> {
    let Event { id, event_type, created_at, team_id, .. } = event;
    let head = format!(
        r#"{{"id":"{id}","type":"{event_type}","timestamp":"{created_at}","team_id":"{team_id}","data":"#
    );
    [&head, data, "}"].concat().into()
}

/// One entry of `webhook-signature`.
pub fn signature(key: &[u8], id: &str, timestamp: &str, body: &[u8]) -> String {
    let tag = hmac_sha256(key, &[id.as_bytes(), b".", timestamp.as_bytes(), b".", body]);
    format!("v1,{}", BASE64_STANDARD.encode(tag))
}

pub(super) fn sign<'a>(
    headers: &mut HeaderMap,
    spellings: &[[&'static str; 3]],
    secrets: impl Iterator<Item = &'a SigningSecret>,
    event: EventId,
    now: Time,
    body: &[u8],
) -> Result<(), Unusable> {
    let (id, timestamp) = (event.to_string(), now.seconds().to_string());
    let keys = secrets.filter_map(SigningSecret::decoded_key);
    let signatures: Vec<_> = keys.map(|key| signature(&key, &id, &timestamp, body)).collect();
    if signatures.is_empty() {
        return Err(Unusable("the destination has no whsec_ secret"));
    }
    let values = [id, timestamp, signatures.join(" ")].map(value);
    for (name, value) in spellings.iter().flat_map(|names| names.iter().zip(&values)) {
        headers.insert(*name, value.clone());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_the_published_vector() {
        let key =
            SigningSecret::from("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw".to_owned()).decoded_key().unwrap();
        assert_eq!(
            signature(&key, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", br#"{"test": 2432232314}"#),
            "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
        );
    }
}
