//! Where a team's events go, and the rules for its fields.
use super::auth::Auth;
use super::aws;
use super::credential::{Credential, MASK};
use super::event::check_type;
use super::filter::Filter;
use super::format::{Format, FormatName};
use super::headers::check_headers;
use super::id::{DestinationId, FormatId, Id, MAX_EXTERNAL_ID, TeamId};
use super::invalid::{Invalid, check_text, ensure};
pub use super::kinds::{Field, Kind, Pace};
use super::labels::{check_channels, check_metadata};
use super::options::with_options;
use super::retry::{Retry, RetryPolicy};
use super::secret::{KeyType, MAX_OLD_SECRETS, OldSecret, SigningSecret};
use super::target::Target;
use super::time::Time;
use super::time_span::TimeSpan;
use super::tls::Tls;
use super::token::{Token, TokenHash};
use super::transformation::check_script;
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;
use strum::{EnumString, IntoStaticStr};
use utoipa::ToSchema;

pub const MAX_NAME: usize = 64;
const MAX_EVENT_TYPES: usize = 256;
pub const MAX_DESCRIPTION: usize = 1024;
const MAX_SECRET: usize = 1024;
const MAX_RATE_LIMIT: u32 = 100_000;
/// With less, a receiver that hangs would seem to have answered promptly.
const MIN_TIMEOUT: Duration = Duration::from_secs(1);
pub const MAX_TIMEOUT: Duration = Duration::from_secs(60);

/// The ways of disabling a destination that follow Svix, where it misses the events that come meanwhile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DisabledThrough {
    SvixApi,
    Import,
}

/// How a request's body was written, which is all that it takes to write it again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    BuiltIn(FormatName),
    Chat(Kind),
    /// By ID, since its name may be a kind's too, or be given to another. With the team's external ID as it was
    /// then, if the format uses it.
    Own(FormatId, Option<Arc<str>>),
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn(name) => f.write_str(name.as_str()),
            Self::Chat(kind) => f.write_str(kind.into()),
            Self::Own(id, None) => write!(f, "own:{id}"),
            Self::Own(id, Some(team)) => write!(f, "own:{id}:{team}"),
        }
    }
}

impl FromStr for Shape {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let mut parts = text.splitn(3, ':').skip(1);
        if let Some(id) = parts.next() {
            return Ok(Self::Own(id.parse().map_err(drop)?, parts.next().map(Into::into)));
        }
        let built_in = text.parse().ok().filter(|name: &FormatName| name.is_built_in());
        built_in.map(Self::BuiltIn).or_else(|| text.parse().ok().map(Self::Chat)).ok_or(())
    }
}

