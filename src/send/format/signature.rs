//! The one signer, for built-in formats and the operator's own.
use super::Values;
use crate::model::format::{Algorithm, Encoding, Format, Key, KeyPairScheme, Piece, Placeholder};
use crate::model::secret::SigningSecret;
use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::hmac;
use aws_lc_rs::signature::Ed25519KeyPair;
use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use std::io::{self, Write};

/// The hex of a SHA-512.
const LONGEST_DIGEST: usize = 128;

/// The format's headers, with a signature for each of `secrets` that suits it and has room. None if none does.
pub fn headers<'a, 's>(
    format: &'a Format,
    values: &Values,
    body: &[u8],
    secrets: impl Iterator<Item = &'s SigningSecret>,
) -> Option<Vec<(&'a str, String)>> {
    let standard = format.definition.also_standard.then(Format::standard);
    let (mut own, mut added) = (Vec::new(), Vec::new());
    let room = if format.can_overlap() { usize::MAX } else { 1 };
    for key in secrets.filter_map(|secret| format.key(secret)).take(room) {
        add_signature(format, &key, values, body, &mut own);
        standard.inspect(|standard| add_signature(standard, &key, values, body, &mut added));
    }
    if own.is_empty() {
        return None;
    }
    let mut headers = Vec::with_capacity(format.headers.len());
    add_headers(format, values, own, &mut headers);
    if let Some(standard) = standard {
        add_headers(standard, values, added, &mut headers);
    }
    Some(headers)
}

fn add_headers<'a>(
    format: &'a Format,
    values: &Values,
    mut signatures: Vec<u8>,
    all: &mut Vec<(&'a str, String)>,
) {
    for (index, (name, template)) in format.headers.iter().enumerate() {
        let is_last = index + 1 == format.headers.len();
        let value = if is_last && matches!(template.pieces[..], [Piece::Value(Placeholder::Signatures)]) {
            std::mem::take(&mut signatures)
        } else {
            let mut value = Vec::with_capacity(template.usual_bytes + signatures.len());
            values.fill(template, &signatures, false, &mut value);
            value
        };
        all.push((name, carried(value)));
    }
}

/// Percent-encodes what a header cannot carry: all but printable ASCII, and the spaces that a reader would trim.
/// Such a value also has its `%` encoded, so that decoding gives it back.
fn carried(value: Vec<u8>) -> String {
    const ENCODED: &AsciiSet = &CONTROLS.add(b'%');
    let is_plain = value.iter().fold(true, |is_plain, byte| is_plain & (b' '..=b'~').contains(byte));
    if is_plain && value.trim_ascii().len() == value.len() {
        return String::from_utf8(value).expect("it is ASCII");
    }
    let encoded = percent_encode(&value, ENCODED).to_string();
    let (from_start, inner) = (encoded.trim_start(), encoded.trim());
    let spaces = |count| "%20".repeat(count);
    spaces(encoded.len() - from_start.len()) + inner + &spaces(from_start.len() - inner.len())
}

fn add_signature(format: &Format, key: &Key, values: &Values, body: &[u8], all: &mut Vec<u8>) {
    all.reserve(format.signature.usual_bytes + LONGEST_DIGEST / 2);
    if !all.is_empty() {
        all.extend(format.definition.separator.as_deref().unwrap_or_default().as_bytes());
    }
    let key = match key {
        Key::Shared(key) => key,
        Key::Pair(pair) => return all.extend(key_pair_signature(format, pair, values, body).as_bytes()),
    };
    let algorithm = match format.definition.algorithm {
        Algorithm::HmacSha256 => hmac::HMAC_SHA256,
        Algorithm::HmacSha1 => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
        Algorithm::HmacSha512 => hmac::HMAC_SHA512,
    };
    let mut mac = Mac(hmac::Context::with_key(&hmac::Key::new(algorithm, key)));
    values.fill(&format.signed, body, false, &mut mac);
    let (tag, mut spelled) = (mac.0.sign(), [0; LONGEST_DIGEST]);
    let length = match format.definition.encoding {
        Encoding::Base64 => BASE64_STANDARD.encode_slice(tag, &mut spelled).ok(),
        Encoding::Hex => {
            let length = 2 * tag.as_ref().len();
            hex::encode_to_slice(tag, &mut spelled[..length]).ok().map(|()| length)
        }
    };
    values.fill(&format.signature, &spelled[..length.expect("the longest digest fits")], false, all);
}

fn key_pair_signature(format: &Format, pair: &Ed25519KeyPair, values: &Values, body: &[u8]) -> String {
    let signed = |mut bytes: Vec<u8>| {
        values.fill(&format.signed, body, false, &mut bytes);
        bytes
    };
    let (version, signature) = if let Some(KeyPairScheme::V2a) = format.quirks.key_pairs {
        ("v2a", pair.sign(digest(&SHA256, &signed(format!("{}.", values.destination_id).into())).as_ref()))
    } else {
        ("v1a", pair.sign(&signed(Vec::new())))
    };
    format!("{version},{}", BASE64_STANDARD.encode(signature))
}

/// Takes the signed bytes piece by piece, so that the body is not copied.
struct Mac(hmac::Context);

impl Write for Mac {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::time::Time;

    fn signature(format: &Format, secret: &str, body: &str) -> String {
        let values = Values {
            id: "msg_p5jXN8AQM9LWM0D4loKWxJek",
            delivery_id: "",
            event_type: "",
            team_id: "",
            team_external_id: None,
            dedupe_key: None,
            created_at: Time::EPOCH,
            occurred_at: Time::EPOCH,
            test: false,
            now: Time::from_millis(1_614_265_330_000),
            url: "",
            destination_id: "ep_1",
        };
        headers(format, &values, body.as_bytes(), [secret.to_owned().into()].iter()).unwrap().pop().unwrap().1
    }

    #[test]
    fn standard_matches_the_published_vector() {
        assert_eq!(
            signature(
                Format::standard(),
                "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
                r#"{"test": 2432232314}"#
            ),
            "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
        );
    }

    #[test]
    fn a_key_pair_matches_a_signature_of_the_javascript_library() {
        let seed = "whsk_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";
        assert_eq!(
            signature(Format::standard(), seed, r#"{"test": 2432232314}"#),
            "v2a,Jzy5sURI4J3+qTkebhelnH2HluyNSkbixNah7sWuiGU1O5vdlqeC2DZ9FP2jMsRpz9gewlO/AD8Vyl9HvtEuCw==",
        );
    }

    #[test]
    fn nn_matches_a_signature_made_with_openssl() {
        assert_eq!(
            signature(&Format::nn("NN"), "whsec_any text", "{}"),
            "sha256=316e45e5795ad51169cf5b457df1225cb471736ba079af06aecaac9a73b9c580",
        );
    }
}
