//! Posting a request with the destination's credentials: its certificate, and an `Authorization` header.
mod cache;
mod oauth2;
mod tokens;

use crate::clock::Clock;
use crate::egress::{self, Egress, Route};
use crate::model::attempt::Signal;
use crate::model::auth::Auth;
use crate::model::credential::Credential;
use crate::model::destination::Destination;
use crate::model::error_code::ErrorCode;
use crate::model::exchange::{Reply, Request};
use crate::model::id::TeamId;
use crate::model::invalid::Invalid;
use crate::model::time::Time;
use base64::{Engine, prelude::BASE64_STANDARD};
use oauth2::{Client, NoToken};
use std::sync::Arc;
use tokens::Tokens;
use tokio::time::timeout_at;

/// Why the receiver gave no reply, by the step that failed.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("the client certificate expired at {0}; give the destination a current one")]
    CertificateExpired(Time),
    #[error("could not get an OAuth2 token: {0}")]
    Token(Arc<NoToken>),
    #[error(transparent)]
    Request(egress::Failure),
}

impl Failure {
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::CertificateExpired(_) => ErrorCode::CertificateExpired,
            Self::Token(_) => ErrorCode::NoToken,
            Self::Request(cause) => cause.code(),
        }
    }

    pub fn signal(&self) -> Signal {
        let cause = match self {
            Self::Request(cause) => cause,
            Self::Token(no_token) if let NoToken::Request(cause) = &**no_token => cause,
            Self::Token(_) | Self::CertificateExpired(_) => return Signal::None,
        };
        match cause {
            egress::Failure::ProxyDown(_) => Signal::Postponed,
            _ if cause.is_timeout() => Signal::TimedOut,
            _ => Signal::None,
        }
    }
}

pub struct Posted {
    pub reply: Result<Reply, Failure>,
    pub opened_connection: bool,
    /// What went into `Authorization`, and so must not be kept if the reply echoes it.
    pub credentials: Vec<Credential>,
}

impl Posted {
    fn new(posted: egress::Posted, credentials: Vec<Credential>) -> Self {
        let egress::Posted { reply, opened_connection } = posted;
        Self { reply: reply.map_err(Failure::Request), opened_connection, credentials }
    }

    fn nothing(failure: Failure) -> Self {
        Self { reply: Err(failure), opened_connection: false, credentials: Vec::new() }
    }
}

pub struct Authenticator {
    tokens: Tokens,
    clock: Clock,
}

impl Authenticator {
    pub fn new(clock: Clock) -> Self {
        Self { tokens: Tokens::new(clock.clone()), clock }
    }

    pub async fn post(&self, egress: &Egress, mut request: Request<'_>, destination: &Destination) -> Posted {
        let tls = destination.tls.as_deref();
        if let Some(expired_at) = tls.and_then(|tls| tls.expired_at(self.clock.now())) {
            return Posted::nothing(Failure::CertificateExpired(expired_at));
        }
        let (route, mut credentials) = (egress.route(destination.team_id, tls), Vec::new());
        if let Some(client) = destination.auth.as_ref().and_then(Client::of) {
            // Boxed, because every request would otherwise carry the state of a token's.
            return Box::pin(self.post_with_token(egress, route, request, destination, client)).await;
        }
        if let Some(Auth::Basic { username, password }) = &destination.auth {
            let encoded = BASE64_STANDARD.encode(format!("{username}:{}", password.expose()));
            request.set_header("Authorization", format!("Basic {encoded}"));
            credentials.push(encoded.trim_end_matches('=').into());
        }
        Posted::new(egress.post(request, route).await, credentials)
    }

    /// All of it shares the route's one deadline.
    async fn post_with_token(
        &self,
        egress: &Egress,
        route: Route<'_>,
        request: Request<'_>,
        destination: &Destination,
        client: Client<'_>,
    ) -> Posted {
        let slot = self.tokens.slot(destination);
        let token = match slot.token(&client, egress, route, None).await {
            Ok(token) => token,
            Err(no_token) => return Posted::nothing(Failure::Token(no_token)),
        };
        let first = egress.post(bearing(request.clone(), &token), route).await;
        if !first.reply.as_ref().is_ok_and(|reply| reply.status == 401) {
            return Posted::new(first, vec![token]);
        }
        // A later attempt may be fetching one by now, with a later deadline.
        let renewed = timeout_at(route.deadline, slot.token(&client, egress, route, Some(&token))).await;
        match renewed.unwrap_or_else(|_| Ok(token.clone())) {
            Ok(same) if same.expose() == token.expose() => Posted::new(first, vec![token]),
            Ok(fresh) => Posted::new(egress.post(bearing(request, &fresh), route).await, vec![token, fresh]),
            Err(no_token) => Posted::nothing(Failure::Token(no_token)),
        }
    }
}

fn bearing<'a>(mut request: Request<'a>, token: &Credential) -> Request<'a> {
    request.set_header("Authorization", format!("Bearer {}", token.expose()));
    request
}

/// The address check at registration, for a token URL. Every connection is checked again.
pub async fn vet(egress: &Egress, auth: &Auth, team: TeamId) -> Result<(), Invalid> {
    if let Some(client) = Client::of(auth)
        && let Ok(url) = client.token_url()
        && egress.blocks(&url, team).await
    {
        let fix = "use a token_url whose host's addresses are all public";
        return Err(Invalid::new("auth.token_url", "url-not-public", fix));
    }
    Ok(())
}
