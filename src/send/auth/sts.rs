//! Assuming a customer's role at AWS. Outhook's own identity signs the calls in this file, and nothing else.
use super::aws::{self, Key, Service, xml_text};
use super::tokens::{Granted, PAUSE, Subject, Token, Ungranted};
use crate::clock;
use crate::egress::{Failure, Outgoing};
use crate::model::credential::Credential;
use crate::model::exchange::Request;
use crate::model::id::{Id, TeamId};
use crate::model::time::Time;
use crate::send::{Parts, Sender};
use hyper::StatusCode;
use std::future;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;
use url::Url;
use url::form_urlencoded::Serializer;

const SERVICE: Service = Service { name: "sts", action: "AssumeRole", signs_path_as_sent: false };
/// The shortest that STS grants, so a customer who stops trusting Outhook is soon obeyed.
const LIFETIME: Duration = Duration::from_mins(15);
/// Nothing else of a refusal is kept, since it may hold a credential.
const ERROR_CODES: [&str; 8] = [
    "AccessDenied",
    "ExpiredToken",
    "ExpiredTokenException",
    "InvalidClientTokenId",
    "InvalidIdentityToken",
    "RegionDisabledException",
    "SignatureDoesNotMatch",
    "Throttling",
];

pub enum AwsIdentity {
    Key { id: String, secret: Credential },
    Web { role_arn: String, token_file: PathBuf },
}

