//! What every request goes through: who is asking and in which language, the CSRF check, and the reply's headers.
use super::cookies::{self, LANGUAGE, SESSION};
use super::i18n::Language;
use super::notice::Notice;
use super::problem::Problem;
use super::view::form::Values;
use crate::model::billing::Billing;
use crate::model::destination::Destination;
use crate::model::id::TeamRef;
use crate::model::team::{Membership, Role, Team};
use crate::model::token::{Token, TokenHash};
use crate::service::sessions::Session;
use crate::service::{self, Caller, Me, Need, Service};
use axum::body::{Body, to_bytes};
use axum::extract::{FromRequestParts, Path, Query, Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::request::Parts;
use axum::http::{Method, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

const CSRF_FIELD: &str = "csrf";
const MAX_FORM_BYTES: usize = 256 << 10;
const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
];

#[derive(Clone)]
pub struct Visit {
    pub service: Service,
    pub language: Language,
    pub method: Method,
    pub uri: Uri,
    /// The posted form, or else the query.
    pub values: Values,
    /// Of the session cookie. Signed-out visitors have one too, for the sign-in forms' CSRF token.
    pub key: TokenHash,
    pub session: Option<Session>,
    pub notice: Option<Notice>,
    csrf: String,
}

/// The middleware in front of every page, so that no handler can forget a part of it.
pub async fn receive(State(service): State<Service>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let Query(query) = Query::<Values>::try_from_uri(&parts.uri).unwrap_or_default();
    let switched_to = query.text("lang").parse::<Language>().ok();
    let remembered = || cookies::read(&parts.headers, &LANGUAGE)?.parse().ok();
    let preferred = || Some(Language::preferred(parts.headers.get(header::ACCEPT_LANGUAGE)?.to_str().ok()?));
    let (held, fresh) = (cookies::read(&parts.headers, &SESSION), Token::generate());
    let cookie = held.unwrap_or(fresh.expose());
    // Another site's POST comes without the cookie, and its reply must not replace the real one.
    let is_new = held.is_none() && parts.method.is_safe();
    let mut visit = Visit {
        service,
        language: switched_to.or_else(remembered).or_else(preferred).unwrap_or_default(),
        method: parts.method.clone(),
        uri: parts.uri.clone(),
        values: query,
        key: TokenHash::of(cookie),
        session: None,
        notice: None,
        csrf: hex::encode(TokenHash::of(&format!("{CSRF_FIELD} {cookie}")).0),
    };

    let mut response = match visit.admit(body).await {
        Ok(()) => {
            parts.extensions.insert(visit.clone());
            next.run(Request::from_parts(parts, Body::empty())).await
        }
        Err(problem) => problem.into_response(),
    };
    if let Some(problem) = response.extensions_mut().remove::<Arc<Problem>>() {
        response = problem.page(&visit);
    }
    let new_session = is_new.then(|| cookies::write(&visit.service, &SESSION, fresh.expose()));
    let new_language = switched_to.map(|language| cookies::write(&visit.service, &LANGUAGE, language.code()));
    for cookie in new_session.into_iter().chain(new_language) {
        response.headers_mut().append(header::SET_COOKIE, cookie);
    }
    (HEADERS, response).into_response()
}

impl Visit {
    async fn admit(&mut self, body: Body) -> Result<(), Problem> {
        self.session = self.service.session(self.key).await?;
        if !self.method.is_safe() {
            let bytes = to_bytes(body, MAX_FORM_BYTES).await.map_err(|_| Problem::TooLarge)?;
            self.values = serde_urlencoded::from_bytes(&bytes).unwrap_or_default();
            // Comparing hashes tells nothing by its timing.
            if TokenHash::of(self.values.text(CSRF_FIELD)) != TokenHash::of(&self.csrf) {
                return Err(Problem::StaleForm);
            }
        } else if self.session.as_ref().is_some_and(|session| session.has_notice) {
            self.notice = self.service.take_notice(self.key).await?;
        }
        Ok(())
    }

    pub fn caller(&self) -> Result<&Caller, Problem> {
        Ok(&self.session.as_ref().ok_or(service::Error::Unauthenticated)?.caller)
    }

    /// The query, for links to carry on. Never a posted form, which may hold a credential.
    pub fn query(&self) -> Values {
        if self.method.is_safe() { self.values.clone() } else { Values::default() }
    }

    pub fn brand(&self) -> &str {
        &self.service.settings().brand
    }

    pub fn text(&self, id: &str) -> String {
        self.language.text(id)
    }

    /// A form that posts to `action`, with its CSRF token.
    pub fn form(&self, action: &str, class: &str, content: Markup) -> Markup {
        html! {
            form class=(class) method="post" action=(action) {
                input type="hidden" name=(CSRF_FIELD) value=(self.csrf);
                (content)
            }
        }
    }

    /// Ends a form's work with a redirect, so that a reload neither repeats it nor shows `notice` again.
    pub async fn finish(&self, notice: Notice, path: &str) -> Result<Response, Problem> {
        self.service.leave_notice(self.key, &notice).await?;
        Ok(Redirect::to(path).into_response())
    }
}

impl<S: Sync> FromRequestParts<S> for Visit {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        parts.extensions.remove().ok_or(Problem::NotFound)
    }
}

/// A visit to the pages of a team that the visitor may read.
pub struct TeamVisit {
    visit: Visit,
    pub caller: Caller,
    pub team: Team,
    /// The team as operations take it.
    pub at: TeamRef,
    pub role: Option<Role>,
    pub may_write: bool,
    pub billing: Billing,
    /// What the team switcher offers.
    pub memberships: Vec<Membership>,
    item: Option<String>,
}

#[derive(serde::Deserialize)]
struct TeamPath {
    team: String,
    id: Option<String>,
}

impl<S: Send + Sync> FromRequestParts<S> for TeamVisit {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let visit = Visit::from_request_parts(parts, state).await?;
        let caller = visit.caller()?.clone();
        let Path(path) =
            Path::<TeamPath>::from_request_parts(parts, state).await.or(Err(Problem::NotFound))?;
        let at = path.team.parse().or(Err(Problem::NotFound))?;
        // The operations check this too. Here it also comes before any complaint about a form's fields.
        let need = if visit.method.is_safe() { Need::Read } else { Need::Write };
        let access = visit.service.authorize(&caller, &at, need).await?;
        let memberships = match visit.service.me(&caller).await? {
            Me::Account { teams, .. } => teams,
            Me::Key { .. } => Vec::new(),
        };
        Ok(Self {
            billing: visit.service.billing(&caller, &at).await?,
            memberships,
            at: access.team.id.into(),
            team: access.team,
            role: access.role,
            may_write: access.may_write,
            item: path.id,
            caller,
            visit,
        })
    }
}

impl TeamVisit {
    /// The path of one of the team's pages.
    pub fn path(&self, page: impl std::fmt::Display) -> String {
        format!("/console/teams/{}/{page}", self.team.id)
    }

    pub async fn destinations(&self) -> Result<Vec<Destination>, Problem> {
        Ok(self.service.destinations(&self.caller, &self.at).await?)
    }

    /// The `{id}` in the request's path.
    pub fn id<T: FromStr>(&self) -> Result<T, Problem> {
        self.item.as_deref().and_then(|id| id.parse().ok()).ok_or(Problem::NotFound)
    }
}

impl Deref for TeamVisit {
    type Target = Visit;

    fn deref(&self) -> &Visit {
        &self.visit
    }
}
