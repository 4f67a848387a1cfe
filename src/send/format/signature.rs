//! The headers that sign a body, in each format.
use crate::model::destination::Format;
use crate::model::id::Id;
use crate::model::secret::SigningSecret;
use crate::send::kinds::{Sending, Unusable};
use aws_lc_rs::hmac;
use base64::{Engine, prelude::BASE64_STANDARD};

const STANDARD_HEADERS: [&str; 3] = ["webhook-id", "webhook-timestamp", "webhook-signature"];
const SVIX_HEADERS: [&str; 3] = ["svix-id", "svix-timestamp", "svix-signature"];
/// Each follows the operator's prefix.
pub const NN_HEADERS: [&str; 4] = ["Event", "Delivery-Id", "Timestamp", "Signature"];

/// The headers that sign `body`.
pub fn sign<'a>(body: &[u8], sending: &Sending<'a, '_>) -> Result<Vec<(&'a str, String)>, Unusable> {
    let &Sending { delivery, event, destination, identity, now, has_envelope } = sending;
    let (mut secrets, timestamp) = (destination.signing_secrets(now), now.seconds().to_string());
    if destination.format == Some(Format::Nn) {
        let secret = secrets.next().ok_or(Unusable("the destination has no secret"))?;
        let signature = nn_signature(secret, &timestamp, body);
        let values = [event.event_type.clone(), format!("del_{delivery}"), timestamp, signature];
        return Ok(identity.nn_headers.iter().map(String::as_str).zip(values).collect());
    }
    let id = [if event.is_test && !has_envelope { "test_" } else { "" }, event.id.as_str()].concat();
    let signatures = secrets
        .filter_map(SigningSecret::decoded_key)
        .map(|key| standard_signature(&key, &id, &timestamp, body))
        .reduce(|all, next| all + " " + &next)
        .ok_or(Unusable("the destination has no whsec_ secret"))?;
    let values = [id, timestamp, signatures];
    let for_svix = (destination.format == Some(Format::Svix)).then(|| values.clone());
    let for_svix = SVIX_HEADERS.into_iter().zip(for_svix.into_iter().flatten());
    Ok(STANDARD_HEADERS.into_iter().zip(values).chain(for_svix).collect())
}

/// One entry of `webhook-signature`.
fn standard_signature(key: &[u8], id: &str, timestamp: &str, body: &[u8]) -> String {
    let tag = hmac_sha256(key, &[id.as_bytes(), b".", timestamp.as_bytes(), b".", body]);
    let mut signature = String::with_capacity(48) + "v1,";
    BASE64_STANDARD.encode_string(tag, &mut signature);
    signature
}

/// The key is the secret's own text, prefix included.
fn nn_signature(secret: &SigningSecret, timestamp: &str, body: &[u8]) -> String {
    let tag = hmac_sha256(secret.expose().as_bytes(), &[timestamp.as_bytes(), b".", body]);
    format!("sha256={}", hex::encode(tag))
}

fn hmac_sha256(key: &[u8], parts: &[&[u8]]) -> hmac::Tag {
    let mut context = hmac::Context::with_key(&hmac::Key::new(hmac::HMAC_SHA256, key));
    parts.iter().for_each(|part| context.update(part));
    context.sign()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn standard_matches_the_published_vector() {
        let key =
            SigningSecret::from("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw".to_owned()).decoded_key().unwrap();
        assert_eq!(
            standard_signature(
                &key,
                "msg_p5jXN8AQM9LWM0D4loKWxJek",
                "1614265330",
                br#"{"test": 2432232314}"#
            ),
            "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
        );
    }

    #[test]
    fn nn_matches_a_signature_made_with_openssl() {
        assert_eq!(
            nn_signature(&"whsec_any text".to_owned().into(), "1614265330", b"{}"),
            "sha256=316e45e5795ad51169cf5b457df1225cb471736ba079af06aecaac9a73b9c580",
        );
    }
}
