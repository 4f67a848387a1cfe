//! The rules for the request headers of a destination, a script and a format.
use super::credential::Credential;
use super::invalid::{Invalid, ensure, is_printable};
use std::collections::BTreeMap;

/// Marks a test that has the type of a real event.
pub const TEST_HEADER: &str = "webhook-test";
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

/// `added` are the names that the format sets besides.
pub fn check_format_header_names<'a>(
    names: impl ExactSizeIterator<Item = &'a String>,
    added: &[&str],
) -> Result<(), Invalid> {
    let is_reserved = |name: &str| {
        RESERVED_HEADERS.contains(&name)
            || added.contains(&name)
            || name.starts_with("proxy-")
            || name == TEST_HEADER
    };
    check_names(names, is_reserved)
}

/// `exempt` is a reserved name that may be set all the same.
pub fn check_headers(
    headers: &BTreeMap<String, Credential>,
    header_prefix: &str,
    exempt: Option<&str>,
) -> Result<(), Invalid> {
    let own_prefix = format!("{}-", header_prefix.to_ascii_lowercase());
    check_names(headers.keys(), |name| {
        let mut prefixes = RESERVED_HEADER_PREFIXES.into_iter().chain([own_prefix.as_str()]);
        RESERVED_HEADERS.contains(&name) && exempt != Some(name) || prefixes.any(|p| name.starts_with(p))
    })?;

    headers.iter().find(|(_, value)| !is_printable(value.expose(), MAX_HEADER_BYTES)).map_or(
        Ok(()),
        |(name, _)| {
            let fix = format!("give {} at most 4,096 printable ASCII characters", name.to_ascii_lowercase());
            Err(Invalid::new("headers", "header-malformed", fix))
        },
    )
}

/// `is_reserved` is asked in lower case.
fn check_names<'a>(
    names: impl ExactSizeIterator<Item = &'a String>,
    is_reserved: impl Fn(&str) -> bool,
) -> Result<(), Invalid> {
    let fix = format_args!("give at most {MAX_HEADERS} headers");
    ensure(names.len() <= MAX_HEADERS, "headers", "headers-too-many", fix)?;
    let mut seen = Vec::new();
    for name in names {
        let Some(name) = name.parse::<hyper::header::HeaderName>().ok().filter(|_| name.len() <= 255) else {
            let fix = "write each header name with letters, digits and -";
            return Err(Invalid::new("headers", "header-malformed", fix));
        };
        let fix = format_args!("remove {name}: it is for signing, framing or proxies");
        ensure(!is_reserved(name.as_str()), "headers", "header-reserved", fix)?;
        let fix = format_args!("give {name} once; letter case does not count");
        ensure(!seen.contains(&name), "headers", "header-malformed", fix)?;
        seen.push(name);
    }
    Ok(())
}
