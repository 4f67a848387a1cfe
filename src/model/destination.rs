//! Where a team's events go, and the rules for its fields.
use super::event::check_type;
use super::id::{DestinationId, Id, TeamId};
use super::invalid::{Invalid, check_text};
use super::retry::RetryPolicy;
use super::secret::SigningSecret;
use super::target::Target;
use super::time::Time;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Duration;
use strum::{EnumString, IntoStaticStr};
use utoipa::ToSchema;

const MAX_NAME: usize = 64;
const MAX_EXTERNAL_ID: usize = 255;
const MAX_EVENT_TYPES: usize = 256;
const MAX_HEADERS: usize = 20;
const MAX_HEADER_BYTES: usize = 4096;
const MAX_SECRET: usize = 1024;
const MIN_KEY_BYTES: usize = 16;
const MAX_RATE_LIMIT: u32 = 100_000;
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, EnumString, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Webhook,
    Slack,
    Discord,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, EnumString, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    Standard,
    Nn,
    Svix,
}

/// The shape of a request on the wire: a webhook's format, or a chat service's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Shape {
    Standard,
    Nn,
    Svix,
    Slack,
    Discord,
}

#[derive(Clone, Debug)]
pub struct Destination {
    pub id: DestinationId,
    pub team_id: TeamId,
    pub name: String,
    pub target: Target,
    pub created_at: Time,
    pub external_id: Option<String>,
    pub event_types: Option<Vec<String>>,
    /// Unset means `standard`. Another default is written here at creation, so that changing it breaks no receiver.
    pub format: Option<Format>,
    pub retry: Option<RetryPolicy>,
    pub rate_limit: Option<u32>,
    pub headers: BTreeMap<String, SecretString>,
    /// Only kind `webhook` has one.
    pub secret: Option<SigningSecret>,
    /// The secret before the last rotation, and when it stops signing.
    pub previous_secret: Option<(SigningSecret, Time)>,
    pub disabled: bool,
    /// Set when Outhook disabled it, rather than a person.
    pub disabled_reason: Option<String>,
    /// A 429 asked for quiet until then.
    pub held_until: Option<Time>,
    /// When the present unbroken run of failures began.
    pub failing_since: Option<Time>,
}

impl Destination {
    /// A destination with no optional field set, and a new secret if its kind signs.
    pub fn new(team_id: TeamId, name: &str, target: Target, now: Time) -> Self {
        Self {
            id: DestinationId::new(now),
            team_id,
            name: name.trim().into(),
            secret: (target.kind() == Kind::Webhook).then(SigningSecret::generate),
            target,
            created_at: now,
            external_id: None,
            event_types: None,
            format: None,
            retry: None,
            rate_limit: None,
            headers: BTreeMap::new(),
            previous_secret: None,
            disabled: false,
            disabled_reason: None,
            held_until: None,
            failing_since: None,
        }
    }

    pub fn kind(&self) -> Kind {
        self.target.kind()
    }

    pub fn shape(&self) -> Shape {
        match (self.kind(), self.format) {
            (Kind::Slack, _) => Shape::Slack,
            (Kind::Discord, _) => Shape::Discord,
            (Kind::Webhook, None | Some(Format::Standard)) => Shape::Standard,
            (Kind::Webhook, Some(Format::Nn)) => Shape::Nn,
            (Kind::Webhook, Some(Format::Svix)) => Shape::Svix,
        }
    }

    pub fn retry_policy(&self) -> RetryPolicy {
        let default = if self.shape() == Shape::Nn { RetryPolicy::Stepped } else { RetryPolicy::Exponential };
        self.retry.unwrap_or(default)
    }

    /// The secrets that sign a request at `now`, newest first. Format `nn` has room for one.
    pub fn signing_secrets(&self, now: Time) -> impl Iterator<Item = &SigningSecret> {
        let overlapping = |(_, until): &&(_, Time)| now < *until && self.shape() != Shape::Nn;
        self.secret.iter().chain(self.previous_secret.as_ref().filter(overlapping).map(|(secret, _)| secret))
    }

    pub fn rotate(&mut self, secret: SigningSecret, overlap: Duration, now: Time) {
        let is_repeat = self.secret.as_ref().is_some_and(|current| current.expose() == secret.expose());
        let replaced = self.secret.replace(secret);
        // A rotation sent twice must not push out the secret that receivers still hold.
        let still_signing = self.previous_secret.take().filter(|(_, until)| now < *until);
        let old = if is_repeat { still_signing.map(|(previous, _)| previous) } else { replaced };
        let overlaps = !overlap.is_zero() && self.shape() != Shape::Nn;
        self.previous_secret = old.filter(|_| overlaps).map(|old| (old, now + overlap));
    }

