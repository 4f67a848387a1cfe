//! The headers that a failed attempt keeps, without the values that are credentials.
use crate::model::attempt::KeptHeaders;
use crate::model::credential::Credential;
use crate::model::destination::Destination;
use crate::model::exchange::{MOST_HEAD_BYTES, Reply, Request};
use crate::model::format::{Format, Placeholder};
use crate::model::headers::TEST_HEADER;
use crate::model::transformation::Transformed;
use std::collections::BTreeMap;
use url::Position;

/// Only an operator's own format can come near this. Later values are left out.
const MOST_NOTED_BYTES: usize = 8 << 10;
const USUAL_BYTES: usize = 384;
/// SHA-1 in base64 has 27 characters, and a time in milliseconds 13.
const SHORTEST_DIGEST: usize = 20;

/// A line for each header. The request is freed before its outcome is known, so this is one cheap copy.
pub fn note(request: &Request, to: &Destination, script: Option<&Transformed>) -> String {
    let is_credential = |name: &str| {
        let mut own = to.headers.keys().chain(script.into_iter().flat_map(|script| script.headers.keys()));
        let is = |other: &str| name.eq_ignore_ascii_case(other);
        own.any(|own| is(own)) && !is(TEST_HEADER)
            || to.auth.is_some() && (is("authorization") || is("x-amz-security-token"))
    };
    let mut lines = String::with_capacity(USUAL_BYTES);
    let host = &request.url[Position::BeforeHost..Position::AfterPort];
    lines.extend(["Host:", host, "\nContent-Length:", &request.body.len().to_string()]);
    for (name, value) in request.headers() {
        lines.extend(["\n", name]);
        if !is_credential(name) && lines.len() + value.len() <= MOST_NOTED_BYTES {
            lines.extend([":", value]);
        }
    }
    lines
}

/// The signatures among what was [`note`]d, if `reply` is long enough to echo one. Not all its readers may see them.
pub fn digests(noted: &str, format: &Format, reply: &Reply) -> Vec<Credential> {
    if reply.head.len() + reply.body.len() < SHORTEST_DIGEST {
        return Vec::new();
    }
    let values = read(noted).filter(|(name, _)| holds(format, name, Placeholder::Signatures));
    let is_gap = |c: char| !c.is_ascii_alphanumeric() && !"+/".contains(c);
    let words = values.flat_map(|(_, value)| value.unwrap_or_default().split(is_gap));
    words.filter(|word| word.len() >= SHORTEST_DIGEST).map(Into::into).collect()
}

/// `head` has the reply's headers, a line each, and no credential.
pub fn kept(noted: &str, format: &Format, head: Option<&str>) -> KeptHeaders {
    let mut kept = KeptHeaders { response: head.map(of_reply), ..KeptHeaders::default() };
    for (name, value) in read(noted) {
        // A URL often holds a key.
        let value = value.filter(|_| !holds(format, name, Placeholder::Url));
        kept.request.insert(name.into(), value.map(Into::into));
        kept.signatures.extend(holds(format, name, Placeholder::Signatures).then(|| name.into()));
    }
    kept
}

fn read(noted: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    noted.lines().map(|line| line.split_once(':').map_or((line, None), |(name, value)| (name, Some(value))))
}

fn holds(format: &Format, name: &str, placeholder: Placeholder) -> bool {
    let standard = format.definition.also_standard.then(Format::standard);
    let mut all = [format].into_iter().chain(standard).flat_map(|format| &format.headers);
    // S3 carries the format's headers as metadata.
    let names = [name, name.strip_prefix("x-amz-meta-").unwrap_or(name)];
    all.any(|(own, value)| names.iter().any(|it| it.eq_ignore_ascii_case(own)) && value.has(placeholder))
}

fn of_reply(head: &str) -> BTreeMap<String, String> {
    let (mut headers, mut room) = (BTreeMap::<_, String>::new(), MOST_HEAD_BYTES);
    for (name, value) in head.lines().filter_map(|line| line.split_once(':')) {
        let Some(left) = room.checked_sub(name.len() + value.len() + 2) else { continue };
        room = left;
        let joined = headers.entry(name.trim().to_ascii_lowercase()).or_default();
        joined.extend([if joined.is_empty() { "" } else { ", " }, value.trim()]);
    }
    headers
}