pub struct Sts {
    url: Url,
    identity: AwsIdentity,
    /// Whose the key is, once STS has said.
    key_owner: OnceLock<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum NoRole {
    #[error("the operator has given Outhook no identity at AWS")]
    NoIdentity,
    #[error("the operator's web identity token cannot be read")]
    NoTokenFile,
    #[error("the operator's own role could not be assumed: {0}")]
    Own(Box<Self>),
    #[error("STS: {0}")]
    Request(Failure),
    #[error("STS answered {status}{}", .code.map(|code| format!(" ({code})")).unwrap_or_default())]
    Refused { status: StatusCode, code: Option<&'static str> },
    #[error("STS denied it; give the role the trust policy that the console shows, with external ID {0}")]
    Untrusted(TeamId),
    #[error("it lets any team in; make its trust policy demand the external ID {0}")]
    Unguarded(TeamId),
    #[error("STS's reply holds no credentials")]
    Malformed,
}

impl NoRole {
    pub fn cause(&self) -> Option<&Failure> {
        match self {
            Self::Request(cause) => Some(cause),
            Self::Own(own) => own.cause(),
            _ => None,
        }
    }

    fn is_denial(&self) -> bool {
        matches!(self, Self::Refused { code: Some("AccessDenied"), .. })
    }
}

impl Sts {
    pub fn new(url: Url, identity: AwsIdentity) -> Self {
        Self { url, identity, key_owner: OnceLock::new() }
    }

    /// The ARN that a customer's role has to trust.
    pub fn principal(&self) -> Option<&str> {
        match &self.identity {
            AwsIdentity::Web { role_arn, .. } => Some(role_arn),
            AwsIdentity::Key { .. } => self.key_owner.get().map(String::as_str),
        }
    }

    /// It is asked again until it answers, since no page may wait for STS.
    pub(in crate::send) async fn learn_principal(sender: Sender) {
        let Some(sts @ Self { identity: AwsIdentity::Key { id, secret }, .. }) = &sender.0.sts else {
            return;
        };
        let (key, mut pause) = (Key { id, secret, session_token: None }, PAUSE);
        loop {
            let reply = sts.call(&sender.0, Some(key), "GetCallerIdentity", &[]).await;
            match reply.and_then(|xml| xml_text(&xml, "Arn").map(String::from).ok_or(NoRole::Malformed)) {
                Ok(arn) => return drop(sts.key_owner.set(arn)),
                Err(cause) => tracing::warn!(%cause, "cannot learn whose OUTHOOK_AWS_ACCESS_KEY_ID is"),
            }
            tokio::time::sleep(pause).await;
            pause = LIFETIME.min(2 * pause);
        }
    }

    pub(super) async fn assume(
        &self,
        parts: &Parts,
        team: TeamId,
        role_arn: &str,
        rejected: Option<&Token>,
    ) -> Granted {
        let mut turn = parts.tokens.turn(team, Subject::Role(role_arn.into()), Time::EPOCH).await;
        if let Some(standing) = turn.standing(rejected) {
            return standing;
        }
        let session;
        let key = match &self.identity {
            AwsIdentity::Key { id, secret } => Key { id, secret, session_token: None },
            AwsIdentity::Web { role_arn, token_file } => {
                session = self.own_session(parts, role_arn, token_file.clone()).await?;
                session.aws_key().expect("STS grants a key")
            }
        };
        let assume_as = async |external_id: TeamId| {
            let (name, external_id) = (team.to_string(), external_id.to_string());
            let proof = ("ExternalId", external_id.as_str());
            self.session(parts, Some(key), "AssumeRole", role_arn, &name, proof).await
        };
        let mut fetched = match assume_as(team).await {
            Err(refusal) if refusal.is_denial() => Err(NoRole::Untrusted(team)),
            fetched => fetched,
        };
        // Only the external ID makes a role this team's. One that takes any may be a neighbour's, or the operator's.
        if fetched.is_ok() && !turn.is_guarded {
            match assume_as(TeamId::new(clock::now())).await {
                Err(refusal) if refusal.is_denial() => turn.is_guarded = true,
                Err(other) => fetched = Err(other),
                Ok(_) => fetched = Err(NoRole::Unguarded(team)),
            }
        }
        turn.keep(fetched.map(|token| (token, LIFETIME)).map_err(Ungranted::Role), rejected)
    }

    async fn own_session(&self, parts: &Parts, role_arn: &str, token_file: PathBuf) -> Granted {
        let mut turn = parts.tokens.turn(TeamId::OPERATOR, Subject::OwnRole, Time::EPOCH).await;
        if let Some(standing) = turn.standing(None) {
            return standing;
        }
        let fetched = match tokio::task::spawn_blocking(|| std::fs::read_to_string(token_file)).await {
            Ok(Ok(token)) => {
                let proof = ("WebIdentityToken", token.trim());
                self.session(parts, None, "AssumeRoleWithWebIdentity", role_arn, "outhook", proof).await
            }
            _ => Err(NoRole::NoTokenFile),
        };
        let fetched =
            fetched.inspect_err(|cause| tracing::warn!(%cause, "cannot assume OUTHOOK_AWS_ROLE_ARN"));
        let own = |cause| Ungranted::Role(NoRole::Own(Box::new(cause)));
        turn.keep(fetched.map(|token| (token, LIFETIME)).map_err(own), None)
    }

    async fn session(
        &self,
        parts: &Parts,
        key: Option<Key<'_>>,
        action: &str,
        role_arn: &str,
        name: &str,
        proof: (&str, &str),
    ) -> Result<Token, NoRole> {
        let seconds = LIFETIME.as_secs().to_string();
        let fields = [("RoleArn", role_arn), ("RoleSessionName", name), ("DurationSeconds", &seconds), proof];
        let xml = self.call(parts, key, action, &fields).await?;
        let fits_a_header = |text: &&str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_graphic());
        let read = |tag| xml_text(&xml, tag).filter(fits_a_header).ok_or(NoRole::Malformed);
        let key = Some((read("AccessKeyId")?.into(), read("SecretAccessKey")?.into()));
        Ok(Token { text: read("SessionToken")?.into(), key })
    }

    async fn call(
        &self,
        Parts { egress, .. }: &Parts,
        key: Option<Key<'_>>,
        action: &str,
        fields: &[(&str, &str)],
    ) -> Result<String, NoRole> {
        let common = [("Action", action), ("Version", "2011-06-15")];
        let form = Serializer::new(String::new()).extend_pairs(common).extend_pairs(fields).finish();
        let mut request = Request::new(&self.url, form.into());
        request.set_header("User-Agent", concat!("Outhook/", env!("CARGO_PKG_VERSION")));
        request.set_header("Content-Type", "application/x-www-form-urlencoded");
        if let Some(key) = key {
            aws::sign(&mut request, SERVICE, None, key, clock::now())
                .ok_or(NoRole::Request(Failure::BadUrl))?;
        }
        let make = || future::ready(Ok::<_, NoRole>(Outgoing { request: request.clone(), charge: None }));
        let reply = egress.post(&self.url, make, egress.own_route()).await?.reply.map_err(NoRole::Request)?;
        let xml = String::from_utf8_lossy(&reply.body).into_owned();
        if reply.status.is_success() {
            return Ok(xml);
        }
        let code = ERROR_CODES.into_iter().find(|code| xml_text(&xml, "Code") == Some(code));
        Err(NoRole::Refused { status: reply.status, code })
    }
}
