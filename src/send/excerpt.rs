//! The part of a reply that is kept: short, readable, and without the credentials that a receiver may echo.
use crate::model::attempt::{COMPRESSED_RESPONSE, MOST_RESPONSE_BYTES as MOST_BYTES};
use crate::model::credential::Credential;
use crate::model::destination::Destination;
use crate::model::exchange::Reply;
use crate::model::transformation::Transformed;
use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use encoding_rs::Encoding;
use percent_encoding::{percent_decode, percent_decode_str};
use std::borrow::Cow;
use url::Url;

const REDACTED: &str = "[redacted]";
/// Anything shorter protects nothing, and would be found all over an innocent reply.
const SHORTEST_CREDENTIAL: usize = 4;
const LONGEST_WORD: usize = 12;
const MOST_KEYS_IN_A_SCRIPT: usize = 64;
/// A header or parameter whose name has one of these holds a credential, whatever its value looks like.
const SECRET_NAMES: [&str; 9] =
    ["auth", "cookie", "credential", "key", "pass", "secret", "session", "sign", "token"];
/// Bounds the matcher. Credentials add up to more than this only if they were made to overlap.
const MOST_ECHOED_BYTES: usize = 32 << 10;
const COMPRESSIONS: [&str; 4] = ["gzip", "deflate", "br", "zstd"];

/// The body in UTF-8, as far as its headers tell how. What is UTF-8 already stays, since many servers misname it.
pub fn decoded(reply: &Reply) -> Cow<'_, [u8]> {
    let body = &reply.body[..];
    // An error with no length is a character that the end of the body has cut.
    if str::from_utf8(body).err().and_then(|error| error.error_len()).is_none() {
        return body.into();
    }
    let lowered = |name| reply.header(name).unwrap_or_default().to_ascii_lowercase();
    let (coding, content_type) = (lowered("content-encoding"), lowered("content-type"));
    let compression = COMPRESSIONS.into_iter().find(|known| coding.contains(known));
    if let Some(compression) = compression.or(body.starts_with(b"\x1f\x8b").then_some("gzip")) {
        return format!("{COMPRESSED_RESPONSE}{compression}]").into_bytes().into();
    }
    let label = content_type.split(';').find_map(|part| part.trim().strip_prefix("charset="));
    let declared = label.and_then(|label| Encoding::for_label(label.trim_matches('"').as_bytes()));
    // Any other, if wrongly declared, would disguise a credential, which so would not be found.
    let declared = declared.filter(|encoding| encoding.is_ascii_compatible());
    declared.unwrap_or(encoding_rs::UTF_8).decode(body).0.into_owned().into_bytes().into()
}

/// `sent` are credentials that the request had besides the destination's own and its script's, such as a token.
pub fn excerpt(
    body: &[u8],
    destination: &Destination,
    script: Option<&Transformed>,
    sent: &[Credential],
) -> Option<String> {
    if body.is_empty() {
        return None;
    }
    let all = || credentials(destination, script).chain(sent.iter().map(|sent| sent.expose().into()));
    // Encoders of URLs differ in what they escape, so a text that hides a credential that way is kept unescaped.
    let (plain, unescaped) = (String::from_utf8_lossy(body), percent_decode(body).decode_utf8_lossy());
    let is_hidden = |found: &Cow<str>| unescaped.matches(&**found).count() > plain.matches(&**found).count();
    let text =
        if unescaped != plain && echoed(&unescaped, all()).iter().any(is_hidden) { unescaped } else { plain };
    let text = redact(&text, &echoed(&text, all())).unwrap_or(REDACTED.into());
    let mut text = text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\r' | '\t'), "\u{fffd}");
    text.truncate(text.floor_char_boundary(MOST_BYTES));
    text.shrink_to_fit();
    Some(text)
}

/// One pass over the start of `text`. What follows [`MOST_BYTES`] only completes a credential that straddles the
/// cut. None of it moves up into the room that redacting frees, as it may end in half a credential.
pub fn redact<'a>(text: &'a str, credentials: &[Cow<str>]) -> Option<Cow<'a, str>> {
    let end = text.floor_char_boundary(MOST_BYTES);
    if credentials.is_empty() {
        return Some(text[..end].into());
    }
    if credentials.iter().map(|credential| credential.len()).sum::<usize>() > MOST_ECHOED_BYTES {
        return None;
    }
    let matcher = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        // The quickest kind to build, and it is used only once.
        .kind(Some(AhoCorasickKind::NoncontiguousNFA))
        .prefilter(false)
        .build(credentials.iter().map(|credential| credential.as_bytes()))
        .ok()?;
    let (mut out, mut copied) = (String::new(), 0);
    for found in matcher.find_iter(text).take_while(|found| found.start() < end) {
        out.extend([&text[copied..found.start()], REDACTED]);
        copied = found.end();
        if out.len() >= MOST_BYTES {
            return Some(out.into());
        }
    }
    Some((out + &text[copied.min(end)..end]).into())
}

