//! A request to a destination, and what is kept of its reply.
use super::transformation::Method;
use hyper::StatusCode;
use std::borrow::Cow;
use url::{Position, Url};

/// How much is kept of a refusal's headers.
pub const MOST_HEAD_BYTES: usize = 2 << 10;

/// The other headers of a 2xx are dropped as they are read.
pub const KEPT_HEADERS: [&str; 8] = [
    "content-encoding",
    "content-type",
    "location",
    "proxy-authenticate",
    "retry-after",
    "x-ratelimit-remaining",
    "x-ratelimit-reset-after",
    "x-ratelimit-scope",
];

/// Borrows what it can, so that long custom headers are not copied for each request.
/// The URL and headers hold credentials, so there is no `Debug`.
#[derive(Clone)]
pub struct Request<'a> {
    pub method: Method,
    pub url: &'a Url,
    /// The path and query.
    pub path: Cow<'a, str>,
    headers: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    pub body: Vec<u8>,
}

impl<'a> Request<'a> {
    pub fn new(url: &'a Url, body: Vec<u8>) -> Self {
        let path = url[Position::BeforePath..Position::AfterQuery].into();
        Self { method: Method::Post, url, path, headers: Vec::with_capacity(8), body }
    }

    /// The name is sent as it is spelled here. It replaces an earlier header of that name in any letter case.
    pub fn set_header(&mut self, name: impl Into<Cow<'a, str>>, value: impl Into<Cow<'a, str>>) {
        let name = name.into();
        self.headers.retain(|(other, _)| !other.eq_ignore_ascii_case(&name));
        self.headers.push((name, value.into()));
    }

    /// False if a header holds a control character, with which it could end its line and start another.
    pub fn is_well_formed(&self) -> bool {
        // Without an early exit, the compiler checks many bytes at a time.
        let has_control = |text: &str| text.bytes().fold(false, |found, b| found | b.is_ascii_control());
        !self.headers.iter().any(|(name, value)| has_control(name) || has_control(value))
    }

    pub fn headers(&self) -> &[(Cow<'a, str>, Cow<'a, str>)] {
        &self.headers
    }
}

pub struct Reply {
    pub status: StatusCode,
    pub kept_headers: [Option<Box<str>>; KEPT_HEADERS.len()],
    /// Those headers of a refusal that fit, a line each. None is cut, which could leave half a credential.
    pub head: String,
    /// As much of its start as came soon enough.
    pub body: Vec<u8>,
}

impl Reply {
    /// The first header of this name, which must be one of [`KEPT_HEADERS`].
    pub fn header(&self, name: &str) -> Option<&str> {
        self.kept_headers[KEPT_HEADERS.iter().position(|kept| *kept == name)?].as_deref()
    }
}
