//! Posting a request with the destination's credentials: its certificate, and an `Authorization` header.
pub mod aws;
mod cache;
mod oauth2;
mod sts;
mod tokens;

pub use sts::{AwsIdentity, Sts};
pub use tokens::Tokens;

use super::kinds::{Refusal, Unusable, protocol};
use super::{Parts, Sender};
use crate::clock;
use crate::egress::{self, Outgoing, Route};
use crate::model::attempt::Signal;
use crate::model::auth::Auth;
use crate::model::credential::Credential;
use crate::model::destination::Destination;
use crate::model::error_code::ErrorCode;
use crate::model::exchange::{Reply, Request};
use crate::model::id::TeamId;
use crate::model::invalid::Invalid;
use crate::model::time::Time;
use crate::mutex::Mutex;
use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::TryFutureExt;
use oauth2::{Client, NoToken};
use std::future;
use std::sync::Arc;
use sts::NoRole;
use tokens::{Granted, Subject, Token, Ungranted};
use tokio::time::timeout_at;
use url::Url;

/// Why the receiver gave no reply, by the step that failed.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("the client certificate expired at {0}; give the destination a current one")]
    CertificateExpired(Time),
    #[error(transparent)]
    Token(Arc<Ungranted>),
    #[error("could not assume the role: STS did not answer in time")]
    RoleLate,
    #[error(transparent)]
    Request(egress::Failure),
}

