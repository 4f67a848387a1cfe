//! Format `nn`: the older scheme of a timestamp and a hex signature.
use super::{Unusable, hmac_sha256, value};
use crate::model::event::Event;
use crate::model::id::DeliveryId;
use crate::model::secret::SigningSecret;
use crate::model::time::Time;
use hyper::header::{HeaderMap, HeaderName};

pub fn body(event: &Event, data: &str) -> Vec<u8> {
    let occurred_at = event.occurred_at.unwrap_or(event.created_at);
    let head = format!(r#"{{"event":"{}","occurred_at":"{occurred_at}","data":"#, event.event_type);
    [&head, data, "}"].concat().into()
}

/// The key is the secret's own text, prefix included.
pub fn signature(secret: &SigningSecret, timestamp: &str, body: &[u8]) -> String {
    format!(
        "sha256={}",
        hex::encode(hmac_sha256(secret.expose().as_bytes(), &[timestamp.as_bytes(), b".", body]))
    )
}

pub struct Headers([HeaderName; 4]);

impl Headers {
    pub fn new(prefix: &str) -> Self {
        let name = |suffix| format!("{prefix}-{suffix}").parse().expect("the prefix was checked at start");
        Self(["Event", "Delivery-Id", "Timestamp", "Signature"].map(name))
    }

    pub fn sign(
        &self,
        headers: &mut HeaderMap,
        secret: &SigningSecret,
        delivery: DeliveryId,
        event: &Event,
        now: Time,
        body: &[u8],
    ) -> Result<(), Unusable> {
        let event_type = event.event_type.parse().map_err(|_| Unusable("the event's type is malformed"))?;
        let timestamp = now.seconds().to_string();
        let signature = signature(secret, &timestamp, body);
        let values = [event_type, value(format!("del_{delivery}")), value(timestamp), value(signature)];
        headers.extend(self.0.iter().cloned().zip(values));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn matches_a_signature_made_with_openssl() {
        assert_eq!(
            super::signature(&"whsec_any text".to_owned().into(), "1614265330", b"{}"),
            "sha256=316e45e5795ad51169cf5b457df1225cb471736ba079af06aecaac9a73b9c580",
        );
    }
}
