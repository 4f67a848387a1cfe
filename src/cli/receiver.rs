//! The local receiver behind `listen` and `dev`. It checks the built-in formats as a customer's own code would,
//! and so with none of the code that signs them.
use super::formats::reading::{Given, Reading};
use super::terminal::{BAD, BOLD, DIM, GOOD, clean, print_indented};
use crate::clock;
use crate::model::format::{Format, Placeholder};
use crate::model::id::DestinationId;
use crate::model::secret::{MAX_OLD_SECRETS, SigningSecret};
use anstream::println;
use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::signature::{ED25519, UnparsedPublicKey};
use aws_lc_rs::{constant_time::verify_slices_are_equal, hmac};
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::{HeaderMap, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use std::sync::Arc;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, mpsc};

const MAX_BODY_BYTES: usize = 2 << 20;
const MAX_CONNECTIONS: usize = 256;
const TOLERANCE_SECONDS: u64 = 300;
const NOT_SIGNED: &str = "it was not made with this secret for this body";
const MISSING: &str = "a signing header is missing";

pub struct Receiver {
    /// Or a public key.
    pub secret: Option<SigningSecret>,
    pub own_format: Option<(Format, Given)>,
    pub webhook_id: Option<DestinationId>,
    /// What format `nn`'s headers start with.
    pub header_prefix: String,
    /// The answer to every request but one with a bad signature, which gets 401.
    pub status: StatusCode,
}

pub struct Arrival {
    pub head: Parts,
    pub body: Bytes,
    /// None when there is no secret to check it with.
    pub verdict: Option<Result<(), &'static str>>,
    pub answer: StatusCode,
}

impl Arrival {
    /// One line, with styles: what came, whether its signature holds, and what was answered.
    pub fn headline(&self) -> String {
        let verdict = match self.verdict {
            Some(Ok(())) => format!("{GOOD}signature verified{GOOD:#}"),
            Some(Err(why)) => format!("{BAD}signature rejected: {why}{BAD:#}"),
            None => "signature not checked".into(),
        };
        let (method, path) = (&self.head.method, clean(&self.head.uri));
        format!("{BOLD}{method} {path}{BOLD:#}, {verdict}, answered {}", self.answer.as_u16())
    }

    pub fn print(&self) {
        println!("\n{}", self.headline());
        for (name, value) in &self.head.headers {
            println!("  {DIM}{name}: {}{DIM:#}", clean(String::from_utf8_lossy(value.as_bytes())));
        }
        print_indented(&String::from_utf8_lossy(&self.body));
    }
}

impl Receiver {
    /// Answers requests in the background, and hands each one over.
    pub fn start(self, listener: TcpListener) -> mpsc::Receiver<Arrival> {
        let (sender, arrivals) = mpsc::channel(16);
        let (this, slots) = (Arc::new(self), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
        tokio::spawn(async move {
            while let Ok(slot) = slots.clone().acquire_owned().await {
                let Ok((stream, _)) = listener.accept().await else { continue };
                let (this, sender) = (this.clone(), sender.clone());
                tokio::spawn(async move {
                    let answer = hyper::service::service_fn(|request| this.answer(request, &sender));
                    let mut http = http1::Builder::new();
                    // A broken connection is the sender's to report.
                    http.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), answer).await.ok();
                    drop(slot);
                });
            }
        });
        arrivals
    }

    async fn answer(
        &self,
        request: Request<Incoming>,
        arrivals: &mpsc::Sender<Arrival>,
    ) -> anyhow::Result<Response<String>> {
        let (head, body) = request.into_parts();
        let body =
            Limited::new(body, MAX_BODY_BYTES).collect().await.map_err(anyhow::Error::from_boxed)?.to_bytes();
        let arrival @ Arrival { verdict, answer, .. } = self.judge(head, body);
        arrivals.send(arrival).await?;
        Ok(Response::builder()
            .status(answer)
            .body(verdict.and_then(Result::err).unwrap_or_default().into())?)
    }

    /// Checks a request's signature, and chooses the answer.
    pub fn judge(&self, head: Parts, body: Bytes) -> Arrival {
        let now = clock::now().seconds();
        let verdict = self.secret.as_ref().map(|secret| {
            match (&self.own_format, secret.expose().strip_prefix("whpk_")) {
                (Some((format, given)), _) => verify_own(format, given, secret, &head, &body, now),
                (None, Some(key)) => verify_key_pair(key, self.webhook_id, &head.headers, &body, now),
                (None, None) => verify(secret, &self.header_prefix, &head.headers, &body, now),
            }
        });
        let answer = if let Some(Err(_)) = verdict { StatusCode::UNAUTHORIZED } else { self.status };
        Arrival { head, body, verdict, answer }
    }
}

