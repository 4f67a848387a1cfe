//! The console's two cookies.
use crate::service::Service;
use crate::service::sessions::SESSION_LIFE;
use axum::http::header::COOKIE;
use axum::http::{HeaderMap, HeaderValue};
use std::time::Duration;

pub struct Cookie {
    name: &'static str,
    life: Duration,
}

pub const SESSION: Cookie = Cookie { name: "outhook_session", life: SESSION_LIFE };
pub const LANGUAGE: Cookie = Cookie { name: "outhook_language", life: Duration::from_hours(365 * 24) };

/// Works on bytes, since the platform's other cookies on this domain need not be ASCII.
pub fn read<'a>(headers: &'a HeaderMap, cookie: &Cookie) -> Option<&'a str> {
    let pairs = headers.get_all(COOKIE).iter().flat_map(|header| header.as_bytes().split(|b| *b == b';'));
    let value = |pair| str::from_utf8(pair).ok()?.trim().strip_prefix(cookie.name)?.strip_prefix('=');
    pairs.filter_map(value).find(|value| !value.is_empty())
}

pub fn write(service: &Service, Cookie { name, life }: &Cookie, value: &str) -> HeaderValue {
    let secure = if service.settings().public_url.scheme() == "https" { "; Secure" } else { "" };
    format!("{name}={value}; Path=/console; Max-Age={}; HttpOnly; SameSite=Lax{secure}", life.as_secs())
        .try_into()
        .expect("tokens and language codes fit a header")
}
