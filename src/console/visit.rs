//! What every request goes through: who is asking and in which language, the CSRF check, and the reply's headers.
pub use super::team_visit::TeamVisit;

use super::assets::Assets;
use super::carrier::Carrier;
use super::cookies::{self, LANGUAGE};
use super::frame::{self, SECRET_FIELD, SECRET_HEADER};
use super::i18n::Language;
use super::notice::Notice;
use super::problem::{Problem, reason};
use super::view::form::Values;
use crate::model::console::Theme;
use crate::model::id::{TeamId, TeamRef};
use crate::model::token::TokenHash;
use crate::service::tab::{Payer, Tab};
use crate::service::tenancy::sessions::Session;
use crate::service::{self, Caller, Need, Service};
use axum::body::{Body, to_bytes};
use axum::extract::{FromRequestParts, Query, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use percent_encoding::percent_decode_str;
use std::fmt::Display;
use std::sync::Arc;

const CSRF_FIELD: &str = "csrf";
const MAX_FORM_BYTES: usize = 256 << 10;
const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'";

/// What is the same for every visit.
pub struct Site {
    service: Service,
    policy: String,
    asset_version: u64,
}

impl Site {
    pub fn new(service: Service, assets: &Assets, frame_ancestors: &[String]) -> Self {
        let ancestors = if frame_ancestors.is_empty() { "'none'".into() } else { frame_ancestors.join(" ") };
        Self {
            service,
            policy: format!("{POLICY}; frame-ancestors {ancestors}"),
            asset_version: assets.version(),
        }
    }
}

#[derive(Clone)]
pub struct Visit {
    pub service: Service,
    pub language: Language,
    pub theme: Option<Theme>,
    pub method: Method,
    /// The path under the console's root, such as `teams/ID/billing`.
    pub page: String,
    /// The posted form, or else the query.
    pub values: Values,
    pub carrier: Carrier,
    pub is_being_framed: bool,
    pub is_in_tab: bool,
    pub session: Option<Session>,
    pub notice: Option<Notice>,
    /// The one of the carrier's that this request acts under.
    secret: String,
    asset_version: u64,
}

/// The middleware in front of every page, so that no handler can forget a part of it.
pub async fn receive(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let (service, (mut parts, body)) = (&site.service, request.into_parts());
    let Query(query) = Query::<Values>::try_from_uri(&parts.uri).unwrap_or_default();
    let switched_to = query.text("lang").parse::<Language>().ok();
    let (carrier, page) = Carrier::of(service, parts.uri.path(), &parts.headers);
    let mut visit = Visit {
        service: service.clone(),
        language: service.settings().languages[0],
        theme: None,
        method: parts.method.clone(),
        page: page.into(),
        values: query,
        is_being_framed: frame::is_being_framed(&parts.headers),
        is_in_tab: frame::is_in_tab(&parts.headers),
        session: None,
        notice: None,
        secret: carrier.secrets[0].clone(),
        carrier,
        asset_version: site.asset_version,
    };
    let admitted = visit.admit(&parts, body).await;
    visit.choose_look(switched_to, &parts.headers);

    let mut response = match admitted {
        Ok(()) => {
            parts.extensions.insert(visit.clone());
            next.run(Request::from_parts(parts, Body::empty())).await
        }
        Err(problem) => problem.into_response(),
    };
    if let Some(problem) = response.extensions_mut().remove::<Arc<Problem>>() {
        response = problem.page(&visit);
    }
    // Another site's POST comes without the cookie, and its reply must not replace the real one.
    let is_new = visit.carrier.is_new && visit.method.is_safe() && !visit.carrier.is_frame();
    let new_session = is_new.then(|| visit.carrier.cookie(service, &visit.secret));
    let new_language = switched_to.map(|language| cookies::write(service, &LANGUAGE, language.code()));
    for cookie in new_session.into_iter().chain(new_language) {
        response.headers_mut().append(header::SET_COOKIE, cookie);
    }
    let headers = [
        (header::CONTENT_SECURITY_POLICY, site.policy.as_str()),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, response).into_response()
}

fn csrf_token(secret: &str) -> String {
    hex::encode(TokenHash::of(&format!("{CSRF_FIELD} {secret}")).0)
}

impl Visit {
    async fn admit(&mut self, request: &Parts, body: Body) -> Result<(), Problem> {
        if self.method.is_safe() {
            let from_script = request.headers.get(SECRET_HEADER).and_then(|secret| secret.to_str().ok());
            self.carrier.accept_from_script(from_script.unwrap_or_default());
        }
        let tab = request.extensions.get::<Tab>().expect("the server gives each request one");
        if !tab.open(self.clone().payer()).await {
            return Err(service::Error::Overloaded.into());
        }
        if self.method.is_safe() {
            self.choose_session().await?;
            if self.session.as_ref().is_some_and(|session| session.notice_page.as_ref() == Some(&self.page)) {
                self.notice = self.service.take_notice(self.key(), &self.page).await?;
            }
            return Ok(());
        }
        let bytes = to_bytes(body, MAX_FORM_BYTES).await.map_err(|_| Problem::TooLarge)?;
        self.values = serde_urlencoded::from_bytes(&bytes).unwrap_or_default();
        self.carrier.accept_from_script(self.values.text(SECRET_FIELD));
        // A form acts under the session that showed it. Comparing hashes tells nothing by its timing.
        let posted = TokenHash::of(self.values.text(CSRF_FIELD));
        let secret = self.carrier.secrets.iter().find(|secret| TokenHash::of(&csrf_token(secret)) == posted);
        self.secret = secret.ok_or(Problem::StaleForm)?.clone();
        self.session = self.service.session(self.key()).await?;
        Ok(())
    }

    /// A form is charged before it is read, and so by its cookie alone.
    async fn payer(mut self) -> Payer {
        let (Ok(()), Some(session)) = (self.choose_session().await, &self.session) else {
            return Payer::Strangers;
        };
        self.service.payer(self.key(), &session.caller, self.team().as_deref(), self.method.is_safe()).await
    }

    fn team(&self) -> Option<String> {
        let team = self.page.strip_prefix("teams/")?.split('/').next()?;
        Some(percent_decode_str(team).decode_utf8().ok()?.into())
    }

    /// The first session that may open this page, or else the first of all, which the page will refuse.
    async fn choose_session(&mut self) -> Result<(), Problem> {
        let team: Option<TeamRef> = self.team().and_then(|team| team.parse().ok());
        for secret in &self.carrier.secrets {
            let Some(session) = self.service.session(TokenHash::of(secret)).await? else { continue };
            let may_open = match &team {
                Some(team) => self.service.authorize(&session.caller, team, Need::Read).await.is_ok(),
                None => self.page.is_empty() || session.caller.may(Need::Oversee),
            };
            if may_open || self.session.is_none() {
                (self.secret, self.session) = (secret.clone(), Some(session));
            }
            if may_open {
                break;
            }
        }
        Ok(())
    }

    /// A frame has no language switch, so it keeps to what its link asked for.
    fn choose_look(&mut self, switched_to: Option<Language>, headers: &HeaderMap) {
        let (offered, options) =
            (&self.service.settings().languages, self.session.as_ref().map(|it| &it.options));
        let remembered = cookies::read(headers, &LANGUAGE).filter(|_| !self.carrier.is_frame());
        let accepted = headers.get(header::ACCEPT_LANGUAGE).and_then(|header| header.to_str().ok());
        let wishes = [
            switched_to,
            remembered.and_then(|code| code.parse().ok()),
            options.and_then(|options| options.language),
            accepted.and_then(|header| Language::preferred(header, offered)),
        ];
        self.language =
            wishes.into_iter().flatten().find(|wish| offered.contains(wish)).unwrap_or(offered[0]);
        self.theme = options.and_then(|options| options.theme);
    }

    /// Goes on as the frame that `link` opens, which has no session yet.
    pub fn enter_frame_of(&mut self, link: &str) {
        self.carrier.enter_frame_of(link);
        (self.secret, self.session) = (self.carrier.secrets[0].clone(), None);
    }

    /// A frame that keeps no cookie first asks for each page without its secret.
    pub fn may_have_secret_in_script(&self) -> bool {
        self.carrier.is_frame() && self.carrier.is_new && self.method.is_safe()
    }

    /// What the store knows this request's session by.
    pub fn key(&self) -> TokenHash {
        TokenHash::of(&self.secret)
    }

    pub fn caller(&self) -> Result<&Caller, Problem> {
        Ok(&self.session.as_ref().ok_or(service::Error::Unauthenticated)?.caller)
    }

    /// Whether to show a control that belongs to no one team.
    pub fn may(&self, need: Need) -> bool {
        self.caller().is_ok_and(|caller| caller.may(need))
    }

    /// The address of a page, such as `keys`. Every link, form and redirect comes from here, since only this knows
    /// the operator's path prefix and a frame's name.
    pub fn url(&self, page: impl Display) -> String {
        format!("{}/{page}", self.carrier.root).trim_end_matches('/').into()
    }

    pub fn team_url(&self, team: TeamId, page: impl Display) -> String {
        self.url(format_args!("teams/{team}/{page}"))
    }

    pub fn asset_url(&self, name: &str) -> String {
        format!("{}/console/assets/{name}?v={:x}", self.service.settings().path_prefix(), self.asset_version)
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
        let from_script = self.carrier.frame.as_ref().and_then(|frame| frame.from_script.as_ref());
        html! {
            form class=(class) method="post" action=(action) {
                input type="hidden" name=(CSRF_FIELD) value=(csrf_token(&self.secret));
                @if let Some(secret) = from_script { input type="hidden" name=(SECRET_FIELD) value=(secret); }
                (content)
            }
        }
    }

    /// Ends a form's work with a redirect, so that a reload neither repeats it nor shows `notice` again.
    /// No other page shows the notice, even if the person has gone elsewhere meanwhile.
    pub async fn finish(&self, notice: Notice, url: &str) -> Result<Response, Problem> {
        let page = url.trim_start_matches(&self.carrier.root).trim_start_matches('/');
        self.service.leave_notice(self.key(), page.split(['?', '#']).next().unwrap_or(page), &notice).await?;
        // The next page must open under the same session, also when a later link is for the same team.
        let is_behind = self.secret != self.carrier.secrets[0];
        let cookie =
            is_behind.then(|| [(header::SET_COOKIE, self.carrier.cookie(&self.service, &self.secret))]);
        Ok((cookie, Redirect::to(url)).into_response())
    }

    /// [`Self::finish`] for a button, whose refusal has no field to stand beside and becomes the notice.
    pub async fn report(&self, outcome: service::Result<Notice>, url: &str) -> Result<Response, Problem> {
        let refusal = |error| reason(self.language, &error).map(Notice::Refused).ok_or(error);
        self.finish(outcome.or_else(refusal)?, url).await
    }
}

impl<S: Sync> FromRequestParts<S> for Visit {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        parts.extensions.remove().ok_or(Problem::NotFound)
    }
}