fn verify(
    secret: &SigningSecret,
    prefix: &str,
    headers: &HeaderMap,
    body: &[u8],
    now: i64,
) -> Result<(), &'static str> {
    let header = |prefix: &str, name: &str| {
        let value = headers.get(format!("{prefix}-{name}")).and_then(|value| value.to_str().ok());
        value.ok_or(MISSING)
    };
    let (key, timestamp, signed, signatures): (_, _, _, Vec<_>) =
        if let Ok(list) = header("webhook", "signature") {
            let key = secret.decoded_key().ok_or("this format needs a secret that starts with whsec_")?;
            let (id, timestamp) = (header("webhook", "id")?, header("webhook", "timestamp")?);
            let decode = |signature: &str| BASE64_STANDARD.decode(signature.strip_prefix("v1,")?).ok();
            (key, timestamp, format!("{id}.{timestamp}."), list.split(' ').filter_map(decode).collect())
        } else {
            let (signature, timestamp) = (header(prefix, "signature")?, header(prefix, "timestamp")?);
            let signature = signature.strip_prefix("sha256=").and_then(|digits| hex::decode(digits).ok());
            (secret.expose().into(), timestamp, format!("{timestamp}."), signature.into_iter().collect())
        };
    let (key, signed) = (hmac::Key::new(hmac::HMAC_SHA256, &key), [signed.as_bytes(), body].concat());
    // Signed once, however many signatures the header lists.
    let expected = hmac::sign(&key, &signed);
    if !signatures.iter().any(|signature| verify_slices_are_equal(expected.as_ref(), signature).is_ok()) {
        return Err(NOT_SIGNED);
    }
    check_fresh(timestamp.parse().ok(), now)
}

fn verify_key_pair(
    key: &str,
    webhook_id: Option<DestinationId>,
    headers: &HeaderMap,
    body: &[u8],
    now: i64,
) -> Result<(), &'static str> {
    let key = STANDARD_PAD_INDIFFERENT.decode(key).or(Err("the public key is not whpk_ and base64"))?;
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).ok_or(MISSING);
    let (id, timestamp, list) =
        (header("webhook-id")?, header("webhook-timestamp")?, header("webhook-signature")?);
    let mut signed = [format!("{id}.{timestamp}.").as_bytes(), body].concat();
    let version = if list.contains("v2a,") { "v2a," } else { "v1a," };
    if version == "v2a," {
        let endpoint = webhook_id.ok_or("v2a signs the destination's ID; give it with --webhook-id")?;
        signed = digest(&SHA256, &[format!("{endpoint}.").as_bytes(), &signed].concat()).as_ref().into();
    }
    let signatures = list.split(' ').filter_map(|it| BASE64_STANDARD.decode(it.strip_prefix(version)?).ok());
    let key = UnparsedPublicKey::new(&ED25519, key);
    signatures.take(MAX_OLD_SECRETS + 1).find(|it| key.verify(&signed, it).is_ok()).ok_or(NOT_SIGNED)?;
    check_fresh(timestamp.parse().ok(), now)
}

fn verify_own(
    format: &Format,
    given: &Given,
    secret: &SigningSecret,
    head: &Parts,
    body: &[u8],
    now: i64,
) -> Result<(), &'static str> {
    let read = |body| Reading::all(format, given, &head.uri.to_string(), &head.headers, body);
    // After a script, the body's values need not be those that were signed.
    let readings = [read(body), read(b"")].concat();
    match readings.iter().find(|reading| reading.is_signed(format, secret, &head.headers, body)) {
        Some(_)
            if !format.signed.has(Placeholder::Timestamp) && !format.signed.has(Placeholder::TimestampMs) =>
        {
            Ok(())
        }
        Some(reading) => check_fresh(Some(reading.values().now.seconds()), now),
        None if readings[0].lacking(&format.signed).is_empty() => Err(NOT_SIGNED),
        None => Err("it lacks a value that the format signs; --value gives one"),
    }
}

fn check_fresh(sent: Option<i64>, now: i64) -> Result<(), &'static str> {
    let is_fresh = sent.is_some_and(|sent| now.abs_diff(sent) <= TOLERANCE_SECONDS);
    is_fresh.then_some(()).ok_or("its timestamp is more than 5 minutes off")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_published_vector_holds_while_it_is_fresh_and_whole() {
        let secret = SigningSecret::from("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw".to_owned());
        let headers = [
            ("webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek"),
            ("webhook-timestamp", "1614265330"),
            ("webhook-signature", "v1,AAAA v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="),
        ];
        let headers = headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let (headers, body) = (HeaderMap::from_iter(headers), br#"{"test": 2432232314}"#);
        assert_eq!(verify(&secret, "NN", &headers, body, 1_614_265_630), Ok(()));
        assert!(verify(&secret, "NN", &headers, body, 1_614_265_631).is_err());
        assert!(verify(&secret, "NN", &headers, b"{}", 1_614_265_330).is_err());
        assert!(verify(&secret, "NN", &HeaderMap::new(), body, 1_614_265_330).is_err());
    }
}
