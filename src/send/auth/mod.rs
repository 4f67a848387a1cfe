//! Posting a request with the destination's credentials: its certificate, and an `Authorization` header.
pub mod aws;
mod cache;
mod oauth2;
mod tokens;

pub use tokens::Tokens;

use super::{Parts, Sender};
use crate::egress::{self, Outgoing};
use crate::model::attempt::Signal;
use crate::model::auth::Auth;
use crate::model::credential::Credential;
use crate::model::destination::Destination;
use crate::model::error_code::ErrorCode;
use crate::model::exchange::Reply;
use crate::model::id::TeamId;
use crate::model::invalid::Invalid;
use crate::model::time::Time;
use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::TryFutureExt;
use oauth2::{Client, NoToken};
use std::sync::Arc;
use tokio::time::timeout_at;
use url::Url;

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

impl Sender {
    /// The address check at registration, for a token URL. Every connection is checked again.
    pub async fn vet_auth(&self, auth: &Auth, team: TeamId) -> Result<(), Invalid> {
        if let Some(client) = Client::of(auth)
            && let Ok(url) = client.token_url()
            && self.0.egress.blocks(&url, team).await
        {
            let fix = "use a token_url whose host's addresses are all public";
            return Err(Invalid::new("auth.token_url", "url-not-public", fix));
        }
        Ok(())
    }

    /// `make` is as for [`egress::Egress::post`]. Tokens and requests all share one deadline.
    pub(super) async fn post<'a, Making: Future<Output = Result<Outgoing<'a>, Unmade>>, Unmade>(
        &self,
        url: &Url,
        mut make: impl FnMut() -> Making,
        destination: &Destination,
    ) -> Result<Posted, Unmade> {
        let Parts { egress, tokens, clock, .. } = &*self.0;
        let nothing =
            |failure| Posted { reply: Err(failure), opened_connection: false, credentials: Vec::new() };
        let tls = destination.tls.as_deref();
        if let Some(expired_at) = tls.and_then(|tls| tls.expired_at(clock.now())) {
            return Ok(nothing(Failure::CertificateExpired(expired_at)));
        }
        let (route, mut credentials) = (egress.route(destination.team_id, tls), Vec::new());
        let (mut authorization, mut renewable) = (None, None);
        if let Some(Auth::Basic { username, password }) = &destination.auth {
            let encoded = BASE64_STANDARD.encode(format!("{username}:{}", password.expose()));
            authorization = Some(format!("Basic {encoded}"));
            credentials.push(encoded.trim_end_matches('=').into());
        } else if let Some(client) = destination.auth.as_ref().and_then(Client::of) {
            let slot = tokens.slot(destination);
            // Boxed, because every request would otherwise carry the state of a token's.
            match Box::pin(slot.token(&client, egress, route, None)).await {
                Ok(token) => credentials.push(token),
                Err(no_token) => return Ok(nothing(Failure::Token(no_token))),
            }
            (authorization, renewable) = (credentials.last().map(bearer), Some((slot, client)));
        }
        loop {
            let authorize = |mut outgoing: Outgoing<'a>| {
                authorization
                    .iter()
                    .for_each(|value| outgoing.request.set_header("Authorization", value.clone()));
                outgoing
            };
            let egress::Posted { reply, opened_connection } =
                egress.post(url, || make().map_ok(authorize), route).await?;
            let is_refused = reply.as_ref().is_ok_and(|reply| reply.status == 401);
            if is_refused && let Some((slot, client)) = renewable.take() {
                // A later attempt may be fetching one by now, with a later deadline.
                let renewing = Box::pin(slot.token(&client, egress, route, credentials.first()));
                match timeout_at(route.deadline, renewing).await {
                    Ok(Ok(fresh)) if fresh.expose() != credentials[0].expose() => {
                        authorization = Some(bearer(&fresh));
                        credentials.push(fresh);
                        continue;
                    }
                    Ok(Err(no_token)) => return Ok(nothing(Failure::Token(no_token))),
                    Ok(Ok(_)) | Err(_) => {}
                }
            }
            return Ok(Posted { reply: reply.map_err(Failure::Request), opened_connection, credentials });
        }
    }
}

fn bearer(token: &Credential) -> String {
    format!("Bearer {}", token.expose())
}