/// The spellings of credentials that `text` holds. Most replies hold none, and so need no matcher.
fn echoed<'a>(text: &str, credentials: impl Iterator<Item = Cow<'a, str>>) -> Vec<Cow<'a, str>> {
    let could_fit = |credential: &Cow<str>| (SHORTEST_CREDENTIAL..=text.len()).contains(&credential.len());
    credentials.filter(could_fit).flat_map(spellings).filter(|spelling| text.contains(&**spelling)).collect()
}

/// A receiver that echoes the request as JSON escapes some characters, and may escape `/`.
fn spellings(credential: Cow<str>) -> impl Iterator<Item = Cow<str>> {
    let quoted = serde_json::Value::from(&*credential).to_string();
    let in_json = &quoted[1..quoted.len() - 1];
    let escaped = (in_json != credential).then(|| in_json.to_owned().into());
    let with_slashes = in_json.contains('/').then(|| in_json.replace('/', "\\/").into());
    let unescaped = credential
        .contains('%')
        .then(|| percent_decode_str(&credential).decode_utf8_lossy().into_owned().into());
    [Some(credential), escaped, with_slashes, unescaped].into_iter().flatten()
}

fn credentials<'a>(
    destination: &'a Destination,
    script: Option<&'a Transformed>,
) -> impl Iterator<Item = Cow<'a, str>> {
    let secrets = destination.secret.iter().chain(destination.old_secrets.iter().map(|old| &old.secret));
    let secrets = secrets.map(|secret| secret.expose().trim_start_matches("whsec_").trim_end_matches('='));
    let by_script = script.into_iter().flat_map(|script| &script.headers);
    let by_script = by_script.filter(|(name, _)| !name.eq_ignore_ascii_case("content-type"));
    let values =
        destination.headers.iter().chain(by_script).map(|(name, value)| (name, value.expose().trim()));
    let values = values.filter(|(name, value)| !is_plain_word(name, value)).map(|(_, value)| value);
    // `Bearer TOKEN` may come back without its first word.
    let values = values.flat_map(|value| [value, value.split_once(' ').unwrap_or_default().1]);
    let in_url = destination.target.chat_credential().into_iter().flat_map(|path| path.split('/'));
    let in_auth = (destination.auth.iter())
        .flat_map(|auth| auth.secrets().map(|(_, secret)| secret.expose()).chain(auth.key_as_username()));
    let urls = destination.target.expose().into_iter().chain(script.and_then(|script| script.url.as_ref()));
    let in_script = destination.transformation.iter().flat_map(|script| keys_in(script.expose()));
    let in_path =
        script.and_then(|script| script.url.as_ref()).into_iter().flat_map(|url| url.path().split('/'));
    let own_path = destination.target.expose().map_or("", Url::path);
    secrets
        .chain(in_path.filter(move |part| looks_like_a_key(part) && !own_path.contains(part)))
        .chain(values)
        .chain(in_url)
        .chain(in_auth)
        .chain(in_script)
        .map(Cow::from)
        .chain(urls.flat_map(query_values))
}

fn looks_like_a_key(word: &str) -> bool {
    word.len() > LONGEST_WORD && word.contains(|c: char| c.is_ascii_digit())
}

/// Wherever in the request the script may have put them.
fn keys_in(script: &str) -> impl Iterator<Item = &str> {
    let words = script.split(|c: char| !c.is_ascii_alphanumeric() && !"-_+/".contains(c));
    words.filter(|word| looks_like_a_key(word)).take(MOST_KEYS_IN_A_SCRIPT)
}

/// Each as it was sent, and decoded. A key may also stand there with no name.
fn query_values(url: &Url) -> impl Iterator<Item = Cow<'_, str>> {
    let pairs =
        url.query().unwrap_or_default().split('&').map(|pair| pair.split_once('=').unwrap_or(("", pair)));
    pairs.filter(|(name, value)| !is_plain_word(name, value)).flat_map(|(_, value)| {
        let decoded = percent_decode_str(value).decode_utf8_lossy();
        [value.into(), decoded.replace('+', " ").into(), decoded]
    })
}