macro_rules! destination {
    ($($(#[$doc:meta])* $option:ident: $type:ty [$($schema:tt)*],)*) => {
        #[derive(Clone, Debug)]
        pub struct Destination {
            pub id: DestinationId,
            pub team_id: TeamId,
            pub name: String,
            pub target: Target,
            /// The API's `target`: the bus or stream at that URL.
            pub target_name: Option<String>,
            /// Rises when its URL changes, so that an attempt can name a URL without holding it.
            pub url_number: u32,
            /// It was imported from the old spend webhook, whose receiver has to be changed.
            pub was_spend_webhook: bool,
            pub created_at: Time,
            /// When a caller last changed it.
            pub updated_at: Time,
            $($(#[$doc])* pub $option: $type,)*
            /// What `format` names, unless that is built in.
            pub own_format: Option<Arc<Format>>,
            /// Read only for a format that uses it.
            pub team_external_id: Option<Arc<str>>,
            /// JavaScript that changes each request. It often holds a key.
            pub transformation: Option<Credential>,
            /// A script that was switched off through Svix's API, which can switch it on again.
            pub disabled_transformation: Option<Credential>,
            pub headers: BTreeMap<String, Credential>,
            pub auth: Option<Auth>,
            pub tls: Option<Arc<Tls>>,
            /// Only a kind that signs has one.
            pub secret: Option<SigningSecret>,
            /// `secret` is the one that an import gave it, so a later import may replace it.
            pub has_imported_secret: bool,
            /// Newest first. Those that have stopped signing stay until the next rotation.
            pub old_secrets: Vec<OldSecret>,
            /// Only kind `pull` has one.
            pub token_hash: Option<TokenHash>,
            /// Set when Outhook disabled it, rather than a person.
            pub disabled_reason: Option<String>,
            /// While this is set, no publish names it as a recipient.
            pub disabled_through: Option<DisabledThrough>,
            /// A 429 asked for quiet until then.
            pub held_until: Option<Time>,
            /// When the present unbroken run of failures began.
            pub failing_since: Option<Time>,
            /// Its URL was changed, and has had neither a delivery's attempt nor a test that succeeded.
            pub is_untried: bool,
        }

        impl Destination {
            /// A destination with no option set, and a new secret if its kind signs.
            pub fn new(team_id: TeamId, name: &str, target: Target, now: Time) -> Self {
                Self {
                    id: DestinationId::new(now),
                    team_id,
                    name: name.trim().into(),
                    secret: target.kind().signs().then(SigningSecret::generate),
                    target,
                    target_name: None,
                    url_number: 0,
                    was_spend_webhook: false,
                    created_at: now,
                    updated_at: now,
                    $($option: Default::default(),)*
                    own_format: None,
                    team_external_id: None,
                    transformation: None,
                    disabled_transformation: None,
                    headers: BTreeMap::new(),
                    auth: None,
                    tls: None,
                    has_imported_secret: false,
                    old_secrets: Vec::new(),
                    token_hash: None,
                    disabled_reason: None,
                    disabled_through: None,
                    held_until: None,
                    failing_since: None,
                    is_untried: false,
                }
            }
        }
    };
}
with_options!(destination);

impl Destination {
    /// The `disabled_reason` that `outhook detach` leaves.
    pub const DETACHED: &str = "the operator detached the database, which removed its URL and credentials";

    /// It has lost its URL to `outhook detach`, and stays disabled until it is given one.
    pub fn lacks_url(&self) -> bool {
        !self.is_pulled() && self.target.expose().is_none()
    }

    pub fn kind(&self) -> Kind {
        self.target.kind()
    }

    /// Its receiver fetches the deliveries, so the dispatcher never sends one.
    pub fn is_pulled(&self) -> bool {
        !self.kind().takes(Field::Url)
    }

    /// Masked if it is a credential.
    pub fn shown_url(&self) -> Option<String> {
        self.target.expose().map(|_| self.target.to_string())
    }

    /// Takes out what only those who may change it read.
    pub fn conceal(&mut self) {
        self.target.conceal();
        self.transformation.iter_mut().chain(&mut self.disabled_transformation).for_each(Credential::conceal);
        self.auth.iter_mut().for_each(Auth::conceal);
    }

    /// A token that takes the place of any earlier one. Only kind `pull` gets one.
    pub fn issue_token(&mut self) -> Option<Token> {
        let token = self.is_pulled().then(Token::generate);
        self.token_hash = token.as_ref().map(Token::hash);
        token
    }

    pub fn shape(&self) -> Shape {
        match self.format().id {
            _ if self.kind().is_chat() => Shape::Chat(self.kind()),
            Some(id) => Shape::Own(id, self.team_external_id.clone()),
            None => Shape::BuiltIn(self.format_name()),
        }
    }

    pub fn format_name(&self) -> FormatName {
        self.format.unwrap_or(FormatName::STANDARD)
    }

    pub fn format(&self) -> &Format {
        self.own_format
            .as_deref()
            .or_else(|| Format::built_in(self.format_name()))
            .unwrap_or(Format::standard())
    }

    /// Old secrets that do not suit the new format stop signing. So do private keys, which no receiver holds.
    pub fn set_format(&mut self, name: Option<FormatName>, own: Option<Arc<Format>>) {
        let had_pairs = self.format().quirks.key_pairs.is_some();
        (self.format, self.own_format) = (name, own);
        let mut old_secrets = std::mem::take(&mut self.old_secrets);
        let (format, loses_pairs) = (self.format(), had_pairs && self.format().quirks.key_pairs.is_none());
        old_secrets
            .retain(|old| format.key(&old.secret).is_some() && !(loses_pairs && old.secret.is_private_key()));
        self.old_secrets = old_secrets;
    }

    pub fn key_type(&self) -> KeyType {
        self.secret.as_ref().map(|secret| self.format().key_type(secret)).unwrap_or_default()
    }

    pub fn public_key(&self) -> Option<String> {
        self.secret.as_ref().filter(|_| self.key_type() == KeyType::Ed25519)?.public_key()
    }

    /// The secret, unless it is a private key, which is shown to nobody.
    pub fn shared_secret(&self) -> Option<&str> {
        self.secret.as_ref().filter(|_| self.key_type() == KeyType::Hmac).map(SigningSecret::expose)
    }

    /// What its receiver verifies with.
    pub fn receivers_key(&self) -> Option<String> {
        self.shared_secret().map(Into::into).or_else(|| self.public_key())
    }

    pub fn pace(&self) -> Option<Pace> {
        self.rate_limit.map(Pace::per_second).or(self.kind().row().pace)
    }

    pub fn retry_policy(&self) -> Retry {
        self.retry
            .clone()
            .unwrap_or(Retry::Policy(self.format().quirks.retry.unwrap_or(RetryPolicy::Exponential)))
    }

    pub fn own_timeout(&self) -> Option<Duration> {
        self.timeout.as_ref().map(TimeSpan::duration)
    }

    /// Whether its format has room for more than one signature.
    pub fn can_overlap(&self) -> bool {
        self.format().can_overlap()
    }

    /// The secrets that sign a request at `now`, newest first.
    pub fn signing_secrets(&self, now: Time) -> impl Iterator<Item = &SigningSecret> {
        self.secret.iter().chain(self.overlapping_secrets(now).map(|old| &old.secret))
    }

    /// The old secrets that still sign.
    pub fn overlapping_secrets(&self, now: Time) -> impl Iterator<Item = &OldSecret> {
        self.old_secrets.iter().filter(move |old| now < old.until && self.can_overlap())
    }

    /// `overlap` is for the secret that is replaced. Older ones keep their own ends, as a receiver may hold any of them.
    pub fn rotate(&mut self, secret: SigningSecret, overlap: Duration, now: Time) -> Result<(), Invalid> {
        let until = if self.can_overlap() { now + overlap } else { now };
        let is_new = |other: &SigningSecret| other.expose() != secret.expose();
        let Some(replaced) = self.secret.clone().filter(is_new) else {
            // A rotation that is sent again moves only the end that it set.
            if let Some(last) = self.old_secrets.first_mut().filter(|last| now < last.until) {
                last.until = until;
            }
            return Ok(());
        };
        let mut old_secrets =
            Vec::from_iter(self.overlapping_secrets(now).filter(|old| is_new(&old.secret)).cloned());
        if now < until && old_secrets.len() >= MAX_OLD_SECRETS {
            let room_at = old_secrets.iter().map(|old| old.until).min().unwrap_or(now);
            let fix = format!(
                "{MAX_OLD_SECRETS} old secrets still sign; rotate with no overlap, or after {room_at}"
            );
            return Err(Invalid::new("", "rotation-limit-reached", fix));
        }
        old_secrets.insert(0, OldSecret { secret: replaced, until });
        (self.secret, self.old_secrets, self.has_imported_secret) = (Some(secret), old_secrets, false);
        Ok(())
    }

    /// A person's choice. Enabling starts a run of failures afresh, or its length would disable it again at once;
    /// the store drops one that was never reported.
    /// One that is disabled already stays as it is, since callers send back what they have read.
    pub fn set_disabled(&mut self, disabled: bool, through: Option<DisabledThrough>, now: Time) {
        if self.disabled != disabled {
            self.disabled_through = through.filter(|_| disabled);
        }
        if self.disabled && !disabled {
            self.disabled_reason = None;
            self.failing_since = self.failing_since.and(Some(now));
        }
        self.disabled = disabled;
    }

    /// Header values, `auth` and `tls` are credentials for one origin, so they do not follow the URL to another.
    /// Nor does what the old URL answered count against a new one.
    pub fn retarget(&mut self, target: Target) {
        if target.expose() != self.target.expose() {
            self.url_number += 1;
            (self.held_until, self.failing_since) = (None, None);
        }
        self.ordered |= target.keeps_order() && !self.target.keeps_order();
        if target.origin() != self.target.origin() {
            self.headers.clear();
            (self.auth, self.tls) = (None, None);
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
        let is_rate = self.rate_limit.is_none_or(|rate| (1..=MAX_RATE_LIMIT).contains(&rate));
        let fix = format_args!("set rate_limit between 1 and {MAX_RATE_LIMIT} requests a second");
        ensure(is_rate, "rate_limit", "rate-limit-range", fix)?;
        let is_timeout = self.own_timeout().is_none_or(|own| (MIN_TIMEOUT..=MAX_TIMEOUT).contains(&own));
        ensure(is_timeout, "timeout", "timeout-range", "set timeout between 1s and 60s")?;
        self.channels.as_deref().map_or(Ok(()), check_channels)?;
        self.filter.as_ref().map(Filter::compile).transpose()?;
        self.metadata.as_ref().map_or(Ok(()), check_metadata)?;
        if let Some(description) = self.description.as_ref().filter(|text| !text.is_empty()) {
            check_text("description", description, MAX_DESCRIPTION)?;
        }
        self.disabled_transformation.as_ref().map_or(Ok(()), check_script)?;
        let fix = "give url; this destination has none, and cannot be enabled";
        ensure(self.disabled || !self.lacks_url(), "url", "no-url", fix)?;
        self.check_no_mask()?;
        self.check_kind()?;
        self.region.as_deref().map_or(Ok(()), aws::check_region)?;
        check_headers(&self.headers, header_prefix, None)?;
        self.auth.as_ref().map_or(Ok(()), |auth| auth.check_use(self))?;
        self.check_format()
    }

    pub fn check_format(&self) -> Result<(), Invalid> {
        let format = self.format();
        if let Some(fault) = (self.kind().row().format_fault)(self) {
            return Err(Invalid::new("format", "format-unfit", format!("choose another format: {fault}")));
        }
        format.check_other_headers(self.headers.keys())?;
        if self.auth.is_some() && self.kind().takes(Field::HttpAuth) {
            let fix = "leave out auth: the format sets Authorization";
            ensure(!format.owns_header("authorization"), "auth", "auth-and-header", fix)?;
        }
        self.secret.as_ref().map_or(Ok(()), |secret| format.check_secret(secret, false))
    }

    /// A mask stands for a stored value, so with none behind it there is nothing to keep.
    fn check_no_mask(&self) -> Result<(), Invalid> {
        let scripts = self.transformation.iter().chain(&self.disabled_transformation);
        let mut all = (self.headers.values().map(|value| ("headers", value)))
            .chain(scripts.map(|script| ("transformation", script)))
            .chain(self.auth.iter().flat_map(Auth::secrets).map(|(_, secret)| ("auth", secret)));
        all.find(|(_, value)| value.is_mask()).map_or(Ok(()), |(field, _)| Err(Invalid::mask(field)))
    }

    /// Refuses a field that would mean nothing to this kind.
    fn check_kind(&self) -> Result<(), Invalid> {
        let kind = self.kind();
        if kind.takes(Field::AwsAuth) && !self.lacks_url() {
            let fix = "give auth of type aws, with access_key_id and secret_access_key, or of type aws_role";
            ensure(self.auth.as_ref().is_some_and(Auth::is_for_aws), "auth", "needs-access-key", fix)?;
        }
        if kind.takes(Field::Target) {
            aws::check_target(self.target_name.as_deref().unwrap_or_default())?;
        }
        let given = [
            (Field::Target, self.target_name.is_some()),
            (Field::Region, self.region.is_some()),
            (Field::Format, self.format.is_some()),
            (Field::Secret, self.secret.is_some()),
            (Field::Headers, !self.headers.is_empty()),
            (Field::Tls, self.tls.is_some()),
            (Field::Retry, self.retry.is_some()),
            (Field::Timeout, self.timeout.is_some()),
            (Field::RateLimit, self.rate_limit.is_some()),
        ];
        let misfit = given.into_iter().find(|&(field, is_given)| is_given && !kind.takes(field));
        misfit.map_or(Ok(()), |(field, _)| Err(kind.refuse(field.into())))
    }

    /// The stricter rule for a secret that a caller has just brought. An imported one may have any length.
    pub fn check_brought_secret(&self) -> Result<(), Invalid> {
        let Some(secret) = &self.secret else { return Ok(()) };
        check_text("secret", secret.expose(), MAX_SECRET)?;
        if secret.expose() == MASK {
            return Err(Invalid::mask("secret"));
        }
        self.format().check_secret(secret, true)
    }
}

pub fn check_event_types(patterns: &[String]) -> Result<(), Invalid> {
    let is_pattern = |pattern: &String| check_type("", pattern.strip_suffix(".*").unwrap_or(pattern)).is_ok();
    let is_sound = (1..=MAX_EVENT_TYPES).contains(&patterns.len()) && patterns.iter().all(is_pattern);
    let fix = format!("list 1 to {MAX_EVENT_TYPES} event types such as order.paid, or prefixes such as vm.*");
    ensure(is_sound, "event_types", "event-types-malformed", fix)
}
