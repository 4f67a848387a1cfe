//! Signing in to the console, by a link that the platform makes or by a pasted token.
use crate::model::console;
use crate::model::console::{Grant, Language, LinkOptions, Person, Theme, parse_team_page};
use crate::model::id::{AccountId, TeamId, TeamRef};
use crate::model::invalid::{Invalid, check_text, ensure};
use crate::model::team::{Account, Role, Team, parse_email};
use crate::model::time::Time;
use crate::model::token::{Token, TokenHash};
use crate::service::{Caller, Error, Need, Result, Service};
use crate::store::tenancy::sessions::{NewLink, StoredSession};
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
    /// For a frame in the platform's page: no Continue click, no header, and no need for cookies
    pub embed: Option<bool>,
    /// Without it the browser's setting decides
    pub theme: Option<Theme>,
    /// Without it the browser's setting decides
    pub language: Option<Language>,
    /// Where it lands among the team's pages, such as `deliveries?status=failed` or `webhooks/ID`; by default `webhooks`
    #[schema(max_length = 2048, example = "deliveries")]
    pub page: Option<String>,
}

impl NewConsoleLink {
    /// With no optional field.
    pub fn new(email: impl Into<String>, role: Role) -> Self {
        Self {
            email: email.into(),
            role,
            return_url: None,
            embed: None,
            theme: None,
            language: None,
            page: None,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct ConsoleLink {
    /// Signs in once
    pub url: String,
    pub expires_at: Time,
    #[serde(skip)]
    pub token: Token,
}

#[derive(Clone)]
pub struct Session {
    pub caller: Caller,
    pub person: Person,
    pub options: LinkOptions,
    /// The page that has a notice waiting.
    pub notice_page: Option<String>,
}

/// What a browser has open, as far as one request shows it.
pub struct Browser {
    pub sessions: Vec<TokenHash>,
    /// One more, which it is about to forget for lack of room.
    pub crowded_out: Option<TokenHash>,
    /// Its frames cannot show each other's sessions, so these are stored under a mark that they share.
    pub mark: Option<TokenHash>,
}

/// A link that still works, and whom it signs in.
pub struct OpenLink {
    pub person: Person,
    pub email: String,
    /// Staff have none.
    pub team: Option<Team>,
    pub options: LinkOptions,
}

impl Service {
    pub async fn create_console_link(
        &self,
        caller: &Caller,
        team: &TeamRef,
        new: NewConsoleLink,
    ) -> Result<ConsoleLink> {
        let team = self.team_id(caller, team, Need::Link).await?;
        if team == TeamId::OPERATOR {
            // That team's destinations may reach the operator's own network, and hear of every other team.
            caller.require(Need::Entrust)?;
        }
        let NewConsoleLink { email, role, return_url, embed, theme, language, page } = new;
        let email = &parse_email(&email)?;
        let page = page.as_deref().map(parse_team_page).transpose()?;
        // A platform may give everyone the same link. Those who would be refused land on the usual page.
        let page = page.filter(|page| role == Role::Owner || !page.starts_with("audit")).map(Into::into);
        let mut options = LinkOptions { return_url, embed: embed.unwrap_or(false), theme, language, page };
        let link = self.draft_link(&mut options)?;
        let stored =
            NewLink { hash: link.token.hash(), team, email, role, options, expires_at: link.expires_at };
        self.store.insert_link(&caller.actor(), stored, self.now()).await?;
        Ok(link)
    }

    /// A link that is not stored yet. It checks the options but for the page, and respells the return URL.
    pub(super) fn draft_link(&self, options: &mut LinkOptions) -> Result<ConsoleLink> {
        let is_offered = options.language.is_none_or(|language| self.settings.languages.contains(&language));
        ensure(is_offered, "language", "not-offered", "use a language that is in OUTHOOK_LANGUAGES")?;
        options.return_url = options.return_url.as_deref().map(parse_return_url).transpose()?;
        let token = Token::generate();
        let url = console::url(&self.settings.public_url, format_args!("link?token={}", token.expose()));
        Ok(ConsoleLink { url, expires_at: self.now() + LINK_LIFE, token })
    }

    pub async fn preview_link(&self, link: TokenHash) -> Result<Option<OpenLink>> {
        let Some(StoredSession { grant, options, .. }) = self.store.link(link, self.now()).await? else {
            return Ok(None);
        };
        Ok(match grant {
            Grant::Staff(staff) => Some(OpenLink {
                email: staff.email.clone(),
                person: Person::Staff(staff),
                team: None,
                options,
            }),
            Grant::Member(account, team) => {
                self.member(account, team).await?.map(|(account, team)| OpenLink {
                    person: Person::Account(account.id),
                    email: account.email,
                    team: Some(team),
                    options,
                })
            }
            Grant::Token(_) => None,
        })
    }

    /// Whoever holds a link that is not yet used may withdraw it.
    pub async fn withdraw_link(&self, link: TokenHash) -> Result<()> {
        self.store.link(link, self.now()).await?.ok_or(Error::Unauthenticated)?;
        Ok(self.store.delete_session(link).await?)
    }

    /// Gives the link a new token, and so makes its address worthless.
    pub async fn replace_link(&self, link: TokenHash) -> Result<Option<Token>> {
        let token = Token::generate();
        Ok(self.store.replace_link(link, token.hash()).await?.then_some(token))
    }

    /// Turns the link into the session `session`.
    pub async fn redeem_link(
        &self,
        link: TokenHash,
        session: TokenHash,
        browser: &Browser,
    ) -> Result<Option<OpenLink>> {
        let Some(open) = self.preview_link(link).await? else { return Ok(None) };
        self.end_sessions(browser, Some(&open.person)).await?;
        let expires_at = self.now() + SESSION_LIFE;
        Ok(self.store.redeem_link(link, session, browser.mark, expires_at).await?.then_some(open))
    }

    /// Gives the new session's token. The session ends when `token` stops working.
    pub async fn sign_in(&self, token: TokenHash, browser: &Browser) -> Result<Token> {
        let fix = "give a token that is neither revoked nor expired";
        let caller = self.token_caller(token).await?.ok_or(Error::invalid("token", "token-unknown", fix))?;
        let fix = "give an access token or an operator token";
        ensure(caller.may(Need::SignIn), "token", "token-scope", fix)?;
        self.end_sessions(browser, Some(&person_behind(token, &caller))).await?;
        let (session, now) = (Token::generate(), self.now());
        self.store.insert_session(session.hash(), token, now, now + SESSION_LIFE).await?;
        Ok(session)
    }

    pub async fn sign_out(&self, browser: &Browser) -> Result<()> {
        self.end_sessions(browser, None).await
    }

    /// Comes before the new session begins, so that no failure leaves a browser with two people.
    async fn end_sessions(&self, browser: &Browser, but_of: Option<&Person>) -> Result<()> {
        for &key in &browser.sessions {
            if self.session(key).await?.is_none_or(|session| Some(&session.person) != but_of) {
                self.store.delete_session(key).await?;
            }
        }
        if let Some(key) = browser.crowded_out {
            self.store.delete_session(key).await?;
        }
        if let Some(mark) = browser.mark {
            self.store.delete_marked_sessions(mark, but_of).await?;
        }
        Ok(())
    }

    /// None once the session has expired, or its token or membership is gone.
    pub async fn session(&self, session: TokenHash) -> Result<Option<Session>> {
        let Some(StoredSession { grant, options, notice_page }) =
            self.store.session(session, self.now()).await?
        else {
            return Ok(None);
        };
        let acting = match grant {
            Grant::Token(token) => self.token_caller(token).await?.map(|it| (person_behind(token, &it), it)),
            Grant::Staff(staff) => Some((Person::Staff(staff.clone()), Caller::Staff(staff))),
            Grant::Member(account, team) => self.member(account, team).await?.map(|(account, team)| {
                (Person::Account(account.id), Caller::Account { account, only_team: Some(team.id) })
            }),
        };
        Ok(acting.map(|(person, caller)| Session { caller, person, options, notice_page }))
    }

    /// Keeps something for the session's next visit to `page`, which any process may serve.
    pub async fn leave_notice(&self, session: TokenHash, page: &str, notice: &impl Serialize) -> Result<()> {
        let notice = serde_json::to_vec(notice).expect("a notice is plain data");
        Ok(self.store.set_notice(session, page, notice).await?)
    }

    pub async fn take_notice<T: DeserializeOwned>(
        &self,
        session: TokenHash,
        page: &str,
    ) -> Result<Option<T>> {
        Ok(self
            .store
            .take_notice(session, page)
            .await?
            .and_then(|notice| serde_json::from_slice(&notice).ok()))
    }

    async fn token_caller(&self, token: TokenHash) -> Result<Option<Caller>> {
        match self.authenticate(&token).await {
            Err(Error::Unauthenticated) => Ok(None),
            known => known.map(Some),
        }
    }

    async fn member(&self, account: AccountId, team: TeamId) -> Result<Option<(Account, Team)>> {
        let team = self.store.membership(&team.into(), account).await?.map(|membership| membership.team);
        Ok(self.store.account(account).await?.zip(team))
    }
}

fn person_behind(token: TokenHash, caller: &Caller) -> Person {
    match caller {
        Caller::Account { account, .. } => Person::Account(account.id),
        _ => Person::Key(token),
    }
}

/// It becomes a link, so a `javascript:` URL must not pass.
fn parse_return_url(text: &str) -> Result<String, Invalid> {
    check_text("return_url", text, MAX_RETURN_URL)?;
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let fix = "give return_url as a whole http or https URL";
    url.map(Into::into).ok_or_else(|| Invalid::new("return_url", "url-malformed", fix))
}
