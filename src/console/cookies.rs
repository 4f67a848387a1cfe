//! The console's cookies.
use crate::service::Service;
use crate::service::tenancy::sessions::SESSION_LIFE;
use axum::http::header::COOKIE;
use axum::http::{HeaderMap, HeaderValue};
use std::time::Duration;

pub struct Cookie {
    name: &'static str,
    life: Duration,
}

pub const SESSION: Cookie = Cookie { name: "outhook_session", life: SESSION_LIFE };
pub const FRAME: Cookie = Cookie { name: "outhook_frame", life: SESSION_LIFE };
/// Outlasts every session that was begun under it.
pub const BROWSER: Cookie = Cookie { name: "outhook_browser", life: SESSION_LIFE.saturating_mul(2) };
pub const LANGUAGE: Cookie = Cookie { name: "outhook_language", life: Duration::from_hours(365 * 24) };

/// Works on bytes, since the platform's other cookies on this domain need not be ASCII.
pub fn read<'a>(headers: &'a HeaderMap, cookie: &Cookie) -> Option<&'a str> {
    let pairs = headers.get_all(COOKIE).iter().flat_map(|header| header.as_bytes().split(|b| *b == b';'));
    let value = |pair| str::from_utf8(pair).ok()?.trim().strip_prefix(cookie.name)?.strip_prefix('=');
    pairs.filter_map(value).find(|value| !value.is_empty())
}

pub fn write(service: &Service, cookie: &Cookie, value: &str) -> HeaderValue {
    let secure = if service.settings().public_url.scheme() == "https" { "; Secure" } else { "" };
    header(cookie, value, &path(service), &format!("SameSite=Lax{secure}"))
}

/// The path of the whole console.
pub fn path(service: &Service) -> String {
    format!("{}/console", service.settings().path_prefix())
}

/// For the pages under `path` alone. Most browsers keep a partitioned cookie even where they block third parties'.
pub fn write_in_frame(cookie: &Cookie, path: &str, value: &str) -> HeaderValue {
    header(cookie, value, path, "SameSite=None; Secure; Partitioned")
}

fn header(Cookie { name, life }: &Cookie, value: &str, path: &str, reach: &str) -> HeaderValue {
    format!("{name}={value}; Path={path}; Max-Age={}; HttpOnly; {reach}", life.as_secs())
        .try_into()
        .expect("tokens, language codes and parsed paths fit a header")
}