    /// A person's choice. Enabling starts a run of failures afresh, or its length would disable it again at once.
    pub fn set_disabled(&mut self, disabled: bool, now: Time) {
        if self.disabled && !disabled {
            self.disabled_reason = None;
            self.failing_since = self.failing_since.and(Some(now));
        }
        self.disabled = disabled;
    }

    /// Header values are credentials for one origin, so they do not follow the URL to another.
    /// Nor does what the old URL answered count against a new one.
    pub fn retarget(&mut self, target: Target, now: Time) {
        if target.expose() != self.target.expose() {
            self.held_until = None;
            self.failing_since = self.failing_since.and(Some(now));
        }
        if target.expose().origin() != self.target.expose().origin() {
            self.headers.clear();
        }
        self.target = target;
    }

    /// Checks the fields together, as a create or a change leaves them. `header_prefix` is format `nn`'s.
    pub fn check(&self, header_prefix: &str) -> Result<(), Invalid> {
        check_text("name", &self.name, MAX_NAME)?;
        if let Some(external_id) = &self.external_id {
            check_text("external_id", external_id, MAX_EXTERNAL_ID)?;
        }
        if let Some(patterns) = &self.event_types {
            check_event_types(patterns)?;
        }
        if self.rate_limit.is_some_and(|rate| !(1..=MAX_RATE_LIMIT).contains(&rate)) {
            let fix = format!("set rate_limit between 1 and {MAX_RATE_LIMIT} requests a second");
            return Err(Invalid::new("rate_limit", "rate-limit-range", fix));
        }
        let webhook_only = [
            ("format", self.format.is_some()),
            ("secret", self.secret.is_some()),
            ("headers", !self.headers.is_empty()),
        ];
        match webhook_only.iter().find(|(_, is_set)| *is_set && self.kind() != Kind::Webhook) {
            Some((field, _)) => Err(Invalid::new(
                *field,
                "webhook-only",
                format!("leave out {field}: only kind webhook takes it"),
            )),
            None => check_headers(&self.headers, header_prefix).and_then(|()| self.check_secret(1)),
        }
    }

    /// The stricter rule for a secret that a caller has just brought. An imported one may have any length.
    pub fn check_brought_secret(&self) -> Result<(), Invalid> {
        if let Some(secret) = &self.secret {
            check_text("secret", secret.expose(), MAX_SECRET)?;
        }
        self.check_secret(MIN_KEY_BYTES)
    }

    fn check_secret(&self, min_key_bytes: usize) -> Result<(), Invalid> {
        let has_key =
            |secret: &SigningSecret| secret.decoded_key().is_some_and(|key| key.len() >= min_key_bytes);
        if self.shape() == Shape::Nn || self.secret.as_ref().is_none_or(has_key) {
            return Ok(());
        }
        let fix =
            format!("this format needs a secret of whsec_ and the base64 of at least {MIN_KEY_BYTES} bytes");
        Err(Invalid::new("secret", "secret-malformed", fix))
    }
}

fn check_event_types(patterns: &[String]) -> Result<(), Invalid> {
    let is_pattern = |pattern: &String| check_type("", pattern.strip_suffix(".*").unwrap_or(pattern)).is_ok();
    if (1..=MAX_EVENT_TYPES).contains(&patterns.len()) && patterns.iter().all(is_pattern) {
        return Ok(());
    }
    let fix = format!("list 1 to {MAX_EVENT_TYPES} event types such as order.paid, or prefixes such as vm.*");
    Err(Invalid::new("event_types", "event-types-malformed", fix))
}

fn check_headers(headers: &BTreeMap<String, SecretString>, header_prefix: &str) -> Result<(), Invalid> {
    let refuse = |reason, fix: String| Err(Invalid::new("headers", reason, fix));
    if headers.len() > MAX_HEADERS {
        return refuse("headers-too-many", format!("give at most {MAX_HEADERS} headers"));
    }
    let own_prefix = format!("{}-", header_prefix.to_ascii_lowercase());
    let mut seen = Vec::new();
    for (name, value) in headers {
        let Some(name) = name.parse::<hyper::header::HeaderName>().ok().filter(|_| name.len() <= 255) else {
            return refuse("header-malformed", "write each header name with letters, digits and -".into());
        };
        let mut prefixes = RESERVED_HEADER_PREFIXES.into_iter().chain([own_prefix.as_str()]);
        if RESERVED_HEADERS.contains(&name.as_str()) || prefixes.any(|p| name.as_str().starts_with(p)) {
            return refuse(
                "header-reserved",
                format!("remove {name}: it is for signing, framing or proxies"),
            );
        }
        let value = value.expose_secret();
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
