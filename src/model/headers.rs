//! The rules for a destination's extra request headers.
use super::credential::Credential;
use super::invalid::Invalid;
use std::collections::BTreeMap;

const MAX_HEADERS: usize = 20;
const MAX_HEADER_BYTES: usize = 4096;
const RESERVED_HEADER_PREFIXES: [&str; 3] = ["webhook-", "svix-", "proxy-"];
const RESERVED_HEADERS: [&str; 18] = [
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "expect",
    "forwarded",
    "host",
    "http2-settings",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "via",
    "x-forwarded-for",
    "x-forwarded-host",
    "x-forwarded-proto",
    "x-real-ip",
];

pub fn check_headers(headers: &BTreeMap<String, Credential>, header_prefix: &str) -> Result<(), Invalid> {
    check(headers, header_prefix, None)
}

/// A script may send a body that is not JSON, and so say what it is.
pub fn check_script_headers(
    headers: &BTreeMap<String, Credential>,
    header_prefix: &str,
) -> Result<(), Invalid> {
    check(headers, header_prefix, Some("content-type"))
}

fn check(
    headers: &BTreeMap<String, Credential>,
    header_prefix: &str,
    exempt: Option<&str>,
) -> Result<(), Invalid> {
    let refuse = |reason, fix: String| Err(Invalid::new("headers", reason, fix));
    if headers.len() > MAX_HEADERS {
        return refuse("headers-too-many", format!("give at most {MAX_HEADERS} headers"));
    }
    let own_prefix = format!("{}-", header_prefix.to_ascii_lowercase());
    let mut seen = Vec::new();
    for (name, value) in headers {
        let value = value.expose();
        let Some(name) = name.parse::<hyper::header::HeaderName>().ok().filter(|_| name.len() <= 255) else {
            return refuse("header-malformed", "write each header name with letters, digits and -".into());
        };
        let mut prefixes = RESERVED_HEADER_PREFIXES.into_iter().chain([own_prefix.as_str()]);
        let is_reserved = RESERVED_HEADERS.contains(&name.as_str()) && exempt != Some(name.as_str());
        if is_reserved || prefixes.any(|p| name.as_str().starts_with(p)) {
            return refuse(
                "header-reserved",
                format!("remove {name}: it is for signing, framing or proxies"),
            );
        }
        if value.len() > MAX_HEADER_BYTES || !value.bytes().all(|b| b == b' ' || b.is_ascii_graphic()) {
            return refuse(
                "header-malformed",
                format!("give {name} at most 4,096 printable ASCII characters"),
            );
        }
        if seen.contains(&name) {
            return refuse("header-malformed", format!("give {name} once; letter case does not count"));
        }
        seen.push(name);
    }
    Ok(())
}
