//! Signing in to the console, by a link that the platform makes or by a pasted token.
use super::{Caller, Error, Need, Result, Service};
use crate::model::id::{TeamId, TeamRef};
use crate::model::invalid::{Invalid, check_text};
use crate::model::team::{Account, Role, Team, parse_email};
use crate::model::time::Time;
use crate::model::token::{Scope, Token, TokenHash};
use crate::store::tenancy::sessions::{Grant, NewLink, StoredSession};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::time::Duration;
use url::Url;
use utoipa::ToSchema;

pub const SESSION_LIFE: Duration = Duration::from_hours(12);
const LINK_LIFE: Duration = Duration::from_mins(10);
const MAX_RETURN_URL: usize = 2048;

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewConsoleLink {
    /// Of someone whom the platform has signed in
    #[schema(format = Email, max_length = 254)]
    pub email: String,
    pub role: Role,
    /// An http or https page of the platform, which the console links back to
    #[schema(pattern = "^https?://", max_length = 2048)]
    pub return_url: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct ConsoleLink {
    /// Signs in once, to this team alone
    pub url: String,
    pub expires_at: Time,
}

#[derive(Clone)]
pub struct Session {
    pub caller: Caller,
    pub return_url: Option<String>,
    pub has_notice: bool,
}

impl Service {
    pub async fn create_console_link(
        &self,
        caller: &Caller,
        team: &TeamRef,
        new: NewConsoleLink,
    ) -> Result<ConsoleLink> {
        let team = self.team_id(caller, team, Need::Operate).await?;
        let (token, now) = (Token::generate(), self.now());
        let expires_at = now + LINK_LIFE;
        let email = &parse_email(&new.email)?;
        let return_url = new.return_url.as_deref().map(parse_return_url).transpose()?;
        let link = NewLink { hash: token.hash(), team, email, role: new.role, return_url, expires_at };
        self.store.insert_link(&caller.actor(), link, now).await?;
        let base = self.settings.public_url.as_str().trim_end_matches('/');
        Ok(ConsoleLink { url: format!("{base}/console/link?token={}", token.expose()), expires_at })
    }

    /// Whom a link would sign in, if it still works.
    pub async fn preview_link(&self, link: TokenHash) -> Result<Option<(Account, Team)>> {
        match self.store.link(link, self.now()).await? {
            Some(link) => self.member_behind(&link.grant).await,
            None => Ok(None),
        }
    }

    /// Gives the new session's token.
    pub async fn redeem_link(&self, link: TokenHash) -> Result<Option<(Token, TeamId)>> {
        let Some((_, team)) = self.preview_link(link).await? else { return Ok(None) };
        let session = Token::generate();
        let redeemed = self.store.redeem_link(link, session.hash(), self.now() + SESSION_LIFE).await?;
        Ok(redeemed.then_some((session, team.id)))
    }

    /// Gives the new session's token. The session ends when `token` stops working.
    pub async fn sign_in(&self, token: TokenHash) -> Result<Token> {
        match self.token_caller(token).await? {
            None => Err(Error::invalid(
                "token",
                "token-unknown",
                "give a token that is neither revoked nor expired",
            )),
            Some(Caller::Key(Scope::Publish | Scope::Monitor, _) | Caller::Consumer { .. }) => {
                Err(Error::invalid("token", "token-scope", "give an access token or an operator token"))
            }
            Some(_) => {
                let (session, now) = (Token::generate(), self.now());
                self.store.insert_session(session.hash(), token, now, now + SESSION_LIFE).await?;
                Ok(session)
            }
        }
    }

    pub async fn sign_out(&self, session: TokenHash) -> Result<()> {
        Ok(self.store.delete_session(session).await?)
    }

    /// None once the session has expired, or its token or membership is gone.
    pub async fn session(&self, session: TokenHash) -> Result<Option<Session>> {
        let Some(StoredSession { grant, return_url, has_notice }) =
            self.store.session(session, self.now()).await?
        else {
            return Ok(None);
        };
        let confined =
            |(account, team): (Account, Team)| Caller::Account { account, only_team: Some(team.id) };
        let caller = match grant {
            Grant::Token(token) => self.token_caller(token).await?,
            Grant::Member(..) => self.member_behind(&grant).await?.map(confined),
        };
        Ok(caller.map(|caller| Session { caller, return_url, has_notice }))
    }

    /// Keeps something for the session's next page, which any process may serve.
    pub async fn leave_notice(&self, session: TokenHash, notice: &impl Serialize) -> Result<()> {
        let notice = serde_json::to_vec(notice).expect("a notice is plain data");
        Ok(self.store.set_notice(session, notice).await?)
    }

    pub async fn take_notice<T: DeserializeOwned>(&self, session: TokenHash) -> Result<Option<T>> {
        Ok(self.store.take_notice(session).await?.and_then(|notice| serde_json::from_slice(&notice).ok()))
    }

    async fn token_caller(&self, token: TokenHash) -> Result<Option<Caller>> {
        match self.authenticate(&token).await {
            Err(Error::Unauthenticated) => Ok(None),
            known => known.map(Some),
        }
    }

    async fn member_behind(&self, grant: &Grant) -> Result<Option<(Account, Team)>> {
        let Grant::Member(account, team) = *grant else { return Ok(None) };
        let team = self.store.membership(&team.into(), account).await?.map(|membership| membership.team);
        Ok(self.store.account(account).await?.zip(team))
    }
}

/// It becomes a link, so a `javascript:` URL must not pass.
fn parse_return_url(text: &str) -> Result<String, Invalid> {
    check_text("return_url", text, MAX_RETURN_URL)?;
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let fix = "give return_url as a whole http or https URL";
    url.map(Into::into).ok_or_else(|| Invalid::new("return_url", "url-malformed", fix))
}
