//! The client credentials grant: RFC 6749, section 4.4.
use super::tokens::Token;
use crate::egress::{Egress, Failure, Outgoing, Route};
use crate::model::attempt::TOKEN_ANSWER;
use crate::model::auth::Auth;
use crate::model::exchange::{Reply, Request};
use base64::{Engine, prelude::BASE64_STANDARD};
use hyper::StatusCode;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use std::collections::BTreeMap;
use std::future;
use std::time::Duration;
use url::Url;
use url::form_urlencoded::Serializer;

/// Few servers take a longer header.
const MAX_TOKEN_BYTES: usize = 8 << 10;
/// For a reply that names none. A token that ends sooner is replaced after a 401.
const DEFAULT_LIFETIME: Duration = Duration::from_hours(1);
const SHORTEST_LIFETIME: Duration = Duration::from_secs(2);
const LONGEST_LIFETIME: Duration = Duration::from_hours(24);
/// As few as may be, since not every server decodes them.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// Nothing else of a refusal is kept, since it may hold a credential.
const ERROR_CODES: [&str; 8] = [
    "access_denied",
    "invalid_client",
    "invalid_grant",
    "invalid_request",
    "invalid_scope",
    "invalid_target",
    "unauthorized_client",
    "unsupported_grant_type",
];

#[derive(Debug, thiserror::Error)]
pub enum NoToken {
    #[error(transparent)]
    Request(Failure),
    #[error("{TOKEN_ANSWER}{status}{}", .code.map(|code| format!(" ({code})")).unwrap_or_default())]
    Refused { status: StatusCode, code: Option<&'static str> },
    #[error("the token endpoint's reply is not JSON with an access_token of at most 8 KiB")]
    Malformed,
}

/// A token, and its lifetime.
type Grant = (Token, Duration);

/// Where a token request carries the client's ID and secret. Servers differ in which they take.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum SecretIn {
    /// Percent-encoded, as the standard says.
    #[default]
    Header,
    /// As they are, for the many servers that do not decode them.
    PlainHeader,
    Body,
}

pub struct Client<'a> {
    token_url: &'a str,
    id: &'a str,
    secret: &'a str,
    scopes: &'a [String],
    audience: Option<&'a str>,
    params: Option<&'a BTreeMap<String, String>>,
}

impl<'a> Client<'a> {
    pub fn of(auth: &'a Auth) -> Option<Self> {
        let Auth::OAuth2 { token_url, client_id, client_secret, scopes, audience, params } = auth else {
            return None;
        };
        Some(Self {
            token_url,
            id: client_id,
            secret: client_secret.expose(),
            scopes: scopes.as_deref().unwrap_or_default(),
            audience: audience.as_deref(),
            params: params.as_ref().map(|params| &params.0),
        })
    }

    pub fn token_url(&self) -> Result<Url, NoToken> {
        self.token_url.trim().parse().map_err(|_| NoToken::Request(Failure::BadUrl))
    }

    /// A server that does not know the client one way is asked the others, and `place` is left as it worked.
    pub async fn fetch(
        &self,
        egress: &Egress,
        route: Route<'_>,
        place: &mut SecretIn,
    ) -> Result<Grant, NoToken> {
        let refusal = match self.ask(egress, route, *place).await {
            Err(refusal) if refusal.may_be_about_the_client() => refusal,
            answer => return answer,
        };
        for other in [SecretIn::Header, SecretIn::PlainHeader, SecretIn::Body] {
            // Most secrets read the same in both headers, and a needless refusal may count towards a lockout.
            let is_repeat =
                other == SecretIn::PlainHeader && self.basic(other) == self.basic(SecretIn::Header);
            if is_repeat || other == *place {
                continue;
            }
            match self.ask(egress, route, other).await {
                Err(again) if again.may_be_about_the_client() => {}
                answer => return answer.inspect(|_| *place = other),
            }
        }
        Err(refusal)
    }

    fn basic(&self, place: SecretIn) -> Option<String> {
        let encode = |part| utf8_percent_encode(part, ESCAPED);
        let pair = match place {
            SecretIn::Header => format!("{}:{}", encode(self.id), encode(self.secret)),
            SecretIn::PlainHeader => format!("{}:{}", self.id, self.secret),
            SecretIn::Body => return None,
        };
        Some(format!("Basic {}", BASE64_STANDARD.encode(pair)))
    }

    async fn ask(&self, egress: &Egress, route: Route<'_>, place: SecretIn) -> Result<Grant, NoToken> {
        let url = self.token_url()?;
        let mut request = Request::new(&url, self.form(place).into());
        request.set_header("User-Agent", concat!("Outhook/", env!("CARGO_PKG_VERSION")));
        request.set_header("Accept", "application/json");
        request.set_header("Content-Type", "application/x-www-form-urlencoded");
        if let Some(basic) = self.basic(place) {
            request.set_header("Authorization", basic);
        }
        let make = || future::ready(Ok::<_, NoToken>(Outgoing { request: request.clone(), charge: None }));
        read_grant(&egress.post(&url, make, route).await?.reply.map_err(NoToken::Request)?)
    }

    fn form(&self, place: SecretIn) -> String {
        let mut form = Serializer::new(String::new());
        form.append_pair("grant_type", "client_credentials");
        if !self.scopes.is_empty() {
            form.append_pair("scope", &self.scopes.join(" "));
        }
        form.extend_pairs(self.audience.map(|audience| ("audience", audience)));
        form.extend_pairs(self.params.into_iter().flatten());
        if let SecretIn::Body = place {
            form.append_pair("client_id", self.id).append_pair("client_secret", self.secret);
        }
        form.finish()
    }
}

impl NoToken {
    fn may_be_about_the_client(&self) -> bool {
        let Self::Refused { status, code } = self else { return false };
        matches!(status.as_u16(), 400 | 401 | 403)
            && !matches!(*code, Some("invalid_scope" | "invalid_target"))
    }
}

fn read_grant(reply: &Reply) -> Result<Grant, NoToken> {
    let json: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    if !reply.status.is_success() {
        let code = ERROR_CODES.into_iter().find(|code| json["error"] == *code);
        return Err(NoToken::Refused { status: reply.status, code });
    }
    let fits_a_header = |token: &&str| {
        (1..=MAX_TOKEN_BYTES).contains(&token.len()) && token.bytes().all(|b| b.is_ascii_graphic())
    };
    let token = json["access_token"].as_str().filter(fits_a_header).ok_or(NoToken::Malformed)?;
    // Some servers write the number as a string.
    let seconds = json["expires_in"].as_f64().or_else(|| json["expires_in"].as_str()?.parse().ok());
    let lifetime =
        seconds.filter(|seconds| *seconds > 0.0).and_then(|it| Duration::try_from_secs_f64(it).ok());
    let lifetime = lifetime.unwrap_or(DEFAULT_LIFETIME).clamp(SHORTEST_LIFETIME, LONGEST_LIFETIME);
    Ok((Token { text: token.into(), key: None }, lifetime))
}