/// Such as `X-Environment: production`. Removing that word from replies would hide nothing but their meaning.
fn is_plain_word(name: &str, value: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_letter =
        |(place, byte): (usize, u8)| byte.is_ascii_lowercase() || place == 0 && byte.is_ascii_uppercase();
    value.len() <= LONGEST_WORD
        && value.bytes().enumerate().all(is_letter)
        && !SECRET_NAMES.iter().any(|part| name.contains(part))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{destination::Kind, id::TeamId, target::Target, time::Time};
    use proptest::prelude::*;

    fn excerpt(body: &[u8], destination: &Destination) -> Option<String> {
        super::excerpt(body, destination, None, &[])
    }

    fn destination(kind: Kind, url: &str) -> Destination {
        Destination::new(TeamId::OPERATOR, "test", Target::parse(kind, url, false).unwrap(), Time::EPOCH)
    }

    #[test]
    fn repairs_and_cuts_any_bytes() {
        let webhook = destination(Kind::Webhook, "https://example.com/");
        assert_eq!(excerpt(b"", &webhook), None);
        assert_eq!(excerpt(b"\xff\x00\x1bok\n", &webhook).unwrap(), "\u{fffd}\u{fffd}\u{fffd}ok\n");
        assert_eq!(excerpt("한".repeat(5000).as_bytes(), &webhook).unwrap(), "한".repeat(1365));
    }

    #[test]
    fn removes_credentials_even_across_the_cut() {
        let mut webhook = destination(Kind::Webhook, "https://example.com/");
        webhook.headers.insert("authorization".into(), "Bearer a/b\"cdefgh".into());
        assert_eq!(excerpt(br#"{"token":"a\/b\"cdefgh"}"#, &webhook).unwrap(), r#"{"token":"[redacted]"}"#);
        let straddling = format!("{}a/b\"cdefgh", "-".repeat(4090));
        assert!(excerpt(straddling.as_bytes(), &webhook).unwrap().ends_with("-[redac"));

        let slack = destination(Kind::Slack, "https://hooks.slack.com/services/T01/B01/tokentoken");
        assert_eq!(
            excerpt(b"no /services/T01/B01/tokentoken", &slack).unwrap(),
            "no /services/T01/B01/[redacted]"
        );
    }

    #[test]
    fn removes_credentials_that_come_back_inside_a_url() {
        let mut webhook = destination(Kind::Webhook, "https://example.com/in?code=a%2Fb+cdef==");
        webhook.headers.insert("x-key".into(), "100%41/secret".into());
        for (reply, kept) in [
            ("/login?next=%2fin%3fcode%3da%252Fb%2bcdef%3d%3d", "/login?next=/in?code=[redacted]"),
            ("a/b%2Bcdef%3D%3D 100%41/secret", "[redacted] [redacted]"),
            ("100%2541%2Fsecret", "[redacted]"),
            ("/login?next=%2Fin", "/login?next=%2Fin"),
        ] {
            assert_eq!(excerpt(reply.as_bytes(), &webhook).unwrap(), kept);
        }
    }

    #[test]
    fn removes_a_key_that_a_script_put_into_the_path() {
        let webhook = destination(Kind::Webhook, "https://example.com/release-2026-01");
        let url = "https://example.com/release-2026-01/bot123456:AAsecretKey/send";
        let script = Transformed { url: url.parse().ok(), ..Transformed::default() };
        let kept = super::excerpt(url.as_bytes(), &webhook, Some(&script), &[]);
        assert_eq!(kept.unwrap(), "https://example.com/release-2026-01/[redacted]/send");
    }

    #[test]
    fn a_plain_word_stays_unless_its_header_is_named_as_a_credential() {
        let mut webhook = destination(Kind::Webhook, "https://example.com/");
        let headers = [("X-Env", "production"), ("X-Api-Key", "swordfish"), ("X-Shop", "s3cr3t")];
        webhook.headers.extend(headers.map(|(name, value)| (name.into(), value.into())));
        let kept = excerpt(b"production is down: swordfish s3cr3t", &webhook);
        assert_eq!(kept.unwrap(), "production is down: [redacted] [redacted]");
    }

    fn with_headers(values: &[String]) -> Destination {
        let mut webhook = destination(Kind::Webhook, "https://example.com/");
        webhook
            .headers
            .extend(values.iter().enumerate().map(|(n, value)| (format!("key-{n}"), value.as_str().into())));
        webhook
    }

    #[test]
    fn a_credential_cut_off_by_the_end_of_the_body_does_not_move_into_view() {
        let values = ["a", "b", "c", "d", "e"].map(|letter| letter.repeat(4000));
        let kept = excerpt(&values.concat().as_bytes()[..16 << 10], &with_headers(&values));
        assert_eq!(kept.unwrap(), "[redacted][redacted]");
    }

    #[test]
    fn credentials_made_to_overlap_hide_the_whole_reply() {
        let values: Vec<_> = (4000..4020).map(|length| "a".repeat(length)).collect();
        assert_eq!(excerpt(&[b'a'; 16 << 10], &with_headers(&values)).unwrap(), REDACTED);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..crate::model::seeded() })]

        /// The credentials are made of pieces of the marker, so a second pass would find them in it.
        #[test]
        fn redaction_is_one_bounded_pass(
            values in proptest::collection::vec("(reda|cted|dact|x\"/y){1,3}", 1..20),
            piece in "(reda|cted|dact|x\"/y|x\\\\\"/y|한| ){1,8}",
            times in 1..600_usize,
        ) {
            let (text, webhook) = (piece.repeat(times), with_headers(&values));
            let credentials = echoed(&text, credentials(&webhook, None));
            let redacted = redact(&text, &credentials).unwrap();
            prop_assert!(redacted.len() <= 2 * MOST_BYTES + REDACTED.len());
            for kept in redacted.split(REDACTED) {
                prop_assert!(text.contains(kept) && !credentials.iter().any(|credential| kept.contains(&**credential)));
            }
            prop_assert!(values.iter().all(|value| !text.contains(value) || credentials.contains(&value.into())));
        }
    }
}
