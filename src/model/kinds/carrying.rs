//! Why a kind cannot carry a destination's format, whatever the event. What only some events break fails those alone.
use crate::model::aws::MAX_S3_METADATA;
use crate::model::destination::Destination;
use crate::model::format::{Algorithm, Encoding, Format, Piece, Placeholder, Template};
use crate::model::invalid::is_word;
use crate::model::secret::MAX_OLD_SECRETS;

/// Enough for an ID, a time or an ordinary type.
const USUAL_VALUE: usize = 32;
/// `v1a,` and 64 bytes in base64.
const KEY_PAIR_SIGNATURE: usize = 92;

pub fn pull(destination: &Destination) -> Option<&'static str> {
    destination.format().uses(Placeholder::Url).then_some("it holds ${url}, and kind pull has none")
}

/// A format's headers become the attributes of an SQS message.
pub fn sqs(destination: &Destination) -> Option<&'static str> {
    let format = destination.format();
    let is_attribute = |name: &str| {
        let lower = name.to_ascii_lowercase();
        name.split('.').all(|word| is_word(word, b"_-"))
            && !lower.starts_with("aws.")
            && !lower.starts_with("amazon.")
    };
    if format.header_names().count() > 10 {
        Some("it has more headers than the 10 attributes that SQS takes")
    } else if format.id.is_some() && !format.header_names().all(is_attribute) {
        Some("SQS takes only names of letters, digits, _, - and single dots, outside AWS. and Amazon.")
    } else {
        format.definition.body.contains(['\u{fffe}', '\u{ffff}']).then_some("SQS refuses U+FFFE and U+FFFF")
    }
}

pub fn eventbridge(destination: &Destination) -> Option<&'static str> {
    let mut pieces = destination.format().body.pieces.iter();
    let may_be_object =
        match pieces.find(|piece| !matches!(piece, Piece::Text(text) if text.trim().is_empty())) {
            Some(Piece::Text(text)) => text.trim_start().starts_with('{'),
            first => first == Some(&Piece::Value(Placeholder::Data)),
        };
    (!may_be_object).then_some("its body is not a JSON object, which EventBridge needs")
}

/// A format's headers become an object's metadata, where no later rotation may make them too large.
pub fn s3(destination: &Destination) -> Option<&'static str> {
    let format = destination.format();
    let mut secrets = destination.secret.iter().chain(destination.old_secrets.iter().map(|old| &old.secret));
    let has_pair = format.quirks.key_pairs.is_some() && secrets.any(|secret| secret.is_private_key());
    let count = if format.can_overlap() { MAX_OLD_SECRETS + 1 } else { 1 };
    let url = destination.target.expose().map_or(0, |url| url.as_str().len());
    let header_bytes = |format: &Format| -> usize {
        let one =
            if has_pair { KEY_PAIR_SIGNATURE } else { bytes(&format.signature, digest_bytes(format), url) };
        let all = count * one + (count - 1) * format.definition.separator.as_ref().map_or(0, String::len);
        format.headers.iter().map(|(name, value)| name.len() + bytes(value, all, url)).sum()
    };
    let added = if format.definition.also_standard { header_bytes(Format::standard()) } else { 0 };
    (header_bytes(format) + added > MAX_S3_METADATA).then_some(
        "with all the signatures of its rotations, its headers pass the 2 KB of metadata that S3 takes",
    )
}

fn digest_bytes(format: &Format) -> usize {
    let raw: usize = match format.definition.algorithm {
        Algorithm::HmacSha1 => 20,
        Algorithm::HmacSha256 => 32,
        Algorithm::HmacSha512 => 64,
    };
    if format.definition.encoding == Encoding::Hex { 2 * raw } else { 4 * raw.div_ceil(3) }
}

/// `content` is the size of the template's own placeholder.
fn bytes(template: &Template, content: usize, url: usize) -> usize {
    let of_piece = |piece: &Piece| match piece {
        Piece::Text(text) => text.bytes().map(|b| if b.is_ascii() { 1 } else { "%FF".len() }).sum(),
        Piece::Value(Placeholder::Digest | Placeholder::Signatures) => content,
        Piece::Value(Placeholder::Url) => url,
        _ => USUAL_VALUE,
    };
    template.pieces.iter().map(of_piece).sum()
}