impl Failure {
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::CertificateExpired(_) => ErrorCode::CertificateExpired,
            Self::Token(cause) if let Ungranted::OAuth2(_) = **cause => ErrorCode::NoToken,
            Self::Token(_) | Self::RoleLate => ErrorCode::NoRole,
            Self::Request(cause) => cause.code(),
        }
    }

    pub fn signal(&self) -> Signal {
        let cause = match self {
            Self::Request(cause) => cause,
            Self::Token(why) if let Ungranted::OAuth2(NoToken::Request(cause)) = &**why => cause,
            Self::Token(why)
                if let Ungranted::Role(no_role) = &**why
                    && let Some(cause) = no_role.cause() =>
            {
                cause
            }
            Self::RoleLate => return Signal::TimedOut,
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
    /// What authorized it, and so must not be kept if the reply echoes it.
    pub credentials: Vec<Credential>,
    /// What was noted of the last request. Empty if none was made.
    pub noted: String,
}

impl Sender {
    /// None if the operator has given Outhook no identity at AWS.
    pub fn sts(&self) -> Option<&Sts> {
        self.0.sts.as_ref()
    }

    /// The address check at registration, for a token URL. Every connection is checked again.
    pub async fn vet_auth(&self, auth: &Auth, team: TeamId) -> Result<(), Invalid> {
        if matches!(auth, Auth::AwsRole { .. }) && self.sts().is_none() {
            let fix = "use type aws, or have the operator give Outhook an identity at AWS";
            return Err(Invalid::new("auth.type", "roles-off", fix));
        }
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
    pub(super) async fn post<
        'a,
        Making: Future<Output = Result<Outgoing<'a>, Unmade>>,
        Unmade: From<Unusable>,
    >(
        &self,
        url: &Url,
        mut make: impl FnMut() -> Making,
        note: impl Fn(&Request) -> String,
        destination: &Destination,
    ) -> Result<Posted, Unmade> {
        let egress = &self.0.egress;
        let noted = Mutex::new(String::new());
        let take_noted = || std::mem::take(&mut *noted.lock());
        let nothing = |failure| Posted {
            reply: Err(failure),
            opened_connection: false,
            credentials: Vec::new(),
            noted: take_noted(),
        };
        let tls = destination.tls.as_deref();
        if let Some(expired_at) = tls.and_then(|tls| tls.expired_at(clock::now())) {
            return Ok(nothing(Failure::CertificateExpired(expired_at)));
        }
        let (route, mut credentials) =
            (egress.route(destination.team_id, tls, destination.own_timeout()), Vec::new());
        let is_role = matches!(destination.auth, Some(Auth::AwsRole { .. }));
        let mut token = None;
        if is_role || matches!(destination.auth, Some(Auth::OAuth2 { .. })) {
            // Boxed, because every request would otherwise carry the state of a token's.
            let fetching = Box::pin(self.token(destination, route, None));
            // STS has deadlines of its own, since others may be waiting for the same session.
            match if is_role { timeout_at(route.deadline, fetching).await } else { Ok(fetching.await) } {
                Ok(Ok(granted)) => token = Some(granted),
                Ok(Err(cause)) => return Ok(nothing(Failure::Token(cause))),
                Err(_) => return Ok(nothing(Failure::RoleLate)),
            }
        }
        let mut may_renew = true;
        loop {
            let authorize = |mut outgoing: Outgoing<'a>| {
                let done = authorize(&mut outgoing.request, destination, token.as_ref(), clock::now());
                *noted.lock() = note(&outgoing.request);
                future::ready(done.map(|()| outgoing).map_err(Unmade::from))
            };
            let egress::Posted { reply, opened_connection } =
                egress.post(url, || make().and_then(authorize), route).await?;
            credentials.extend(sent_credentials(destination, token.as_ref(), &reply));
            let is_rejection = |reply: &Reply| match is_role {
                true => Refusal::of(reply) == Some(Refusal::Expired),
                false => reply.status == 401,
            };
            if token.is_some() && reply.as_ref().is_ok_and(is_rejection) && std::mem::take(&mut may_renew) {
                // A later attempt may be fetching one by now, with a later deadline.
                let renewing = Box::pin(self.token(destination, route, token.as_ref()));
                let renewed = timeout_at(route.deadline, renewing).await;
                match renewed {
                    Ok(Ok(fresh)) if Some(&fresh) != token.as_ref() => {
                        token = Some(fresh);
                        continue;
                    }
                    Ok(Err(cause)) => return Ok(nothing(Failure::Token(cause))),
                    Ok(Ok(_)) | Err(_) => {}
                }
            }
            return Ok(Posted {
                reply: reply.map_err(Failure::Request),
                opened_connection,
                credentials,
                noted: take_noted(),
            });
        }
    }

    /// For `auth` of type `oauth2` or `aws_role`.
    async fn token(&self, destination: &Destination, route: Route<'_>, rejected: Option<&Token>) -> Granted {
        let (Parts { egress, tokens, sts, .. }, team) = (&*self.0, destination.team_id);
        if let (Some(Auth::AwsRole { role_arn }), Some(sts)) = (&destination.auth, sts) {
            return sts.assume(&self.0, team, role_arn, rejected).await;
        }
        let Some(client) = destination.auth.as_ref().and_then(Client::of) else {
            return Err(Ungranted::Role(NoRole::NoIdentity).into());
        };
        // An edit of the destination starts afresh, so no token outlives its credentials or follows the URL.
        let mut turn = tokens.turn(team, Subject::Destination(destination.id), destination.updated_at).await;
        if let Some(standing) = turn.standing(rejected) {
            return standing;
        }
        let fetched = client.fetch(egress, route, &mut turn.secret_in).await;

        turn.keep(fetched.map_err(Ungranted::OAuth2), rejected)
    }
}

fn authorize(
    request: &mut Request,
    to: &Destination,
    token: Option<&Token>,
    now: Time,
) -> Result<(), Unusable> {
    if let Some(service) = protocol(to.kind()).aws_service() {
        let key = aws_key(to, token).ok_or(Unusable("the destination has no access key"))?;
        return aws::sign(request, service, to.region.as_deref(), key, now)
            .ok_or(Unusable("the request could not be signed for AWS"));
    }
    let bearer = token.map(|token| format!("Bearer {}", token.text.expose()));
    if let Some(value) = bearer.or_else(|| basic(to).map(|encoded| format!("Basic {encoded}"))) {
        request.set_header("Authorization", value);
    }
    Ok(())
}

fn basic(destination: &Destination) -> Option<String> {
    let Some(Auth::Basic { username, password }) = &destination.auth else { return None };
    Some(BASE64_STANDARD.encode(format!("{username}:{}", password.expose())))
}

fn aws_key<'a>(destination: &'a Destination, token: Option<&'a Token>) -> Option<aws::Key<'a>> {
    let Some(Auth::Aws { access_key_id, secret_access_key, session_token }) = &destination.auth else {
        return token?.aws_key();
    };
    Some(aws::Key { id: access_key_id, secret: secret_access_key, session_token: session_token.as_ref() })
}

/// Those that the destination does not hold in this spelling.
fn sent_credentials(
    destination: &Destination,
    token: Option<&Token>,
    reply: &Result<Reply, egress::Failure>,
) -> Vec<Credential> {
    let mut all = Vec::from_iter(basic(destination).map(|encoded| encoded.trim_end_matches('=').into()));
    if let Some(Token { text, key }) = token.cloned() {
        all.extend(key.into_iter().flat_map(<[Credential; 2]>::from).chain([text]));
    }
    if reply.as_ref().is_ok_and(|reply| !reply.status.is_success()) {
        all.extend(aws_key(destination, token).and_then(|key| key.session_token).map(aws::in_spaced_hex));
    }
    all
}
